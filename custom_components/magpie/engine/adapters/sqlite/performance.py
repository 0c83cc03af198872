"""Queries on how traders have done: what is still to be scored, costs and equity curves."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from math import inf
from sqlite3 import Connection
from sys import intern
from typing import Any, NamedTuple, cast

import orjson

from ...accounting.books import Books
from ...model.ledger import Entry
from ...model.market import Pair
from ...model.money import exact, round_down
from ...model.orders import Side
from ...model.outcomes import Cause, Outcome
from ...model.records import PORTFOLIO, DiaryRow, Valuation
from ...model.time import DAY, HOUR, MINUTE
from ..llm.budget import CAPPED_PURPOSES, CAPPED_RUNS
from ..llm.pricing import LAB_PURPOSES, UNBILLED, Cost
from . import codec
from .codec import to_json
from .reads import valuation_at

# Small, because an order that is about to be written waits for the page being read.
PAGE = 50
# The sizes of archived candles that are looked for, finest first.
CANDLE_SIZES = (MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 4 * HOUR, DAY)


def valuations_after(connection: Connection, time: int, now: float) -> dict[int, Valuation]:
    """Return the next valuations, by time."""
    sql = "SELECT time FROM prices WHERE time > ? AND time <= ? ORDER BY time LIMIT ?"
    times = connection.execute(sql, (time, now, PAGE)).fetchall()
    return {moment: found for (moment,) in times if (found := valuation_at(connection, moment))}


def entries_after(connection: Connection, number: int) -> dict[int, Entry]:
    """Return the next ledger entries, by id."""
    sql = "SELECT * FROM ledger WHERE id > ? ORDER BY id LIMIT ?"
    return {row[0]: codec.entry_from(row) for row in connection.execute(sql, (number, PAGE))}


def decisions_after(
    connection: Connection, trader: str, sleeve: str, number: int
) -> list[DiaryRow]:
    """Return a sleeve's next rows, apart from stops and other sales that nobody decided."""
    found = connection.execute(
        "SELECT * FROM diary WHERE trader = ? AND sleeve = ? AND id > ? AND origin = 'decision'"
        " ORDER BY id LIMIT ?",
        (trader, sleeve, number, PAGE),
    )
    return list(map(codec.row_from, found))


# What grading reads of a decision: its id, time, pair, side, confidence and price.
# Only a buy or a sale that stands has a pair.
type Decided = tuple[int, int, Pair | None, str | None, float | None, str | None]


def decided_after(
    connection: Connection, trader: str, sleeve: str, number: int, limit: int
) -> list[Decided]:
    """Return the same rows as `decisions_after`, in a fraction of the time."""
    found = connection.execute(
        "SELECT id, time, iif(outcome IN ('traded', 'observed'), pair, NULL), side, confidence,"
        " price FROM diary WHERE trader = ? AND sleeve = ? AND id > ? AND origin = 'decision'"
        " ORDER BY id LIMIT ?",
        (trader, sleeve, number, limit),
    )
    return found.fetchall()


def carried_on(connection: Connection, trader: str, sleeve: str, number: int, now: float) -> bool:
    """Say whether a sleeve has a later row than one, at the present time or before."""
    sql = "SELECT 1 FROM diary WHERE trader = ? AND sleeve = ? AND id > ? AND +time <= ? LIMIT 1"
    return bool(connection.execute(sql, (trader, sleeve, number, now)).fetchone())


def archived_until(connection: Connection, pairs: Collection[Pair]) -> int:
    """Return a time up to which the archive has all that it will ever have.

    Daily candles are fetched last, so the finer ones are there once any of them is.
    """
    sql = "SELECT max(time) + :day FROM candles WHERE pair = :pair AND timeframe = :day"
    ends = (connection.execute(sql, {"pair": pair, "day": DAY}).fetchone()[0] for pair in pairs)
    return max(filter(None, ends), default=0)


