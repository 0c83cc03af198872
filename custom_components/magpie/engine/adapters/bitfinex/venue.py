"""Orders on a Bitfinex paper account."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from decimal import ROUND_DOWN, ROUND_UP, Context, Decimal
from typing import Any, NamedTuple, Self

from ...model.errors import VenueError, VenueRefusalError
from ...model.market import coin_of, currency_of
from ...model.money import ZERO, plain, round_down
from ...model.orders import NO_FILL, Fill, Order, OrderStatusReport, OrderType, Side
from ...model.outcomes import Cause
from ...model.ports import LastCheck, Prices, no_check
from ...model.time import DAY, Clock
from ..simulated.paper import take
from .account import PaperAccount
from .wire import reading, symbol_of, wallet_of

POST_ONLY = 4096
_PRICE_DIGITS = 5


class Listed(NamedTuple):
    """An order as Bitfinex lists it. Its status is free text, so only amounts are relied on."""

    id: int
    cid: int
    updated: float
    executed: Decimal
    status: str

    @classmethod
    def read(cls, row: Sequence[Any]) -> Self:
        """Read an order's array."""
        return cls(row[0], row[2], row[5] / 1000, abs(Decimal(row[7]) - row[6]), str(row[13]))


def cid_of(order: Order) -> int:
    """Return the random end of a client id, in the 45 bits that Bitfinex takes."""
    return int(order.client_id[-11:], 16)


def price_of(order: Order) -> str:
    """Round a price away from the market, so that a limit cannot come to cross it."""
    upward = order.side is Side.SELL and order.kind is OrderType.LIMIT
    return plain(Context(_PRICE_DIGITS, ROUND_UP if upward else ROUND_DOWN).plus(order.price))


def order_fields(order: Order, volume: Decimal) -> dict[str, Any]:
    """Return the request for an order. Without EXCHANGE in its type it would be on margin."""
    fields: dict[str, Any] = {
        "type": f"EXCHANGE {order.kind.upper()}",
        "symbol": symbol_of(order.pair),
        "amount": plain(volume if order.side is Side.BUY else -volume),
        "cid": cid_of(order),
    }
    if order.kind is not OrderType.MARKET:
        fields["price"] = price_of(order)
    if order.kind is OrderType.LIMIT:
        fields["flags"] = POST_ONLY
    if order.expires_at:
        fields["tif"] = f"{datetime.fromtimestamp(order.expires_at, UTC):%Y-%m-%d %H:%M:%S}"
    return fields


def fill_of(order: Order, trades: Iterable[Sequence[Any]]) -> Fill:
    """Add up trades so that the books move as the wallets did, whichever of them paid the fee."""
    coin, cash = wallet_of(coin_of(order.pair)), wallet_of(currency_of(order.pair))
    sign, total = 1 if order.side is Side.BUY else -1, NO_FILL
    for trade in trades:
        volume, price, charged = abs(Decimal(trade[4])), Decimal(trade[5]), -Decimal(trade[9])
        in_coins = charged if trade[10] == coin else ZERO
        in_cash = charged if trade[10] == cash else ZERO
        worth = round_down(in_coins * price)
        fill = Fill(volume - sign * in_coins, volume * price - sign * worth, in_cash + worth)
        total = total.plus(fill)
    return total


# A late request is refused for its nonce once a look-up has been answered. So an order that
# stays out of both lists for this long after one never existed.
ABSENCE = 30
# Bitfinex forgets finished orders after about two weeks.
REMEMBERED = 10 * DAY
HISTORY_PAGE = 500


