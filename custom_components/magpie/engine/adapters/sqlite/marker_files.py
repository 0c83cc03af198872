"""Empty files beside a database: the halt, the pause, and the marks that show a restore.

A file that is copied over the original keeps the original's path and inode, so those cannot show
one. The functions here block.
"""

import asyncio
from contextlib import suppress
import os
from pathlib import Path
from sqlite3 import Connection
from typing import Self

from ...model.records import PORTFOLIO
from ...model.state import StateKey
from .files import IS_COPY, journal_errors, stored
from .writes import write_all

# While the host's backup runs: the change time of the `.frozen` file, which no copy can keep.
_FROZEN = StateKey("frozen", int)
_DEFAULT_CHECKPOINT_PAGES = 1000


class LatchFile:
    """An empty file beside the database, named `<database>.<word>-<reason>`.

    A full disk still takes an empty file. `reason` holds even if the disk refuses that too.
    """

    def __init__(self, database: Path, word: str) -> None:
        """Use `open`, which reads it."""
        self.reason: str | None = None
        self.saved = False
        self._folder = database.parent
        self._prefix = f"{database.stem}.{word}-"
        self._lock = asyncio.Lock()

    @classmethod
    async def open(cls, database: Path, word: str) -> Self:
        """Return a database's file for `halted` or `paused`, whether or not either exists."""
        self = cls(database, word)
        if found := await asyncio.to_thread(self._find):
            self.reason, self.saved = found[0].name.removeprefix(self._prefix), True
        return self

    async def set(self, reason: str) -> None:
        """Create it, unless it has a reason already. `saved` says whether it is on disk."""
        self.reason = self.reason or reason
        async with self._lock:
            self.reason = self.reason or reason
            if not self.saved:
                with suppress(OSError):
                    await asyncio.to_thread(self._create)
                    self.saved = True

    async def clear(self) -> None:
        """Remove it, or raise JournalError."""
        async with self._lock:
            with journal_errors():
                await asyncio.to_thread(self._remove)
            self.reason, self.saved = None, False

    def _find(self) -> list[Path]:
        return list(self._folder.glob(f"{self._prefix}*"))

    def _create(self) -> None:
        _create_empty(self._folder / f"{self._prefix}{self.reason}")

    def _remove(self) -> None:
        for path in self._find():
            path.unlink()


def mark_if_restored(connection: Connection, database: Path) -> None:
    """Store IS_COPY in a database that came out of the host's backup, or has lost entries."""
    frozen = stored(connection, _FROZEN).get(PORTFOLIO)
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
        _create_empty(database.with_suffix(".frozen"))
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


def _create_empty(path: Path) -> None:
    """Create an empty file that survives a power cut. It blocks."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    for each in (path, path.parent):
        descriptor = os.open(each, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
