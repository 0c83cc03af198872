"""How a trader did. Its ledger is valued at every close, so no dip is missed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from ...books.round_trips import OpenLots, TripTotals
from ...core.json import Json, amount, percent
from ...core.ledger import Entry
from ...core.market import Pair
from ...core.money import round_down
from ...core.time import DAY
from ..table import Floats, Table, Times

# With fewer days than this, a Sharpe ratio is noise.
SHARPE_DAYS = 7


class Course(NamedTuple):
    """A trader's equity, and the part of it in coins, at each of `times`."""

    times: Times
    equity: Floats
    invested: Floats

    @classmethod
    def of(cls, entries: Sequence[Entry], times: Times, tables: Mapping[Pair, Table]) -> Course:
        """Value a ledger that begins with the stake."""
        cash = np.zeros(len(times))
        volumes: defaultdict[Pair, Floats] = defaultdict(lambda: np.zeros(len(times)))
        places = times.searchsorted([entry.time for entry in entries]).tolist()
        for place, entry in zip(places, entries, strict=True):
            for posting in entry.postings:
                cash[place] += float(posting.cash)
                if posting.pair:
                    volumes[posting.pair][place] += float(posting.volume)
        invested = np.zeros(len(times))
        for pair, changes in volumes.items():
            invested += changes.cumsum() * tables[pair].closes_at(times)
        equity = cash.cumsum() + invested
        # Or the fees of the first trades would be left out of every return.
        equity[0] = sum(float(posting.cash) for posting in entries[0].postings)
        return cls(times, equity, invested)

    @property
    def returns(self) -> Floats:
        """The gain since the start, as a fraction."""
        return self.equity / float(self.equity[0]) - 1

    @property
    def drawdowns(self) -> Floats:
        """How far it is under its peak, as a fraction."""
        peaks: Floats = np.maximum.accumulate(self.equity)
        return 1 - self.equity / peaks

    def sharpe(self) -> float | None:
        """Return the yearly Sharpe ratio of daily returns, with cash earning nothing."""
        daily = self.equity[(self.times - self.times[0]) % DAY == 0]
        changes = daily[1:] / daily[:-1] - 1
        if len(changes) < SHARPE_DAYS or not (spread := changes.std(ddof=1)):
            return None
        return round(float(changes.mean() / spread) * sqrt(365), 3)

    def figures(self) -> Json:
        """Return what the curve says."""
        return {
            "sharpe": self.sharpe(),
            "max_drawdown_pct": percent(float(self.drawdowns.max())),
            "exposure_pct": percent(float((self.invested / self.equity).mean())),
        }


def trade_figures(entries: Sequence[Entry]) -> Json:
    """Return what the closed round trips say, after fees. With none, nothing is known."""
    lots, totals = OpenLots(), TripTotals()
    for entry in entries:
        for trip in lots.apply(entry):
            totals.add(trip)
    if not (count := totals.count):
        return {"round_trips": 0} | dict.fromkeys(
            ("win_rate_pct", "average_trade_pct", "expectancy")
        )
    return {
        "round_trips": count,
        "win_rate_pct": percent(totals.wins / count),
        "average_trade_pct": percent((totals.won_share + totals.lost_share) / count),
        "expectancy": amount(round_down((totals.won + totals.lost) / count)),
    }
