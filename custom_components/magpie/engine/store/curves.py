"""Queries for the race's chart. They seek a fixed number of moments, however long the history."""

from collections import defaultdict
from collections.abc import Sequence
from sqlite3 import Connection
from typing import NamedTuple

from .codec import to_json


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
        WHERE trader = :trader AND time >= value AND time <= :now ORDER BY time LIMIT 1),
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
