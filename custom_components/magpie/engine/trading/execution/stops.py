"""Keeps one stop resting for each position whose plan has one, on any venue."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal

from ...core.events import Problem
from ...core.market import Pair, coin_of
from ...core.money import ZERO, round_down
from ...core.orders import Order, Status
from ...core.outcomes import Cause
from ...core.records import Record
from ...market.market import Market
from ...risk.plan import NO_PLAN
from ..state.halt import Halt
from ..state.keeper import Keeper
from ..state.trader import Role, Trader
from .broker import Broker
from .plans import Plans, Position, home_of
from .resting import RestingStops


def rules_unknown(trader: Trader) -> bool:
    """Say whether a trader's file is broken. Its stops and its breaker then stay as they are."""
    fault = trader.entrant.fault
    return fault is not None and fault.cause is Cause.BAD_STRATEGY


class Stops:
    """Fits the stops to the plans and the books. Work on one coin of one trader takes turns."""

    def __init__(
        self, keeper: Keeper, halt: Halt, broker: Broker, market: Market, saved: Iterable[Order]
    ) -> None:
        self.plans = Plans(keeper)
        self._keeper = keeper
        self._halt = halt
        self._market = market
        self._resting = RestingStops(keeper, halt, broker, market, saved)
        self._turns: defaultdict[tuple[str, Pair], asyncio.Lock] = defaultdict(asyncio.Lock)
        # The brain's coins that were last reported as lacking a stop.
        self._unprotected: set[Pair] = set()

    def of(self, trader: Trader) -> list[Order]:
        """Return a trader's stops that rest, or may."""
        return self._resting.of(trader)

    def concern(self, trader: Trader) -> bool:
        """Say whether a trader has exits, or something left from when it had."""
        return bool(trader.strategy.risk.has_exits or self.plans.of(trader) or self.of(trader))

    def resting_at(self, trader: Trader, position: Position) -> Decimal | None:
        """Return the level of the stop that covers all of a position, if one does."""
        listing = self._market.listings.get(position.pair)
        held = trader.books[position.sleeve].volume(position.pair)
        stops = [stop for stop in self._resting.on(trader, position) if stop.status is Status.OPEN]
        whole = round_down(held, listing.lot) if listing else held
        if stops and sum(stop.volume for stop in stops) >= whole:
            return min(stop.price for stop in stops)
        return None

    def unsaved(self, trader: Trader) -> list[Record]:
        """Return what has changed only in memory. Write it under the keeper's lock."""
        return [*self.plans.record(trader), *self._resting.take_moved(trader)]

    def adopt(self, trader: Trader, order: Order) -> None:
        """Take over a stop that was found at the venue, at the level that it has there."""
        self._resting.keep_moved(order)
        plans, position = self.plans.of(trader), home_of(trader, order.sleeve, order.pair)
        plans[position] = plans.get(position, NO_PLAN).raised_to(order.price)

    async def look(self, trader: Trader) -> None:
        """Book the stops that have fired, and cancel any that covers more than is held."""
        for pair in dict.fromkeys(order.pair for order in self.of(trader)):
            async with self._turns[trader.id, pair]:
                for order in self._resting.of(trader, pair):
                    await self._resting.refresh(trader, order)
                for order in self._resting.of(trader, pair):
                    sleeve = home_of(trader, order.sleeve, pair).sleeve
                    if order.volume > trader.books[sleeve].volume(pair):
                        await self._resting.cancel(trader, order)

    async def lift(self, trader: Trader, position: Position) -> bool:
        """Cancel a position's stop ahead of a sale, and say whether it is certainly gone."""
        async with self._turns[trader.id, position.pair]:
            return await self._clear(trader, position)

    async def cancel(self, trader: Trader) -> list[Order]:
        """Cancel a trader's stops until `restore` or the next buy. Return any that still rest."""
        await self._mark(trader, cancelled=True)
        return self.of(trader)

    async def restore(self, trader: Trader) -> None:
        """Place cancelled stops again, at their old levels."""
        await self._mark(trader, cancelled=False)

    async def protect(self, trader: Trader, only: Pair | None = None) -> None:
        """Make the stops match the plans, and report each position that is left without one."""
        if rules_unknown(trader):
            return
        self.plans.follow_books(trader)
        pairs = (*trader.books.volumes, *(order.pair for order in self.of(trader)))
        for pair in [only] if only else dict.fromkeys((*pairs, *self._unprotected)):
            fault = ""
            try:
                fault = await self._protect(trader, pair)
            finally:
                if trader.entrant.role is Role.BRAIN:
                    self._report(trader, pair, fault)

    async def _mark(self, trader: Trader, *, cancelled: bool) -> None:
        async with self._keeper.lock:
            plans = self.plans.of(trader)
            changed = {at: p._replace(cancelled=cancelled) for at, p in plans.items() if p.level}
            if records := self.plans.record(trader, changed):
                await self._keeper.write(*records)
            plans.update(changed)
        await self.protect(trader)

    async def _protect(self, trader: Trader, pair: Pair) -> str:
        """Return what stood in the way, if anything."""
        turn = self._turns[trader.id, pair]
        async with turn:
            for order in self._resting.of(trader, pair):
                if not self._level(trader, home_of(trader, order.sleeve, pair)):
                    await self._resting.cancel(trader, order)
        if pair not in self._market.listings:
            return "The pair's trading rules are not known."
        positions = [position for position in self.plans.of(trader) if position.pair == pair]
        if all(self._is_in_order(trader, position) for position in positions):
            return ""
        if self._halt.locked or self._keeper.failing:
            return "Nothing is sent until the other repair is done."
        # Outside the turn, because a clearance looks at the stops itself.
        if trader.clearance and (obstacle := await trader.clearance(None, pair)):
            return obstacle[1]
        async with turn:
            faults = [await self._put_in_order(trader, position) for position in positions]
        return next(filter(None, faults), "")

    def _level(self, trader: Trader, position: Position) -> Decimal | None:
        return self.plans.of(trader).get(position, NO_PLAN).stop

    def _wanted(self, trader: Trader, position: Position) -> tuple[Decimal, Decimal] | None:
        """Return the volume and level of a position's stop. Coins that are on sale need none."""
        listing = self._market.listings[position.pair]
        level = round_down(self._level(trader, position) or ZERO, listing.tick)
        volume = round_down(trader.free_volume(*position), listing.lot)
        return (volume, level) if level and listing.accepts(volume, level) else None

    def _fitting(self, trader: Trader, position: Position, volume: Decimal) -> Order | None:
        stops = self._resting.on(trader, position)
        sizes = [(stop.sleeve, stop.volume) for stop in stops]
        return stops[0] if sizes == [(position.sleeve, volume)] else None

    def _is_in_order(self, trader: Trader, position: Position) -> bool:
        if (wanted := self._wanted(trader, position)) is None:
            return True
        stop = self._fitting(trader, position, wanted[0])
        return stop is not None and stop.price >= wanted[1]

    async def _put_in_order(self, trader: Trader, position: Position) -> str:
        if (wanted := self._wanted(trader, position)) is None:
            return ""
        if stop := self._fitting(trader, position, wanted[0]):
            if stop.status is Status.OPEN and stop.price < wanted[1]:
                await self._resting.move(trader, stop, wanted[1])
            return ""
        if not await self._clear(trader, position):
            return "Its earlier stop could not be cancelled."
        # Asked again, because the old stop may have fired.
        wanted = self._wanted(trader, position)
        return await self._resting.place(trader, position, *wanted) if wanted else ""

    async def _clear(self, trader: Trader, position: Position) -> bool:
        stops = self._resting.on(trader, position)
        return all([await self._resting.cancel(trader, stop) for stop in stops])

    def _report(self, brain: Trader, pair: Pair, fault: str) -> None:
        problems = []
        for sleeve in brain.books.sleeves:
            if self._lacks_stop(brain, position := Position(sleeve, pair)):
                cancelled = self.plans.of(brain).get(position, NO_PLAN).cancelled
                kind = "stop_cancelled" if cancelled else "unprotected"
                error = fault or "The venue has not confirmed a stop."
                details = {"sleeve": sleeve, "pair": pair, "error": error}
                problems.append(Problem(kind, details, f"{sleeve}_{coin_of(pair)}", repair=True))
        self._keeper.problems.report(f"stops/{pair}", *problems)
        (self._unprotected.add if problems else self._unprotected.discard)(pair)

    def _lacks_stop(self, trader: Trader, position: Position) -> bool:
        """Dust does not, since no order could sell it. Nor does a position that is being traded."""
        sleeve, pair = position
        held, plan = (
            trader.books[sleeve].volume(pair),
            self.plans.of(trader).get(position, NO_PLAN),
        )
        if not (held and (trader.strategy.risk.stop_loss or plan.level)):
            return False
        listing, mid = self._market.listings.get(pair), self._market.mids.get(pair)
        if listing and mid and not listing.accepts(held, mid):
            return False
        trading = any(t.running and (t.row.sleeve, t.pair) == position for t in trader.tickets)
        return not trading and self.resting_at(trader, position) is None
