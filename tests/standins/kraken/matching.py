"""Orders, and how they come to be filled."""

from dataclasses import dataclass, field
from decimal import ROUND_DOWN, Decimal

from .account import rounded
from .markets import LOT, Market

ZERO = Decimal(0)


@dataclass
class Trade:
    id: str
    order: Order = field(repr=False)
    time: float
    price: Decimal
    volume: Decimal
    cost: Decimal
    fee: Decimal
    maker: bool


@dataclass(eq=False)
class Order:
    """`volume` is in the quote currency with the flag `viqc`. `key` is None for the owner.

    It behaves as its `kind`, and replies call it by its `label` if it has one. A trigger with a
    `trail` follows the market at that many percent.
    """

    market: Market = field(repr=False)
    side: str
    kind: str
    volume: Decimal
    price: Decimal = ZERO
    flags: tuple = ()
    client_id: str | None = None
    expires: float = 0
    key: str | None = None
    txid: str = ""
    opened: float = 0
    status: str = "open"
    closed: float | None = None
    reason: str | None = None
    cancel_at: float | None = None
    fired: bool = False
    amended: bool = False
    trades: list = field(default_factory=list)
    label: str = ""
    trail: Decimal = ZERO
    leverage: str = "none"
    # Fields that replies show in place of the true ones.
    oddities: dict = field(default_factory=dict)

    @property
    def stated_price(self):
        return f"+{self.trail:.4f}%" if self.trail else f"{self.price:f}"

    @property
    def filled(self):
        return sum((trade.volume for trade in self.trades), ZERO)

    @property
    def remaining(self):
        return self.volume - self.filled

    @property
    def description(self):
        how = (self.label or self.kind).replace("-", " ")
        how += f" {self.stated_price}" if self.price else ""
        return f"{self.side} {self.volume:.8f} {self.market.altname} @ {how}"

    @property
    def crosses(self):
        """Whether the market has reached its limit."""
        market = self.market
        return self.price >= market.ask if self.side == "buy" else self.price <= market.bid

    @property
    def triggered(self):
        last, on_a_rise = self.market.price, (self.side == "buy") != (self.kind == "take-profit")
        return last >= self.price if on_a_rise else last <= self.price

    def follow_market(self):
        sign, nearer = (1, min) if self.side == "buy" else (-1, max)
        level = self.market.price * (1 + sign * self.trail / 100)
        self.price = nearer(self.price or level, level)


class Matching:
    """Time passes only in `catch_up`, which runs before each request and after each price move."""

    def __init__(self, public, account):
        self.public, self.account = public, account
        self.now, self.quirks = public.now, public.quirks
        self.orders = {}
        self.trades = {}
        self.open = []

    def mode(self, market):
        return market.status if self.public.mode == "online" else self.public.mode

    def needs(self, order):
        """Return the asset and the amount that the rest of an order would take."""
        market = order.market
        if order.side == "sell":
            return market.base, order.remaining
        limit = order.kind == "limit"
        cost = order.remaining * (1 if "viqc" in order.flags else order.price or market.ask)
        rate = self.account.maker_fee if limit and not order.crosses else self.account.taker_fee
        return market.quote, rounded(cost * (1 + rate / 100), market.quote)

    def held(self, asset, apart_from=None):
        holding = (
            self.needs(order)
            for order in self.open
            if order is not apart_from and (order.kind == "limit" or self.quirks.stops_hold_coins)
        )
        return sum((amount for name, amount in holding if name == asset), ZERO)

    def free(self, asset, apart_from=None):
        return self.account.balances.get(asset, ZERO) - self.held(asset, apart_from)

    def affords(self, order):
        asset, amount = self.needs(order)
        return amount <= self.free(asset, order)

    def accept(self, order):
        order.txid, order.opened = self.account.new_id("O"), self.now()
        order.market.on_move = self.catch_up
        self.orders[order.txid] = order
        self.open.append(order)
        if order.kind == "limit" and order.crosses and "post" in order.flags:
            self.end(order, "canceled", "Post only order")
        elif order.kind == "market" or (order.kind == "limit" and order.crosses):
            self._take(order)
        self.catch_up()
        return order

    def end(self, order, status, reason=None, at=None):
        order.status, order.reason, order.closed = status, reason, at or self.now()
        self.open.remove(order)

    def catch_up(self):
        now = self.now()
        # Limits first: a falling price passes a resting bid before it reaches a stop.
        for order in sorted(self.open, key=lambda order: order.kind):
            if order.trail:
                order.follow_market()
            if order.cancel_at is not None and order.cancel_at <= now:
                self.end(order, "canceled", "User requested", order.cancel_at)
            elif order.expires and order.expires <= now:
                self.end(order, "expired", "Order expired", order.expires)
            elif self.mode(order.market) in ("online", "limit_only") and (
                order.crosses if order.kind == "limit" else order.triggered
            ):
                self.fill(order)

    def fill(self, order, volume=None):
        """Fill a resting limit, wholly or in part, or fire a stop."""
        if order.kind == "limit":
            volume = order.remaining if volume is None else min(volume, order.remaining)
            self._trade(order, order.price, volume.quantize(LOT, ROUND_DOWN), maker=True)
            if not order.remaining:
                self.end(order, "closed")
        elif self.affords(order):
            order.fired = True
            self._take(order)
        else:
            self.end(order, "canceled", "Insufficient funds")

    def _take(self, order):
        if any(self._would_meet(order, other) for other in self.open):
            self.end(order, "canceled", "Self trade prevention")
            return
        for price, available in order.market.levels(order.side):
            wanted = order.remaining
            if "viqc" in order.flags:
                wanted = (order.volume - sum(trade.cost for trade in order.trades)) / price
            self._trade(order, price, min(wanted, available).quantize(LOT, ROUND_DOWN), maker=False)
            if wanted <= available:
                self.end(order, "closed")
                return
        self.end(order, "canceled", "Market price protection")

    def _would_meet(self, order, other):
        market = order.market
        if other.market is not market or other.kind != "limit" or other.side == order.side:
            return False
        return other.price >= market.bid if other.side == "buy" else other.price <= market.ask

    def _trade(self, order, price, volume, *, maker):
        if volume <= 0:
            return
        account, base, quote = self.account, order.market.base, order.market.quote
        rate = (account.maker_fee if maker else account.taker_fee) / 100
        cost, fee = rounded(volume * price, quote), rounded(volume * price * rate, quote)
        trade = Trade(account.new_id("T"), order, self.now(), price, volume, cost, fee, maker)
        coin_fee = rounded(volume * rate, base)
        buying = order.side == "buy"
        if buying:
            in_coin = self.quirks.fees_in_coin or "fcib" in order.flags
            in_coin = in_coin or account.balances[quote] < cost + fee
        else:
            in_coin = "fciq" not in order.flags and self.free(base) >= coin_fee + order.remaining
        sign = 1 if buying else -1
        if order.leverage == "none":
            account.post("trade", quote, -sign * cost, 0 if in_coin else fee, trade.id)
            account.post("trade", base, sign * volume, coin_fee if in_coin else 0, trade.id)
        else:
            # A position moves no coins, and its only line is the fee.
            account.post("margin", quote, 0, fee, trade.id)
        order.trades.append(trade)
        self.trades[trade.id] = trade
