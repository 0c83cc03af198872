"""The stop orders that rest at a venue, from their intent until they are in the books."""

from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
import logging

from ...core.errors import VenueError
from ...core.market import Pair
from ...core.money import plain, round_down
from ...core.orders import Kind, Order, Side, Status
from ...core.outcomes import Origin, Outcome
from ...market.market import Market
from ..state.halt import Halt
from ..state.keeper import Keeper
from ..state.trader import Trader
from .booking import book_fill
from .broker import CONFIRM_PAUSES, Broker
from .plans import Position, home_of

_LOGGER = logging.getLogger(__name__)


class RestingStops:
    """Sends, follows and books stops. Which ones there should be is for its caller to say."""

    def __init__(
        self, keeper: Keeper, halt: Halt, broker: Broker, market: Market, saved: Iterable[Order]
    ) -> None:
        self._keeper = keeper
        self._halt = halt
        self._broker = broker
        self._market = market
        self._orders: defaultdict[str, dict[str, Order]] = defaultdict(dict)
        self._moved: set[str] = set()
        for order in saved:
            if order.kind is Kind.STOP:
                self.keep(order)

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
        """Return the stops whose new level is not stored. Write them under the keeper's lock."""
        if not self._moved:
            return []
        moved = [order for order in self.of(trader) if order.client_id in self._moved]
        self._moved -= {order.client_id for order in moved}
        return [order for order in moved if not order.final]

    async def place(self, trader: Trader, position: Position, volume: Decimal, at: Decimal) -> str:
        """Place a stop. Return the venue's remark, which says why if it does not rest."""
        order = Order(
            client_id=self._broker.new_client_id(position.sleeve),
            trader=trader.id,
            sleeve=position.sleeve,
            pair=position.pair,
            side=Side.SELL,
            kind=Kind.STOP,
            volume=volume,
            price=at,
            placed_at=self._keeper.clock.now(),
            origin=Origin.STOP,
            experiment=self._keeper.experiment,
        )
        await self._keeper.write(order)
        self.keep(order)
        order = await self._broker.send(trader.venue, order)
        self.keep(order)
        if order.status is Status.UNKNOWN:
            order = await self._ask(trader, order)
        await self._take_in(trader, order)
        return order.remark

    async def refresh(self, trader: Trader, order: Order) -> None:
        """Ask what has become of a stop."""
        await self._take_in(trader, await self._ask(trader, order))

    async def move(self, trader: Trader, order: Order, to: Decimal) -> None:
        """Raise a stop. If that fails it still rests, and the next watch tries again."""
        if not self._halt.permits(order):
            return
        moved = order._replace(price=to, moved_at=self._keeper.clock.now())
        try:
            await trader.venue.amend(moved)
        except VenueError as error:
            _LOGGER.debug("Stop %s could not be moved: %s", order.client_id, error)
            return
        self.keep_moved(moved)

    async def cancel(self, trader: Trader, order: Order) -> bool:
        """Cancel a stop, and say whether it is certainly gone. It may have fired first."""
        if not self._halt.locked:
            order = await self._broker.confirm(trader.venue, order, cancel=True)
            await self._take_in(trader, order)
        return order.client_id not in self._orders[trader.id]

    async def _ask(self, trader: Trader, order: Order) -> Order:
        """Look a stop up, for up to a minute while it is in doubt whether it rests at all."""
        for pause in CONFIRM_PAUSES:
            if pause:
                await self._keeper.clock.sleep(pause)
            order = await self._broker.refresh(trader.venue, order)
            if order.final or order.status is Status.OPEN or self._broker.closing:
                break
        return order

    async def _take_in(self, trader: Trader, order: Order) -> None:
        """Note a venue's answer. A final one is kept until it is stored, so no fill is lost."""
        self.keep(order)
        if not order.final:
            return
        async with self._keeper.lock:
            position = home_of(trader, order.sleeve, order.pair)
            if order.fill.volume and position.pair in trader.books[position.sleeve].holdings:
                await self._book(trader, order._replace(sleeve=position.sleeve))
            else:
                await self._keeper.write(order)
            del self._orders[trader.id][order.client_id]

    async def _book(self, trader: Trader, order: Order) -> None:
        keeper = self._keeper
        row = keeper.new_row(trader.id, order.sleeve, order.closed_at or keeper.clock.now())
        row.outcome, row.origin = Outcome.TRADED, Origin.STOP
        row.side, row.pair, row.price = Side.SELL, order.pair, order.price
        row.asked = row.allowed = round_down(order.volume * order.price)
        row.reason = stop_reason(order.price)
        await book_fill(keeper, trader, order._replace(row_id=row.id), row, self._market.mids)
        trader.note(row)
        keeper.events.emit(row)


def stop_reason(level: Decimal) -> str:
    """Return the reason that the diary gives for a sale at a stop."""
    return f"The price fell to the stop at {plain(level)}."
