"""Queries on how traders have done: what is still to be scored, and their curves."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from math import inf
from sqlite3 import Connection
from typing import Any, NamedTuple, cast

import orjson

from ...model.ledger import Entry
from ...model.market import Pair
from ...model.money import round_down
from ...model.orders import Side
from ...model.outcomes import Cause, Outcome
from ...model.records import DiaryRow, Valuation
from . import codec
from .codec import to_json
from .reads import valuation_at

# Small, because an order that is about to be written waits for the page being read.
PAGE = 50
_ASKED = "origin = 'decision' AND outcome IS NOT NULL AND cause IS NOT 'empty_sleeve'"
_DECISIONS = (
    "FROM diary WHERE trader = ? AND sleeve = ? AND id > ? AND origin = 'decision'"
    " ORDER BY id LIMIT ?"
)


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
    found = connection.execute(f"SELECT * {_DECISIONS}", (trader, sleeve, number, PAGE))
    return list(map(codec.row_from, found))


# What grading reads of a decision: its id, time, pair, side, confidence and price.
# Only a buy or a sale that stands has a pair.
type Decided = tuple[int, int, Pair | None, str | None, float | None, str | None]


def decided_after(
    connection: Connection, trader: str, sleeve: str, number: int, limit: int
) -> list[Decided]:
    """Return the same rows as `decisions_after`, in a fraction of the time."""
    pair = "iif(outcome IN ('traded', 'observed'), pair, NULL)"
    sql = f"SELECT id, time, {pair}, side, confidence, price {_DECISIONS}"
    return connection.execute(sql, (trader, sleeve, number, limit)).fetchall()


def carried_on(connection: Connection, trader: str, sleeve: str, number: int, now: float) -> bool:
    """Say whether a sleeve has a later row than one, at the present time or before."""
    sql = "SELECT 1 FROM diary WHERE trader = ? AND sleeve = ? AND id > ? AND +time <= ? LIMIT 1"
    return bool(connection.execute(sql, (trader, sleeve, number, now)).fetchone())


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


def slots_after(
    connection: Connection, trader: str, after: tuple[int, int], end: float, limit: int
) -> list[DiaryRow]:
    """Return a trader's next decisions after a time and id, as far as they show an answer."""
    found = connection.execute(
        "SELECT id, time, sleeve, slot, outcome, cause, decision, model, side, tries"  # noqa: S608 - fixed parts
        " FROM diary INDEXED BY diary_when_asked WHERE trader = ? AND (time, id) > (?, ?)"
        f" AND time < ? AND {_ASKED} ORDER BY time, id LIMIT ?",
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
        "SELECT trader, time, CAST(equity AS REAL), growth FROM standings"
        " WHERE time IN (SELECT value FROM json_each(?))",
        (to_json(times),),
    )
    points: defaultdict[str, dict[int, Point]] = defaultdict(dict)
    for trader, time, equity, growth in found:
        points[trader][time] = Point(equity, growth)
    return dict(points)


_HINDERED = (
    "outcome IN ('failed', 'missed') OR cause IN ('halted', 'standing_aside', 'unreconciled')"
)
_SUSPECTS = (
    "diary INDEXED BY diary_when_unable WHERE trader = :trader"
    f" AND cause IS NOT NULL AND (since IS NOT NULL OR {_HINDERED})"
)
# A row that stands for a run of slots is dated at the end of the run, hence the look ahead.
# Each half finds the nearest suspect, and only then checks that no other row is nearer.
_UNABLE = f"""
SELECT coalesce(
    (SELECT iif(since <= value AND NOT EXISTS (
            SELECT 1 FROM diary AS other INDEXED BY diary_by_time
            WHERE trader = :trader AND outcome IS NOT 'switched'
                AND time BETWEEN value AND diary.time AND (time < diary.time OR id < diary.id)
        ), cause, NULL)
        FROM {_SUSPECTS} AND time BETWEEN value AND :now AND outcome IS NOT 'switched'
        ORDER BY time LIMIT 1),
    (SELECT iif(({_HINDERED}) AND NOT EXISTS (
            SELECT 1 FROM diary AS other INDEXED BY diary_when_asked
            WHERE trader = :trader AND {_ASKED}
                AND time BETWEEN diary.time AND value AND (time > diary.time OR id > diary.id)
        ), cause, NULL)
        FROM {_SUSPECTS} AND time <= value AND {_ASKED} ORDER BY time DESC LIMIT 1)
) FROM json_each(:times) ORDER BY key
"""  # noqa: S608 - fixed parts


def unable_at(
    connection: Connection, trader: str, times: Sequence[int], now: int
) -> list[str | None]:
    """Return for each time the cause that kept a trader from acting, if any."""
    values = {"trader": trader, "times": to_json(times), "now": now}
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
