"""What deciders do between their slots. It follows the portfolio's clock, also in replays."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo

from ..accounting.journal import JournalWriter
from ..accounting.trader import Trader
from ..data.market import Market
from ..data.universe import Universe
from ..model.events import EventBus, Problems
from ..model.jobs import BackgroundJob, JobMonitor, Spawn, side_by_side
from ..model.json import Json
from ..model.ports import Journal
from ..model.records import DiaryRow
from ..model.state import Memory
from ..model.time import Clock
from ..risk.engine import RiskEngine
from .schedule import TraderSchedule


@dataclass(frozen=True, slots=True)
class JobContext:
    """What a decider's jobs may use. Nothing in it can send an order."""

    trader: Trader
    schedule: TraderSchedule
    memory: Memory
    journal: JournalWriter
    history: Journal
    market: Market
    universe: Universe
    events: EventBus
    problems: Problems
    clock: Clock
    zone: tzinfo


class DeciderJob(ABC):
    """Runs at every watch, and with `follows_rows` also after each of its trader's rows."""

    follows_rows = False

    @abstractmethod
    async def run(self) -> None:
        """Do what is due. Raises JournalError."""

    @property
    def commands(self) -> Mapping[str, Callable[[], Awaitable[Json]]]:
        """What the owner can have it do now, by name."""
        return {}


class DeciderJobs:
    """Runs every trader's jobs. The halt stops them too, and with them the bill."""

    def __init__(
        self,
        jobs: Mapping[str, Sequence[DeciderJob]],
        risk: RiskEngine,
        monitor: JobMonitor,
        spawn: Spawn | None,
    ) -> None:
        """Take the jobs by trader id. Without `spawn`, as in a replay, a watch waits for them."""
        self._jobs = [
            (trader, job, BackgroundJob(f"{trader}/{type(job).__name__}", job.run, monitor))
            for trader, own in jobs.items()
            for job in own
        ]
        self._risk = risk
        self._spawn = spawn

    async def run_due(self) -> None:
        """Run every job."""
        if not (self._jobs and self._risk.may_run_jobs):
            return
        if self._spawn:
            for _, _, background in self._jobs:
                self._spawn(background.run())
        else:
            await side_by_side([background.run() for _, _, background in self._jobs])

    def on_row(self, row: DiaryRow) -> None:
        """Start the jobs that follow a trader's rows."""
        for trader, job, background in self._jobs:
            if (
                job.follows_rows
                and trader == row.trader
                and self._spawn
                and self._risk.may_run_jobs
            ):
                self._spawn(background.run())

    def commands(self, name: str, trader: str | None = None) -> list[Callable[[], Awaitable[Json]]]:
        """Return a command of one trader's jobs, by its id, or of everyone's."""
        own = (job for owner, job, _ in self._jobs if trader in (None, owner))
        return [job.commands[name] for job in own if name in job.commands]
