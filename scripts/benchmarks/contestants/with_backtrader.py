"""The job in backtrader, set up for speed: direct pandas feeds, and no observers.

Arguments: the EMA's span, and a candle file for each coin.
"""

import json
import sys
from time import process_time

import backtrader as bt
import pandas as pd

SPAN, FILES = int(sys.argv[1]), sys.argv[2:]


class AboveEma(bt.Strategy):  # type: ignore[misc]
    """Holds a coin while its close is above its EMA."""

    def __init__(self) -> None:
        self.averages = [bt.ind.EMA(data.close, period=SPAN) for data in self.datas]
        self.entries = 0

    def next(self) -> None:
        """Act on one bar."""
        held = [self.getposition(data).size for data in self.datas]
        for data, average, size in zip(self.datas, self.averages, held, strict=True):
            close = data.close[0]
            if size and close <= average[0]:
                self.close(data)
            elif not size and close > average[0]:
                self.buy(data, size=0.99 * self.broker.getcash() / held.count(0) / close)
                self.entries += 1


frames = [pd.read_csv(file, index_col="time", parse_dates=True) for file in FILES]
started = process_time()
cerebro = bt.Cerebro(stdstats=False)
for frame in frames:
    cerebro.adddata(bt.feeds.PandasDirectData(dataname=frame, openinterest=-1))
cerebro.addstrategy(AboveEma)
cerebro.broker.setcash(10_000)
cerebro.broker.setcommission(commission=0.0025)
(strategy,) = cerebro.run()
seconds = process_time() - started
print(
    json.dumps({"warm": seconds, "entries": strategy.entries, "final": cerebro.broker.getvalue()})
)
