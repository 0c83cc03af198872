"""A portfolio's SQLite file, behind one worker thread."""

import asyncio
from collections.abc import AsyncIterable, Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
import os
from pathlib import Path
import shutil
import sqlite3
from sqlite3 import Connection
import sys
from typing import Concatenate, Self

from ...model.candles import Candle
from ...model.errors import JournalError
from ...model.ledger import Entry
from ...model.market import Pair
from ...model.orders import Order
from ...model.ports import Saved
from ...model.records import DiaryRow, Note, Record
from . import reads, texts
from .costs import checkpoint_costs
from .diary import expire_page, rows_until
from .files import journal_errors, write_copy
from .marker_files import mark_if_restored, mark_last_entry
from .performance import decisions_after
from .schema import migrate, older_format
from .trades import store_missing
from .writes import write_all, write_each

if sys.platform == "linux":
    import fcntl

# Linux's request for an inode's generation. Not every file system has one.
_FS_IOC_GETVERSION = 0x80087601


@dataclass(slots=True, eq=False)
class Write:
    """Records that are stored together or not at all."""

    records: Sequence[Record]
    dealt_with: bool = False

    def finish(self) -> None:
        """Keep it out of every later commit."""
        self.dealt_with = True


class Commits:
    """The writes that somebody is waiting for, in order."""

    def __init__(self) -> None:
        self._waiting: list[Write] = []

    @contextmanager
    def queued(self, records: Sequence[Record]) -> Iterator[Write]:
        """Offer records to any commit that begins during the block."""
        self._waiting.append(write := Write(records))
        try:
            yield write
        finally:
            self._waiting.remove(write)

    def commit(self, connection: Connection, own: Write) -> None:
        """Store a write, unless an earlier commit took it along. Call it in the worker thread."""
        if own.dealt_with:
            return
        own.finish()
        if others := [write for write in self._waiting.copy() if not write.dealt_with]:
            # Whichever is at fault then fails alone.
            with suppress(Exception):
                write_all(connection, (r for write in (own, *others) for r in write.records))
                for write in others:
                    write.finish()
                return
        write_all(connection, own.records)


