"""A grid in backtesting.py's optimiser: hold BTC while a fast EMA is above a slow one.

Arguments: the fast spans, the slow spans, and a candle file. A span of 1 is the close itself.
"""

import json
import os
import sys

from backtesting import Strategy
from backtesting.lib import FractionalBacktest
import pandas as pd

FAST, SLOW = ([int(span) for span in word.split(",")] for word in sys.argv[1:3])


def ema(closes: pd.Series, span: int) -> pd.Series:
    """Work out an EMA, seeded with the simple mean."""
    seeded = closes.where(closes.index >= closes.index[span], closes.rolling(span).mean())
    return seeded.ewm(span=span, adjust=False).mean()


class FastAboveSlow(Strategy):  # type: ignore[misc]
    """Holds the coin while its fast EMA is above its slow one."""

    fast = slow = 1

    def init(self) -> None:
        """Work out both averages."""
        self.quick = self.I(ema, self.data.Close.s, self.fast)
        self.steady = self.I(ema, self.data.Close.s, self.slow)

    def next(self) -> None:
        """Act on one bar."""
        above = self.quick[-1] > self.steady[-1]
        if self.position and not above:
            self.position.close()
        elif above and not self.position:
            self.buy(size=0.99)


frame = pd.read_csv(sys.argv[3], index_col="time", parse_dates=True).rename(columns=str.title)
started = sum(os.times()[:4])
run = FractionalBacktest(frame, FastAboveSlow, cash=10_000, commission=0.0025, finalize_trades=True)
_, trades = run.optimize(fast=FAST, slow=SLOW, maximize="# Trades", return_heatmap=True)
seconds = sum(os.times()[:4]) - started
print(json.dumps({"warm": seconds, "entries": [int(count) for count in trades]}))
