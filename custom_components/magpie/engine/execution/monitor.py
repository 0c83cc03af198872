"""Follows each position between decisions: stops, take-profits and the drawdown breaker."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

from ..accounting.journal import JournalWriter
from ..accounting.trader import Trader
from ..data.market import Market
from ..model.errors import VenueError
from ..model.jobs import job_name, side_by_side
from ..model.ledger import Holding
from ..model.market import Pair
from ..model.money import ONE, round_down
from ..model.outcomes import Origin, Outcome
from ..model.retry import RetryPolicy
from ..model.time import HOUR, MINUTE, Clock, within
from ..risk.breaker import Breakers
from ..risk.checks import size_sale
from ..risk.engine import RiskEngine
from ..risk.exits import NO_PLAN, ExitTerms
from .engine import ExecutionEngine
from .events import stop_reason
from .exit_plans import ExitPlans, Position, entry_price
from .stops import StopManager, rules_unknown

SALE_RETRY = RetryPolicy((5 * MINUTE, 10 * MINUTE, 20 * MINUTE, 40 * MINUTE, HOUR))
# A failure this long after the last one counts as the first.
FORGET_FAILURES_AFTER = 2 * HOUR
_WATCH_JITTER = MINUTE


class ExitLevels(NamedTuple):
    """The prices at which a position's exits act: its stop, its next target, and its trail."""

    pair: Pair
    stop: Decimal | None
    target: Decimal | None
    trails_from: Decimal | None


class Exits:
    """Needs no model. On every venue it knows only the prices at each watch."""

    def __init__(
        self,
        execution: ExecutionEngine,
        stops: StopManager,
        plans: ExitPlans,
        risk: RiskEngine,
        market: Market,
        clock: Clock,
    ) -> None:
        self._execution = execution
        self._stops = stops
        self._plans = plans
        self._risk = risk
        self._market = market
        self._clock = clock
        # When a sale last failed, and how many times in a row.
        self._failures: dict[tuple[str, Position, Origin], tuple[float, int]] = {}

    async def follow(self, trader: Trader) -> None:
        """Act on the latest prices, and see that every position has its stop."""
        plans = self._plans
        plans.follow_books(trader)
        priced = self._priced(trader)
        for position in priced:
            await self._complete_plan(trader, position)
            await self._follow(trader, position)
        await self._stops.protect(trader)
        for position in priced:
            await self._stand_in_for_stop(trader, position)

    def levels(self, trader: Trader) -> list[ExitLevels] | None:
        """Return each position's levels, or None if `follow` has work at the latest prices."""
        policy, plans, levels = trader.strategy.risk, self._plans.of(trader), []
        for position in self._priced(trader):
            plan, holding = plans.get(position), _holding(trader, position)
            if not (plan and holding) or (policy.exits_need_atr and not plan.atr):
                return None
            mid = self._market.mids[position.pair]
            entry = entry_price(holding, mid)
            target = min((target.price for target in plan.targets(policy, entry)), default=None)
            stopped = mid <= plan.level if plan.level else policy.stop_loss
            if stopped or (target and mid >= target) or plan.trailed(policy, entry, mid) != plan:
                return None
            trails_from = plan.trails_from(policy, entry)
            levels.append(ExitLevels(position.pair, plan.stop, target, trails_from))
        return levels

    def _priced(self, trader: Trader) -> list[Position]:
        """Return the positions that have exits to follow, and a current price."""
        market, plans, ruled = self._market, self._plans.of(trader), trader.strategy.risk.has_exits
        return [
            Position(sleeve, pair)
            for sleeve, book in trader.books.sleeves.items()
            for pair in book.holdings
            if ruled or (sleeve, pair) in plans
            if pair in market.listings and pair in market.mids and pair not in market.stale
        ]

    async def _complete_plan(self, trader: Trader, position: Position) -> None:
        """Plan for coins that were there before the rules were, never with a stop that fires."""
        policy, plans = trader.strategy.risk, self._plans.of(trader)
        known, terms = plans.get(position, NO_PLAN), ExitTerms()
        lacks_atr = policy.exits_need_atr and not known.atr
        if known.level is not None and not lacks_atr:
            return
        if lacks_atr:
            with suppress(VenueError):
                terms = ExitTerms.at(policy, await self._market.snapshot(), position.pair, None)
        if holding := _holding(trader, position):
            plan = plans.get(position, NO_PLAN)
            if plan.level is None:
                mid = self._market.mids[position.pair]
                plan = plan.entered(policy, min(entry_price(holding, mid), mid), terms)
            plans[position] = plan._replace(atr=plan.atr or terms.atr)

    async def _follow(self, trader: Trader, position: Position) -> None:
        policy, plans = trader.strategy.risk, self._plans.of(trader)
        rules = policy.trailing_stop or policy.take_profit or policy.partial_take_profit
        applies = rules or plans.get(position, NO_PLAN).target
        if not (applies and (holding := _holding(trader, position))):
            return
        mid = self._market.mids[position.pair]
        entry = entry_price(holding, mid)
        plan = plans[position] = plans.get(position, NO_PLAN).trailed(policy, entry, mid)
        # Where a jump passed both targets, the whole position goes.
        reached = (target for target in plan.targets(policy, entry) if mid >= target.price)
        target = max(reached, key=lambda target: target.fraction, default=None)
        if target and self._may_sell(trader, position, target.fraction):
            # The target of a later, cheaper buy can lie under the average cost.
            gain = target.price / entry - 1
            where = f"{abs(gain):.1%} {'above' if gain >= 0 else 'below'} cost"
            reason = f"The price reached the target, {where}."
            await self._sell(trader, position, Origin.TAKE_PROFIT, reason, target.fraction)

    async def _stand_in_for_stop(self, trader: Trader, position: Position) -> None:
        """Sell at market when the price is at a stop that the venue would not take."""
        level = self._plans.of(trader).get(position, NO_PLAN).stop
        if not level or self._market.mids[position.pair] > level:
            return
        level = round_down(level, self._market.listings[position.pair].tick)
        resting = self._stops.resting_at(trader, position)
        if (resting is None or resting < level) and self._may_sell(trader, position, ONE):
            await self._sell(trader, position, Origin.STOP, stop_reason(level), ONE)

    async def _sell(
        self,
        trader: Trader,
        position: Position,
        origin: Origin,
        reason: str,
        fraction: Decimal,
    ) -> None:
        """Sell, ever less often while it fails: each try lifts the stop and leaves a row."""
        key, now = (trader.id, position, origin), self._clock.now()
        failed_at, failures = self._failures.get(key, (now, 0))
        if within(SALE_RETRY.pause(failures) - _WATCH_JITTER, failed_at, now):
            return
        row = await self._execution.sell(trader, *position, origin, reason, fraction=fraction)
        if row.outcome is Outcome.TRADED:
            self._failures.pop(key, None)
        else:
            in_a_row = failures if now - failed_at < FORGET_FAILURES_AFTER else 0
            self._failures[key] = now, in_a_row + 1

    def _may_sell(self, trader: Trader, position: Position, fraction: Decimal) -> bool:
        """Say whether a sale could go out, so that waiting leaves no row at every watch."""
        sleeve, pair = position
        if not self._risk.may_trade or trader.working(sleeve):
            return False
        held, market = trader.books[sleeve].volume(pair), self._market
        return not size_sale(held, fraction, market.mids[pair], market.listings[pair]).outcome


