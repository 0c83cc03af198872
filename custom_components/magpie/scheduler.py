"""Calls the portfolio from Home Assistant's timers."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from homeassistant.core import CALLBACK_TYPE, HassJob, HomeAssistant, callback
from homeassistant.helpers.event import (
    async_track_point_in_utc_time,
    async_track_time_change,
    async_track_time_interval,
)
from homeassistant.helpers.start import async_at_started
from homeassistant.util import dt as dt_util

from .backup import async_back_up
from .engine.kernel import compact
from .engine.model.errors import JournalError, VenueError
from .engine.model.events import Resumed, ScheduleChanged, ToppedUp, Unpaused
from .engine.model.time import DAY
from .engine.trading.loop import WATCH_EVERY
from .runtime import Runtime


class Scheduler:
    """Sets a timer for the next slot, and keeps watch in between.

    The timer only wakes the portfolio, which knows by itself what is due. So a timer that fires
    twice, late or not at all after a clock jump does no harm: the watch runs on elapsed time.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._portfolio = runtime.portfolio
        self._cancel_timer: CALLBACK_TYPE | None = None
        self._watching = asyncio.Lock()

    @callback
    def async_start(self) -> None:
        """Begin as soon as Home Assistant has started."""
        runtime = self._runtime
        runtime.entry.async_on_unload(async_at_started(runtime.hass, self._begin))
        runtime.resources.callback(self._disarm)
        self._daily(self._reconcile, 4, 10)
        self._daily(partial(async_back_up, runtime), 4, 20)
        self._daily(lambda: compact(runtime.database, self._portfolio.clock.now()), 4, 40)

    @callback
    def _begin(self, hass: HomeAssistant) -> None:
        runtime, every = self._runtime, timedelta(seconds=WATCH_EVERY)
        runtime.resources.callback(async_track_time_interval(hass, self._on_watch, every))
        runtime.on(ScheduleChanged, lambda _: self._arm())
        # The hodler has no slots: it buys as soon as there is new cash and it may.
        for kind in (ToppedUp, Resumed, Unpaused):
            runtime.on(kind, lambda _: runtime.spawn(self._cycle()))
        self._on_watch(dt_util.utcnow())

    def _daily(
        self, job: Callable[[], Coroutine[Any, Any, object]], hour: int, minute: int
    ) -> None:
        """Run a job each day at a local time. Avoid 01:00 to 03:59, which daylight saving bends."""
        runtime = self._runtime

        @callback
        def start(now: datetime) -> None:
            runtime.spawn(job(), f"the daily job at {hour:02}:{minute:02}")

        runtime.resources.callback(async_track_time_change(runtime.hass, start, hour, minute, 0))

    async def _reconcile(self) -> None:
        # It has raised its own problem, and the watch tries again.
        with suppress(VenueError):
            if reconciler := self._portfolio.reconciler:
                await reconciler.reconcile()

    @callback
    def _on_watch(self, now: datetime) -> None:
        if not self._watching.locked() and not self._portfolio.risk.closing:
            self._runtime.spawn(self._watch())

    @callback
    def _on_timer(self, now: datetime) -> None:
        self._cancel_timer = None
        self._runtime.spawn(self._cycle())

    async def _watch(self) -> None:
        async with self._watching:
            await self._portfolio.watch()
            self._runtime.spawn(self._cycle())
            with suppress(JournalError), self._portfolio.job_monitor.guard("archive"):
                await self._runtime.analytics.profit_today.refresh()
                await self._portfolio.market.archive()
            self._runtime.coordinator.publish()

    async def _cycle(self) -> None:
        # The portfolio has raised a problem, and the watch tries again.
        with suppress(JournalError):
            if await self._portfolio.cycle():
                self._runtime.coordinator.publish()
        self._arm()

    @callback
    def _arm(self) -> None:
        self._disarm()
        portfolio = self._portfolio
        if portfolio.journal.failing or portfolio.risk.closing:
            return
        now = portfolio.clock.now()
        wake = portfolio.cycle.next_due()
        if wake - now > portfolio.market.lead:
            wake -= portfolio.market.lead
        else:
            self._runtime.spawn(portfolio.cycle.prepare())
        due = dt_util.utc_from_timestamp(min(max(wake, now + 1), now + DAY))
        job = HassJob(self._on_timer, cancel_on_shutdown=True)
        self._cancel_timer = async_track_point_in_utc_time(self._runtime.hass, job, due)

    @callback
    def _disarm(self) -> None:
        if self._cancel_timer:
            self._cancel_timer()
            self._cancel_timer = None
