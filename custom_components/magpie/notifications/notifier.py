"""Follows a running portfolio, and hands its news to the queue."""

import asyncio
from datetime import datetime, time, timedelta

from homeassistant.core import callback
from homeassistant.helpers.event import async_track_time_change, async_track_time_interval

from ..engine.model.events import Event, Problem, ProblemChange
from ..engine.model.time import DAY, HOUR, MINUTE, Cadence, Timetable
from ..engine.trading.loop import WATCH_EVERY
from ..runtime import Runtime
from .alarms import tell_began, tell_cleared
from .digest import async_digest
from .message import CONF_DIGEST_TIME, DEFAULT_DIGEST_TIME, MessageKind
from .news import news_of
from .queue import NotificationQueue

# After a start it takes a few watches to notice again that, say, prices are missing.
REDISCOVERY = 3 * WATCH_EVERY
LONGEST_DIGEST = 6 * DAY


class Notifier:
    """Announces events as they come, retries failing targets, and sends the daily digest."""

    def __init__(self, runtime: Runtime, queue: NotificationQueue) -> None:
        self._runtime = runtime
        self._portfolio = runtime.portfolio
        self._queue = queue
        self._memory = queue.memory
        self._writing = asyncio.Lock()
        self._started_at = self._portfolio.clock.now()
        chosen = runtime.entry.options.get(CONF_DIGEST_TIME, DEFAULT_DIGEST_TIME)
        self._digest_time = at = time.fromisoformat(chosen)
        daily = Cadence("day", at.hour * HOUR + at.minute * MINUTE + at.second)
        self._digests = Timetable(daily, self._portfolio.setup.zone)

    @callback
    def async_start(self) -> None:
        """Begin, with whatever has changed since the last run."""
        hass, on_stop, at = self._runtime.hass, self._runtime.resources.callback, self._digest_time
        every = timedelta(seconds=WATCH_EVERY)
        on_stop(self._portfolio.events.listen(self._on_event))
        on_stop(async_track_time_interval(hass, self._on_time, every))
        on_stop(async_track_time_change(hass, self._on_time, at.hour, at.minute, at.second))
        on_stop(setattr, self._queue, "on_health", None)
        self._queue.on_health = self._report_targets
        if self._memory.digest_at is None:
            self._memory.digest_at = self._started_at
            self._queue.save()
        self._queue.try_again()
        self._report_targets()
        standing = self._standing()
        for key in [key for key, told in self._memory.told.items() if told["at_setup"]]:
            tell_cleared(self._queue, key, standing)
        for problem in standing:
            tell_began(self._queue, problem)

    @callback
    def _on_event(self, event: Event) -> None:
        match event:
            case ProblemChange(problem, began=False):
                tell_cleared(self._queue, problem.key, self._standing())
            case ProblemChange(problem) if problem in self._standing():
                tell_began(self._queue, problem)
            case _ if news := news_of(self._portfolio, event):
                self._queue.announce(news)

    def _standing(self) -> list[Problem]:
        return [problem for problem in self._portfolio.problems.current if not problem.arm]

    @callback
    def _report_targets(self) -> None:
        self._portfolio.problems.report("notifications", *self._queue.problems)

    @callback
    def _on_time(self, _: datetime) -> None:
        now = self._portfolio.clock.now()
        with self._runtime.portfolio.job_monitor.guard("notifications"):
            self._queue.try_again()
            if now >= self._started_at + REDISCOVERY:
                note = "It has not come back since Magpie restarted."
                for key in list(self._memory.told):
                    tell_cleared(self._queue, key, self._standing(), note)
        self._runtime.spawn(self._send_digest(now))

    async def _send_digest(self, now: float) -> None:
        # Going by what is due makes up for a restart, and for the hour that daylight saving bends.
        async with self._writing:
            last = self._memory.digest_at or now
            if self._digests.latest(now) <= last <= now + DAY:
                return
            if targets := self._queue.audience(MessageKind.DIGEST):
                start = max(min(last, now - DAY), now - LONGEST_DIGEST)
                self._queue.post(await async_digest(self._runtime, start), targets)
            self._memory.digest_at = now
            self._queue.save()