class BitfinexVenue:
    """Sends each order once: a client id finds an order, and does not prevent a second one."""

    def __init__(self, account: PaperAccount, prices: Prices, clock: Clock) -> None:
        self._account = account
        self._prices = prices
        self._clock = clock
        self._absent_since: dict[str, float] = {}

    async def place(self, order: Order, check: LastCheck = no_check) -> OrderStatusReport:
        """Send an order. Success does not say whether it rests, filled or was cancelled."""
        fields = await self._fields(order)
        check()
        reply = await self._write("submit", **fields)
        with reading("order"):
            return OrderStatusReport(str(Listed.read(reply[0]).id), closed=False)

    async def look_up(self, order: Order) -> OrderStatusReport | None:
        """Look among the active orders first, so that one that ends meanwhile is still seen."""
        path = f"r/orders/{symbol_of(order.pair)}"
        only = {"id": [int(order.venue_id)]} if order.venue_id else {}
        finished = False
        if not (found := await self._find(path, only, order)):
            wanted = only | {"limit": HISTORY_PAGE}
            found = await self._find(f"{path}/hist", wanted, order)
            finished = True
        if not found:
            self._insist_on_absence(order)
            return None
        self._absent_since.pop(order.client_id, None)
        return (
            await self._ended(order, found)
            if finished
            else OrderStatusReport(str(found.id), closed=False)
        )

    async def cancel(self, order: Order) -> None:
        """Ask for a cancel. An order that has ended, or is not there, needs none."""
        if not (venue_id := order.venue_id):
            path = f"r/orders/{symbol_of(order.pair)}"
            if not (found := await self._find(path, {}, order)):
                return
            venue_id = str(found.id)
        try:
            await self._write("cancel", id=int(venue_id))
        except VenueRefusalError as refusal:
            if "not found" not in str(refusal).lower():
                raise

    async def amend(self, order: Order) -> None:
        """Move a resting stop's trigger to the order's price."""
        if not order.venue_id:
            raise VenueRefusalError("Bitfinex has not confirmed the stop yet.")
        await self._write("update", id=int(order.venue_id), price=price_of(order))

    async def close(self) -> None:
        """Do nothing: the session is the host's."""

    async def _fields(self, order: Order) -> dict[str, Any]:
        """Return the request for an order. Nothing has been sent, so any failure is a refusal."""
        try:
            await self._account.confirm()
            if (listing := (await self._prices.listings()).get(order.pair)) is None:
                raise VenueRefusalError(f"Bitfinex has no paper pair {order.pair}.")
            volume = order.volume
            if order.kind is OrderType.MARKET and order.side is Side.BUY:
                # Bitfinex takes no limit on what is spent, so ask for what the funds buy now.
                asks = (await self._prices.order_book(order.pair)).asks
                volume = take(order, asks, self._prices.fees.taker, listing.lot).volume
        except VenueRefusalError:
            raise
        except VenueError as error:
            raise VenueRefusalError(str(error), Cause.NO_PRICES) from None
        return order_fields(order, volume)

    async def _write(self, action: str, **fields: Any) -> Any:
        reply = await self._account.call(f"w/order/{action}", **fields)
        with reading(action):
            if reply[6] in ("ERROR", "FAILURE"):
                raise VenueRefusalError(f"Bitfinex: {str(reply[7])[:200]}")
            return reply[4]

    async def _find(self, path: str, body: dict[str, Any], order: Order) -> Listed | None:
        rows = await self._account.call(path, **body)
        with reading("orders"):
            listed = list(map(Listed.read, rows))
        found = next((each for each in listed if each.cid == cid_of(order)), None)
        if not found and len(listed) >= HISTORY_PAGE and listed[-1].updated >= order.placed_at:
            raise VenueError("Bitfinex lists too many newer orders to find this one.")
        return found

    async def _ended(self, order: Order, found: Listed) -> OrderStatusReport:
        fill, remark = NO_FILL, "" if found.status.startswith("EXECUTED") else found.status[:200]
        if found.executed:
            trades = await self._account.call(f"r/order/{symbol_of(order.pair)}:{found.id}/trades")
            with reading("trades"):
                if sum(abs(Decimal(trade[4])) for trade in trades) != found.executed:
                    raise VenueError("Bitfinex has not listed all of the order's trades yet.")
                fill = fill_of(order, trades)
        return OrderStatusReport(str(found.id), True, fill, remark, found.updated)

    def _insist_on_absence(self, order: Order) -> None:
        """Raise VenueError unless it is certain that an unlisted order was never placed."""
        now = self._clock.now()
        if order.venue_id or now > order.placed_at + REMEMBERED:
            raise VenueError("Bitfinex does not list the order.")
        if now < self._absent_since.setdefault(order.client_id, now) + ABSENCE:
            raise VenueError("The order is not at Bitfinex so far.")
        del self._absent_since[order.client_id]
