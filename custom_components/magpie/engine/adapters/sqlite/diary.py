"""Queries on the diary: pages of it, sums over a period, and the notes of its rows."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from itertools import takewhile
from math import inf
from operator import itemgetter
from sqlite3 import Connection, Cursor
from typing import Any, NamedTuple

import orjson

from ...model.llm import Attempt
from ...model.orders import Fill
from ...model.outcomes import Cause, Outcome
from ...model.records import DiaryRow
from ...model.time import DAY
from . import codec
from .texts import texts_of

MAX_PAGE = 200
# The most holds in one line, because an order that is about to be written waits for the read.
MAX_RUN = 10_000


@dataclass(frozen=True, slots=True)
class DiaryFilter:
    """Which rows to return. `before` is a row id, for paging; `start` and `end` are times."""

    id: int | None = None
    trader: str | None = None
    sleeve: str | None = None
    outcome: str | None = None
    pair: str | None = None
    experiment: str | None = None
    before: int | None = None
    start: float | None = None
    end: float | None = None
    limit: int = 50


# Rows are walked in the order of their ids, so a time is also turned into a bound on those.
_IDS = "FROM diary INDEXED BY diary_time"
_CONDITIONS = {
    "id": "id = :id",
    "trader": "trader = :trader",
    "sleeve": "sleeve = :sleeve",
    "outcome": "outcome = :outcome",
    "pair": "pair = :pair",
    "experiment": "experiment = :experiment",
    "before": "id < :before",
    "start": f"+time >= :start AND id >= (SELECT min(id) {_IDS} WHERE time >= :start)",
    "end": f"+time < :end AND id <= (SELECT max(id) {_IDS} WHERE time < :end)",
}


class Holds(NamedTuple):
    """A run of holds: its rows, the slots that they stand for, and the oldest's id and time."""

    rows: int
    slots: int
    first_id: int
    since: int


def diary_rows(connection: Connection, wanted: DiaryFilter) -> list[DiaryRow]:
    """Return rows that have an outcome, newest first."""
    return list(map(codec.row_from, _filtered(connection, "*", wanted)))


def diary_lines(connection: Connection, wanted: DiaryFilter) -> list[tuple[DiaryRow, Holds | None]]:
    """Return `limit` lines, newest first. A run of holds is one line, under its newest row."""
    lines: list[tuple[DiaryRow, Holds | None]] = []
    one = replace(wanted, limit=1)
    while len(lines) < wanted.limit and (rows := diary_rows(connection, one)):
        run = _holds_from(connection, one)
        lines.append((rows[0], run))
        one = replace(one, before=run.first_id if run else rows[0].id)
    return lines


def _holds_from(connection: Connection, wanted: DiaryFilter) -> Holds | None:
    if wanted.outcome:
        # What came between the holds is not among these rows.
        return None
    columns = "outcome = 'held', count, id, coalesce(since, time)"
    with closing(_filtered(connection, columns, replace(wanted, limit=MAX_RUN))) as found:
        run = list(takewhile(itemgetter(0), found))
    return Holds(len(run), sum(row[1] for row in run), *run[-1][2:]) if len(run) > 1 else None


def _filtered(connection: Connection, columns: str, wanted: DiaryFilter) -> Cursor:
    values = asdict(wanted)
    given = (sql for name, sql in _CONDITIONS.items() if values[name] is not None)
    where = " AND ".join(["+outcome IS NOT NULL", *given])
    sql = f"SELECT {columns} FROM diary WHERE {where} ORDER BY id DESC LIMIT :limit"  # noqa: S608 - fixed parts
    return connection.execute(sql, values)


def attempts_of(connection: Connection, decision: int) -> list[Attempt]:
    """Return the model calls behind a decision, in order."""
    sql = "SELECT * FROM attempts WHERE decision = ? ORDER BY id"
    found = {number: rest for number, _, _, _, *rest in connection.execute(sql, (decision,))}
    texts = texts_of(connection, list(found))
    return list(map(codec.attempt_from, found.values(), texts, strict=True))


# The bounds on the id spare it the trader's rows from before and after.
_IN_EXPERIMENT = (
    "+experiment = :experiment"
    " AND id >= (SELECT min(id) FROM diary WHERE experiment = :experiment)"
    " AND id <= (SELECT max(id) FROM diary WHERE experiment = :experiment)"
)


class DiaryPeriod(NamedTuple):
    """From `start` until before `end`. With an experiment, only the rows that carry its id."""

    start: float = 0
    end: float = inf
    experiment: str | None = None


def _select(
    connection: Connection, columns: str, trader: str, period: DiaryPeriod, rest: str = ""
) -> Cursor:
    # A row has the time of its snapshot, which may be older than the experiment that it is in.
    which = _IN_EXPERIMENT if period.experiment else "time >= :start AND time < :end"
    sql = f"SELECT {columns} FROM diary WHERE trader = :trader AND outcome IS NOT NULL AND {which}"  # noqa: S608 - fixed parts
    return connection.execute(f"{sql} {rest}", {"trader": trader, **period._asdict()})


def endings(connection: Connection, trader: str, period: DiaryPeriod) -> list[tuple[str, str, int]]:
    """Return how often each outcome had each cause. A shared row counts for all of its slots."""
    columns, rest = "outcome, cause, sum(count)", "AND outcome != 'switched' GROUP BY 1, 2"
    return _select(connection, columns, trader, period, rest).fetchall()


def retries(connection: Connection, trader: str, period: DiaryPeriod) -> tuple[int, int]:
    """Return how many times a failed slot was tried again, and how many of those got an answer."""
    run = "DISTINCT json_array(sleeve, slot, tries)"
    columns = f"count({run}), count({run}) FILTER (WHERE outcome != 'failed')"
    tried, recovered = _select(connection, columns, trader, period, "AND tries > 1").fetchone()
    return tried, recovered


