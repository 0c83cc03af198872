"""What came of a run: each trader's equity curve and figures, and its diary as CSV."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
import csv
from dataclasses import dataclass
from io import StringIO
from math import sqrt
from operator import attrgetter
from typing import IO, NamedTuple

import numpy as np

from ...accounting.round_trips import TradeBook, TripTotals
from ...accounting.trader import Trader
from ...accounting.valuation import drawdown
from ...adapters.sqlite.exports import Line, csv_text
from ...analytics.trades import TRADE_TOTALS, TRADE_VIEW, TradeTotals, TradeView
from ...model.json import Json, amount, percent
from ...model.ledger import Entry, RoundTrip
from ...model.market import Pair
from ...model.money import CASH_STEP, ZERO, exact, plain, round_down
from ...model.outcomes import Cause, Outcome
from ...model.records import DiaryRow
from ...model.time import DAY, iso
from ..table import Floats, Table, Times
from .jumps import is_repeatable
from .mask import NoMask
from .past_runs import could_decide

# With fewer days than this, a Sharpe ratio is noise.
SHARPE_DAYS = 7
CURVE_POINTS = 240
# Of the brain's closed trades, the result and the report list this many.
LISTED_TRADES = 50
COLUMNS = (
    *("time", "trader", "sleeve", "outcome", "cause", "confidence", "reason", "message", "model"),
    *("origin", "action", "pair", "price", "volume", "cost", "fee", "count", "until"),
)
_NO_TRADE = (None,) * 6
_BEGINNING = attrgetter("time")
_NO_ROW = DiaryRow(0, 0, "", "")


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
        return drawdown(self.equity, peaks)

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


def trade_figures(totals: TripTotals) -> Json:
    """Return what the closed round trips say, after fees. With none, nothing is known."""
    if not (count := totals.count):
        return {"round_trips": 0} | dict.fromkeys(
            ("win_rate_pct", "average_trade_pct", "expectancy")
        )
    return {
        "round_trips": count,
        "win_rate_pct": percent(totals.wins / count),
        "average_trade_pct": percent((totals.won_share + totals.lost_share) / count),
        "expectancy": amount(round_down(totals.profit / count)),
    }


@dataclass(slots=True)
class _Line:
    """A line of the file, which stands for `count` slots from `time` to `until`."""

    row: DiaryRow
    time: int
    count: int
    until: int


class Signals:
    """Writes the diary as CSV, in whole lines, so that a kill leaves it readable.

    Slots in a row that wait for the same reason share a line. It ends when anything else happens.
    """

    def __init__(
        self, file: IO[str], names: Mapping[str, str], mask: NoMask, interval: int
    ) -> None:
        self.endings = defaultdict[tuple[str, Outcome | None, Cause | None], int](int)
        self._file = file
        self._names = {trader: csv_text(name) for trader, name in names.items()}
        self._mask = mask
        self._interval = interval
        self._buffer = StringIO()
        self._writer = csv.writer(self._buffer)
        self._writer.writerow(COLUMNS)
        self._rows: list[DiaryRow] = []
        # The lines that may still grow, by what their rows have in common.
        self._open: dict[Hashable, _Line] = {}
        # By trader and sleeve: the last row, and the time of the slot before that row's.
        self._latest: dict[tuple[str, str], tuple[DiaryRow, int]] = {}

    def on_row(self, row: DiaryRow) -> None:
        """Take in a row that has its outcome."""
        self._rows.append(row)

    def flush(self, least: int = 0) -> None:
        """Hand the finished lines to the operating system, if so many rows have come since."""
        if len(self._rows) >= least:
            for row in self._rows:
                self._add(row)
            self._rows.clear()
            self._hand_over()

    def finish(self) -> None:
        """Write the rest, with the lines that were still growing."""
        self.flush()
        self._close_lines()
        self._hand_over()

    def _add(self, row: DiaryRow) -> None:
        sleeve, time = (row.trader, row.sleeve), row.time
        last, before = self._latest.get(sleeve, (_NO_ROW, 0))
        before = before if last.time == time else last.time
        self._latest[sleeve] = row, before
        # A row that is written again has grown by the further slots.
        count = row.count - last.count if last.id == row.id else row.count
        self.endings[row.trader, row.outcome, row.cause] += count
        if not is_repeatable(row):
            self._close_lines()
            self._write(row, time, count, time)
            return
        key = sleeve, row.cause, row.pair or row.reason, row.confidence, row.message
        if (line := self._open.get(key)) and line.until == before:
            self._open[key] = _Line(line.row, line.time, line.count + count, time)
            return
        if line:
            self._close_lines()
        first = row.since + -row.since % self._interval if row.since else time
        self._open[key] = _Line(row, first, count, time)

    def _hand_over(self) -> None:
        self._file.write(self._buffer.getvalue())
        self._file.flush()
        self._buffer.seek(0)
        self._buffer.truncate()

    def _close_lines(self) -> None:
        if self._open:
            for line in sorted(self._open.values(), key=_BEGINNING):
                self._write(line.row, line.time, line.count, line.until)
            self._open.clear()

    def _write(self, row: DiaryRow, time: int, count: int, until: int) -> None:
        self._writer.writerow(
            (
                iso(time), self._names[row.trader], csv_text(row.sleeve), row.outcome, row.cause,
                row.confidence, csv_text(row.reason), csv_text(row.message),
                csv_text(row.model or ""), row.origin,
                *(self._trade(row, row.pair) if row.pair else _NO_TRADE),
                count, iso(until) if until > time else None,
            )
        )  # fmt: skip

    def _trade(self, row: DiaryRow, pair: Pair) -> tuple[object, ...]:
        mask, fill = self._mask, row.fill
        real = csv_text(mask.real_pair(pair))
        if not fill:
            return row.side, real, None, None, None, None
        price, volume = mask.real_price(pair, fill.price), mask.real_volume(pair, fill.volume)
        return row.side, real, price, plain(volume), plain(fill.cost), plain(fill.fee)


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


def unmasked(trip: RoundTrip, mask: NoMask) -> RoundTrip:
    """Return a closed trade with its real pair and volume."""
    if trip.pair not in mask.real:
        return trip
    return trip._replace(
        pair=mask.real_pair(trip.pair), volume=mask.real_volume(trip.pair, trip.volume) or CASH_STEP
    )


def closed_trades(trader: Trader, trips: Sequence[RoundTrip], mask: NoMask) -> Json:
    """Return a trader's last `trades` and its `trade_totals`, as a portfolio gives them."""
    own = [trip for trip in trips if trip.trader == trader.id][-LISTED_TRADES:]
    groups = [each._replace(pair=mask.real_pair(each.pair)) for each in trader.books.trades.groups]
    return {
        "trades": [TRADE_VIEW.encode(TradeView.of(trip)) for trip in reversed(own)],
        "trade_totals": TRADE_TOTALS.encode(TradeTotals.of(TradeBook(groups=groups))),
    }


