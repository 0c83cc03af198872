"""Follows a running portfolio, and hands its news to the queue."""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime, time, timedelta

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers.dispatcher import async_dispatcher_connect
from homeassistant.helpers.event import async_track_time_change, async_track_time_interval

from ..engine.model.events import Event, Problem, ProblemChange
from ..engine.model.text import clipped, inert, one_line
from ..engine.model.time import DAY, HOUR, MINUTE, Cadence, Timetable
from ..engine.trading.loop import WATCH_EVERY
from ..problems import problem_view
from ..runtime import Runtime
from .digest import async_digest
from .memory import AnnouncedProblem
from .message import CONF_DIGEST_TIME, DEFAULT_DIGEST_TIME, Message, MessageKind
from .news import PROBLEM, PROBLEM_CLEARED, News, NewsWriter
from .queue import SIGNAL_TARGETS_CHANGED, TARGET_FAILED, NotificationQueue
from .targets import NotifyTarget

# After a start it takes a few watches to notice again that, say, prices are missing.
REDISCOVERY = 3 * WATCH_EVERY
LONGEST_DIGEST = 6 * DAY


class Notifier:
    """Announces events as they come, retries failing targets, and sends the daily digest."""

    def __init__(
        self,
        runtime: Runtime,
        queue: NotificationQueue,
        problems: ProblemAnnouncer,
        news: NewsWriter,
    ) -> None:
        self._runtime = runtime
        self._portfolio = runtime.portfolio
        self._queue = queue
        self._problems = problems
        self._news = news
        self._memory = queue.memory
        self._writing = asyncio.Lock()
        self._started_at = self._portfolio.clock.now()
        self._digest_timer = ExitStack()

    @callback
    def async_start(self) -> None:
        """Begin, with whatever has changed since the last run."""
        hass, on_stop = self._runtime.hass, self._runtime.resources.callback
        every = timedelta(seconds=WATCH_EVERY)
        on_stop(self._portfolio.events.listen(self._on_event))
        on_stop(async_track_time_interval(hass, self._on_time, every))
        on_stop(self._digest_timer.close)
        on_stop(self._runtime.entry.add_update_listener(self._async_on_options))
        signal = SIGNAL_TARGETS_CHANGED.format(self._runtime.entry.entry_id)
        on_stop(async_dispatcher_connect(hass, signal, self._report_targets))
        if self._memory.digest_at is None:
            self._memory.start_digest_period(self._started_at)
            self._queue.save()
        self._report_targets()
        for key in [key for key, told in self._memory.told.items() if told.at_setup]:
            self._problems.cleared(key, self._standing())
        self._apply_options()

    @property
    def _digest_time(self) -> time:
        options = self._runtime.entry.options
        return time.fromisoformat(options.get(CONF_DIGEST_TIME, DEFAULT_DIGEST_TIME))

    async def _async_on_options(self, hass: HomeAssistant, entry: ConfigEntry) -> None:
        self._apply_options()
        self._runtime.coordinator.publish()

    def _apply_options(self) -> None:
        """Follow the digest's time and the targets, which change without a new start."""
        hass, at = self._runtime.hass, self._digest_time
        self._digest_timer.close()
        self._digest_timer.callback(
            async_track_time_change(hass, self._on_time, at.hour, at.minute, at.second)
        )
        self._queue.retry()
        self._report_targets()
        for problem in self._standing():
            self._problems.began(problem)

    @callback
    def _on_event(self, event: Event) -> None:
        match event:
            case ProblemChange(problem, began=False):
                self._problems.cleared(problem.key, self._standing())
            case ProblemChange(problem) if problem in self._standing():
                self._problems.began(problem)
            case _ if news := self._news.news_of(event):
                self._queue.announce(news)

    def _standing(self) -> list[Problem]:
        return [problem for problem in self._portfolio.problems.current if not problem.arm]

    @callback
    def _report_targets(self) -> None:
        self._portfolio.problems.report("notifications", *self._queue.problems)

    @callback
    def _on_time(self, _: datetime) -> None:
        now = self._portfolio.clock.now()
        with self._portfolio.job_monitor.guard("notifications"):
            self._queue.retry()
            if now >= self._started_at + REDISCOVERY:
                note = "It has not come back since Magpie restarted."
                for key in list(self._memory.told):
                    self._problems.cleared(key, self._standing(), note)
        self._runtime.spawn(self._send_digest(now))

    async def _send_digest(self, now: float) -> None:
        # Going by what is due makes up for a restart, and for the hour that daylight saving bends.
        async with self._writing:
            last = self._memory.digest_at or now
            at = self._digest_time
            daily = Cadence("day", at.hour * HOUR + at.minute * MINUTE + at.second)
            if Timetable(daily, self._portfolio.setup.zone).latest(now) <= last <= now + DAY:
                return
            if targets := self._queue.audience(MessageKind.DIGEST):
                start = max(min(last, now - DAY), now - LONGEST_DIGEST)
                self._queue.post(await async_digest(self._runtime, start), targets)
            self._memory.start_digest_period(now)
            self._queue.save()


class ProblemAnnouncer:
    """Announces each problem once when it starts and once when it clears."""

    def __init__(self, hass: HomeAssistant, entry: ConfigEntry, queue: NotificationQueue) -> None:
        self._hass = hass
        self._entry = entry
        self._queue = queue
        self._announced = queue.memory.told

    def began(self, problem: Problem, *, at_setup: bool = False) -> None:
        """Announce a problem to the targets that have not had it, before a restart either."""
        placeholders = {
            key: clipped(one_line(value, None), 300) for key, value in problem.placeholders.items()
        }
        view = problem_view(self._hass, self._entry, Problem(problem.kind, placeholders))
        title = view.title.removeprefix(f"{self._entry.title}: ")
        brief = f"Problem: {title}."
        message = Message("Problem", brief, [f"{brief}\n\n{view.description}"])
        before = self._announced.get(problem.key)
        known = before or AnnouncedProblem(problem.kind, problem.subject, title, at_setup, to=[])
        audience = self._audience(known)
        had = [target.key for target in audience] if known.to is None else known.to
        new = [target for target in audience if target.key not in had]
        self._announced[problem.key] = replace(known, to=[*had, *(target.key for target in new)])
        if not before:
            self._fire(PROBLEM, problem.key, known, message)
        self._queue.post(message, new, problem.key)
        self._queue.save()

    def cleared(self, key: str, standing: Sequence[Problem], note: str = "") -> None:
        """Announce that a problem is over, without suggesting that the others are."""
        keys = {problem.key for problem in standing}
        if key in keys or (known := self._announced.pop(key, None)) is None:
            return
        others = f"Problems still open: {len(keys)}." if keys else ""
        brief = " ".join(filter(None, (f"Cleared: {known.title}.", note, others)))
        message = Message("Problem cleared", brief)
        self._fire(PROBLEM_CLEARED, key, known, message)
        self._queue.post(message, self._audience(known))
        self._queue.save()

    def _fire(self, event_type: str, key: str, known: AnnouncedProblem, message: Message) -> None:
        data = {"key": key, "kind": known.kind, "title": inert(known.title)}
        self._queue.fire(News(event_type, MessageKind.PROBLEMS, message, data))

    def _audience(self, known: AnnouncedProblem) -> list[NotifyTarget]:
        # A target learns of its own outage from the summary of what it missed.
        failing = known.subject if known.kind == TARGET_FAILED else ""
        targets = self._queue.audience(MessageKind.PROBLEMS)
        return [target for target in targets if target.key != failing]
