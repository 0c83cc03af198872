"""Real money on Kraken: the account, and how its parts are put together."""

from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256
from typing import Any

from ...model.account import Asset, Balance, Key, Movement, VenueOrder
from ...model.errors import VenueError, VenueRefusalError
from ...model.market import Fees, Pair
from ...model.orders import Order
from ..exchange import Exchange, Money, VenueKind, VenueSettings
from ..simulated.paper import PaperVenue
from .ledger import Ledger, client_id_of
from .orders import Described, Orders
from .private import PrivateApi
from .public import CURRENCIES, KrakenPrices, SymbolMap, dollar_prices
from .venue import FeeTier, KrakenVenue
from .wire import DENIED, UNKNOWN_METHOD, number, reading, says

# As the API names them, and as the page for making a key does.
NEEDED = {
    "query-funds": "Query funds",
    "query-open-trades": "Query open orders & trades",
    "query-closed-trades": "Query closed orders & trades",
    "modify-trades": "Create & modify orders",
    "close-trades": "Cancel & close orders",
    "query-ledger": "Query ledger entries",
}
_PROBES = {
    "query-funds": "Balance",
    "query-open-trades": "OpenOrders",
    "query-closed-trades": "ClosedOrders",
    "query-ledger": "Ledgers",
}


async def describe_key(api: PrivateApi) -> Key:
    """Ask Kraken about the key, or else find out by reading."""
    try:
        info = await api.ask("GetApiKeyInfo", {})
    except VenueRefusalError as refusal:
        if not says(refusal, UNKNOWN_METHOD):
            raise
        return await _probe(api)
    with reading("GetApiKeyInfo"):
        return _described(info)


def _described(reply: Any) -> Key:
    """Read the reply, which also holds the key itself. Its fields come in two spellings."""
    info = {name.replace("_", "").lower(): value for name, value in reply.items()}
    if not isinstance(granted := info["permissions"], list):
        raise TypeError
    iban = "".join((info.get("iban") or "").split())
    expiry, first, last = (float(info.get(n) or 0) for n in ("validuntil", "queryfrom", "queryto"))
    return Key(
        missing=tuple(label for name, label in NEEDED.items() if name not in granted),
        can_withdraw="withdraw-funds" in granted,
        account=sha256(f"magpie:kraken:{iban}".encode()).hexdigest()[:32] if iban else None,
        expires_at=expiry or None,
        limited_history=bool(first or last),
    )


async def _probe(api: PrivateApi) -> Key:
    """Try the reads. Listing the ways to withdraw takes the permission to withdraw."""
    missing = [name for name, call in _PROBES.items() if not await _may(api, call)]
    try:
        can_withdraw: bool | None = await _may(api, "WithdrawMethods")
    except VenueError:
        can_withdraw = None
    if not can_withdraw and "query-funds" in missing:
        # That list needs this permission as well, so its refusal proves nothing.
        can_withdraw = None
    return Key(tuple(NEEDED[name] for name in missing), can_withdraw)


async def _may(api: PrivateApi, call: str) -> bool:
    try:
        await api.send(call, {}, probing=True)
    except VenueRefusalError as refusal:
        if not says(refusal, DENIED):
            raise
        return False
    return True


class KrakenAccount:
    """One Kraken account, as one key sees it. Orders go through `venue`."""

    def __init__(self, settings: VenueSettings, prices: KrakenPrices) -> None:
        self._prices = prices
        self._api = api = PrivateApi(settings.http, settings.key, settings.secret, settings.clock)
        self._symbols = symbols = SymbolMap(prices, settings.currency)
        self._tier = FeeTier(api, symbols, prices)
        self._ledger = Ledger(api, symbols)
        self._orders = Orders(api, symbols, self._ledger)
        self.venue = KrakenVenue(api, prices, symbols, self._orders, self._tier)

    @property
    def bad_key(self) -> str | None:
        """Kraken's words, while it turns the key down."""
        return self._api.bad_key

    async def key(self) -> Key:
        """Return what the key may do."""
        return await describe_key(self._api)

    async def time(self) -> float:
        """Return the time on Kraken's clock."""
        return await self._prices.time()

    async def fees(self, pairs: Collection[Pair]) -> Fees:
        """Return the account's highest rates among the pairs."""
        return await self._tier.read(pairs)

    async def balances(self) -> Mapping[Asset, Balance]:
        """Return the account's own assets. A credit line is not money to spend."""
        await self._symbols.load()
        await self._api.review_denials(self._has_permissions)
        result = await self._api.ask("BalanceEx", {})
        balances: dict[Asset, Balance] = {}
        with reading("BalanceEx"):
            for spelling, row in result.items():
                asset, out_of_reach = self._symbols.asset(spelling)
                total, held, locked = balances.get(asset, Balance())
                if out_of_reach:
                    locked += number(row["balance"])
                else:
                    total += number(row["balance"])
                    held += number(row.get("hold_trade") or 0)
                balances[asset] = Balance(total, held, locked)
        return balances

    async def movements(self, since: float) -> Sequence[Movement]:
        """Return the ledger from `since` on."""
        return await self._ledger.since(since)

    async def open_orders(self, tag: str) -> Sequence[VenueOrder]:
        """Return the tagged orders that are working."""
        orders = await self._orders.read(_tagged(await self._orders.open(), tag))
        return sorted(orders, key=lambda order: order.placed_at)

    async def closed_orders(self, since: float, tag: str) -> Sequence[VenueOrder]:
        """Return the tagged orders that ended from `since` on."""
        orders = await self._orders.read(_tagged(await self._orders.closed(since), tag))
        recent = (order for order in reversed(orders) if (order.report.closed_at or 0) >= since)
        return sorted(recent, key=lambda order: order.report.closed_at or 0)

    async def validate(self, order: Order) -> None:
        """Have Kraken check an order. Whether it checks the funds too is not known."""
        await self._api.ask("AddOrder", await self.venue.fields(order) | {"validate": "true"})

    async def _has_permissions(self) -> bool:
        return not (await self.key()).missing


def _tagged(orders: Described, tag: str) -> Described:
    return {k: info for k, info in orders.items() if (client_id_of(info) or "").startswith(tag)}


def _open(settings: VenueSettings) -> Exchange:
    prices = KrakenPrices(settings.http, settings.currency, settings.fees, settings.clock)
    account = KrakenAccount(settings, prices)
    paper = PaperVenue(prices, settings.clock)
    return Exchange(prices, paper, account.venue, account, dollar_prices=dollar_prices(settings))


KIND = VenueKind(Money.LIVE, CURRENCIES, _open)
