"""Real orders at Kraken."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from decimal import Decimal

from ...model.errors import VenueError, VenueRefusalError
from ...model.market import KRAKEN_ENTRY_FEES, Fees, Listing, Pair
from ...model.orders import Order, OrderStatusReport, Side
from ...model.outcomes import Cause
from ...model.ports import LastCheck, no_check
from ...model.time import HOUR, MINUTE
from .ledger import client_id_of
from .orders import DEADLINE, Orders, deadline, order_fields, price_on_tick
from .private import PrivateApi
from .public import KrakenPrices, SymbolMap
from .wire import NO_SUCH_ORDER, WOULD_CROSS, reading, says

# A tier follows the volume of the last 30 days, so fees also rise.
TIER_LIFE = HOUR


class FeeTier:
    """Reads the real fees and gives them to the prices, so that the arms pay the same."""

    def __init__(self, api: PrivateApi, symbols: SymbolMap, prices: KrakenPrices) -> None:
        self._api = api
        self._symbols = symbols
        self._prices = prices
        self._pairs: set[Pair] = set()
        self._read_at = 0.0

    async def read(self, pairs: Collection[Pair], *, patient: bool = True) -> Fees:
        """Return the highest rates among the pairs."""
        await self._symbols.load()
        keys = sorted(map(self._symbols.key, pairs))
        result = await self._api.ask("TradeVolume", {"pair": ",".join(keys)}, patient=patient)
        with reading("TradeVolume"):
            # A pair with one rate for both sides has no maker entry.
            takers = result["fees"]
            makers = takers | dict(result.get("fees_maker") or {})
            rates = (max(Decimal(side[key]["fee"]) for key in keys) for side in (makers, takers))
            self._prices.set_fees(Fees(*(percent / 100 for percent in rates)))
        self._pairs, self._read_at = set(pairs), self._api.clock.now()
        return self._prices.fees

    async def for_buying(self, pair: Pair) -> Fees:
        """Return rates that a buy will not exceed. If they cannot be read, assume the worst."""
        if pair in self._pairs and 0 <= self._api.clock.now() - self._read_at < TIER_LIFE:
            return self._prices.fees
        with suppress(VenueError):
            return await self.read({pair, *self._pairs}, patient=False)
        # One of the others may have been delisted.
        self._pairs = set()
        return Fees(*map(max, self._prices.fees, KRAKEN_ENTRY_FEES, strict=True))


# An order that stays out of both lists for this long after its deadline never existed.
ABSENCE = 30
# Kraken takes no deadline that is over a minute ahead. The rest allows for a slow request.
FARTHEST_DEADLINE = 5 * MINUTE


class KrakenVenue:
    """Sends each order once. It touches no order but the one that it is handed."""

    def __init__(
        self,
        api: PrivateApi,
        prices: KrakenPrices,
        symbols: SymbolMap,
        orders: Orders,
        tier: FeeTier,
    ) -> None:
        self._api = api
        self._prices = prices
        self._symbols = symbols
        self._orders = orders
        self._tier = tier
        self._listings: Mapping[Pair, Listing] = {}
        self._absent_since: dict[str, float] = {}

    async def place(self, order: Order, check: LastCheck = no_check) -> OrderStatusReport:
        """Send an order. Kraken's reply does not say whether it rests, filled or was cancelled."""
        try:
            result = await self._api.send("AddOrder", await self.fields(order), check=check)
        except VenueRefusalError as refusal:
            if not says(refusal, WOULD_CROSS):
                raise
            # Kraken may refuse it, or accept and cancel it. Both must lead to the same next step.
            return OrderStatusReport(order.client_id, closed=True, remark="Post only order")
        with reading("AddOrder"):
            (txid,) = result["txid"]
        self._orders.placed(txid)
        return OrderStatusReport(txid, closed=False, assumed=True)

    async def fields(self, order: Order) -> dict[str, str]:
        """Return the request for an order. Nothing has been sent, so any failure is a refusal."""
        listing = await self._listing(order.pair)
        buying = order.side is Side.BUY
        fees = await self._tier.for_buying(order.pair) if buying else self._prices.fees
        return order_fields(order, self._symbols.key(order.pair), listing, fees)

    async def look_up(self, order: Order) -> OrderStatusReport | None:
        """Return an order's state. One that Kraken has given an id is never taken for absent."""
        if order.venue_id:
            return (await self._orders.one(order.venue_id)).report
        # Deadlines run on Kraken's clock, and it must be read before the lists are.
        now = await self._prices.time()
        if report := await self._search(order):
            self._absent_since.pop(order.client_id, None)
            return report
        if not 0 <= order.placed_at + DEADLINE - now <= FARTHEST_DEADLINE:
            since = self._absent_since.setdefault(order.client_id, now)
            if now >= since + ABSENCE:
                del self._absent_since[order.client_id]
                return None
        raise VenueError("The order is not at Kraken so far.")

    async def cancel(self, order: Order) -> None:
        """Ask for a cancel. An order that has already ended needs none."""
        self._orders.forget(order.venue_id)
        try:
            await self._api.send("CancelOrder", _named(order))
        except VenueRefusalError as refusal:
            if not says(refusal, NO_SUCH_ORDER):
                raise

    async def amend(self, order: Order) -> None:
        """Move a resting stop's trigger to the order's price, with no gap in the protection."""
        price = price_on_tick(order, await self._listing(order.pair))
        change = {"trigger_price": price, "deadline": deadline(self._api.clock.now())}
        try:
            await self._api.send("AmendOrder", _named(order) | change)
        except VenueError:
            # The reply may have been lost, and an amend that changes nothing is an error too.
            if not await self._rests_at(order, Decimal(price)):
                raise

    async def close(self) -> None:
        """Do nothing: the HTTP session is the host's."""

    async def _listing(self, pair: Pair) -> Listing:
        """Return a pair's rules. Old ones will do, so that a stop never waits for new ones."""
        try:
            self._listings = await self._prices.listings()
            await self._symbols.load()
        except VenueError as error:
            if not self._listings:
                raise VenueRefusalError(str(error), Cause.NO_PRICES) from None
        if pair not in self._listings:
            raise VenueRefusalError(f"Kraken does not list {pair}.")
        return self._listings[pair]

    async def _search(self, order: Order) -> OrderStatusReport | None:
        """Look among the open orders first, so that one that ends meanwhile is still seen."""
        since = order.placed_at - FARTHEST_DEADLINE
        for fetch in (self._orders.open, lambda: self._orders.closed(since)):
            listed = await fetch()
            with reading("a list of orders"):
                ours = {k: v for k, v in listed.items() if client_id_of(v) == order.client_id}
            if ours:
                return (await self._orders.read(ours))[0].report
        return None

    async def _rests_at(self, order: Order, price: Decimal) -> bool:
        self._orders.forget(order.venue_id)
        try:
            found = await self._orders.one(order.venue_id or "")
        except VenueError:
            return False
        return not found.report.closed and found.price == price


def _named(order: Order) -> dict[str, str]:
    return {"txid": order.venue_id} if order.venue_id else {"cl_ord_id": order.client_id}
