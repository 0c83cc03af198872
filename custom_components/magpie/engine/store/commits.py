"""Lets writes that wait together share a commit, which takes a memory card some milliseconds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from sqlite3 import Connection

from ..core.records import Record
from .writes import write_all


@dataclass(slots=True, eq=False)
class Write:
    """Records that are stored together or not at all."""

    records: Sequence[Record]
    dealt_with: bool = False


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
        own.dealt_with = True
        if others := [write for write in self._waiting.copy() if not write.dealt_with]:
            # Whichever is at fault then fails alone.
            with suppress(Exception):
                write_all(connection, (r for write in (own, *others) for r in write.records))
                for write in others:
                    write.dealt_with = True
                return
        write_all(connection, own.records)
