"""Database files that no portfolio has open: backups, copies and detached ones."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
import sqlite3
from sqlite3 import Connection
from threading import Lock

import orjson

from ...model.errors import JournalError
from ...model.state import StateKey
from .writes import write_all


@contextmanager
def replacing(target: Path, name: str = "") -> Iterator[Path]:
    """Give a path to write to, which becomes `target` if the block ends well. It blocks.

    Files that share a `name` share that path, so that a power cut leaves at most one behind.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    unfinished = target.with_name(f"{name or target.name}.unfinished")
    unfinished.unlink(missing_ok=True)
    try:
        yield unfinished
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)


# Stored in a copy until a portfolio has opened it and halted.
IS_COPY = StateKey("is_copy", bool)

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
            write_all(copy, [IS_COPY.record(True)])


def set_aside(path: Path, stamp: str) -> None:
    """Make room for another database. A log that was left behind would be played into it."""
    for suffix in ("", "-wal", "-shm"):
        if (part := path.with_name(path.name + suffix)).exists():
            part.rename(path.with_name(f"{path.name}.before-{stamp}{suffix}"))
    for mark in path.parent.glob(f"{path.stem}.entries-*"):
        mark.unlink()


def stored[T](connection: sqlite3.Connection, key: StateKey[T]) -> dict[str, T]:
    """Return what each owner has stored under a key, or raise JournalError."""
    found = connection.execute("SELECT owner, value FROM state WHERE key = ?", (key.name,))
    try:
        return {owner: key.decode(orjson.loads(value)) for owner, value in found}
    except (LookupError, TypeError, ValueError) as error:
        raise JournalError("database_corrupt", f"{key.name} is unreadable: {error!r}") from error


def last_active(connection: sqlite3.Connection) -> int:
    """Return the time of the latest valuation or entry."""
    sql = "SELECT max(time) FROM prices UNION SELECT max(time) FROM ledger"
    return int(max(time or 0 for (time,) in connection.execute(sql)))


KEPT = 7
_ONE_AT_A_TIME = Lock()


def back_up(source: Path, folder: Path, name: str, stamp: str) -> Path:
    """Write `<name>-<stamp>.db`, and keep the last seven. Damage never pushes out a good copy.

    It blocks for seconds, on a connection of its own so that no order waits for it.
    """
    with _ONE_AT_A_TIME, opened(source) as connection:
        return _back_up(connection, folder, name, stamp)


def _back_up(connection: Connection, folder: Path, name: str, stamp: str) -> Path:
    (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise JournalError("database_corrupt", verdict)
    target = folder / f"{name}-{stamp}.db"
    write_copy(connection, target, name)
    others = sorted(set(folder.glob(f"{name}-*.db")) - {target}, reverse=True)
    for old in others[KEPT - 1 :]:
        old.unlink()
    return target


def rescue(connection: Connection, folder: Path, name: str, stamp: str) -> None:
    """Write a backup from the only connection to a file that has lost its name."""
    # A log that stayed behind would be played into whatever has that name next.
    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    write_copy(connection, folder / f"{name}-{stamp}.db", f"{name}.rescue")


def keep_for_good(folder: Path, name: str) -> None:
    """Rename the backups, so that those of new books do not push them out."""
    for path in list(folder.glob(f"{name}-*.db")):
        path.rename(path.with_name(f"earlier-{path.name}"))
