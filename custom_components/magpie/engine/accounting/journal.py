"""The one door to the journal. Memory changes only after the journal has accepted."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from ..model.errors import JournalError
from ..model.events import EventBus, Problem, Problems
from ..model.ledger import Entry
from ..model.ports import Journal
from ..model.records import Record, State, Transcript
from ..model.state import StateKey, StateStore
from ..model.time import Clock
from .books import CHECKPOINT, Books

# In bytes. With room for only a small write, each watch would pay for answers that it cannot keep.
ROOM_FOR_A_CYCLE = 500_000
# Free space does not show that the disk takes a write, so this is written.
_WRITABLE_AT = StateKey("writable_at", float)


class JournalWriter:
    """Writes records, and reports a problem when it cannot."""

    def __init__(
        self,
        journal: Journal,
        state: StateStore,
        events: EventBus,
        problems: Problems,
        clock: Clock,
        *,
        checkpoints: bool,
    ) -> None:
        self._journal = journal
        self._state = state
        self._events = events
        self._problems = problems
        self._clock = clock
        self.failing = False
        self.recovered_at = 0.0
        self._transaction = Transaction(self, checkpoints=checkpoints)
        self._waiting: tuple[Record, ...] = ()

    def write_later(self, record: Record) -> None:
        """Store a record that may be lost with the next write, to spare the disk a commit."""
        self._waiting += (record,)

    async def write(self, *records: Record) -> None:
        """Store records together, or raise JournalError."""
        if self._waiting:
            records, self._waiting = self._waiting + records, ()
        try:
            await self._journal.write(records)
        except JournalError as error:
            self.report(error)
            raise
        for record in records:
            if type(record) is State:
                self._state.of(record.owner).apply(record)
            elif type(record) is Transcript:
                self._events.emit(record)

    def transaction(self) -> Transaction:
        """Return the context in which balances are read and entries made from them are posted."""
        return self._transaction

    def report(self, error: JournalError) -> None:
        """Stop trading, because nothing could be recorded."""
        self.failing = True
        self._problems.report("journal", Problem(error.kind, {"error": str(error)}, repair=True))

    async def try_again(self) -> None:
        """Carry on if a full disk has room again. Damage does not heal."""
        if any(problem.kind == "database_unwritable" for problem in self._problems.current):
            with suppress(JournalError):
                if await self._journal.free_bytes() < ROOM_FOR_A_CYCLE:
                    return
                await self.write(_WRITABLE_AT.record(self._clock.now()))
                self.failing, self.recovered_at = False, self._clock.now()
                self._problems.report("journal")


class Transaction:
    """Only one is open at a time, so the books cannot change between a reading and its entry."""

    def __init__(self, writer: JournalWriter, *, checkpoints: bool) -> None:
        self._checkpoints = checkpoints
        self._writer = writer
        self._lock = asyncio.Lock()

    async def __aenter__(self) -> Self:
        await self._lock.acquire()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._lock.release()

    async def post(self, *entries: tuple[Books, Entry], also: Sequence[Record] = ()) -> None:
        """Store entries, at most one for each trader, with the trades that they close and `also`.

        Then apply them.
        """
        records: list[Record] = []
        effects = {}
        for books, entry in entries:
            effect = effects[books] = books.effect(entry)
            records += entry, *effect.closed
        await self._writer.write(*records, *also)
        for books, effect in effects.items():
            books.commit(effect)
            if self._checkpoints and books.checkpoint_due:
                self._writer.write_later(CHECKPOINT.record(books.checkpoint(), books.trader))
