"""Real money on Kraken: the account, and how its parts are put together."""

from collections.abc import Collection, Mapping, Sequence

from ...core.account import Asset, Balance, Key, Movement, VenueOrder
from ...core.market import Fees, Pair
from ...core.orders import Order
from ..exchange import Exchange, Money, VenueKind, VenueSettings
from ..paper import PaperVenue
from .fees import Tier
from .key import describe_key
from .ledger import Ledger, client_id_of
from .names import Spellings
from .orders import Described, Orders
from .prices import CURRENCIES, KrakenPrices
from .private import PrivateLine
from .venue import KrakenVenue
from .wire import number, reading


class KrakenAccount:
    """One Kraken account, as one key sees it. Orders go through `venue`."""

    def __init__(self, settings: VenueSettings, prices: KrakenPrices) -> None:
        self._prices = prices
        self._line = line = PrivateLine(settings.key, settings.secret, settings.clock)
        self._spellings = spellings = Spellings(prices, settings.currency)
        self._tier = Tier(line, spellings, prices)
        self._ledger = Ledger(line, spellings)
        self._orders = Orders(line, spellings, self._ledger)
        self.venue = KrakenVenue(line, prices, spellings, self._orders, self._tier)

    @property
    def bad_key(self) -> str | None:
        """Kraken's words, while it turns the key down."""
        return self._line.bad_key

    async def key(self) -> Key:
        """Return what the key may do."""
        return await describe_key(self._line)

    async def time(self) -> float:
        """Return the time on Kraken's clock."""
        return await self._prices.time()

    async def fees(self, pairs: Collection[Pair]) -> Fees:
        """Return the account's highest rates among the pairs."""
        return await self._tier.read(pairs)

    async def balances(self) -> Mapping[Asset, Balance]:
        """Return the account's own assets. A credit line is not money to spend."""
        await self._spellings.learn()
        await self._line.review_denials(self._has_permissions)
        result = await self._line.ask("BalanceEx", {})
        balances: dict[Asset, Balance] = {}
        with reading("BalanceEx"):
            for spelling, row in result.items():
                asset, out_of_reach = self._spellings.asset(spelling)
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
        await self._line.ask("AddOrder", await self.venue.fields(order) | {"validate": "true"})

    async def _has_permissions(self) -> bool:
        return not (await self.key()).missing


def _tagged(orders: Described, tag: str) -> Described:
    return {k: info for k, info in orders.items() if (client_id_of(info) or "").startswith(tag)}


def _open(settings: VenueSettings) -> Exchange:
    prices = KrakenPrices(settings.currency, settings.fees, settings.clock)
    account = KrakenAccount(settings, prices)
    return Exchange(prices, PaperVenue(prices, settings.clock), account.venue, account)


KIND = VenueKind(Money.LIVE, CURRENCIES, _open)
