"""Queries that sum up one trader's diary over a period. They take long for a long one."""

from collections.abc import Iterator
from math import inf
from sqlite3 import Connection, Cursor
from typing import NamedTuple

from ..core.orders import Fill
from . import codec

# The bounds on the id spare it the trader's rows from before and after.
_IN_EXPERIMENT = (
    "+experiment = :experiment"
    " AND id >= (SELECT min(id) FROM diary WHERE experiment = :experiment)"
    " AND id <= (SELECT max(id) FROM diary WHERE experiment = :experiment)"
)


class Period(NamedTuple):
    """From `start` until before `end`. With an experiment, only the rows that carry its id."""

    start: float = 0
    end: float = inf
    experiment: str | None = None


def _select(
    connection: Connection, columns: str, trader: str, period: Period, rest: str = ""
) -> Cursor:
    # A row has the time of its snapshot, which may be older than the experiment that it is in.
    which = _IN_EXPERIMENT if period.experiment else "time >= :start AND time < :end"
    sql = f"SELECT {columns} FROM diary WHERE trader = :trader AND outcome IS NOT NULL AND {which}"  # noqa: S608 - fixed parts
    return connection.execute(f"{sql} {rest}", {"trader": trader, **period._asdict()})


def endings(connection: Connection, trader: str, period: Period) -> list[tuple[str, str, int]]:
    """Return how often each outcome had each cause. A shared row counts for all of its slots."""
    columns = "outcome, cause, sum(count)"
    return _select(connection, columns, trader, period, "GROUP BY 1, 2").fetchall()


def retries(connection: Connection, trader: str, period: Period) -> tuple[int, int]:
    """Return how many times a failed slot was tried again, and how many of those got an answer."""
    turn = "DISTINCT json_array(sleeve, slot, tries)"
    columns = f"count({turn}), count({turn}) FILTER (WHERE outcome != 'failed')"
    tried, recovered = _select(connection, columns, trader, period, "AND tries > 1").fetchone()
    return tried, recovered


def deciding_models(connection: Connection, trader: str, period: Period) -> dict[str, int]:
    """Count the decisions of each model that answered."""
    rest = "AND model IS NOT NULL AND (outcome != 'failed' OR side IS NOT NULL) GROUP BY 1"
    return dict(_select(connection, "model, count(DISTINCT decision)", trader, period, rest))


def fills(connection: Connection, trader: str, period: Period) -> Iterator[Fill]:
    """Return what each trade settled."""
    rows = _select(connection, "*", trader, period, "AND fill IS NOT NULL")
    return filter(None, (codec.row_from(columns).fill for columns in rows))


def id_ranges(connection: Connection, trader: str, period: Period) -> list[tuple[str, int, int]]:
    """Return each sleeve with the ids of its first and last rows."""
    columns = "sleeve, min(id), max(id)"
    return _select(connection, columns, trader, period, "GROUP BY 1").fetchall()


def reviews(connection: Connection, trader: str, period: Period) -> list[tuple[str, int, int]]:
    """Return a watcher's actions, with how many were reviewed and how many of those were right."""
    right = "json_extract(detail, '$.watch.review.right')"
    columns = f"coalesce(side, 'hold'), count(*), sum({right})"
    rest = f"AND {right} IS NOT NULL GROUP BY 1"
    return _select(connection, columns, trader, period, rest).fetchall()


def failed_calls(connection: Connection, trader: str, period: Period) -> dict[str, int]:
    """Count the requests for decisions that failed, also where another one then answered."""
    sql = (
        "SELECT cause, count(*) FROM attempts WHERE trader = ? AND time >= ? AND time < ?"
        " AND purpose = 'decision' AND cause IS NOT NULL GROUP BY 1"
    )
    return dict(connection.execute(sql, (trader, period.start, period.end)))
