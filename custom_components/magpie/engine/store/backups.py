"""Copies of the database: Magpie's own, and the ones that Home Assistant takes."""

from pathlib import Path
from sqlite3 import Connection
from threading import Lock

from ..core.errors import JournalError
from .copies import opened, write_copy

KEPT = 7
_DEFAULT_CHECKPOINT_PAGES = 1000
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


def freeze(connection: Connection) -> None:
    """Make the files safe to copy without holding up trading.

    With checkpoints off the main file stays as it is and the log only grows, and SQLite ignores
    a log's unfinished tail.
    """
    connection.execute("PRAGMA wal_autocheckpoint = 0")
    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def thaw(connection: Connection) -> None:
    """Undo `freeze`."""
    connection.execute(f"PRAGMA wal_autocheckpoint = {_DEFAULT_CHECKPOINT_PAGES}")