def _holding(trader: Trader, position: Position) -> Holding | None:
    return trader.books[position.sleeve].holdings.get(position.pair)


class PositionMonitor:
    """Stops, exits and breakers. A trader that has none of them costs it nothing."""

    def __init__(
        self,
        exits: Exits,
        stops: StopManager,
        breakers: Breakers,
        execution: ExecutionEngine,
        risk: RiskEngine,
        journal: JournalWriter,
        market: Market,
        traders: Sequence[Trader],
    ) -> None:
        self._exits = exits
        self._stops = stops
        self._breakers = breakers
        self._execution = execution
        self._risk = risk
        self._journal = journal
        self._market = market
        self._traders = traders
        self._following: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        # Known in advance, so that a cycle without any rules need not ask.
        self.needed = bool(self._concerned(traders)) or any(
            t.decider.writes_orders for t in traders
        )

    async def refresh_stops(self) -> None:
        """Book the stops that have fired. It places nothing."""
        await self._each(self._concerned(self._traders), self._stops.refresh)

    async def apply_exits(self) -> None:
        """Take profits, place and raise stops, and trip breakers, on the last prices."""
        await self._apply_exits(self._concerned(self._traders))

    async def before_decisions(self, due: Iterable[Trader]) -> None:
        """Do both, so that no decider is asked about a position that has already been left."""
        if not self._risk.may_trade or not (traders := self._concerned(dict.fromkeys(due))):
            return
        # The decision's own snapshot will say so if there are no prices.
        with suppress(VenueError):
            await self._market.refresh_quotes()
        await self._each(traders, self._stops.refresh)
        await self._apply_exits(traders)

    async def protect(self) -> None:
        """Fit every stop to its holding, after the books have changed without a trade."""
        await self.refresh_stops()
        await self._each(self._concerned(self._traders), self._stops.protect)

    def levels(self, trader: Trader) -> list[ExitLevels] | None:
        """Return a trader's exit levels, or None if the last prices move an exit or its breaker."""
        return None if self._breakers.record(trader) else self._exits.levels(trader)

    def _concerned(self, traders: Iterable[Trader]) -> list[Trader]:
        return [t for t in traders if self._stops.applies_to(t) or self._breakers.applies_to(t)]

    async def _apply_exits(self, traders: Sequence[Trader]) -> None:
        if not (traders := [trader for trader in traders if not rules_unknown(trader)]):
            return
        await self._each(traders, self._follow)
        # One commit for all, to spare the memory card.
        async with self._journal.transaction():
            records = [
                record
                for trader in traders
                for record in (*self._stops.unsaved(trader), *self._breakers.record(trader))
            ]
            if records:
                await self._journal.write(*records)
        self._breakers.report()

    async def _follow(self, trader: Trader) -> None:
        async with self._following[trader.id]:
            await self._exits.follow(trader)

    async def _each(
        self, traders: Sequence[Trader], job: Callable[[Trader], Awaitable[None]]
    ) -> None:
        async def guarded(trader: Trader) -> None:
            with self._execution.guard_exits(trader, job_name(job)), self._execution.busy:
                await job(trader)

        if traders and not self._risk.closing:
            await side_by_side([guarded(trader) for trader in traders])
