"""The orders of one parent order, in its style: a limit, a market order, or one after the other."""

from decimal import Decimal

from ..accounting.journal import JournalWriter
from ..accounting.trader import ParentOrder, Trader
from ..data.market import Market
from ..model.errors import VenueError
from ..model.market import Quote
from ..model.money import ZERO, round_down
from ..model.orders import Order, OrderStatus, OrderStyle, OrderType, Side
from ..model.outcomes import Cause, Denial
from ..model.time import Clock
from ..risk.checks import buyable_volume
from ..risk.engine import RiskEngine
from .booking import FillBooker
from .events import OrderDiary, OrderSettled
from .exit_plans import ExitPlans
from .gateway import OrderGateway

MAKER_WAIT = 90
# The venue ends a limit by itself soon after we would have, in case we are not there to.
EXPIRY_MARGIN = 30
MAX_CHASE = Decimal("1.02")
# A buy that was filled in full can come out this much short, through rounding or a fee in the coin.
SLIVER = Decimal("0.01")
_UNDER_MINIMUM = Cause.BELOW_MINIMUM, "What was left is under the venue's minimum."


class ExecutionAlgorithm:
    """Turns a parent order into orders, and has their fills booked."""

    def __init__(
        self,
        gateway: OrderGateway,
        risk: RiskEngine,
        booker: FillBooker,
        plans: ExitPlans,
        diary: OrderDiary,
        journal: JournalWriter,
        market: Market,
        clock: Clock,
    ) -> None:
        self._gateway = gateway
        self._risk = risk
        self._booker = booker
        self._plans = plans
        self._diary = diary
        self._journal = journal
        self._market = market
        self._clock = clock

    async def trade(self, trader: Trader, parent: ParentOrder) -> Denial | None:
        """Trade what is left of a parent order. Return what stood in the way, if anything."""
        if parent.style is not OrderStyle.MARKET:
            denial = await self._send(trader, parent, OrderType.LIMIT)
            limit = parent.order
            if not limit or limit.status is not OrderStatus.CLOSED:
                return denial
            left, listing = limit.volume - limit.fill.volume, self._market.listings[limit.pair]
            shaved = limit.side is Side.BUY and left <= limit.volume * SLIVER
            if shaved or not listing.accepts(left, limit.price):
                return _UNDER_MINIMUM
            if denial or parent.style is OrderStyle.MAKER_ONLY:
                return denial
        return await self._send(trader, parent, OrderType.MARKET)

    async def _send(self, trader: Trader, parent: ParentOrder, kind: OrderType) -> Denial | None:
        """Send one order and wait until it is booked. Return what stood in its way."""
        if denial := self._risk.denial(parent.side, parent.row.origin):
            return denial
        try:
            quote = await self._market.quote(parent.pair, parent.row.origin)
        except VenueError as error:
            return Cause.NO_PRICES, str(error)
        if (free := trader.free_cash(parent.sleeve)) < ZERO:
            parent.reduce(funds=-free)
        order = self._order(parent, kind, quote)
        if not self._market.listings[order.pair].accepts(order.volume, order.price):
            return _UNDER_MINIMUM
        decided = parent.row.price
        if order.side is Side.BUY and decided and order.price > decided * MAX_CHASE:
            return Cause.PRICE_MOVED, f"The price has risen {order.price / decided - 1:.1%}."
        if denial := self._risk.order_denial(order):
            return denial
        await self._journal.write(order)
        parent.track(order)
        parent.track(order := await self._gateway.send(order))
        if kind is OrderType.LIMIT:
            order = await self._gateway.wait_for_fill(order, MAKER_WAIT)
        await self.settle(trader, parent, order)
        return self._risk.order_denial(order) if kind is OrderType.LIMIT else None

    def _order(self, parent: ParentOrder, kind: OrderType, quote: Quote) -> Order:
        row, listing = parent.row, self._market.listings[parent.pair]
        buying, resting = parent.side is Side.BUY, kind is OrderType.LIMIT
        price = quote.bid if buying == resting else quote.ask
        if resting:
            price = round_down(price, listing.tick)
        volume = parent.volume
        if buying:
            fee = parent.style.worst_fee(self._market.prices.fees)
            volume = buyable_volume(parent.funds, price, fee, listing)
        now = self._clock.now()
        return Order(
            client_id=self._gateway.new_client_id(row.sleeve),
            trader=row.trader,
            sleeve=row.sleeve,
            pair=parent.pair,
            side=parent.side,
            kind=kind,
            volume=volume,
            price=price,
            placed_at=now,
            funds=parent.funds,
            style=parent.style,
            origin=row.origin,
            expires_at=now + MAKER_WAIT + EXPIRY_MARGIN if resting else None,
            row_id=row.id,
            experiment=row.experiment,
        )

    async def settle(self, trader: Trader, parent: ParentOrder, order: Order) -> None:
        """Bring an order to its end and book it, or leave it on the parent order for next time."""
        if order is parent.booked:
            return
        cancel = order.kind is OrderType.LIMIT
        parent.track(order := await self._gateway.confirm(order, cancel=cancel))
        if not order.final:
            return
        row, plans = parent.row, self._plans
        if order.fill.volume:
            async with self._journal.transaction() as transaction:
                changed = plans.after_fill(
                    trader, order, row, self._market.listings.get(order.pair)
                )
                also = plans.record(trader, changed) if changed else ()
                row = await self._booker.book(transaction, trader, order, row, *also)
                plans.of(trader).update(changed)
        else:
            await self._journal.write(order, row := self._diary.row_for(OrderSettled(row)))
        parent.stored(row)
        parent.book(order)