def deciding_models(connection: Connection, trader: str, period: DiaryPeriod) -> dict[str, int]:
    """Count the decisions of each model that answered."""
    rest = "AND model IS NOT NULL AND (outcome != 'failed' OR side IS NOT NULL) GROUP BY 1"
    return dict(_select(connection, "model, count(DISTINCT decision)", trader, period, rest))


def fees(connection: Connection, trader: str, period: DiaryPeriod) -> list[Decimal]:
    """Return the fee of each trade."""
    column = f"json_extract(fill, '$[{Fill._fields.index('fee')}]')"
    rows = _select(connection, column, trader, period, "AND fill IS NOT NULL")
    return [Decimal(fee) for (fee,) in rows]


def id_ranges(
    connection: Connection, trader: str, period: DiaryPeriod
) -> list[tuple[str, int, int]]:
    """Return each sleeve with the ids of its first and last rows."""
    columns = "sleeve, min(id), max(id)"
    return _select(connection, columns, trader, period, "GROUP BY 1").fetchall()


def reviews(
    connection: Connection, trader: str, period: DiaryPeriod, verdict: str
) -> list[tuple[str, int, int]]:
    """Return each action, how often it has a verdict at a JSON path, and how often it was right."""
    right = f"json_extract(detail, '{verdict}')"
    columns = f"coalesce(side, 'hold'), count(*), sum({right})"
    rest = f"AND {right} IS NOT NULL GROUP BY 1"
    return _select(connection, columns, trader, period, rest).fetchall()


def latest_texts(
    connection: Connection, trader: str, period: DiaryPeriod, path: str, limit: int
) -> list[tuple[int, str]]:
    """Return the times and texts of the last rows that have one at a JSON path, oldest first."""
    text = f"json_extract(detail, '{path}')"
    rest = f"AND {text} IS NOT NULL ORDER BY time DESC LIMIT {limit}"
    return _select(connection, f"time, {text}", trader, period, rest).fetchall()[::-1]


def failed_calls(connection: Connection, trader: str, period: DiaryPeriod) -> dict[str, int]:
    """Count the requests for decisions that failed, also where another one then answered."""
    sql = (
        "SELECT cause, count(*) FROM attempts WHERE trader = ? AND time >= ? AND time < ?"
        " AND purpose = 'decision' AND cause IS NOT NULL GROUP BY 1"
    )
    return dict(connection.execute(sql, (trader, period.start, period.end)))


# The kind of the notes that mark a decision, by its id, as one whose bulky parts expire.
OBSERVED = "observed"
# Small, because an order that is about to be written waits for it.
EXPIRY_PAGE = 200


def note_at(connection: Connection, kind: str, subject: str, time: int) -> Any:
    """Return the data of the note of one moment, if there is one."""
    sql = "SELECT data FROM notes WHERE kind = ? AND subject = ? AND time = ? ORDER BY id DESC"
    found = connection.execute(sql, (kind, subject, time)).fetchone()
    return found and orjson.loads(found[0])


def rows_until(
    connection: Connection, trader: str, sleeve: str, last: int, limit: int
) -> list[DiaryRow]:
    """Return a sleeve's rows up to an id, oldest first."""
    sql = "SELECT * FROM diary WHERE trader = ? AND sleeve = ? AND id <= ? ORDER BY id DESC LIMIT ?"
    return list(map(codec.row_from, connection.execute(sql, (trader, sleeve, last, limit))))[::-1]


def expire_page(connection: Connection, kinds: Sequence[str], before: float) -> int:
    """Drop the prompts, replies and notes of `kinds` of some old observed decisions. Count them."""
    marks = connection.execute(
        "SELECT id, CAST(data AS INTEGER) FROM notes"
        " WHERE kind = ? AND subject = '' AND time < ? LIMIT ?",
        (OBSERVED, before, EXPIRY_PAGE),
    ).fetchall()
    if not marks:
        return 0
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        for mark, decision in marks:
            connection.execute(
                "DELETE FROM attempt_texts"
                " WHERE id IN (SELECT id FROM attempts WHERE decision = ?)",
                (decision,),
            )
            connection.executemany(
                "DELETE FROM notes WHERE kind = ? AND (subject, time) ="
                " (SELECT trader || '/' || sleeve, time FROM diary WHERE id = ?)",
                [(kind, decision) for kind in kinds],
            )
            connection.execute("DELETE FROM notes WHERE id = ?", (mark,))
    return len(marks)


class OutcomeCount(NamedTuple):
    """How often one thing came of a slot. `first` is when the earliest of them was due."""

    outcome: Outcome
    cause: Cause | None
    number: int
    first: int


# Slots that were noted as missed before a decision of an earlier day come from a wrong clock.
_OUTCOME_COUNTS = """
SELECT outcome, cause, sum(count), min(coalesce(since, time)) FROM diary
WHERE trader = :trader AND time >= :start AND time < :end AND outcome IS NOT NULL
    AND (outcome != 'missed' OR id > coalesce((
        SELECT id FROM diary INDEXED BY diary_by_time
        WHERE trader = :trader AND time < :earlier AND origin = 'decision' AND outcome != 'missed'
        ORDER BY time DESC LIMIT 1
    ), 0))
GROUP BY outcome, cause
"""


def outcome_counts(connection: Connection, trader: str, start: int, end: int) -> list[OutcomeCount]:
    """Count a trader's outcomes from `start` until before `end`."""
    span = {"trader": trader, "start": start, "end": end, "earlier": start - DAY}
    return [
        OutcomeCount(Outcome(outcome), cause and Cause(cause), number, first)
        for outcome, cause, number, first in connection.execute(_OUTCOME_COUNTS, span)
    ]
