"""The halt, the pause, and the check that halts books which were restored or copied."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from ..accounting.journal import JournalWriter
from ..adapters.sqlite.files import IS_COPY
from ..adapters.sqlite.marker_files import LatchFile
from ..model.errors import JournalError, RefusalError
from ..model.events import EventBus, Halted, Paused, Problem, Problems, Resumed, Unpaused
from ..model.records import State
from ..model.state import Memory, StateKey
from ..model.time import Clock

RESTORED, COPIED = "restored", "copied"


@dataclass(frozen=True, slots=True)
class LatchState:
    """Why a latch is on, and whether a repair must come before it is released."""

    reason: str
    locked: bool = False


_HALT = StateKey("halt", LatchState)
_PAUSE = StateKey("pause", LatchState)
# Where the books last ran.
_LOCATION = StateKey("location", str)
# When the books were last found to be restored or copied.
RESTORED_AT = StateKey("restored_at", float)
# The RESTORED_AT after which the owner last confirmed the cash and coins.
_CONFIRMED = StateKey("confirmed_restore", float)
# The RESTORED_AT after which the venue was last searched for cancelled stops.
STOPS_CHECKED = StateKey("stops_checked", float)


class Latch:
    """A restriction that takes effect at once, and ends only when that has been written down."""

    key: ClassVar[StateKey[LatchState]]
    engaged: ClassVar[type[Halted | Paused]]
    released: ClassVar[Resumed | Unpaused]

    def __init__(
        self, journal: JournalWriter, file: LatchFile | None, memory: Memory, events: EventBus
    ) -> None:
        self._journal = journal
        self._memory = memory
        self._events = events
        self._file = file
        self._storing = asyncio.Lock()
        self._engagements = 0
        self._state = memory.get(self.key)
        if self._state is None and file and file.reason:
            self._state = LatchState(file.reason)

    @property
    def on(self) -> bool:
        """Whether it is in force."""
        return self._state is not None

    @property
    def reason(self) -> str | None:
        """Why it is on, or None if it is not."""
        return self._state.reason if self._state else None

    @property
    def locked(self) -> bool:
        """Whether a repair must come before resuming."""
        return self._state is not None and self._state.locked

    @property
    def saved(self) -> bool:
        """Whether it would survive a restart."""
        return self._in_journal or bool(self._file and self._file.saved)

    async def engage(self, reason: str = "user", *, locked: bool = False) -> None:
        """Turn it on, whether or not that can be written down. It keeps an earlier reason."""
        self._engagements += 1
        if not self.on or locked > self.locked:
            self._state = LatchState(reason, locked)
            self._events.emit(self.engaged(reason))
        await self.save()

    async def resume(self) -> None:
        """Turn it off, once that is written down."""
        if self.locked:
            raise RefusalError("halt_locked")
        if not self.on:
            return
        engagements = self._engagements
        async with self._storing:
            await self._journal.write(self.key.record(None))
            # Whoever turned it on meanwhile has the last word.
            if self._file and engagements == self._engagements:
                await self._file.clear()
            if self.on and engagements == self._engagements:
                self._state = None
                self._events.emit(self.released)

    async def save(self) -> None:
        """Write it down wherever it is not yet. The file comes first: it needs no room."""
        async with self._storing:
            if self._file and self.reason:
                await self._file.set(self.reason)
            if self.on and not self._in_journal:
                with suppress(JournalError):
                    await self._journal.write(self.key.record(self._state))

    @property
    def _in_journal(self) -> bool:
        return self.on and self._memory.get(self.key) == self._state


class Pause(Latch):
    """Blocks every trader's buys. Sales, exits and stops carry on."""

    key, engaged, released = _PAUSE, Paused, Unpaused()


class Halt(Latch):
    """Stops every trader. A locked halt also stops stops, cancels and resuming."""

    key, engaged, released = _HALT, Halted, Resumed()

    async def engage_with(self, reason: str, *records: State) -> None:
        """Halt in one transaction with other records. Only a locked halt keeps its own reason."""
        if not self.locked:
            self._state = LatchState(reason)
        await self._journal.write(_HALT.record(self._state), *records)
        await self.engage(reason)

    async def unlock(self) -> None:
        """Let an admin resume again, once the repair is done."""
        if self._state:
            self._state = LatchState(self._state.reason)
        await self.save()


class RestoreCheck:
    """Decides whether the books were restored or copied. The original may have traded since."""

    def __init__(
        self, halt: Halt, journal: JournalWriter, memory: Memory, problems: Problems, clock: Clock
    ) -> None:
        self._halt = halt
        self._journal = journal
        self._memory = memory
        self._problems = problems
        self._clock = clock

    @property
    def confirmed(self) -> bool:
        """Whether the owner has confirmed the books since they were last restored or copied."""
        return self._memory.get(_CONFIRMED) == self._memory.get(RESTORED_AT)

    async def run(self, location: str | None) -> None:
        """Halt books that are a backup or last ran somewhere else. Call it before any trading."""
        memory, before = self._memory, self._memory.get(_LOCATION)
        moved = [_LOCATION.record(location)] if location and location != before else []
        if IS_COPY in memory or (moved and before):
            await self._halt.engage_with(
                RESTORED if IS_COPY in memory else COPIED,
                RESTORED_AT.record(self._clock.now()),
                _CONFIRMED.record(None),
                IS_COPY.record(None),
                *moved,
            )
        elif moved:
            # 0.1.0 stored no location and asked for no confirmation: resuming settled a restore.
            settled = None if self._halt.reason == RESTORED else memory.get(RESTORED_AT)
            await self._journal.write(
                *moved, _CONFIRMED.record(settled), STOPS_CHECKED.record(settled)
            )
        self.report()

    async def confirm(self) -> None:
        """Record that the owner has confirmed the cash and coins, and unlock the halt."""
        await self._journal.write(_CONFIRMED.record(self._memory.get(RESTORED_AT)))
        await self._halt.unlock()

    def report(self) -> None:
        """Keep a repair up for as long as a restore or a copy is the reason for the halt."""
        reason = None if self._halt.locked else self._halt.reason
        problems = [Problem(reason, repair=True)] if reason in (RESTORED, COPIED) else []
        self._problems.report("restore", *problems)
