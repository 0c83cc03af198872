"""Shares a provider's few parallel calls so that the brain never waits for anyone else."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field


class GaveWayError(Exception):
    """A call was broken off, because the brain needed its place."""


@dataclass(slots=True, eq=False)
class _Turn:
    urgent: bool
    granted: asyncio.Event = field(default_factory=asyncio.Event)
    cut_off: asyncio.Timeout | None = None
    giving_way: bool = False


class Turns:
    """A semaphore whose urgent callers go first, and push out others if every place is taken."""

    def __init__(self, places: int) -> None:
        self._places = places
        self._running: list[_Turn] = []
        self._waiting: list[_Turn] = []

    @asynccontextmanager
    async def take(self, *, urgent: bool) -> AsyncIterator[None]:
        """Hold a place for the block, which may end with GaveWayError unless it is urgent."""
        turn = _Turn(urgent)
        self._waiting.append(turn)
        try:
            async with asyncio.timeout(None) as turn.cut_off:
                self._deal()
                await turn.granted.wait()
                yield
        except TimeoutError:
            if turn.cut_off and turn.cut_off.expired():
                raise GaveWayError from None
            raise
        finally:
            (self._running if turn.granted.is_set() else self._waiting).remove(turn)
            self._deal()

    def _deal(self) -> None:
        self._waiting.sort(key=lambda turn: not turn.urgent)
        while self._waiting and len(self._running) < self._places:
            self._running.append(turn := self._waiting.pop(0))
            turn.granted.set()
        needed = sum(turn.urgent for turn in self._waiting)
        # The newest calls lose the least work.
        for turn in [turn for turn in reversed(self._running) if not turn.urgent][:needed]:
            if turn.cut_off and not turn.giving_way:
                turn.giving_way = True
                turn.cut_off.reschedule(0)
