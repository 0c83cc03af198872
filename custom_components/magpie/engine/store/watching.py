"""Queries on what the watcher saw, and on the parts of observed decisions that expire."""

from sqlite3 import Connection
from typing import Any

import orjson

from ..core.records import Row
from . import codec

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
) -> list[Row]:
    """Return a sleeve's rows up to an id, oldest first."""
    sql = "SELECT * FROM diary WHERE trader = ? AND sleeve = ? AND id <= ? ORDER BY id DESC LIMIT ?"
    return list(map(codec.row_from, connection.execute(sql, (trader, sleeve, last, limit))))[::-1]


def expire_page(connection: Connection, books_kind: str, before: float) -> int:
    """Drop the prompts, replies and order books of some old observed decisions, and count them."""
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
            connection.execute(
                "DELETE FROM notes WHERE kind = ? AND (subject, time) ="
                " (SELECT trader || '/' || sleeve, time FROM diary WHERE id = ?)",
                (books_kind, decision),
            )
            connection.execute("DELETE FROM notes WHERE id = ?", (mark,))
    return len(marks)
