"""Spaces calls out in time, and lets the urgent ones go first."""

import asyncio

from ..core.time import Clock


class Pacer:
    """Only the starts of calls are spaced, so a slow reply holds up nobody."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._started_at = 0.0
        self._urgent_waiting = 0
        self._queue = asyncio.Lock()

    async def turn(self, pace: float, *, urgent: bool) -> None:
        """Return when a call may start, `pace` seconds after the one before."""
        if urgent:
            self._urgent_waiting += 1
            try:
                while wait := self._wait(pace):
                    await self._clock.sleep(wait)
            finally:
                self._urgent_waiting -= 1
        else:
            async with self._queue:
                while (wait := self._wait(pace)) or self._urgent_waiting:
                    await self._clock.sleep(wait)
        self._started_at = self._clock.now()

    def _wait(self, pace: float) -> float:
        passed = self._clock.now() - self._started_at
        return pace - passed if 0 <= passed < pace else 0