class ArchivedCloses:
    """Looks up the closes of some pairs, and remembers those of up to `kept` moments."""

    def __init__(self, connection: Connection, pairs: Collection[Pair], kept: int = 0) -> None:
        self._connection = connection
        self._ending = lru_cache(kept)(self._read)
        self._count = len({*pairs})
        sql = "SELECT 1 FROM candles WHERE pair = ? AND timeframe = ? LIMIT 1"
        self._sizes = {
            size: to_json(archived)
            for size in CANDLE_SIZES
            if (archived := [p for p in pairs if connection.execute(sql, (p, size)).fetchone()])
        }

    def at(self, moment: int, horizon: int) -> dict[Pair, float]:
        """Return the first archived close from `moment` on, if near enough for the horizon."""
        # A decision is made some seconds after the candle that closed on its slot.
        earliest = moment - min(5 * MINUTE, horizon // 20)
        closes: dict[Pair, float] = {}
        for size in self._sizes:
            end = earliest + -earliest % size
            if end > moment + horizon // 2 or len(closes) == self._count:
                break
            closes = self._ending(size, end) | closes
        return closes

    def _read(self, size: int, end: int) -> dict[Pair, float]:
        sql = (
            "SELECT value, close FROM json_each(?) CROSS JOIN candles"
            " WHERE pair = value AND timeframe = ? AND time = ?"
        )
        found = self._connection.execute(sql, (self._sizes[size], size, end - size))
        return {intern(pair): close for pair, close in found}


def archived_equity(connection: Connection, books: Books, moment: float) -> Decimal | None:
    """Value books at the closes within an hour of a moment. None if a holding has none."""
    closes = ArchivedCloses(connection, books.volumes).at(int(moment), 2 * HOUR)
    return books.equity({pair: exact(close) for pair, close in closes.items()})


def latest_notes(
    connection: Connection, kind: str, subject: str, limit: int, start: float = 0, end: float = inf
) -> list[tuple[int, Mapping[str, Any]]]:
    """Return the time and data of the last notes, newest first."""
    found = connection.execute(
        "SELECT time, data FROM notes WHERE kind = ? AND subject = ? AND time > ? AND time <= ?"
        " ORDER BY id DESC LIMIT ?",
        (kind, subject, start, end, limit),
    )
    return [(time, orjson.loads(data)) for time, data in found]


def _listed(words: tuple[str, ...]) -> str:
    return ", ".join(f"'{word}'" for word in words)


# Whole units of 1e-12 USD add up exactly, and far faster than Decimals made row by row.
_SUMS = (
    "sum(CAST(round(cost_usd * 1e12) AS INTEGER)), count(*), count(*) - count(cost_usd),"
    " max(cost_estimated), count(cause) FILTER (WHERE cost_usd IS NULL)"
)
_BILLED = f"(cost_usd IS NOT NULL OR cause IS NULL OR cause NOT IN ({_listed(UNBILLED)}))"
_OWN = f"purpose NOT IN ({_listed(LAB_PURPOSES)})"
_OF_ONE = (
    f"SELECT {_SUMS} FROM attempts"  # noqa: S608 - fixed parts
    f" WHERE trader = ? AND time >= ? AND time < ? AND {_OWN} AND {_BILLED}"
)
_EACH = (
    f"SELECT id, {_OWN} AND {_BILLED}, trader, time, cost_usd, cost_estimated,"  # noqa: S608
    " output_tokens > 0 OR cause IS NULL FROM attempts WHERE id > ? ORDER BY id LIMIT ?"
)
_EACH_OF_ONE = (
    "SELECT time, cost_usd, cost_estimated,"  # noqa: S608 - fixed parts
    " cost_usd IS NOT NULL OR cause IS NULL OR output_tokens > 0 FROM attempts"
    f" WHERE trader = ? AND time >= ? AND time < ? AND {_OWN} AND {_BILLED}"
)
_OF_ALL = (
    f"SELECT trader, {_OWN} AS own, purpose IN ({_listed(CAPPED_PURPOSES)}) AS capped,"  # noqa: S608 - fixed parts
    f" {_SUMS} FROM attempts WHERE time >= ? AND time < ? AND {_BILLED}"
    " GROUP BY trader, own, capped"
)


class Charge(NamedTuple):
    """What one model call cost. None is unknown, and `replied` that there was a reply to bill."""

    trader: str
    time: int
    usd: Decimal | None
    estimated: bool
    replied: bool


def charges_after(connection: Connection, number: int, limit: int) -> dict[int, Charge | None]:
    """Return what the next model calls cost, by id. None is one that no trader pays for."""
    found = connection.execute(_EACH, (number, limit))
    return {
        key: Charge(trader, time, usd and Decimal(usd), bool(estimated), bool(replied))
        if paid
        else None
        for key, paid, trader, time, usd, estimated, replied in found
    }


def cost_between(connection: Connection, trader: str, start: float = 0, end: float = inf) -> Cost:
    """Return what a trader's decisions and reviews cost, from `start` until before `end`."""
    return _cost(*connection.execute(_OF_ONE, (trader, start, end)).fetchone())


def costs_since(connection: Connection, start: float = 0, end: float = inf) -> dict[str, Cost]:
    """Return each trader's cost by id, and under PORTFOLIO that of every call."""
    costs = {PORTFOLIO: Cost()}
    for trader, own, capped, *sums in connection.execute(_OF_ALL, (start, end)):
        costs[PORTFOLIO] += (cost := _cost(*sums))
        if capped:
            costs[CAPPED_RUNS] = costs.get(CAPPED_RUNS, Cost()) + cost
        if own and trader != PORTFOLIO:
            costs[trader] = cost
    return costs


def last_call_before(connection: Connection, moment: float) -> int | None:
    """Return when the last model call before a moment was made."""
    sql = "SELECT time FROM attempts WHERE time < ? ORDER BY id DESC LIMIT 1"
    return next((time for (time,) in connection.execute(sql, (moment,))), None)


def _cost(
    units: int | None, calls: int, unknown: int, estimated: int | None, failures: int
) -> Cost:
    return Cost(Decimal(units or 0).scaleb(-12), calls, unknown, bool(estimated), failures)


class Sample(NamedTuple):
    """A trader's money at one valuation, with each pair's share of it and price."""

    time: int
    equity: Decimal
    funded: Decimal
    weights: Mapping[Pair, float]
    prices: Mapping[Pair, float]

    @property
    def profit(self) -> Decimal:
        """Equity less what was put in."""
        return self.equity - round_down(self.funded)


_SAMPLES = "SELECT * FROM prices CROSS JOIN standings USING (time) WHERE trader = ?"


def sample_by(connection: Connection, trader: str, since: float, until: float) -> Sample | None:
    """Return a trader's last valuation from one moment to another."""
    sql = f"{_SAMPLES} AND time BETWEEN ? AND ? ORDER BY time DESC LIMIT 1"
    return next(map(_sample, connection.execute(sql, (trader, since, until))), None)


def samples_at(
    connection: Connection, trader: str, times: Sequence[int], after: int, before: int
) -> list[Sample]:
    """Return a trader's first valuation from each time on, if it lies between two moments."""
    found = connection.execute(
        f"{_SAMPLES} AND time IN"  # noqa: S608 - fixed parts
        " (SELECT (SELECT min(time) FROM prices WHERE time >= value) FROM json_each(?))"
        " AND +time > ? AND +time < ? ORDER BY time",
        (trader, to_json(times), after, before),
    )
    return list(map(_sample, found))


def _sample(columns: codec.Columns) -> Sample:
    time, mids, _, *rest = columns
    prices = {pair: float(mid) for pair, mid in orjson.loads(mids).items()}
    standing = codec.standing_from(tuple(rest), prices)
    return Sample(time, standing.equity, standing.funded, standing.weights, prices)


def fees_and_flows(
    connection: Connection, trader: str, after: float, until: float, entries: int
) -> tuple[list[tuple[int, Decimal]], list[int]]:
    """Return a period's fees with their times, and when cash came or left.

    It reads only a trader's first `entries` entries, or with -1 all of them.
    """
    found = connection.execute(
        "SELECT time, fee, kind IN ('top_up', 'withdrawal')"
        " FROM (SELECT time, fee, kind FROM ledger WHERE trader = ? ORDER BY id LIMIT ?)"
        " WHERE time > ? AND time <= ?",
        (trader, entries, after, until),
    ).fetchall()
    fees = [(time, Decimal(fee)) for time, fee, _ in found]
    return fees, [time for time, _, flow in found if flow]


class Point(NamedTuple):
    """A trader at one moment."""

    equity: float
    growth: float


class Trade(NamedTuple):
    """A fill, as far as a chart needs it."""

    time: int
    side: str
    pair: str


def sample_times(connection: Connection, start: float, end: float, points: int) -> list[int]:
    """Return at most `points` evenly spread times of valuations, from the last one by `start`."""
    (first,) = connection.execute("SELECT min(time) FROM prices").fetchone()
    if first is None:
        return []
    start = max(start, first)
    edges = [start + (end - start) * step / (points - 1) for step in range(points)]
    found = connection.execute(
        "SELECT DISTINCT (SELECT max(time) FROM prices WHERE time <= value) FROM json_each(?)",
        (to_json(edges),),
    )
    return sorted(time for (time,) in found if time is not None and time < end)


def valued_by(connection: Connection, moment: float) -> int | None:
    """Return the time of the last valuation up to a moment."""
    sql = "SELECT max(time) FROM prices WHERE time <= ?"
    return cast(int | None, connection.execute(sql, (moment,)).fetchone()[0])


def valued_from(connection: Connection, moment: float) -> int | None:
    """Return the time of the first valuation from a moment on."""
    sql = "SELECT min(time) FROM prices WHERE time >= ?"
    return cast(int | None, connection.execute(sql, (moment,)).fetchone()[0])


def curve_between(
    connection: Connection, trader: str, start: float, end: float
) -> list[tuple[int, float, float]]:
    """Return the time, growth and equity of each of a trader's valuations in a period."""
    return connection.execute(
        "SELECT time, growth, CAST(equity AS REAL) FROM prices CROSS JOIN standings USING (time)"
        " WHERE trader = ? AND prices.time >= ? AND prices.time < ? ORDER BY prices.time",
        (trader, start, end),
    ).fetchall()


def fills_between(
    connection: Connection, trader: str, start: float, end: float
) -> tuple[int, Decimal]:
    """Return how many trades a trader made in a period, and all of its fees."""
    found = connection.execute(
        "SELECT kind IN ('buy', 'sell'), fee FROM ledger"
        " WHERE trader = ? AND time >= ? AND time < ?",
        (trader, start, end),
    ).fetchall()
    return sum(traded for traded, _ in found), sum((Decimal(fee) for _, fee in found), Decimal())


def charges_between(connection: Connection, trader: str, start: float, end: float) -> list[Charge]:
    """Return what each of a trader's model calls in a period cost."""
    return [
        Charge(trader, time, usd and Decimal(usd), bool(estimated), bool(replied))
        for time, usd, estimated, replied in connection.execute(_EACH_OF_ONE, (trader, start, end))
    ]


def slots_after(
    connection: Connection, trader: str, after: tuple[int, int], end: float, limit: int
) -> list[DiaryRow]:
    """Return a trader's next decisions after a time and id, as far as they show an answer."""
    found = connection.execute(
        "SELECT id, time, sleeve, slot, outcome, cause, decision, model, side, tries"
        " FROM diary INDEXED BY diary_when_asked WHERE trader = ? AND (time, id) > (?, ?)"
        " AND time < ? AND origin = 'decision' AND outcome IS NOT NULL"
        " AND cause IS NOT 'empty_sleeve' ORDER BY time, id LIMIT ?",
        (trader, *after, end, limit),
    )
    return [
        DiaryRow(
            *(key, time, trader, sleeve, slot, Outcome(outcome), cause and Cause(cause)),
            decision=decision,
            model=model,
            side=side and Side(side),
            tries=tries,
        )
        for key, time, sleeve, slot, outcome, cause, decision, model, side, tries in found
    ]


def points_at(connection: Connection, times: Sequence[int]) -> dict[str, dict[int, Point]]:
    """Return each trader's points by time. It has none where it was not valued."""
    found = connection.execute(
        "SELECT trader, time, equity, growth FROM standings"
        " WHERE time IN (SELECT value FROM json_each(?))",
        (to_json(times),),
    )
    points: defaultdict[str, dict[int, Point]] = defaultdict(dict)
    for trader, time, equity, growth in found:
        points[trader][time] = Point(float(equity), growth)
    return dict(points)


# A row that stands for a run of slots is dated at the end of the run, hence the look ahead.
_UNABLE = """
SELECT coalesce(
    (SELECT iif(since <= value, cause, NULL) FROM diary INDEXED BY diary_by_time
        WHERE trader = :trader AND time >= value AND time <= :now AND outcome IS NOT 'switched'
        ORDER BY time LIMIT 1),
    (SELECT iif(outcome IN ('failed', 'missed')
            OR cause IN ('halted', 'standing_aside', 'unreconciled'),
            cause, NULL) FROM diary INDEXED BY diary_when_asked
        WHERE trader = :trader AND time <= value AND origin = 'decision'
            AND outcome IS NOT NULL AND cause IS NOT 'empty_sleeve'
        ORDER BY time DESC LIMIT 1)
) FROM json_each(:times) ORDER BY key
"""


def unable_at(connection: Connection, trader: str, times: Sequence[int]) -> list[str | None]:
    """Return for each time the cause that kept a trader from acting, if any. The last is now."""
    values = {"trader": trader, "times": to_json(times), "now": times[-1]}
    found = connection.execute(_UNABLE, values)
    return [cause for (cause,) in found]


def trades_since(
    connection: Connection, trader: str, start: float, end: float, limit: int
) -> list[Trade]:
    """Return a trader's latest fills, newest first."""
    found = connection.execute(
        "SELECT time, side, pair FROM diary INDEXED BY diary_by_outcome"
        " WHERE trader = ? AND outcome = 'traded' AND time BETWEEN ? AND ?"
        " ORDER BY id DESC LIMIT ?",
        (trader, start, end, limit),
    )
    return list(map(Trade._make, found))
