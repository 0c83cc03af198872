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

from ..books.checkpoint import saved_books
from ..core.decisions import Decision, blocked, failed
from ..core.errors import JournalError, VenueError
from ..core.events import Event, Problem
from ..core.market import Pair, Snapshot
from ..core.outcomes import Cause
from ..core.ports import Journal, Saved
from ..core.records import PORTFOLIO, Row, State
from ..core.tasks import side_by_side
from ..core.time import MINUTE, Clock
from ..market.charts import Charts, ChartSource
from ..market.feeds import Feeds
from ..market.history import CandleHistory
from ..market.market import Market
from ..market.quote_check import QuoteCheck
from ..store.halt_file import HaltFile
from ..venues.exchange import Exchange
from .coins.forced_sales import ForcedSales
from .coins.universe import Additions, Universe
from .execution.broker import TAG, Broker
from .execution.executor import Executor
from .execution.stops import Stops
from .funding import Funding
from .routines.routines import Routines
from .state import roster
from .state.desk import Desk, Turn
from .state.halt import Halt
from .state.keeper import Keeper
from .state.standings import Standings
from .state.trader import HODLER, Entrant, Role, Trader
from .turns.slot import Slots
from .wallets import Wallets
from .watch.health import ClockWatch, failure_problems
from .watch.price_watch import PriceWatch
from .watch.sentry import Sentry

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
    entrants: Sequence[Entrant]
    exchange: Exchange
    feeds: Feeds
    journal: Journal
    clock: Clock
    additions: Additions = field(default_factory=Additions)
    # Series that are known in advance. Otherwise they are fetched from the venue.
    charts: ChartSource | None = None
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
        self.keeper = keeper = Keeper(setup.journal, clock, saved)
        self.events, self.problems = keeper.events, keeper.problems
        self.halt = Halt(keeper, setup.halt_file)
        prices = setup.exchange.prices
        history = CandleHistory(prices, setup.journal, keeper.write, keeper.write_later)
        charts = setup.charts or Charts(history, clock)
        check = None if setup.charts else QuoteCheck(prices, clock)
        self.market = Market(prices, charts, setup.feeds, clock, check)
        self.market.mids = saved.valuation.mids if saved.valuation else {}
        self.broker = Broker(keeper, self.halt, keeper.state[PORTFOLIO].get(TAG) or token_hex(4))
        self.stops = Stops(keeper, self.halt, self.broker, self.market, saved.orders)
        self.executor = Executor(keeper, self.halt, self.broker, self.market, self.stops)
        self.slots = Slots(keeper, self.executor, self.market, setup.currency)
        self.traders = [self._trader(entrant, saved) for entrant in (*setup.entrants, HODLER)]
        self.brain = self.traders[0]
        read = setup.exchange.wallets
        wallets = Wallets(read, self.brain, self.stops, setup.currency, clock) if read else None
        self.funding = Funding(keeper, self.market, self.traders, wallets)
        self.standings = Standings(keeper, self.traders, saved.valuation)
        self.sentry = Sentry(
            keeper, self.halt, self.market, self.stops, self.executor, self.standings, self.traders
        )
        self.funding.on_release = self.sentry.protect
        # Run at every watch, after prices have been refreshed.
        self.chores: list[Callable[[], Awaitable[None]]] = [self.funding.catch_up]
        # Called as turns begin and as each ends, so that the host's timer waits for none of them.
        self.on_turn: Callable[[], None] = lambda: None
        self.universe = Universe(
            keeper, self.market, self.traders, setup.currency, setup.pairs, setup.additions
        )
        self.forced_sales = ForcedSales(
            self.universe, self.traders, self.executor, self.market, clock, self.halt
        )
        self.routines = Routines(
            keeper, self.market, self.universe, self.traders, setup.zone, self.paused
        )
        self._desks = [(trader, desk) for trader in self.traders for desk in trader.desks.values()]
        self._clock_watch = ClockWatch()
        self._in_line = asyncio.Lock()
        self._price_watch = PriceWatch(keeper, self.market, self.standings, setup.currency)
        self._brain_failed = False
        self.events.listen(self._follow_brain)

    @classmethod
    async def open(cls, setup: Setup) -> Self:
        """Load a portfolio from its journal, or start it. It makes no request to the venue."""
        saved = await setup.journal.load()
        self = cls(setup, saved)
        if setup.location:
            await self.halt.check_location(setup.location)
        if TAG not in self.keeper.state[PORTFOLIO]:
            await self.keeper.write(State(PORTFOLIO, TAG, self.broker.portfolio_tag))
        await roster.retire(self.keeper, self.traders, saved.valuation)
        await roster.enrol(self.keeper, self.traders, setup.stake)
        for trader in self.traders:
            await roster.regroup(self.keeper, trader)
        await self.routines.start()
        await self.standings.mark_starts({})
        self._report_brain()
        return self

    def paused(self) -> bool:
        """Say whether work between the slots must wait, and with it the bill for models."""
        return self.halt.on or self.keeper.failing or self.broker.closing

    def next_due(self) -> float:
        """Return when `cycle` next has work, leaving out the sleeves that are deciding now."""
        return min([desk.next_turn for _, desk in self._desks if desk.turn is None] or [inf])

    async def prepare(self) -> None:
        """Fetch ahead for the turns that come within `market.lead`, so that they start on time."""
        now, lead = self.clock.now(), self.market.lead
        soon = [
            (trader, desk.next_turn)
            for trader, desk in self._desks
            if 0 < desk.next_turn - now <= lead and not desk.standing_failure(desk.next_turn)
        ]
        if soon and not self.halt.on:
            feeds = {name for trader, _ in soon for name in trader.feeds}
            with suppress(JournalError), self.keeper.jobs.guard("prefetch"):
                await self.market.prepare(feeds, max(due for _, due in soon) - now)

    async def cycle(self, *, force: bool = False, sleeve: str | None = None) -> list[Row]:
        """Run what is due, or with `force` ask now. Safe to call at any time, also twice at once.

        Raises JournalError if nothing can be recorded.
        """
        if self.keeper.failing:
            raise JournalError("database_unwritable", "Trading is stopped until it can be written.")
        if self.broker.closing:
            return []
        now, halted = self.clock.now(), self.halt.on
        turns, repeats = [], []
        for trader, desk in self._desks:
            forced = force and sleeve in (None, desk.sleeve.name)
            if desk.turn is None and (turn := desk.due(now, force=forced, halted=halted)):
                desk.turn = turn
                may_repeat = trader.failures and not (halted or forced)
                if may_repeat and (last := desk.standing_failure(turn.slot)) and last.cause:
                    repeats.append((trader, desk, turn, failed(last.cause, last.message)))
                else:
                    turns.append((trader, desk, turn))
        if not (turns or repeats):
            return []
        self.on_turn()
        if not repeats:
            return await self._run(turns)
        jobs = [self._take(*repeat) for repeat in repeats] + ([self._run(turns)] if turns else [])
        return [row for rows in await side_by_side(jobs) for row in rows]

    async def watch(self) -> None:
        """Do what needs no decider. Call it at the start and every WATCH_EVERY seconds."""
        await self.keeper.try_again()
        await self.halt.save()
        self.keeper.jobs.expire()
        self.problems.report("clock", *self._clock_watch.check(self.traders, self.clock.now()))
        prices = self._price_watch
        steps = (
            *(prices.look, self.recover, self.sentry.look, *self.chores, self.sentry.act),
            *(self.universe.tend, self.forced_sales.run, prices.value_hourly, self.routines.tend),
        )
        faults = []
        for step in steps:
            try:
                await step()
            except JournalError as error:
                if self.keeper.failing:
                    # The keeper has reported it, and the next watch tries again.
                    break
                faults.append(Problem("internal_error", {"error": str(error)}))
            except Exception as error:
                _LOGGER.exception("A part of the watch broke")
                faults.append(Problem("internal_error", {"error": type(error).__name__}))
        self.problems.report("watch", *faults)

    async def recover(self) -> None:
        """Settle the orders that a crash or a silent venue left open."""
        for trader in self.traders:
            for ticket in list(trader.tickets):
                if ticket.started and not ticket.running:
                    async with trader.trading[ticket.row.sleeve]:
                        if ticket in trader.tickets:
                            await self.executor.run(trader, ticket)
            await roster.regroup(self.keeper, trader)

    async def wind_down(self) -> None:
        """Send nothing more, and see the orders in flight to their end."""
        self.broker.closing = True
        await self.executor.idle.wait()

    def _trader(self, entrant: Entrant, saved: Saved) -> Trader:
        exchange, now = self.setup.exchange, self.clock.now()
        venue = exchange.brain if entrant.role is Role.BRAIN else exchange.paper
        trader = Trader(entrant, venue, saved_books(entrant.id, saved), self.setup.zone, now)
        roster.restore(trader, saved, now)
        return trader

    async def _run(
        self, turns: Sequence[tuple[Trader, Desk, Turn]], complete: Collection[int] = ()
    ) -> list[Row]:
        try:
            snapshot = await self._snapshot([trader for trader, _, _ in turns], complete)
        except BaseException:
            for _, desk, _ in turns:
                desk.turn = None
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
            if self.sentry.needed and not complete:
                await self.sentry.before_turns(traders)
            if self.halt.on:
                return _HALTED
            feeds = {name for trader in traders for name in trader.feeds}
            snapshot = await self.market.snapshot(feeds, complete)
        except VenueError as error:
            return failed(Cause.NO_PRICES, str(error))
        except JournalError as error:
            # The keeper sees only writes, and this may have been a read of the archive.
            self.keeper.report(error)
            raise
        except Exception as error:
            _LOGGER.exception("The snapshot broke")
            return failed(Cause.INTERNAL_ERROR, type(error).__name__)
        return _HALTED if self.halt.on else snapshot

    async def _take(
        self, trader: Trader, desk: Desk, turn: Turn, snapshot: Snapshot | Decision
    ) -> list[Row]:
        try:
            if trader.entrant.models and trader.strategy.needs_model:
                # One prompt for each turn of the event loop, or dozens would hold it up together.
                async with self._in_line:
                    await asyncio.sleep(0)
            return await self.slots.take(trader, desk, turn, snapshot)
        finally:
            desk.turn = None
            self.on_turn()

    def _follow_brain(self, event: Event) -> None:
        troubled = self.brain.failures or self.brain.fallbacks or self._brain_failed
        if troubled and type(event) is Row and event.trader == self.brain.id:
            self._report_brain()

    def _report_brain(self) -> None:
        self._brain_failed = bool(self.brain.failures or self.brain.fallbacks)
        self.problems.report("brain", *failure_problems(self.brain))