class Result(NamedTuple):
    """One trader's figures, and what they were made from."""

    figures: Json
    curve: EquityCurve
    entries: Sequence[Entry]
    closed: Json


def result_of(
    trader: Trader,
    ledger: Sequence[Entry],
    closed: Json,
    signals: Signals,
    times: Times,
    tables: Mapping[Pair, Table],
) -> Result:
    """Measure a trader at the last of `times`. What it still holds counts at the last close."""
    books, entries = trader.books, [entry for entry in ledger if entry.trader == trader.id]
    curve = EquityCurve.of(entries, times, tables)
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
        **curve.figures(),
        **trade_figures(books.trades.totals),
        "fees": amount(books.fees),
        "buys": books.buys,
        "sells": books.sells,
        "outcomes": {str(outcome): count for outcome, count in outcomes.items()},
        "causes": {str(cause): count for cause, count in causes.most_common()},
    }
    if not could_decide(figures):
        figures |= dict.fromkeys(("return_pct", "sharpe", "max_drawdown_pct"))
    return Result(figures, curve, entries, closed)


def thinned(length: int, points: int) -> Times:
    """Return up to `points` evenly spread positions, with the first and the last."""
    return np.linspace(0, length - 1, min(length, points)).round().astype(np.int64)


def curves(results: Sequence[Result]) -> Json:
    """Return every trader's curve, thinned to what a card can show."""
    times = results[0].curve.times
    shown = thinned(len(times), CURVE_POINTS)
    return {
        "times": times[shown].tolist(),
        "return_pct": [(100 * each.curve.returns[shown]).round(3).tolist() for each in results],
    }


def inaction_warnings(results: Sequence[Result]) -> Iterator[str]:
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
