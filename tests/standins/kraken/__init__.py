"""A stand-in for Kraken Spot: one account on a small exchange, on the clock that it is given."""

from decimal import Decimal

from .account import Account
from .faults import Fault
from .keys import TRADING, Key
from .markets import Market
from .matching import Matching, Order
from .private import PrivateSide
from .public import PublicSide
from .quirks import Quirks

__all__ = ["ORDER_TYPES", "TRADING", "Fault", "KrakenStandIn", "Market", "Quirks"]

# Each type that can rest, and how it behaves. Those with a limit take the market once they fire.
ORDER_TYPES = {
    **dict.fromkeys(("limit", "iceberg"), "limit"),
    **dict.fromkeys(("stop-loss", "stop-loss-limit"), "stop-loss"),
    **dict.fromkeys(("trailing-stop", "trailing-stop-limit"), "stop-loss"),
    **dict.fromkeys(("take-profit", "take-profit-limit"), "take-profit"),
}


class KrakenStandIn:
    """`markets` is by everyday pair name. `key` and `secret` may trade, and cannot withdraw."""

    def __init__(self, clock, cash=1000, quirks=None):
        self.clock = clock
        self.quirks = quirks or Quirks()
        self.public = PublicSide(self.now, self.quirks)
        self.markets = self.public.markets
        self.account = Account(self.now, self.quirks)
        self.matching = Matching(self.public, self.account)
        self.private = PrivateSide(self.matching)
        self.faults = self.private.faults
        self.routes = [*self.public.routes, *self.private.routes]
        self.api_key = self.add_key()
        self.key, self.secret = self.api_key.key, self.api_key.secret
        # Long ago, so that it is not taken for news.
        self.account.deposit("EUR", cash).time -= 30 * 86_400

    def now(self):
        return self.clock.now() + self.quirks.clock_ahead

    @property
    def mode(self):
        """One of online, maintenance, cancel_only and post_only."""
        return self.public.mode

    @mode.setter
    def mode(self, mode):
        self.public.mode = mode
        self.private.catch_up()

    @property
    def orders(self):
        """Every order that was ever accepted, oldest first."""
        self.private.catch_up()
        return list(self.matching.orders.values())

    @property
    def open_orders(self):
        return [order for order in self.orders if order.status == "open"]

    def calls(self, name):
        """Return the parameters of each call to a private endpoint."""
        return [call.params for call in self.private.calls if call.name == name]

    def list_in_dollars(self, coins):
        for coin in coins:
            name, pair = f"{coin}USD", f"{coin}/USD"
            self.markets[pair] = Market(name, name, pair, coin, 50, 2, "0.1", "ZUSD")

    def add_key(self, permissions=TRADING, **settings):
        key = Key(tuple(permissions), **settings)
        self.private.keys[key.key] = key
        return key

    def fill(self, order, volume=None):
        """Fill a resting limit, wholly or in part, without moving the market."""
        self.matching.fill(order, volume)

    def owner_trades(self, pair, side, volume, limit=None):
        """Place an order as the owner would on Kraken's site, at market unless it has a limit."""
        kind, price = ("limit", Decimal(limit)) if limit else ("market", Decimal(0))
        order = Order(self.markets[pair], side, kind, Decimal(str(volume)), price, ("fciq",))
        assert self.matching.affords(order), "the account has too little free for this order"
        return self.matching.accept(order)

    def owner_places(self, pair, side, volume, label, away=5, client_id=None):
        """Rest an order of any of the ORDER_TYPES, `away` percent from the market."""
        market, kind, away = self.markets[pair], ORDER_TYPES[label], Decimal(away)
        sign = 1 if (side == "buy") == (kind == "stop-loss") else -1
        price = (market.price * (1 + sign * away / 100)).quantize(market.tick)
        order = Order(market, side, kind, Decimal(str(volume)), price, ("fciq",), client_id)
        order.label, order.trail = label, away if label.startswith("trailing") else Decimal(0)
        assert self.matching.affords(order), "the account has too little free for this order"
        return self.matching.accept(order)

    def owner_trades_on_margin(self, pair, side, volume, label="market"):
        """Open or settle a position, which fills an order and moves no coins."""
        order = Order(self.markets[pair], side, "market", Decimal(str(volume)), flags=("fciq",))
        order.label, order.leverage = label, "2:1"
        return self.matching.accept(order)

    def owner_is_liquidated(self, pair, volume):
        """Sell in a trade whose order Kraken denies all knowledge of."""
        order = self.owner_trades(pair, "sell", volume)
        order.label = "liquidation market"
        del self.matching.orders[order.txid]

    def owner_cancels(self, order):
        self.matching.end(order, "canceled", "User requested")
