"""Work that follows the portfolio in the background, so that no watch or cycle waits for it."""

from collections.abc import Awaitable, Callable

from homeassistant.core import callback

from ..engine.model.jobs import job_name
from ..runtime import Runtime


class BackgroundJob:
    """Runs at every watch, and when told. Told while it runs, it runs once more afterwards."""

    def __init__(self, runtime: Runtime, job: Callable[[], Awaitable[None]]) -> None:
        """Add it to the portfolio's chores."""
        self._runtime = runtime
        self._job = job
        self._wanted = self._running = False
        chores = runtime.portfolio.chores
        # Numbered, since each of several traders may have the same job.
        self._name = f"{job_name(job)} {len(chores)}"
        chores.append(self._async_on_watch)

    @callback
    def run_soon(self) -> None:
        """Have it run, and return at once."""
        self._wanted = True
        if not self._running and not self._runtime.portfolio.gateway.closing:
            self._running = True
            self._runtime.spawn(self._async_run(), self._name)

    async def _async_on_watch(self) -> None:
        self.run_soon()

    async def _async_run(self) -> None:
        try:
            while self._wanted:
                self._wanted = False
                await self._job()
        finally:
            self._running = False
