"""A portfolio: its traders, and the two things that its host must call, `cycle` and `watch`."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import tzinfo
from decimal import Decimal
import logging
from math import inf
from secrets import token_hex
from typing import Self

from ..accounting.books import saved_books
from ..accounting.funding import Funding
from ..accounting.journal import JournalWriter
from ..accounting.trader import HODLER, Role, Trader, TraderConfig
from ..accounting.valuation import Valuer
from ..accounting.wallets import Wallets
from ..adapters.exchange import Exchange
from ..adapters.sqlite.halt_file import HaltFile
from ..data.candles import CandleCache, CandleHistory, CandleSource
from ..data.feeds import Feeds
from ..data.market import Market
from ..data.quote_check import QuoteCheck
from ..data.universe import Additions, Universe
from ..execution.engine import ExecutionEngine
from ..execution.forced_sales import ForcedSales
from ..execution.gateway import TAG, OrderGateway
from ..execution.monitor import PositionMonitor
from ..execution.stops import Stops
from ..model.decisions import Decision, blocked, failed
from ..model.errors import JournalError, VenueError
from ..model.events import Event, Problem
from ..model.market import Pair, Snapshot
from ..model.outcomes import Cause
from ..model.ports import Journal, Saved
from ..model.records import PORTFOLIO, DiaryRow, State
from ..model.tasks import side_by_side
from ..model.time import MINUTE, Clock
from ..risk.engine import Halt
from . import roster
from .health import ClockWatch, PriceWatch, failure_problems
from .jobs import Routines
from .runner import DecisionRunner
from .schedule import SleeveSchedule, SlotRun

_LOGGER = logging.getLogger(__name__)

WATCH_EVERY = 5 * MINUTE
_HALTED = blocked(Cause.HALTED)


@dataclass(frozen=True, slots=True)
class Setup:
    """What a portfolio is made of. Entrants are asked in order, so the brain comes first."""

    currency: str
    stake: Decimal
    pairs: Sequence[Pair]
    zone: tzinfo
    configs: Sequence[TraderConfig]
    exchange: Exchange
    feeds: Feeds
    journal: Journal
    clock: Clock
    additions: Additions = field(default_factory=Additions)
    # Series that are known in advance. Otherwise they are fetched from the venue.
    charts: CandleSource | None = None
    # Identifies the installation and the place of the books. If it changes, they start halted.
    location: str | None = None
    # Keeps the halt when the journal cannot.
    halt_file: HaltFile | None = None


class Portfolio:
    """Runs every trader on one venue and one journal."""

    def __init__(self, setup: Setup, saved: Saved) -> None:
        """Use `open`, which also funds the traders."""
        self.setup = setup
        self.clock = clock = setup.clock
        self.journal = journal = JournalWriter(setup.journal, clock, saved)
        self.events, self.problems = journal.events, journal.problems
        self.halt = Halt(journal, setup.halt_file)
        prices = setup.exchange.prices
        history = CandleHistory(prices, setup.journal, journal.write, journal.write_later)
        charts = setup.charts or CandleCache(history, clock)
        check = None if setup.charts else QuoteCheck(prices, clock)
        self.market = Market(prices, charts, setup.feeds, clock, check)
        self.market.mids = saved.valuation.mids if saved.valuation else {}
        self.gateway = OrderGateway(
            journal, self.halt, journal.state[PORTFOLIO].get(TAG) or token_hex(4)
        )
        self.stops = Stops(journal, self.halt, self.gateway, self.market, saved.orders)
        self.execution = ExecutionEngine(journal, self.halt, self.gateway, self.market, self.stops)
        self.slots = DecisionRunner(journal, self.execution, self.market, setup.currency)
        self.traders = [self._trader(config, saved) for config in (*setup.configs, HODLER)]
        self.brain = self.traders[0]
        read = setup.exchange.wallets
        wallets = Wallets(read, self.brain, self.stops, setup.currency, clock) if read else None
        self.funding = Funding(journal, self.market, self.traders, wallets)
        self.standings = Valuer(journal, self.traders, saved.valuation)
        self.monitor = PositionMonitor(
            journal,
            self.halt,
            self.market,
            self.stops,
            self.execution,
            self.standings,
            self.traders,
        )
        self.funding.on_release = self.monitor.protect
        # Run at every watch, after prices have been refreshed.
        self.chores: list[Callable[[], Awaitable[None]]] = [self.funding.catch_up]
        # Called as turns begin and as each ends, so that the host's timer waits for none of them.
        self.on_turn: Callable[[], None] = lambda: None
        self.universe = Universe(
            journal, self.market, self.traders, setup.currency, setup.pairs, setup.additions
        )
        self.forced_sales = ForcedSales(
            self.universe, self.traders, self.execution, self.market, clock, self.halt
        )
        self.routines = Routines(
            journal, self.market, self.universe, self.traders, setup.zone, self.paused
        )
        self._schedules = [
            (trader, schedule) for trader in self.traders for schedule in trader.schedules.values()
        ]
        self._clock_watch = ClockWatch()
        self._in_line = asyncio.Lock()
        self._price_watch = PriceWatch(journal, self.market, self.standings, setup.currency)
        self._brain_failed = False
        self.events.listen(self._follow_brain)

    @classmethod
    async def open(cls, setup: Setup) -> Self:
        """Load a portfolio from its journal, or start it. It makes no request to the venue."""
        saved = await setup.journal.load()
        self = cls(setup, saved)
        if setup.location:
            await self.halt.check_location(setup.location)
        if TAG not in self.journal.state[PORTFOLIO]:
            await self.journal.write(State(PORTFOLIO, TAG, self.gateway.portfolio_tag))
        await roster.retire(self.journal, self.traders, saved.valuation)
        await roster.enrol(self.journal, self.traders, setup.stake)
        for trader in self.traders:
            await roster.regroup(self.journal, trader)
        await self.routines.start()
        await self.standings.mark_starts({})
        self._report_brain()
        return self

    def paused(self) -> bool:
        """Say whether work between the slots must wait, and with it the bill for models."""
        return self.halt.on or self.journal.failing or self.gateway.closing

    def next_due(self) -> float:
        """Return when `cycle` next has work, leaving out the sleeves that are deciding now."""
        return min(
            [schedule.next_turn for _, schedule in self._schedules if schedule.turn is None]
            or [inf]
        )

    async def prepare(self) -> None:
        """Fetch ahead for the turns that come within `market.lead`, so that they start on time."""
        now, lead = self.clock.now(), self.market.lead
        soon = [
            (trader, schedule.next_turn)
            for trader, schedule in self._schedules
            if 0 < schedule.next_turn - now <= lead
            and not schedule.standing_failure(schedule.next_turn)
        ]
        if soon and not self.halt.on:
            feeds = {name for trader, _ in soon for name in trader.feeds}
            with suppress(JournalError), self.journal.jobs.guard("prefetch"):
                await self.market.prepare(feeds, max(due for _, due in soon) - now)

    async def cycle(self, *, force: bool = False, sleeve: str | None = None) -> list[DiaryRow]:
        """Run what is due, or with `force` ask now. Safe to call at any time, also twice at once.

        Raises JournalError if nothing can be recorded.
        """
        if self.journal.failing:
            raise JournalError("database_unwritable", "Trading is stopped until it can be written.")
        if self.gateway.closing:
            return []
        now, halted = self.clock.now(), self.halt.on
        turns, repeats = [], []
        for trader, schedule in self._schedules:
            forced = force and sleeve in (None, schedule.sleeve.name)
            if schedule.turn is None and (turn := schedule.due(now, force=forced, halted=halted)):
                schedule.turn = turn
                may_repeat = trader.failures and not (halted or forced)
                if may_repeat and (last := schedule.standing_failure(turn.slot)) and last.cause:
                    repeats.append((trader, schedule, turn, failed(last.cause, last.message)))
                else:
                    turns.append((trader, schedule, turn))
        if not (turns or repeats):
            return []
        self.on_turn()
        if not repeats:
            return await self._run(turns)
        jobs = [self._take(*repeat) for repeat in repeats] + ([self._run(turns)] if turns else [])
        return [row for rows in await side_by_side(jobs) for row in rows]

    async def watch(self) -> None:
        """Do what needs no decider. Call it at the start and every WATCH_EVERY seconds."""
        await self.journal.try_again()
        await self.halt.save()
        self.journal.jobs.expire()
        self.problems.report("clock", *self._clock_watch.check(self.traders, self.clock.now()))
        prices = self._price_watch
        steps = (
            *(prices.look, self.recover, self.monitor.look, *self.chores, self.monitor.act),
            *(self.universe.tend, self.forced_sales.run, prices.value_hourly, self.routines.tend),
        )
        faults = []
        for step in steps:
            try:
                await step()
            except JournalError as error:
                if self.journal.failing:
                    # The journal has reported it, and the next watch tries again.
                    break
                faults.append(Problem("internal_error", {"error": str(error)}))
            except Exception as error:
                _LOGGER.exception("A part of the watch broke")
                faults.append(Problem("internal_error", {"error": type(error).__name__}))
        self.problems.report("watch", *faults)

    async def recover(self) -> None:
        """Settle the orders that a crash or a silent venue left open."""
        for trader in self.traders:
            for parent in list(trader.parent_orders):
                if parent.started and not parent.running:
                    async with trader.trading[parent.row.sleeve]:
                        if parent in trader.parent_orders:
                            await self.execution.run(trader, parent)
            await roster.regroup(self.journal, trader)

    async def wind_down(self) -> None:
        """Send nothing more, and see the orders in flight to their end."""
        self.gateway.closing = True
        await self.execution.idle.wait()

    def _trader(self, config: TraderConfig, saved: Saved) -> Trader:
        exchange, now = self.setup.exchange, self.clock.now()
        venue = exchange.brain if config.role is Role.BRAIN else exchange.paper
        trader = Trader(config, venue, saved_books(config.id, saved), self.setup.zone, now)
        roster.restore(trader, saved, now)
        return trader

    async def _run(
        self,
        turns: Sequence[tuple[Trader, SleeveSchedule, SlotRun]],
        complete: Collection[int] = (),
    ) -> list[DiaryRow]:
        try:
            snapshot = await self._snapshot([trader for trader, _, _ in turns], complete)
        except BaseException:
            for _, schedule, _ in turns:
                schedule.turn = None
            raise
        jobs = []
        if self.market.charts.late and not complete and isinstance(snapshot, Snapshot):
            # A rule acts on the last close, so it waits for a snapshot that has it.
            needs = {t: t.decider.timeframes for t, _, _ in turns if not t.strategy.needs_model}
            late = set(self.market.charts.late)
            if waiting := [turn for turn in turns if late.intersection(needs.get(turn[0], ()))]:
                turns = [turn for turn in turns if turn not in waiting]
                jobs.append(self._run(waiting, {size for t, _, _ in waiting for size in needs[t]}))
        taken = await side_by_side([self._take(*turn, snapshot) for turn in turns] + jobs)
        return [row for rows in taken for row in rows]

    async def _snapshot(
        self, traders: Sequence[Trader], complete: Collection[int]
    ) -> Snapshot | Decision:
        try:
            if self.monitor.needed and not complete:
                await self.monitor.before_turns(traders)
            if self.halt.on:
                return _HALTED
            feeds = {name for trader in traders for name in trader.feeds}
            snapshot = await self.market.snapshot(feeds, complete)
        except VenueError as error:
            return failed(Cause.NO_PRICES, str(error))
        except JournalError as error:
            # The journal sees only writes, and this may have been a read of the archive.
            self.journal.report(error)
            raise
        except Exception as error:
            _LOGGER.exception("The snapshot broke")
            return failed(Cause.INTERNAL_ERROR, type(error).__name__)
        return _HALTED if self.halt.on else snapshot

    async def _take(
        self, trader: Trader, schedule: SleeveSchedule, turn: SlotRun, snapshot: Snapshot | Decision
    ) -> list[DiaryRow]:
        try:
            if trader.config.models and trader.strategy.needs_model:
                # One prompt for each turn of the event loop, or dozens would hold it up together.
                async with self._in_line:
                    await asyncio.sleep(0)
            return await self.slots.take(trader, schedule, turn, snapshot)
        finally:
            schedule.turn = None
            self.on_turn()

    def _follow_brain(self, event: Event) -> None:
        troubled = self.brain.failures or self.brain.fallbacks or self._brain_failed
        if troubled and type(event) is DiaryRow and event.trader == self.brain.id:
            self._report_brain()

    def _report_brain(self) -> None:
        self._brain_failed = bool(self.brain.failures or self.brain.fallbacks)
        self.problems.report("brain", *failure_problems(self.brain))
