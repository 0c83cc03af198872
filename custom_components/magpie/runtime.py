"""What a loaded entry has at hand."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant
from homeassistant.exceptions import HomeAssistantError

from .const import DOMAIN
from .coordinator import MagpieCoordinator
from .engine.adapters.llm.registry import ProviderRegistry
from .engine.adapters.sqlite.database import Database
from .engine.analytics.performance import PerformanceTracker
from .engine.analytics.review import Reviews
from .engine.execution.reconciliation.reconciler import Reconciler
from .engine.lab.experiments.register import Register
from .engine.model.errors import JournalError, RefusalError, VenueError
from .engine.model.events import Event
from .engine.model.jobs import JobMonitor, job_name
from .engine.trading.loop import Portfolio
from .helpers import translated
from .lab.backtests import Backtests

# Home Assistant gives shutdown jobs 20 seconds.
WIND_DOWN_SECONDS = 15
# What a job that somebody waits for raises on purpose.
_REPLIES = (HomeAssistantError, JournalError, RefusalError, VenueError)

type MagpieConfigEntry = ConfigEntry[Runtime]


@dataclass(slots=True, eq=False)
class Runtime:
    """A running portfolio, and the tasks that work on it."""

    hass: HomeAssistant
    entry: MagpieConfigEntry
    portfolio: Portfolio
    database: Database
    registry: ProviderRegistry
    coordinator: MagpieCoordinator
    resources: AsyncExitStack
    backtests: Backtests = field(init=False)
    performance: PerformanceTracker = field(init=False)
    reviews: Reviews = field(init=False)
    experiments: Register = field(init=False)
    reconciler: Reconciler | None = None
    _tasks: set[asyncio.Task[Any]] = field(default_factory=set)

    @property
    def jobs(self) -> JobMonitor:
        """Where a job that breaks becomes a problem."""
        return self.coordinator.jobs

    def spawn[T](
        self,
        job: Coroutine[Any, Any, T],
        name: str = "",
        expected: tuple[type[Exception], ...] = (),
    ) -> asyncio.Task[T]:
        """Run a job that only `async_stop` may cut short. An unexpected error is a problem."""
        on_done = partial(self._on_done, name or job_name(job), expected)
        task = self.entry.async_create_background_task(self.hass, job, DOMAIN)
        if task.done():
            on_done(task)
        else:
            self._tasks.add(task)
            task.add_done_callback(on_done)
        return task

    async def async_see_through[T](self, job: Coroutine[Any, Any, T]) -> T:
        """Wait for a job that goes on if its caller is cancelled: an order may be in flight."""
        task = self.spawn(job, expected=_REPLIES)
        # Unlike awaiting the task, this tells its cancellation from the caller's own.
        await asyncio.wait([task])
        if task.cancelled():
            raise translated(HomeAssistantError, "cut_short")
        return task.result()

    def listen(self, listener: Callable[[Event], None]) -> None:
        """Hand the portfolio's events to a listener until it stops."""
        self.resources.callback(self.portfolio.events.listen(listener))

    async def async_stop(self) -> None:
        """Let orders in flight end, then cancel the rest and close everything."""
        with suppress(TimeoutError):
            async with asyncio.timeout(WIND_DOWN_SECONDS):
                await self.portfolio.wind_down()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.resources.aclose()

    def _on_done(
        self, name: str, expected: tuple[type[Exception], ...], task: asyncio.Task[Any]
    ) -> None:
        self._tasks.discard(task)
        if task.cancelled():
            return
        if (error := task.exception()) is None:
            self.jobs.succeeded(name)
        elif not isinstance(error, expected):
            self.jobs.failed(name, error)


def loaded_runtimes(hass: HomeAssistant) -> list[Runtime]:
    """Return every running portfolio."""
    return [entry.runtime_data for entry in hass.config_entries.async_loaded_entries(DOMAIN)]
