"""Queries that page through the diary."""

from dataclasses import asdict, dataclass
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


def diary_rows(connection: Connection, wanted: DiaryFilter) -> list[Row]:
    """Return rows that have an outcome, newest first."""
    values = asdict(wanted)
    given = (sql for name, sql in _CONDITIONS.items() if values[name] is not None)
    where = " AND ".join(["+outcome IS NOT NULL", *given])
    sql = f"SELECT * FROM diary WHERE {where} ORDER BY id DESC LIMIT :limit"  # noqa: S608 - fixed parts
    return list(map(codec.row_from, connection.execute(sql, values)))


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
