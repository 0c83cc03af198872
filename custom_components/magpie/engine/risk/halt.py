"""The halt."""

import asyncio
from contextlib import suppress

from ..accounting.journal import JournalWriter
from ..adapters.sqlite.files import IS_COPY, RESTORED_AT
from ..adapters.sqlite.halt_file import HaltFile
from ..model.errors import JournalError, RefusalError
from ..model.events import EventBus, Halted, Resumed
from ..model.records import PORTFOLIO, State
from ..model.state import Memory
from ..model.time import Clock

LOCATION = "location"


class Halt:
    """Pauses every trader. A locked halt also stops stops, cancels and resuming."""

    def __init__(
        self,
        journal: JournalWriter,
        file: HaltFile | None,
        memory: Memory,
        events: EventBus,
        clock: Clock,
    ) -> None:
        self._journal = journal
        self._memory = memory
        self._events = events
        self._clock = clock
        self._file = file
        self._storing = asyncio.Lock()
        stored = memory.raw.get("halt") or {}
        self.reason: str | None = stored.get("reason")
        if file and file.reason and not stored:
            # That the books are old matters more than why the newer ones were halted.
            self.reason = "restored" if memory.raw.get(IS_COPY) else file.reason
        self.on = self.reason is not None
        self.locked: bool = stored.get("locked", False)
        self._engagements = 0

    async def engage(self, reason: str = "user", *, locked: bool = False) -> None:
        """Halt at once, whether or not it can be written down."""
        self._engagements += 1
        if not self.on or locked > self.locked:
            self.on, self.reason, self.locked = True, reason, locked
            self._events.emit(Halted(reason))
        await self.save()

    async def check_location(self, location: str) -> None:
        """Halt if the books last ran somewhere else: the original may have traded since."""
        state = self._memory.raw
        if (before := state.get(LOCATION)) == location:
            return
        records = [State(PORTFOLIO, LOCATION, location)]
        if before:
            await self.engage("restored" if state.get(IS_COPY) else "copied")
            # In one transaction, so that the new location is never stored without the halt.
            records.append(State(PORTFOLIO, "halt", self._stored_form))
            records.append(State(PORTFOLIO, RESTORED_AT, self._clock.now()))
        await self._journal.write(*records)

    async def unlock(self) -> None:
        """Let an admin resume again, once the repair is done."""
        self.locked = False
        await self.save()

    async def resume(self) -> None:
        """Trade again, once that is written down."""
        if self.locked:
            raise RefusalError("halt_locked")
        if not self.on:
            return
        engagements = self._engagements
        async with self._storing:
            await self._journal.write(State(PORTFOLIO, "halt", None))
            # A halt that came in meanwhile has the last word.
            if self._file and engagements == self._engagements:
                await self._file.clear()
            if self.on and engagements == self._engagements:
                self.on, self.reason = False, None
                self._events.emit(Resumed())

    async def save(self) -> None:
        """Write down a halt wherever it is not yet. The file comes first: it needs no room."""
        async with self._storing:
            if self._file and self.reason:
                await self._file.set(self.reason)
            if self.on and not self._in_journal:
                with suppress(JournalError):
                    await self._journal.write(State(PORTFOLIO, "halt", self._stored_form))

    @property
    def saved(self) -> bool:
        """Whether the halt would survive a restart."""
        return self._in_journal or bool(self._file and self._file.saved)

    @property
    def _in_journal(self) -> bool:
        return self._memory.raw.get("halt") == self._stored_form

    @property
    def _stored_form(self) -> dict[str, object]:
        return {"reason": self.reason, "locked": self.locked}
