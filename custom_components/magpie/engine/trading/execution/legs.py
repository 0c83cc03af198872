"""The orders of one ticket, in its style: a limit, a market order, or one after the other."""

from dataclasses import replace
from decimal import Decimal

from ...core.errors import VenueError
from ...core.market import Quote
from ...core.money import ZERO, round_down
from ...core.orders import Kind, Order, Side, Status, Style
from ...core.outcomes import Cause, Obstacle
from ...market.market import Market
from ...risk.sizing import buyable_volume
from ..state.halt import Halt
from ..state.keeper import Keeper
from ..state.ticket import Ticket
from ..state.trader import Trader
from .booking import book_fill
from .broker import Broker
from .plans import Plans

MAKER_WAIT = 90
LOOK_EVERY = 5
# The venue ends a limit by itself soon after we would have, in case we are not there to.
EXPIRY_MARGIN = 30
MAX_CHASE = Decimal("1.02")
# A buy that was filled in full can come out this much short, through rounding or a fee in the coin.
SLIVER = Decimal("0.01")
_UNDER_MINIMUM = Cause.BELOW_MINIMUM, "What was left is under the venue's minimum."


class Legs:
    """The only place where tickets become orders and their fills become entries."""

    def __init__(
        self, keeper: Keeper, halt: Halt, broker: Broker, market: Market, plans: Plans
    ) -> None:
        self._keeper = keeper
        self._halt = halt
        self._broker = broker
        self._market = market
        self._plans = plans

    async def trade(self, trader: Trader, ticket: Ticket) -> Obstacle | None:
        """Trade what is left of a ticket. Return what stood in the way, if anything."""
        if ticket.style is not Style.MARKET:
            obstacle = await self._leg(trader, ticket, Kind.LIMIT)
            limit = ticket.order
            if not limit or limit.status is not Status.CLOSED:
                return obstacle
            left, listing = limit.volume - limit.fill.volume, self._market.listings[limit.pair]
            shaved = limit.side is Side.BUY and left <= limit.volume * SLIVER
            if shaved or not listing.accepts(left, limit.price):
                return _UNDER_MINIMUM
            if obstacle or ticket.style is Style.MAKER_ONLY:
                return obstacle
        return await self._leg(trader, ticket, Kind.MARKET)

    async def _leg(self, trader: Trader, ticket: Ticket, kind: Kind) -> Obstacle | None:
        """Send one order and see it through. Return what stood in its way, if anything."""
        if self._broker.closing:
            return Cause.INTERRUPTED, ""
        try:
            quote = await self._market.quote(ticket.pair)
        except VenueError as error:
            return Cause.NO_PRICES, str(error)
        if (lacking := -trader.free_cash(ticket.row.sleeve)) > 0:
            ticket.funds = max(ZERO, ticket.funds - lacking)
        order = self._order(ticket, kind, quote)
        if not self._market.listings[order.pair].accepts(order.volume, order.price):
            return _UNDER_MINIMUM
        decided = ticket.row.price
        if order.side is Side.BUY and decided and order.price > decided * MAX_CHASE:
            return Cause.PRICE_MOVED, f"The price has risen {order.price / decided - 1:.1%}."
        if not self._halt.permits(order):
            return Cause.HALTED, ""
        await self._keeper.write(order)
        ticket.order = order
        ticket.order = order = await self._broker.send(trader.venue, order)
        if kind is Kind.LIMIT:
            order = await self._wait(trader, order)
        await self.settle(trader, ticket, order)
        if self._halt.on and kind is Kind.LIMIT:
            return Cause.HALTED, ""
        return (Cause.INTERRUPTED, "") if self._broker.closing else None

    def _order(self, ticket: Ticket, kind: Kind, quote: Quote) -> Order:
        row, listing = ticket.row, self._market.listings[ticket.pair]
        buying, resting = ticket.side is Side.BUY, kind is Kind.LIMIT
        price = quote.bid if buying == resting else quote.ask
        if resting:
            price = round_down(price, listing.tick)
        fee = ticket.style.worst_fee(self._market.prices.fees)
        now = self._keeper.clock.now()
        return Order(
            client_id=self._broker.new_client_id(row.sleeve),
            trader=row.trader,
            sleeve=row.sleeve,
            pair=ticket.pair,
            side=ticket.side,
            kind=kind,
            volume=buyable_volume(ticket.funds, price, fee, listing) if buying else ticket.volume,
            price=price,
            placed_at=now,
            funds=ticket.funds,
            style=ticket.style,
            origin=row.origin,
            expires_at=now + MAKER_WAIT + EXPIRY_MARGIN if resting else None,
            row_id=row.id,
            experiment=row.experiment,
        )

    async def _wait(self, trader: Trader, order: Order) -> Order:
        clock = self._keeper.clock
        # Counted as well as timed, so that a clock set back cannot stretch the wait.
        for second in range(MAKER_WAIT):
            over = clock.now() >= order.placed_at + MAKER_WAIT
            if order.final or over or self._halt.on or self._broker.closing:
                break
            await clock.sleep(1)
            if second % LOOK_EVERY == 0:
                order = await self._broker.refresh(trader.venue, order)
        return order

    async def settle(self, trader: Trader, ticket: Ticket, order: Order) -> None:
        """Bring an order to its end and book it, or leave it on the ticket for next time."""
        if order is ticket.booked:
            return
        cancel = order.kind is Kind.LIMIT
        ticket.order = order = await self._broker.confirm(trader.venue, order, cancel=cancel)
        if not order.final:
            return
        row, fill = ticket.row, order.fill
        if fill.volume:
            async with self._keeper.lock:
                plans, listing = self._plans, self._market.listings.get(order.pair)
                changed = plans.after_fill(trader, order, row, listing)
                also = plans.record(trader, changed) if changed else ()
                await book_fill(self._keeper, trader, order, row, self._market.mids, *also)
                plans.of(trader).update(changed)
            ticket.funds = max(ZERO, ticket.funds - fill.cost - fill.fee)
            ticket.volume = max(ZERO, ticket.volume - fill.volume)
        else:
            await self._keeper.write(order, replace(row, outcome=None))
        ticket.booked = order