class Database:
    """The journal on disk. A file that cannot be used is reported, and never replaced."""

    _connection: sqlite3.Connection
    # The file's real path, inode and its generation. A copy of the file differs in one of them.
    location: str

    def __init__(self, path: Path) -> None:
        self.path = path
        self._worker = ThreadPoolExecutor(1, "magpie_database")
        self._commits = Commits()
        self._closed = False
        self._files: dict[Path, int | None] = {}

    @classmethod
    async def open(cls, path: Path) -> Self:
        """Open a file, creating or migrating it as needed."""
        database = cls(path)
        try:
            await database._run(database._connect)
        except BaseException:
            await database.close()
            raise
        return database

    async def read[**P, T](
        self,
        query: Callable[Concatenate[sqlite3.Connection, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Run a function on the connection, in the worker thread."""
        return await self._run(partial(query, self._connection, *args, **kwargs))

    async def write(self, records: Sequence[Record]) -> None:
        """Store all of the records or none, safe from a power cut once this returns."""
        with self._commits.queued(records) as write:
            await self.read(self._commit, write)

    async def write_batches(self, batches: AsyncIterable[Sequence[Record]]) -> None:
        """Store all of the batches or none, as they come. Nothing else may write meanwhile."""
        try:
            await self.read(Connection.execute, "BEGIN IMMEDIATE")
            async for batch in batches:
                await self.read(write_each, batch)
            await self.read(Connection.commit)
        finally:
            await self.read(Connection.rollback)
        await self.read(mark_last_entry, self.path)

    async def compact(self, bulky_notes: Sequence[str], before: float, now: float) -> None:
        """Total the costs, and expire or compress what is older than a moment."""
        await self.read(checkpoint_costs)
        while await self.read(expire_page, bulky_notes, before):
            pass
        # Afterwards, since nothing in a bundle expires.
        await self.bundle_texts(before, now)

    async def bundle_texts(self, before: float, now: float) -> None:
        """Compress the texts of the model calls from before a moment together."""
        while bundle := await self.read(texts.next_bundle, before, now):
            packed = await asyncio.to_thread(texts.compress, bundle)
            await self.read(texts.store_bundle, max(bundle), packed)
        await self.read(texts.drop_unused_primers)

    async def free_bytes(self) -> float:
        """Return the room on the file's disk."""
        disk = await self._run(partial(shutil.disk_usage, self.path.parent))
        # Root may also use the blocks that the file system reserves.
        return disk.free if os.geteuid() else disk.total - disk.used

    async def load(self) -> Saved:
        """Return what is needed to carry on."""
        try:
            return await self.read(_load)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise JournalError("database_corrupt", f"A record is unreadable: {error!r}") from error

    async def is_detached(self) -> bool:
        """Say whether the open file or its log has been deleted, moved or replaced."""
        return await self._run(self._is_detached)

    async def candles(self, pair: Pair, timeframe: int, since: int) -> Sequence[Candle]:
        """Return archived candles."""
        return await self.read(reads.candles, pair, timeframe, since)

    async def notes(self, kind: str, subject: str | None = None, since: int = 0) -> Sequence[Note]:
        """Return notes of one kind."""
        return await self.read(reads.notes, kind, subject, since)

    async def orders(self, client_ids: Collection[str]) -> Mapping[str, Order]:
        """Return those of the named orders that are stored."""
        return await self.read(reads.orders_named, client_ids)

    async def decisions_after(self, trader: str, sleeve: str, row_id: int) -> Sequence[DiaryRow]:
        """Return a page of a sleeve's decisions that follow a row."""
        return await self.read(decisions_after, trader, sleeve, row_id)

    async def decisions_until(
        self, trader: str, sleeve: str, row_id: int, limit: int
    ) -> Sequence[DiaryRow]:
        """Return a sleeve's last decisions up to a row."""
        return await self.read(rows_until, trader, sleeve, row_id, limit)

    async def close(self) -> None:
        """Finish what is queued, close the file and end the thread."""
        if self._closed:
            return
        self._closed = True
        self._worker.submit(self._disconnect)
        await asyncio.to_thread(self._worker.shutdown)

    def _connect(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # Before SQLite opens it: closing a file drops all of the process's locks on it.
        self.location = location_of(self.path)
        self._connection = sqlite3.connect(self.path, isolation_level=None)
        if version := older_format(self._connection):
            # The release that wrote it refuses the upgraded file, so this is the way back.
            name = f"format-{version}-{self.path.name}"
            write_copy(self._connection, self.path.parent / "backups" / name, name)
        migrate(self._connection)
        self._connection.execute("PRAGMA journal_mode = WAL")
        self._connection.execute("PRAGMA synchronous = FULL")
        # This first read also makes the log.
        mark_if_restored(self._connection, self.path)
        log = Path(f"{self.path.resolve()}-wal")
        self._files = {path: _inode(path) for path in (self.path, log)}

    def _is_detached(self) -> bool:
        return any(_inode(path) != inode for path, inode in self._files.items())

    def _commit(self, connection: sqlite3.Connection, write: Write) -> None:
        # SQLite would go on writing to a file that is gone once it is closed.
        if not write.dealt_with and self._is_detached():
            message = f"{self.path.name} was deleted or replaced while it was in use."
            raise JournalError("database_missing", message)
        self._commits.commit(connection, write)
        if any(type(record) is Entry for record in write.records):
            mark_last_entry(connection, self.path)

    def _disconnect(self) -> None:
        if hasattr(self, "_connection"):
            self._connection.close()

    async def _run[T](self, job: Callable[[], T]) -> T:
        if self._closed:
            raise JournalError("database_unwritable", "The database has been closed.")
        with journal_errors():
            return await asyncio.get_running_loop().run_in_executor(self._worker, job)


def _load(connection: Connection) -> Saved:
    saved = reads.saved(connection)
    return reads.saved(connection) if store_missing(connection, saved) else saved


def location_of(path: Path) -> str:
    """Return what tells a file from its copies, and create it if need be. It blocks."""
    descriptor, generation = os.open(path, os.O_RDONLY | os.O_CREAT, 0o644), bytearray(8)
    try:
        # ext4 gives a deleted file's inode to the next new one, under another generation.
        if sys.platform == "linux":
            with suppress(OSError):
                fcntl.ioctl(descriptor, _FS_IOC_GETVERSION, generation)
        return f"{path.resolve()}:{os.fstat(descriptor).st_ino}:{generation.hex()}"
    finally:
        os.close(descriptor)


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None
