"""The two things that a portfolio's host calls: the cycle of decisions, and the watch."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
import logging
from math import inf
from typing import NamedTuple

from ..accounting.journal import JournalWriter
from ..accounting.trader import Trader
from ..data.market import Market
from ..execution.monitor import PositionMonitor
from ..model.decisions import Decision, blocked, failed
from ..model.errors import JournalError, VenueError
from ..model.events import EventBus, Problem, Problems, ScheduleChanged, Watched
from ..model.jobs import JobMonitor, side_by_side
from ..model.market import Snapshot
from ..model.outcomes import Cause
from ..model.records import DiaryRow
from ..model.time import MINUTE, Clock
from ..risk.engine import RiskEngine
from .runner import DecisionRunner
from .schedule import Schedules, SleeveSchedule, SlotRun

_LOGGER = logging.getLogger(__name__)

WATCH_EVERY = 5 * MINUTE


class _Due(NamedTuple):
    trader: Trader
    schedule: SleeveSchedule
    run: SlotRun


class _NoSnapshotError(Exception):
    def __init__(self, why: Decision) -> None:
        self.why = why


class Cycle:
    """Takes one snapshot, and runs every sleeve that is due side by side, the brain's first."""

    def __init__(
        self,
        traders: Sequence[Trader],
        schedules: Schedules,
        runner: DecisionRunner,
        monitor: PositionMonitor,
        risk: RiskEngine,
        market: Market,
        journal: JournalWriter,
        jobs: JobMonitor,
        events: EventBus,
        clock: Clock,
    ) -> None:
        self._sleeves = [
            (trader, sleeve)
            for trader in traders
            for sleeve in schedules[trader.id].sleeves.values()
        ]
        self._runner = runner
        self._monitor = monitor
        self._risk = risk
        self._market = market
        self._journal = journal
        self._jobs = jobs
        self._events = events
        self._clock = clock
        self._prompting = asyncio.Lock()

    @property
    def deciding(self) -> bool:
        """Whether any sleeve is running a slot."""
        return any(schedule.run for _, schedule in self._sleeves)

    @property
    def fetching(self) -> bool:
        """Whether any sleeve has begun a slot, and has yet to get its prices."""
        return any(schedule.run and not schedule.asking for _, schedule in self._sleeves)

    def next_due(self) -> float:
        """Return when there is work again, leaving out the sleeves that are deciding now."""
        return min(
            [schedule.next_run for _, schedule in self._sleeves if schedule.run is None] or [inf]
        )

    async def prepare(self) -> None:
        """Fetch ahead for the slots that come within `market.lead`, so that they start on time."""
        now, lead = self._clock.now(), self._market.lead
        soon = [
            (trader, s.next_run)
            for trader, s in self._sleeves
            if 0 < s.next_run - now <= lead and not s.standing_failure(s.next_run)
        ]
        if soon and self._risk.may_trade:
            feeds = {name for trader, _ in soon for name in trader.feeds}
            with suppress(JournalError), self._jobs.guard("prefetch"):
                await self._market.prepare(feeds, max(due for _, due in soon) - now)

    async def __call__(self, *, force: bool = False, sleeve: str | None = None) -> list[DiaryRow]:
        """Run what is due, or with `force` ask now. Safe to call at any time, also twice at once.

        Raises JournalError if nothing can be recorded.
        """
        if self._journal.failing:
            raise JournalError("database_unwritable", "Trading is stopped until it can be written.")
        if self._risk.closing:
            return []
        # A sleeve that is due after a funding only buys, so to it a pause is a halt.
        now, no_buys = self._clock.now(), not self._risk.may_buy
        due, repeats, halted = [], [], no_buys and not self._risk.may_trade
        for trader, schedule in self._sleeves:
            forced = force and sleeve in (None, schedule.sleeve.name)
            if schedule.run is None and (run := schedule.due(now, force=forced, halted=no_buys)):
                schedule.begin(run)
                last = None if halted or forced else schedule.standing_failure(run.slot)
                if last and last.cause:
                    repeats.append((_Due(trader, schedule, run), failed(last.cause, last.message)))
                else:
                    due.append(_Due(trader, schedule, run))
        if not (due or repeats):
            return []
        self._events.emit(ScheduleChanged())
        if not repeats:
            return await self._run_all(due)
        jobs = [self._skip(*repeat) for repeat in repeats] + ([self._run_all(due)] if due else [])
        return [row for rows in await side_by_side(jobs) for row in rows]

    async def _run_all(self, due: Sequence[_Due], complete: Collection[int] = ()) -> list[DiaryRow]:
        try:
            snapshot = await self._snapshot([each.trader for each in due], complete)
        except _NoSnapshotError as error:
            skipped = await side_by_side([self._skip(each, error.why) for each in due])
            return [row for rows in skipped for row in rows]
        except BaseException:
            for each in due:
                each.schedule.end()
            self._events.emit(ScheduleChanged())
            raise
        jobs = []
        if self._market.candles.late and not complete:
            # A rule acts on the last close, so it waits for a snapshot that has it.
            needs = {t: t.decider.timeframes for t, _, _ in due if not t.asks_model}
            late = set(self._market.candles.late)
            if waiting := [each for each in due if late.intersection(needs.get(each.trader, ()))]:
                due = [each for each in due if each not in waiting]
                jobs.append(
                    self._run_all(waiting, {size for t, _, _ in waiting for size in needs[t]})
                )
        done = await side_by_side([self._run(each, snapshot) for each in due] + jobs)
        return [row for rows in done for row in rows]

    async def _snapshot(self, traders: Sequence[Trader], complete: Collection[int]) -> Snapshot:
        """Return a snapshot, or raise the reason why nobody can decide."""
        try:
            if self._monitor.needed and not complete:
                await self._monitor.before_decisions(traders)
            feeds = {name for trader in traders for name in trader.feeds}
            snapshot = None if self._risk.halted else await self._market.snapshot(feeds, complete)
        except VenueError as error:
            raise _NoSnapshotError(failed(Cause.NO_PRICES, str(error))) from error
        except JournalError as error:
            # The writer sees only writes, and this may have been a read of the archive.
            self._journal.report(error)
            raise
        except Exception as error:
            _LOGGER.exception("The snapshot broke")
            raise _NoSnapshotError(failed(Cause.INTERNAL_ERROR, type(error).__name__)) from error
        if snapshot is None or self._risk.halted:
            raise _NoSnapshotError(blocked(Cause.HALTED))
        return snapshot

    async def _run(self, due: _Due, snapshot: Snapshot) -> list[DiaryRow]:
        try:
            if due.trader.asks_model:
                # One prompt for each turn of the event loop, or dozens would hold it up together.
                async with self._prompting:
                    await asyncio.sleep(0)
            due.schedule.ask()
            self._events.emit(ScheduleChanged())
            return await self._runner.run(*due, snapshot)
        finally:
            self._end(due)

    async def _skip(self, due: _Due, why: Decision) -> list[DiaryRow]:
        try:
            return await self._runner.skip(*due, why)
        finally:
            self._end(due)

    def _end(self, due: _Due) -> None:
        due.schedule.end()
        self._events.emit(ScheduleChanged())


type WatchStep = Callable[[], Awaitable[object]]


class Watch:
    """Runs the steps that need no decider, in order. One that breaks does not stop the others."""

    def __init__(
        self,
        steps: Sequence[WatchStep],
        journal: JournalWriter,
        jobs: JobMonitor,
        problems: Problems,
        events: EventBus,
    ) -> None:
        self._steps = steps
        self._journal = journal
        self._jobs = jobs
        self._problems = problems
        self._events = events

    async def __call__(self) -> None:
        """Take every step. Call it at the start and every WATCH_EVERY seconds."""
        self._jobs.expire()
        faults = []
        for step in self._steps:
            try:
                await step()
            except JournalError as error:
                if self._journal.failing:
                    # The writer has reported it, and the next watch tries again.
                    break
                faults.append(Problem("internal_error", {"error": str(error)}))
            except Exception as error:
                _LOGGER.exception("A part of the watch broke")
                faults.append(Problem("internal_error", {"error": type(error).__name__}))
        self._problems.report("watch", *faults)
        self._events.emit(Watched())
