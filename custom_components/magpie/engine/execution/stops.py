"""Keeps one stop resting for each position whose plan has one, on any venue."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
import logging

from ..accounting.journal import JournalWriter, Transaction
from ..accounting.trader import Role, Trader
from ..data.market import Market
from ..model.errors import VenueError
from ..model.events import Problem, Problems
from ..model.market import Pair, coin_of
from ..model.money import ZERO, round_down
from ..model.orders import Order, OrderStatus, OrderType, Side
from ..model.outcomes import Cause, Origin
from ..model.records import Record
from ..model.state import EXPERIMENT, Memory
from ..model.time import Clock
from ..risk.engine import RiskEngine
from ..risk.exits import NO_PLAN
from .booking import FillBooker
from .events import OrderDiary, StopFired
from .exit_plans import ExitPlans, Position, home_of
from .gateway import OrderGateway

_LOGGER = logging.getLogger(__name__)


class StopBook:
    """The stop orders that rest at a venue, or may, as last known."""

    def __init__(self, plans: ExitPlans, saved: Iterable[Order]) -> None:
        self._plans = plans
        self._orders: defaultdict[str, dict[str, Order]] = defaultdict(dict)
        self._moved: set[str] = set()
        for order in saved:
            if order.kind is OrderType.STOP:
                self.keep(order)

    def __contains__(self, order: Order) -> bool:
        return order.client_id in self._orders[order.trader]

    def keep(self, order: Order) -> None:
        """Remember the latest that is known of a stop."""
        self._orders[order.trader][order.client_id] = order

    def keep_moved(self, order: Order) -> None:
        """Remember a stop whose level is newer than the stored one."""
        self.keep(order)
        self._moved.add(order.client_id)

    def of(self, trader: Trader, pair: Pair | None = None) -> list[Order]:
        """Return a trader's stops, or those for one pair."""
        return [order for order in self._orders[trader.id].values() if pair in (None, order.pair)]

    def on(self, trader: Trader, position: Position) -> list[Order]:
        """Return the stops on a position. There are two only after sleeves were merged."""
        orders = self.of(trader, position.pair)
        return [order for order in orders if home_of(trader, order.sleeve, order.pair) == position]

    def take_moved(self, trader: Trader) -> list[Order]:
        """Return the stops whose new level is not stored. Write them in a transaction."""
        if not self._moved:
            return []
        moved = [order for order in self.of(trader) if order.client_id in self._moved]
        self._moved -= {order.client_id for order in moved}
        return [order for order in moved if not order.final]

    def drop(self, order: Order) -> None:
        """Forget a stop whose end has been stored."""
        del self._orders[order.trader][order.client_id]

    def adopt(self, trader: Trader, order: Order) -> None:
        """Take over a stop that was found at the venue, at the level that it has there."""
        self.keep_moved(order)
        plans, position = self._plans.of(trader), home_of(trader, order.sleeve, order.pair)
        plans[position] = plans.get(position, NO_PLAN).raised_to(order.price)


class RestingStops:
    """Sends, follows and books stops. Which ones there should be is for its caller to say."""

    def __init__(
        self,
        book: StopBook,
        gateway: OrderGateway,
        risk: RiskEngine,
        booker: FillBooker,
        diary: OrderDiary,
        journal: JournalWriter,
        memory: Memory,
        clock: Clock,
    ) -> None:
        self._book = book
        self._gateway = gateway
        self._risk = risk
        self._booker = booker
        self._diary = diary
        self._journal = journal
        self._memory = memory
        self._clock = clock

    async def place(self, trader: Trader, position: Position, volume: Decimal, at: Decimal) -> str:
        """Place a stop. Return the venue's remark, which says why if it does not rest."""
        order = Order(
            client_id=self._gateway.new_client_id(position.sleeve),
            trader=trader.id,
            sleeve=position.sleeve,
            pair=position.pair,
            side=Side.SELL,
            kind=OrderType.STOP,
            volume=volume,
            price=at,
            placed_at=self._clock.now(),
            origin=Origin.STOP,
            experiment=self._memory.get(EXPERIMENT),
        )
        await self._journal.write(order)
        self._book.keep(order)
        order = await self._gateway.send(order)
        self._book.keep(order)
        if order.status is OrderStatus.UNKNOWN:
            order = await self._gateway.locate(order)
        await self.record(trader, order)
        return order.remark

    async def refresh(self, trader: Trader, order: Order) -> None:
        """Ask what has become of a stop."""
        await self.record(trader, await self._gateway.locate(order))

    async def move(self, order: Order, to: Decimal) -> None:
        """Raise a stop. If that fails it still rests, and the next watch tries again."""
        if not self._risk.may_manage_orders:
            return
        moved = order._replace(price=to, moved_at=self._clock.now())
        try:
            await self._gateway.amend(moved)
        except VenueError as error:
            _LOGGER.debug("Stop %s could not be moved: %s", order.client_id, error)
            return
        self._book.keep_moved(moved)

    async def cancel(self, trader: Trader, order: Order) -> bool:
        """Cancel a stop, and say whether it is certainly gone. It may have fired first."""
        if self._risk.may_manage_orders:
            order = await self._gateway.confirm(order, cancel=True)
            await self.record(trader, order)
        return order not in self._book

    async def record(self, trader: Trader, order: Order) -> None:
        """Record a venue's answer. A final one is kept until it is stored, so no fill is lost."""
        self._book.keep(order)
        if not order.final:
            return
        async with self._journal.transaction() as transaction:
            position = home_of(trader, order.sleeve, order.pair)
            if order.fill.volume and position.pair in trader.books[position.sleeve].holdings:
                await self._book_fill(transaction, trader, order._replace(sleeve=position.sleeve))
            else:
                await self._journal.write(order)
            self._book.drop(order)

    async def _book_fill(self, transaction: Transaction, trader: Trader, order: Order) -> None:
        row = self._diary.row_for(StopFired(order))
        row = await self._booker.book(transaction, trader, order._replace(row_id=row.id), row)
        self._diary.announce(row)


