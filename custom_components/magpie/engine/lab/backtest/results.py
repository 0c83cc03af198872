"""What came of a run: each trader's equity curve and figures, and its diary as CSV."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
import csv
from functools import lru_cache
from math import sqrt
from types import SimpleNamespace
from typing import IO, NamedTuple

import numpy as np

from ...accounting.round_trips import OpenLots, TripTotals
from ...accounting.trader import Trader
from ...adapters.sqlite.exports import Line, csv_cell
from ...model.events import Event
from ...model.json import Json, amount, percent
from ...model.ledger import Entry
from ...model.market import Pair
from ...model.money import ZERO, exact, round_down
from ...model.outcomes import Cause, Outcome
from ...model.records import DiaryRow
from ...model.time import DAY, iso
from ..table import Floats, Table, Times
from .mask import NoMask
from .past_runs import could_decide

# With fewer days than this, a Sharpe ratio is noise.
SHARPE_DAYS = 7


class EquityCurve(NamedTuple):
    """A trader's equity, and the part of it in coins, at each of `times`."""

    times: Times
    equity: Floats
    invested: Floats

    @classmethod
    def of(
        cls, entries: Sequence[Entry], times: Times, tables: Mapping[Pair, Table]
    ) -> EquityCurve:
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


COLUMNS = (
    *("time", "trader", "sleeve", "outcome", "cause", "confidence", "reason", "message", "model"),
    *("origin", "action", "pair", "price", "volume", "cost", "fee"),
)
_NO_TRADE = (None,) * 6


class Signals:
    """Lines reach the file whole, at each `flush`, so a kill leaves it readable."""

    def __init__(self, file: IO[str], names: Mapping[str, str], mask: NoMask) -> None:
        self.endings = defaultdict[tuple[str, Outcome | None, Cause | None], int](int)
        self._file = file
        self._names = names
        self._mask = mask
        # `writerow` returns what `write` does, which here is the line.
        self._writer = csv.writer(SimpleNamespace(write=str))
        # Most of a rule's rows say the same as one just before.
        self._line = lru_cache(maxsize=64)(self._joined)
        self._waiting = [self._joined(COLUMNS)]

    def hear(self, event: Event) -> None:
        """Take in a row that has its outcome."""
        if type(row := event) is not DiaryRow:
            return
        self.endings[row.trader, row.outcome, row.cause] += 1
        cells: tuple[object, ...] = (
            self._names[row.trader], row.sleeve, row.outcome, row.cause, row.confidence,
            row.reason, row.message, row.model, row.origin,
        )  # fmt: skip
        cells += self._trade(row) if row.pair else _NO_TRADE
        self._waiting.append(f"{iso(row.time)},{self._line(cells)}")

    def flush(self) -> None:
        """Hand what has been heard to the operating system."""
        self._file.write("".join(self._waiting))
        self._file.flush()
        self._waiting.clear()

    def _joined(self, cells: tuple[object, ...]) -> str:
        line: str = self._writer.writerow(map(csv_cell, cells))
        return line

    def _trade(self, row: DiaryRow) -> tuple[object, ...]:
        mask, pair, fill = self._mask, row.pair or "", row.fill
        if not fill:
            return row.side, mask.real_pair(pair), None, None, None, None
        price, volume = mask.real_price(pair, fill.price), mask.real_volume(pair, fill.volume)
        return row.side, mask.real_pair(pair), price, volume, fill.cost, fill.fee


def ledger_lines(
    entries: Iterable[Entry], names: Mapping[str, str], mask: NoMask
) -> Iterator[Line]:
    """Yield a header, and a line for each posting."""
    yield "time", "trader", "kind", "sleeve", "cash", "mark", "pair", "volume", "cost"
    for entry in entries:
        head = iso(entry.time), names[entry.trader], entry.kind
        for sleeve, cash, mark, pair, volume, cost in entry.postings:
            coins = (mask.real_pair(pair), mask.real_volume(pair, volume)) if pair else (None, 0)
            yield *head, sleeve, cash, mark, *coins, cost


CURVE_POINTS = 240


class Result(NamedTuple):
    """One trader's figures, and what they were made from."""

    figures: Json
    course: EquityCurve
    entries: Sequence[Entry]


def result_of(
    trader: Trader,
    ledger: Sequence[Entry],
    signals: Signals,
    times: Times,
    tables: Mapping[Pair, Table],
) -> Result:
    """Judge a trader at the last of `times`. What it still holds counts at the last close."""
    books, entries = trader.books, [entry for entry in ledger if entry.trader == trader.id]
    course = EquityCurve.of(entries, times, tables)
    closes = {pair: exact(table.closes_at(times[-1:]).item()) for pair, table in tables.items()}
    equity = books.equity(closes) or ZERO
    outcomes, causes = Counter(dict.fromkeys(Outcome, 0)), Counter[Cause]()
    for (owner, outcome, cause), count in signals.endings.items():
        if owner == trader.id and outcome:
            outcomes[outcome] += count
            causes.update({cause: count} if cause else {})
    figures = {
        "name": trader.config.name,
        "role": trader.config.role,
        "model": trader.decider.label,
        "final_equity": amount(round_down(equity)),
        "return_pct": percent(float(books.growth(equity)) - 1),
        **course.figures(),
        **trade_figures(entries),
        "fees": amount(books.fees),
        "buys": books.buys,
        "sells": books.sells,
        "outcomes": {str(outcome): count for outcome, count in outcomes.items()},
        "causes": {str(cause): count for cause, count in causes.most_common()},
    }
    if not could_decide(figures):
        figures |= dict.fromkeys(("return_pct", "sharpe", "max_drawdown_pct"))
    return Result(figures, course, entries)


def thinned(length: int, points: int) -> Times:
    """Return up to `points` evenly spread positions, with the first and the last."""
    return np.linspace(0, length - 1, min(length, points)).round().astype(np.int64)


def curves(results: Sequence[Result]) -> Json:
    """Return every trader's curve, thinned to what a card can show."""
    times = results[0].course.times
    shown = thinned(len(times), CURVE_POINTS)
    return {
        "times": times[shown].tolist(),
        "return_pct": [(100 * each.course.returns[shown]).round(3).tolist() for each in results],
    }


def hindrances(results: Sequence[Result]) -> Iterator[str]:
    """Say who could not act, since a flat curve looks the same as one that chose to wait."""
    for figures, *_ in results:
        name, outcomes = figures["name"], figures["outcomes"]
        if waited := figures["causes"].get(Cause.WARMING_UP):
            if waited == sum(outcomes.values()):
                yield f"The data is too short for {name}: it was still warming up at the end."
            else:
                yield f"{name} was warming up for {waited:,} slots. It had no earlier candles."
        for outcome in (Outcome.FAILED, Outcome.MISSED):
            if count := outcomes[outcome]:
                yield f"{name} has {count:,} {outcome} in its signals, where it could not act."
