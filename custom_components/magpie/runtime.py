"""What a loaded entry has at hand."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant
from homeassistant.exceptions import HomeAssistantError

from .const import DOMAIN
from .coordinator import MagpieCoordinator
from .engine.adapters.llm.registry import ProviderRegistry
from .engine.adapters.sqlite.database import Database
from .engine.kernel import Analytics, Portfolio
from .engine.lab.connections import ConnectionChecker
from .engine.lab.experiments import ExperimentRegister
from .engine.model.errors import JournalError, RefusalError, VenueError
from .engine.model.jobs import job_name
from .helpers import translated
from .lab.auditions import Auditions
from .lab.backtests import Backtests

# Home Assistant gives shutdown jobs 20 seconds.
WIND_DOWN_SECONDS = 15
# What a job that somebody waits for raises on purpose.
_REPLIES = (HomeAssistantError, JournalError, RefusalError, VenueError)

type MagpieConfigEntry = ConfigEntry[Runtime]


class Tasks:
    """An entry's tasks, which only `async_cancel` may cut short."""

    def __init__(self, hass: HomeAssistant, entry: ConfigEntry) -> None:
        self._hass = hass
        self._entry = entry
        self._running: set[asyncio.Task[Any]] = set()

    def start[T](self, job: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Start a job."""
        task = self._entry.async_create_background_task(self._hass, job, DOMAIN)
        if not task.done():
            self._running.add(task)
            task.add_done_callback(self._running.discard)
        return task

    async def async_cancel(self) -> None:
        """Cancel every job, and wait for it to end."""
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)


@dataclass(frozen=True, slots=True, eq=False)
class Runtime:
    """A running portfolio, and the tasks that work on it."""

    hass: HomeAssistant
    entry: MagpieConfigEntry
    portfolio: Portfolio
    analytics: Analytics
    database: Database
    registry: ProviderRegistry
    experiments: ExperimentRegister
    backtests: Backtests
    auditions: Auditions
    connections: ConnectionChecker
    coordinator: MagpieCoordinator
    tasks: Tasks
    resources: AsyncExitStack

    def spawn[T](
        self,
        job: Coroutine[Any, Any, T],
        name: str = "",
        expected: tuple[type[Exception], ...] = (),
    ) -> asyncio.Task[T]:
        """Run a job that only `async_stop` may cut short. An unexpected error is a problem."""
        on_done = partial(self._on_done, name or job_name(job), expected)
        task = self.tasks.start(job)
        if task.done():
            on_done(task)
        else:
            task.add_done_callback(on_done)
        return task

    async def async_run_to_end[T](self, job: Coroutine[Any, Any, T]) -> T:
        """Wait for a job that goes on if its caller is cancelled: an order may be in flight."""
        task = self.spawn(job, expected=_REPLIES)
        # Unlike awaiting the task, this tells its cancellation from the caller's own.
        await asyncio.wait([task])
        if task.cancelled():
            raise translated(HomeAssistantError, "cut_short")
        return task.result()

    def on[E](self, kind: type[E], listener: Callable[[E], object]) -> None:
        """Hand one kind of the portfolio's events to a listener until it stops."""
        self.resources.callback(self.portfolio.events.on(kind, listener))

    async def async_stop(self) -> None:
        """Let orders in flight end, then cancel the rest and close everything."""
        with suppress(TimeoutError):
            async with asyncio.timeout(WIND_DOWN_SECONDS):
                await self.portfolio.wind_down()
        await self.tasks.async_cancel()
        await self.resources.aclose()

    def _on_done(
        self, name: str, expected: tuple[type[Exception], ...], task: asyncio.Task[Any]
    ) -> None:
        if task.cancelled():
            return
        if (error := task.exception()) is None:
            self.portfolio.job_monitor.succeeded(name)
        elif not isinstance(error, expected):
            self.portfolio.job_monitor.failed(name, error)


def loaded_runtimes(hass: HomeAssistant) -> list[Runtime]:
    """Return every running portfolio."""
    return [entry.runtime_data for entry in hass.config_entries.async_loaded_entries(DOMAIN)]
