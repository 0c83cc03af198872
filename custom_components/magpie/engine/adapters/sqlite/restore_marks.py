"""Empty files beside a database, which show whether an older copy has been put in its place.

A file that is copied over the original keeps the original's path and inode, so they cannot tell.
Everything here blocks.
"""

from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection

from ...model.records import PORTFOLIO
from ...model.state import StateKey
from .files import IS_COPY, create_empty, stored
from .writes import write_all

# While the host's backup runs: the change time of the `.frozen` file, which no copy can keep.
_FROZEN = StateKey("frozen", int)
_DEFAULT_CHECKPOINT_PAGES = 1000


def mark_if_restored(connection: Connection, database: Path) -> None:
    """Store IS_COPY in a database that came out of the host's backup, or has lost entries."""
    frozen = stored(connection, _FROZEN.name).get(PORTFOLIO)
    from_backup = frozen is not None and frozen != _frozen_at(database)
    if from_backup or _last_entry(connection) < max(_entry_marks(database), default=0):
        write_all(connection, [IS_COPY.record(True), _FROZEN.record(None)])
    mark_last_entry(connection, database)


def mark_last_entry(connection: Connection, database: Path) -> None:
    """Put the ledger's length in a file's name. Older files that are copied back leave it there.

    It follows the commit, so after a crash the name can be behind the ledger but never ahead.
    """
    last, marks = _last_entry(connection), _entry_marks(database)
    # The entry is stored whatever happens here.
    with suppress(OSError):
        if last and last not in marks:
            database.with_suffix(f".entries-{last}").touch()
        for number in marks.keys() - {last}:
            marks[number].unlink()


def freeze(connection: Connection, database: Path) -> None:
    """Make the files safe to copy without holding up trading, and have each copy known as one.

    With checkpoints off the main file stays as it is and the log only grows, and SQLite ignores
    a log's unfinished tail.
    """
    connection.execute("PRAGMA wal_autocheckpoint = 0")
    if _frozen_at(database) is None:
        create_empty(database.with_suffix(".frozen"))
    write_all(connection, [_FROZEN.record(_frozen_at(database))])
    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def thaw(connection: Connection, database: Path) -> None:
    """Undo `freeze`, also one that a crash cut short."""
    connection.execute(f"PRAGMA wal_autocheckpoint = {_DEFAULT_CHECKPOINT_PAGES}")
    if _frozen_at(database) is not None:
        write_all(connection, [_FROZEN.record(None)])
        database.with_suffix(".frozen").unlink()


def _frozen_at(database: Path) -> int | None:
    try:
        return database.with_suffix(".frozen").stat().st_ctime_ns
    except FileNotFoundError:
        return None


def _last_entry(connection: Connection) -> int:
    return int(connection.execute("SELECT max(id) FROM ledger").fetchone()[0] or 0)


def _entry_marks(database: Path) -> dict[int, Path]:
    paths = database.parent.glob(f"{database.stem}.entries-*")
    return {int(n): path for path in paths if (n := path.name.rpartition("-")[2]).isdecimal()}