def rules_unknown(trader: Trader) -> bool:
    """Say whether a trader's file is broken. Its stops and its breaker then stay as they are."""
    fault = trader.config.fault
    return fault is not None and fault.cause is Cause.BAD_STRATEGY


class StopManager:
    """Fits the stops to the plans and the books. Each coin of each trader has a lock."""

    def __init__(
        self,
        book: StopBook,
        resting: RestingStops,
        plans: ExitPlans,
        gateway: OrderGateway,
        risk: RiskEngine,
        journal: JournalWriter,
        problems: Problems,
        market: Market,
    ) -> None:
        self._book = book
        self._resting = resting
        self._plans = plans
        self._gateway = gateway
        self._risk = risk
        self._journal = journal
        self._problems = problems
        self._market = market
        self._locks: defaultdict[tuple[str, Pair], asyncio.Lock] = defaultdict(asyncio.Lock)
        # The brain's coins that were last reported as lacking a stop.
        self._unprotected: set[Pair] = set()

    def of(self, trader: Trader) -> list[Order]:
        """Return a trader's stops that rest, or may."""
        return self._book.of(trader)

    def applies_to(self, trader: Trader) -> bool:
        """Say whether a trader has exits, or something left from when it had."""
        return bool(trader.strategy.risk.has_exits or self._plans.of(trader) or self.of(trader))

    def resting_at(self, trader: Trader, position: Position) -> Decimal | None:
        """Return the level of the stop that covers all of a position, if one does."""
        listing = self._market.listings.get(position.pair)
        held = trader.books[position.sleeve].volume(position.pair)
        stops = [
            stop for stop in self._book.on(trader, position) if stop.status is OrderStatus.OPEN
        ]
        whole = round_down(held, listing.lot) if listing else held
        if stops and sum(stop.volume for stop in stops) >= whole:
            return min(stop.price for stop in stops)
        return None

    def unsaved(self, trader: Trader) -> list[Record]:
        """Return what has changed only in memory. Write it in a transaction."""
        return [*self._plans.record(trader), *self._book.take_moved(trader)]

    async def refresh(self, trader: Trader) -> None:
        """Book the stops that have fired, and cancel any that covers more than is held."""
        for pair in dict.fromkeys(order.pair for order in self.of(trader)):
            async with self._locks[trader.id, pair]:
                for order in self._book.of(trader, pair):
                    await self._resting.refresh(trader, order)
                for order in self._book.of(trader, pair):
                    sleeve = home_of(trader, order.sleeve, pair).sleeve
                    if order.volume > trader.books[sleeve].volume(pair):
                        await self._resting.cancel(trader, order)

    async def cancel_for_sale(self, trader: Trader, position: Position) -> bool:
        """Cancel a position's stop ahead of a sale, and say whether it is certainly gone."""
        async with self._locks[trader.id, position.pair]:
            return await self._clear(trader, position)

    async def cancel(self, trader: Trader) -> list[Order]:
        """Cancel a trader's stops until `restore` or the next buy. Return any that still rest."""
        await self._mark(trader, cancelled=True)
        return self.of(trader)

    async def restore(self, trader: Trader) -> None:
        """Place cancelled stops again, at their old levels."""
        await self._mark(trader, cancelled=False)

    async def protect(
        self, trader: Trader, only: Pair | None = None, *, account_read: bool = False
    ) -> None:
        """Make the stops match the plans, and report each position that is left without one.

        With `account_read`, the guard's last reading of the account is recent enough.
        """
        if rules_unknown(trader):
            return
        self._plans.follow_books(trader)
        pairs = (*trader.books.volumes, *(order.pair for order in self.of(trader)))
        for pair in [only] if only else dict.fromkeys((*pairs, *self._unprotected)):
            fault = ""
            try:
                fault = await self._protect(trader, pair, account_read=account_read)
            finally:
                if trader.config.role is Role.BRAIN:
                    self._report(trader, pair, fault)

    async def _mark(self, trader: Trader, *, cancelled: bool) -> None:
        async with self._journal.transaction():
            plans = self._plans.of(trader)
            changed = {at: p._replace(cancelled=cancelled) for at, p in plans.items() if p.level}
            if records := self._plans.record(trader, changed):
                await self._journal.write(*records)
            plans.update(changed)
        await self.protect(trader)

    async def _protect(self, trader: Trader, pair: Pair, *, account_read: bool) -> str:
        """Return what stood in the way, if anything."""
        lock = self._locks[trader.id, pair]
        async with lock:
            for order in self._book.of(trader, pair):
                if not self._level(trader, home_of(trader, order.sleeve, pair)):
                    await self._resting.cancel(trader, order)
        if pair not in self._market.listings:
            return "The pair's trading rules are not known."
        positions = [position for position in self._plans.of(trader) if position.pair == pair]
        if all(self._is_in_order(trader, position) for position in positions):
            return ""
        if not self._risk.may_manage_orders or self._journal.failing:
            return "Nothing is sent until the other repair is done."
        if account_read:
            denial = self._gateway.known_denial(trader.id, pair)
        else:
            # Outside the lock, because the guard may take a while to read the account.
            denial = await self._gateway.denial(trader.id, None, pair)
        if denial:
            return denial[1]
        async with lock:
            earlier = {stop.client_id for stop in self._book.of(trader, pair)}
            faults = [await self._put_in_order(trader, position) for position in positions]
            placed = [stop for stop in self._book.of(trader, pair) if stop.client_id not in earlier]
        faults += [await self._verify(trader, stop) for stop in placed]
        return next(filter(None, faults), "")

    async def _verify(self, trader: Trader, stop: Order) -> str:
        """Check that a new stop did not end at once, and return the venue's remark."""
        if not self._gateway.is_assumed(stop):
            return ""
        # Outside the lock, so that another sleeve's stop does not wait for this read.
        found = await self._gateway.refresh(stop)
        async with self._locks[trader.id, stop.pair]:
            if found.final and found in self._book:
                await self._resting.record(trader, found)
        return found.remark

    def _level(self, trader: Trader, position: Position) -> Decimal | None:
        return self._plans.of(trader).get(position, NO_PLAN).stop

    def _wanted(self, trader: Trader, position: Position) -> tuple[Decimal, Decimal] | None:
        """Return the volume and level of a position's stop. Coins that are on sale need none."""
        listing = self._market.listings[position.pair]
        level = round_down(self._level(trader, position) or ZERO, listing.tick)
        volume = round_down(trader.free_volume(*position), listing.lot)
        return (volume, level) if level and listing.accepts(volume, level) else None

    def _fitting(self, trader: Trader, position: Position, volume: Decimal) -> Order | None:
        stops = self._book.on(trader, position)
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
            if stop.status is OrderStatus.OPEN and stop.price < wanted[1]:
                await self._resting.move(stop, wanted[1])
            return ""
        if not await self._clear(trader, position):
            return "Its earlier stop could not be cancelled."
        # Asked again, because the old stop may have fired.
        wanted = self._wanted(trader, position)
        return await self._resting.place(trader, position, *wanted) if wanted else ""

    async def _clear(self, trader: Trader, position: Position) -> bool:
        stops = self._book.on(trader, position)
        return all([await self._resting.cancel(trader, stop) for stop in stops])

    def _report(self, brain: Trader, pair: Pair, fault: str) -> None:
        problems = []
        for sleeve in brain.books.sleeves:
            if self._lacks_stop(brain, position := Position(sleeve, pair)):
                cancelled = self._plans.of(brain).get(position, NO_PLAN).cancelled
                kind = "stop_cancelled" if cancelled else "unprotected"
                error = fault or "The venue has not confirmed a stop."
                details = {"sleeve": sleeve, "pair": pair, "error": error}
                problems.append(Problem(kind, details, f"{sleeve}_{coin_of(pair)}", repair=True))
        self._problems.report(f"stops/{pair}", *problems)
        (self._unprotected.add if problems else self._unprotected.discard)(pair)

    def _lacks_stop(self, trader: Trader, position: Position) -> bool:
        """Dust does not, since no order could sell it. Nor does a position that is being traded."""
        sleeve, pair = position
        held, plan = (
            trader.books[sleeve].volume(pair),
            self._plans.of(trader).get(position, NO_PLAN),
        )
        if not (held and (trader.strategy.risk.stop_loss or plan.level)):
            return False
        listing, mid = self._market.listings.get(pair), self._market.mids.get(pair)
        if listing and mid and not listing.accepts(held, mid):
            return False
        trading = any(
            t.running and (t.row.sleeve, t.pair) == position for t in trader.parent_orders
        )
        return not trading and self.resting_at(trader, position) is None
