"""The one door to the journal. Memory changes only after the journal has accepted."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any

from ..model.errors import JournalError
from ..model.events import EventBus, Problem, Problems
from ..model.jobs import JobMonitor, job_name
from ..model.ledger import Entry
from ..model.ports import Journal, Saved
from ..model.records import PORTFOLIO, DiaryRow, Record, State, Transcript
from ..model.time import Clock
from .books import CHECKPOINT_EVERY, Books, checkpoint

# The key of the running experiment's id, and the kind of the notes on all of them.
EXPERIMENT = "experiment"

# In bytes. With room for only a small write, each watch would pay for answers that it cannot keep.
ROOM_FOR_A_CYCLE = 500_000


class JournalWriter:
    """Writes records, keeps the stored state at hand, and says so when it cannot."""

    def __init__(self, journal: Journal, clock: Clock, saved: Saved) -> None:
        self.journal = journal
        self.clock = clock
        self.events = EventBus(self._listener_failed)
        self.problems = Problems(self.events)
        self.jobs = JobMonitor(self.problems, clock)
        self.state: defaultdict[str, dict[str, Any]] = defaultdict(dict, saved.state)
        self.failing = False
        self.recovered_at = 0.0
        # Held from reading balances until the entry made from them has been posted.
        self.lock = asyncio.Lock()
        self.on_transcript: Callable[[Transcript], None] = lambda transcript: None
        self._waiting: tuple[Record, ...] = ()
        self._row_ids = count(saved.last_row_id + 1)

    @property
    def experiment(self) -> str | None:
        """The id of the running experiment, which new rows and orders carry."""
        return self.state[PORTFOLIO].get(EXPERIMENT)

    def new_row(self, trader: str, sleeve: str, time: float, slot: int | None = None) -> DiaryRow:
        """Start a diary row."""
        row = DiaryRow(next(self._row_ids), int(time), trader, sleeve, slot)
        row.experiment = self.experiment
        return row

    def write_later(self, record: Record) -> None:
        """Store a record that may be lost with the next write, to spare the disk a commit."""
        self._waiting += (record,)

    async def write(self, *records: Record) -> None:
        """Store records together, or raise JournalError."""
        if self._waiting:
            records, self._waiting = self._waiting + records, ()
        try:
            await self.journal.write(records)
        except JournalError as error:
            self.report(error)
            raise
        for record in records:
            if type(record) is State:
                if record.value is None:
                    self.state[record.owner].pop(record.key, None)
                else:
                    self.state[record.owner][record.key] = record.value
            elif type(record) is Transcript:
                self.on_transcript(record)

    async def post(self, *entries: tuple[Books, Entry], also: tuple[Record, ...] = ()) -> None:
        """Store entries, at most one for each trader, and then apply them. Hold `lock`."""
        for books, entry in entries:
            books.after(entry)
        await self.write(*(entry for _, entry in entries), *also)
        for books, entry in entries:
            books.apply(entry)
            if books.entries % CHECKPOINT_EVERY == 0:
                self.write_later(checkpoint(books))

    def report(self, error: JournalError) -> None:
        """Stop trading, because nothing could be recorded."""
        self.failing = True
        self.problems.report("journal", Problem(error.kind, {"error": str(error)}, repair=True))

    async def try_again(self) -> None:
        """Carry on if a full disk has room again. Damage does not heal."""
        if any(problem.kind == "database_unwritable" for problem in self.problems.current):
            with suppress(JournalError):
                await self.write(State(PORTFOLIO, "ballast", "0" * ROOM_FOR_A_CYCLE))
                await self.write(State(PORTFOLIO, "ballast", None))
                self.failing, self.recovered_at = False, self.clock.now()
                self.problems.report("journal")

    def _listener_failed(self, listener: object, error: Exception) -> None:
        self.jobs.failed(job_name(listener), error)
