"""Stores what the feeds said, and says so when one has been silent for a day."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...accounting.journal import JournalWriter
from ...accounting.trader import Trader
from ...model.events import FeedRead, Problem, Problems
from ...model.json import Json, moment
from ...model.market import Reading
from ...model.state import Memory, StateKey
from ...model.time import DAY, Clock
from . import Feeds
from .catalog import feed_named
from .stored import Recorder


@dataclass(frozen=True, slots=True)
class FeedFailure:
    """When a feed began to fail, its last error, and whether that has gone on for a day."""

    since: int
    error: str
    dead: bool


_FAILING = StateKey("failing_feeds", dict[str, FeedFailure])


class FeedMonitor:
    """Follows the traders' feeds. What it stores waits for a write that is made anyway."""

    def __init__(
        self,
        feeds: Feeds,
        traders: Sequence[Trader],
        journal: JournalWriter,
        memory: Memory,
        problems: Problems,
        clock: Clock,
    ) -> None:
        self._journal = journal
        self._problems = problems
        self._clock = clock
        self._feeds = feeds
        self._names = list(dict.fromkeys(name for trader in traders for name in trader.feeds))
        self._brains = {name for trader in traders if not trader.is_arm for name in trader.feeds}
        self._recorder = Recorder()
        self._seen_at: dict[str, int] = {}
        stored = memory.get(_FAILING) or {}
        asked = (name for name in self._names if not feeds.why_unused(name))
        self._failing = {str(n): stored[n] for n in asked if n in stored}
        self._report()

    def view(self) -> list[Json]:
        """Describe how each feed is doing."""
        return [
            {
                "name": str(name),
                "status": self._status(name),
                "last_seen": moment(self._seen_at.get(name)),
                "failing_since": moment(failure.since)
                if (failure := self._failing.get(name))
                else None,
                "error": failure and failure.error,
            }
            for name in self._names
        ]

    def _status(self, name: str) -> str:
        if failure := self._failing.get(name):
            return "dead" if failure.dead else "failing"
        return self._feeds.why_unused(name) or ("ok" if name in self._seen_at else "waiting")

    def on_feed_read(self, event: FeedRead) -> None:
        """Store a reading, or note a failure."""
        name, result = event.name, event.result
        failing = {other: failure for other, failure in self._failing.items() if other != name}
        if isinstance(result, Reading):
            self._seen_at[name] = result.time
            if note := self._recorder.note(str(name), feed_named(name), result):
                self._journal.write_later(note)
        else:
            now = int(self._clock.now())
            since = self._failing[name].since if name in self._failing else now
            failing[str(name)] = FeedFailure(since, result, dead=now - since >= DAY)
        if failing != self._failing:
            self._failing = failing
            self._journal.write_later(_FAILING.record(failing or None))
            self._report()

    def _report(self) -> None:
        dead = (
            Problem(
                "feed_dead",
                {"feed": name, "error": failure.error},
                name,
                arm=name not in self._brains,
            )
            for name, failure in self._failing.items()
            if failure.dead
        )
        self._problems.report("feeds", *dead)
