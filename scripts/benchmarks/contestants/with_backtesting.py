"""The job in backtesting.py, which takes one coin only.

Arguments: the EMA's span, and candle files, of which it reads the first.
"""

import json
import sys
from time import process_time

from backtesting import Strategy
from backtesting.lib import FractionalBacktest
import pandas as pd

SPAN, FILE = int(sys.argv[1]), sys.argv[2]


class AboveEma(Strategy):  # type: ignore[misc]
    """Holds the coin while its close is above its EMA."""

    def init(self) -> None:
        """Work out the EMA, seeded with the simple mean."""
        closes = self.data.Close.s
        seeded = closes.where(closes.index >= closes.index[SPAN], closes.rolling(SPAN).mean())
        self.average = self.I(lambda: seeded.ewm(span=SPAN, adjust=False).mean())

    def next(self) -> None:
        """Act on one bar."""
        above = self.data.Close[-1] > self.average[-1]
        if self.position and not above:
            self.position.close()
        elif above and not self.position:
            self.buy(size=0.99)


frame = pd.read_csv(FILE, index_col="time", parse_dates=True).rename(columns=str.title)
started = process_time()
run = FractionalBacktest(frame, AboveEma, cash=10_000, commission=0.0025, finalize_trades=True)
stats = run.run()
seconds = process_time() - started
print(
    json.dumps({"warm": seconds, "entries": stats["# Trades"], "final": stats["Equity Final [$]"]})
)
