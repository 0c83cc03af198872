"""A portfolio's backtests: at most one at a time, and those that are over."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from homeassistant.core import HomeAssistant

from ..common.paths import folder
from ..engine.core.errors import RefusalError
from ..engine.core.json import Json
from ..engine.lab.backtest.shelf import load_result, past_runs

if TYPE_CHECKING:
    from .worker import Worker


class Running(NamedTuple):
    """A backtest at work, and the task that ends with its result."""

    worker: Worker
    task: asyncio.Task[Json]


class Backtests:
    """`shelf` has a folder for each run. The cache is shared with other portfolios."""

    def __init__(self, hass: HomeAssistant, entry_id: str) -> None:
        self.shelf = folder(hass, "backtests", entry_id)
        self.cache = folder(hass, "backtests", "answers.db")
        self._hass = hass
        self._running: Running | None = None
        self._preparing = False

    @contextmanager
    def preparing(self) -> Iterator[None]:
        """Refuse to load candles for a second backtest, since each may take a lot of memory."""
        if self._preparing or self._running:
            raise RefusalError("backtest_running")
        self._preparing = True
        try:
            yield
        finally:
            self._preparing = False

    def follow(self, running: Running) -> None:
        """Keep a backtest at hand until it ends."""
        self._running = running
        running.task.add_done_callback(self._forget)

    async def async_cancel(self) -> Json:
        """Stop the backtest that is running, and return what it got to."""
        if not (running := self._running):
            raise RefusalError("no_backtest")
        running.worker.cancel()
        return await asyncio.shield(running.task)

    async def async_runs(self) -> Json:
        """Describe the running backtest and the past ones."""
        progress = self._running and self._running.worker.run.progress()
        runs = await self._hass.async_add_executor_job(past_runs, self.shelf)
        # One that began meanwhile is on disk as interrupted, which is what a kill would leave.
        progress = self._running.worker.run.progress() if self._running else progress
        past = [run for run in runs if not progress or run["id"] != progress["id"]]
        return {"running": progress, "runs": past}

    async def async_result(self, run_id: str) -> Json:
        """Return a past run's result. The id must match RUN_ID."""
        if result := await self._hass.async_add_executor_job(load_result, self.shelf / run_id):
            return result
        raise RefusalError("no_backtest")

    def _forget(self, task: asyncio.Task[Json]) -> None:
        self._running = None
