"""Database files that no portfolio has open: kept ones, and copies that may be put back."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
import sqlite3
from typing import Any

import orjson

from ..core.errors import JournalError
from ..core.records import PORTFOLIO, State
from .files import replacing
from .writes import write_all

# True in every copy, and never for long in the original. It is how a restore is noticed.
IS_COPY = "is_copy"
# When a copy last took the place of the original.
RESTORED_AT = "restored_at"

_DAMAGE = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}


@contextmanager
def journal_errors() -> Iterator[None]:
    """Raise JournalError for whatever SQLite or the disk raises."""
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        damaged = getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE
        kind = "database_corrupt" if damaged else "database_unwritable"
        raise JournalError(kind, str(error)) from error


@contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a file only to read it. It blocks, and raises JournalError."""
    address = f"{path.resolve().as_uri()}?mode=ro"
    with journal_errors(), closing(sqlite3.connect(address, uri=True)) as connection:
        yield connection


def write_copy(connection: sqlite3.Connection, target: Path, name: str) -> None:
    """Write a copy that knows it is one. It appears whole or not at all, by way of `name`."""
    with replacing(target, name) as unfinished:
        connection.execute("VACUUM INTO ?", (str(unfinished),))
        with closing(sqlite3.connect(unfinished, isolation_level=None)) as copy:
            write_all(copy, [State(PORTFOLIO, IS_COPY, True)])


def set_aside(path: Path, stamp: str) -> None:
    """Make room for another database. A log that was left behind would be played into it."""
    for suffix in ("", "-wal", "-shm"):
        if (part := path.with_name(path.name + suffix)).exists():
            part.rename(path.with_name(f"{path.name}.before-{stamp}{suffix}"))


def stored(connection: sqlite3.Connection, key: str) -> dict[str, Any]:
    """Return what each owner has stored under a key."""
    found = connection.execute("SELECT owner, value FROM state WHERE key = ?", (key,))
    return {owner: orjson.loads(value) for owner, value in found}


def last_active(connection: sqlite3.Connection) -> int:
    """Return the time of the latest valuation or entry."""
    sql = "SELECT max(time) FROM prices UNION SELECT max(time) FROM ledger"
    return int(max(time or 0 for (time,) in connection.execute(sql)))
