"""Queries that page through the diary."""

from dataclasses import dataclass
from sqlite3 import Connection

from ..core.model import Attempt
from ..core.records import Row
from . import codec, texts

MAX_PAGE = 200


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


_CONDITIONS = {
    "id": "id = ?",
    "trader": "trader = ?",
    "sleeve": "sleeve = ?",
    "outcome": "outcome = ?",
    "pair": "pair = ?",
    "experiment": "experiment = ?",
    "before": "id < ?",
    "start": "time >= ?",
    "end": "time < ?",
}


def diary_rows(connection: Connection, wanted: DiaryFilter) -> list[Row]:
    """Return rows that have an outcome, newest first."""
    values = {sql: getattr(wanted, name) for name, sql in _CONDITIONS.items()}
    given = {sql: value for sql, value in values.items() if value is not None}
    where = " AND ".join(["outcome IS NOT NULL", *given])
    sql = f"SELECT * FROM diary WHERE {where} ORDER BY id DESC LIMIT ?"  # noqa: S608 - fixed parts
    return list(map(codec.row_from, connection.execute(sql, (*given.values(), wanted.limit))))


def attempts_of(connection: Connection, decision: int) -> list[Attempt]:
    """Return the model calls behind a decision, in order."""
    found = connection.execute(
        "SELECT attempts.*, packed FROM attempts LEFT JOIN attempt_texts USING (id)"
        " WHERE decision = ? ORDER BY id",
        (decision,),
    )
    return [
        codec.attempt_from((time, *rest), texts.unpack(connection, trader, time, packed))
        for _, trader, _, _, time, *rest, packed in found
    ]
