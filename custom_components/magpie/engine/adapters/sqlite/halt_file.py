"""The halt's second record, for when the database is full, damaged or closed."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Self

from .files import create_empty, journal_errors


class HaltFile:
    """An empty file beside the database, named `<database>.halted-<reason>`.

    A full disk still takes an empty file. `reason` holds even if the disk refuses that too.
    """

    def __init__(self, database: Path) -> None:
        """Use `open`, which reads it."""
        self.reason: str | None = None
        self.saved = False
        self._folder = database.parent
        self._prefix = f"{database.stem}.halted-"
        self._lock = asyncio.Lock()

    @classmethod
    async def open(cls, database: Path) -> Self:
        """Return the halt file of a database, whether or not either exists."""
        self = cls(database)
        if found := await asyncio.to_thread(self._find):
            self.reason, self.saved = found[0].name.removeprefix(self._prefix), True
        return self

    async def set(self, reason: str) -> None:
        """Record a halt. An earlier one keeps its reason. `saved` says whether it is on disk."""
        self.reason = self.reason or reason
        async with self._lock:
            self.reason = self.reason or reason
            if not self.saved:
                with suppress(OSError):
                    await asyncio.to_thread(self._create)
                    self.saved = True

    async def clear(self) -> None:
        """Remove the halt, or raise JournalError."""
        async with self._lock:
            with journal_errors():
                await asyncio.to_thread(self._remove)
            self.reason, self.saved = None, False

    def _find(self) -> list[Path]:
        return list(self._folder.glob(f"{self._prefix}*"))

    def _create(self) -> None:
        create_empty(self._folder / f"{self._prefix}{self.reason}")

    def _remove(self) -> None:
        for path in self._find():
            path.unlink()
