"""A stand-in for Bitfinex's REST API, with one paper account and one real one.

It checks signatures and nonces, keeps wallets, and has Bitfinex's traps: refusals with HTTP 500,
success for an order that is cancelled at once, client ids that may repeat, and skipped candles.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Context, Decimal
import hmac
from itertools import count
import json

from aiohttp import web

PAPER_KEY, OTHER_PAPER_KEY, REAL_KEY = "paper-key-7c1d90", "paper-key-22e8f4", "real-key-41b7aa"
SECRET = "planted-secret-9e03"
EMAIL = "owner@example.com"
_MINUTES = {"1m": 1, "5m": 5, "15m": 15, "30m": 30, "1h": 60, "3h": 180, "6h": 360, "12h": 720}
_MINUTES["1D"] = 1440


class RefusedError(Exception):
    """Its arguments are Bitfinex's code and text."""


@dataclass
class Market:
    """`price` is the bid. `candles` has rows of time, open, high, low, close, volume by minutes."""

    symbol: str
    price: Decimal
    tick: Decimal
    minimum: str
    candles: dict = field(default_factory=dict)

    @property
    def ask(self):
        return self.price + self.tick

    @property
    def assets(self):
        return self.symbol[1:].split(":")


@dataclass
class Order:
    id: int
    cid: int
    market: Market
    type: str
    amount: Decimal
    price: Decimal | None
    flags: int
    expires: float | None
    updated: float
    status: str = "ACTIVE"
    trades: list = field(default_factory=list)

    @property
    def left(self):
        return self.amount - sum(trade[4] for trade in self.trades)

    @property
    def active(self):
        return self.status.startswith(("ACTIVE", "PARTIALLY"))

    def row(self):
        row, ms = [None] * 32, int(self.updated * 1000)
        row[:9] = (
            self.id,
            None,
            self.cid,
            self.market.symbol,
            ms,
            ms,
            self.left,
            self.amount,
            self.type,
        )
        row[12], row[13], row[16] = self.flags, self.status, self.price
        return row


class BitfinexStandIn:
    """`faults` maps the end of a path to a reply that its next call gets in place of its own.

    With `lose_reply` the next order is placed and its reply lost. With `fee_in_coins` a buy pays
    in coins. With `hide_trades` an order's trades are not listed yet.
    """

    def __init__(self, clock):
        self.clock = clock
        self.markets = {
            "BTC/USD": Market("tTESTBTC:TESTUSD", Decimal(80_000), Decimal(1), "0.00004"),
            "ETH/USD": Market("tTESTETH:TESTUSD", Decimal(2_500), Decimal("0.1"), "0.001"),
        }
        self.wallets = {"TESTUSD": Decimal(1_000), "TESTBTC": Decimal(0), "TESTETH": Decimal(0)}
        self.keys = {PAPER_KEY: 1, OTHER_PAPER_KEY: 1, REAL_KEY: 0}
        self.maker, self.taker = Decimal("0.001"), Decimal("0.002")
        self.readable = {"account", "history", "orders", "wallets"}
        self.orders, self.calls, self.faults = [], [], {}
        self.lose_reply = self.fee_in_coins = self.hide_trades = self.down = False
        self._nonces, self._ids = {}, count(1_000_001)
        self.routes = [
            web.post("/v2/auth/{path:.*}", self._serve),
            web.get("/v2/{path:(conf|ticker|candles|book)/.*}", self._serve),
        ]

    def fill(self, order, amount, price, *, maker):
        """Trade a signed amount of an order."""
        coin, cash = order.market.assets
        in_coins = self.fee_in_coins and amount > 0
        fee = abs(amount) * (self.maker if maker else self.taker) * (1 if in_coins else price)
        fee, payer = round(fee, 8), coin if in_coins else cash
        self.wallets[coin] += amount
        self.wallets[cash] -= amount * price
        self.wallets[payer] -= fee
        head = next(self._ids), order.market.symbol, int(self.clock.now() * 1000), order.id
        tail = order.type, order.price, 1 if maker else -1, -fee, payer, order.cid
        order.trades.append([*head, amount, price, *tail])
        self._set(order, f"{'PARTIALLY FILLED' if order.left else 'EXECUTED'} @ {price}({amount})")

    async def _serve(self, request):
        path = request.match_info["path"]
        self.calls.append(path)
        if self.down:
            return web.Response(status=502, text="<html>Bad gateway</html>")
        if ending := next((ending for ending in self.faults if path.endswith(ending)), None):
            return self.faults.pop(ending)
        self._match()
        try:
            if request.method == "GET":
                return _reply(self._public(*path.split("/"), limit=request.query.get("limit")))
            body = await request.read()
            paper = self._authenticate(request, body)
            reply = self._private(path, json.loads(body), paper)
        except RefusedError as refusal:
            return _reply(["error", *refusal.args], 500)
        if path.endswith("submit") and self.lose_reply:
            self.lose_reply = False
            return web.Response(status=504, text="<html>Gateway timeout</html>")
        return _reply(reply)

    def _public(self, kind, name, *_, limit):
        if kind == "conf":
            real = ["BTCUSD", [None, None, None, "0.00004", "2000"]]
            tether = ["TESTBTC:TESTUSDT", [None, None, None, "0.00004", "100"]]
            paper = [[m.symbol[1:], [None] * 3 + [m.minimum, "100"]] for m in self.markets.values()]
            return [[real, tether, *paper]]
        if kind == "candles":
            _, size, symbol = name.split(":", 2)
            return self._candles(self._market(symbol), _MINUTES[size], int(limit))
        market = self._market(name)
        if kind == "ticker":
            return [
                market.price,
                5,
                market.ask,
                5,
                0,
                0,
                market.price,
                120,
                market.ask,
                market.price,
            ]
        bids = [[market.price - n * market.tick, 1, 2] for n in range(25)]
        return bids + [[market.ask + n * market.tick, 1, -1] for n in range(25)]

    def _candles(self, market, minutes, limit):
        step, now = minutes * 60, int(self.clock.now())
        times = range(now - now % step - limit * step, now + 1, step)
        flat = [(time, *[market.price] * 4, 1) for time in times]
        rows = sorted(
            (row for row in market.candles.get(minutes, flat) if row[0] <= now), reverse=True
        )
        return [[t * 1000, o, c, high, low, v] for t, o, high, low, c, v in rows[:limit]]

    def _market(self, symbol):
        for market in self.markets.values():
            if market.symbol == symbol:
                return market
        raise RefusedError(10020, "symbol: invalid")

    def _authenticate(self, request, body):
        key, nonce = request.headers["bfx-apikey"], request.headers["bfx-nonce"]
        signed = f"/api{request.path}{nonce}".encode() + body
        if key not in self.keys:
            raise RefusedError(10100, f"apikey: invalid {key}")
        if (
            request.headers["bfx-signature"]
            != hmac.new(SECRET.encode(), signed, "sha384").hexdigest()
        ):
            raise RefusedError(10100, "apikey: digest invalid")
        if not self._nonces.get(key, 0) < int(nonce) < 2**53:
            raise RefusedError(10114, "nonce: small")
        self._nonces[key] = int(nonce)
        return self.keys[key]

    def _private(self, path, body, paper):
        match path.split("/"):
            case ["r", "info", "user"]:
                # Element 23, which one library takes for the flag, is set for every account.
                return [1, EMAIL, *[None] * 19, paper, None, 1]
            case ["r", "permissions"]:
                scopes = "account", "history", "orders", "wallets", "withdraw"
                return [[s, int(s in self.readable), int(s == "orders")] for s in scopes]
            case ["r", "summary"]:
                if "account" not in self.readable:
                    raise RefusedError(10100, "apikey: invalid")
                rates = [[rate] * 3 + [None, None, 0] for rate in (self.maker, self.taker)]
                return [*[None] * 4, rates]
            case ["r", "wallets"]:
                rows = [["exchange", a, held, 0, self._free(a)] for a, held in self.wallets.items()]
                return [["margin", "TESTUSD", 1_000_000, 0, None], *rows]
            case ["r", "orders", symbol, *history]:
                listed = [o for o in self.orders[::-1] if o.market.symbol == symbol]
                wanted = [o for o in listed if o.id in body.get("id", [o.id])]
                return [o.row() for o in wanted if o.active != bool(history)][: body.get("limit")]
            case ["r", "order", name, "trades"]:
                trades = (o.trades for o in self.orders if name == f"{o.market.symbol}:{o.id}")
                return [] if self.hide_trades else next(trades)
            case ["w", "order", "submit"]:
                return _notice("on-req", [self._submit(body)])
            case ["w", "order", "cancel"]:
                order = self._active(body["id"])
                self._set(order, "CANCELED" + (f" was: {order.status}" if order.trades else ""))
                return _notice("oc-req", order.row())
            case ["w", "order", "update"]:
                (order := self._active(body["id"])).price = _price(body["price"])
                return _notice("ou-req", order.row())
        raise web.HTTPNotFound

    def _active(self, number):
        for order in self.orders:
            if order.id == number and order.active:
                return order
        raise RefusedError(10001, "Order not found.")

    def _submit(self, body):
        market, amount = self._market(body["symbol"]), Decimal(body["amount"])
        if not body["type"].startswith("EXCHANGE ") or not 0 < body["cid"] < 2**45:
            raise RefusedError(10020, "type or cid: invalid")
        if abs(amount) < Decimal(market.minimum):
            raise RefusedError(10001, f"Invalid order: minimum size is {market.minimum}")
        price = _price(body["price"]) if "price" in body else None
        coin, cash = market.assets
        if amount * (price or market.ask) > self._free(cash) or -amount > self._free(coin):
            raise RefusedError(10001, "Invalid order: not enough exchange balance")
        until = (
            "tif" in body and datetime.fromisoformat(body["tif"]).replace(tzinfo=UTC).timestamp()
        )
        terms = body["type"], amount, price, body.get("flags", 0), until or None
        order = Order(next(self._ids), body["cid"], market, *terms, self.clock.now())
        self.orders.append(order)
        accepted, touch = order.row(), market.ask if amount > 0 else market.price
        if order.type == "EXCHANGE MARKET":
            self.fill(order, amount, touch, maker=False)
        elif order.type == "EXCHANGE LIMIT" and (price - touch) * amount >= 0:
            if order.flags & 4096:
                self._set(order, "POSTONLY CANCELED")
            else:
                self.fill(order, amount, touch, maker=False)
        return accepted

    def _match(self):
        for order in [order for order in self.orders if order.active]:
            touch = order.market.ask if order.amount > 0 else order.market.price
            if order.expires and self.clock.now() >= order.expires:
                self._set(order, "CANCELED")
            elif order.type == "EXCHANGE STOP":
                if touch <= order.price:
                    self.fill(order, order.left, touch, maker=False)
            elif (order.price - touch) * order.amount > 0:
                self.fill(order, order.left, order.price, maker=True)

    def _free(self, asset):
        held = 0
        for order in (order for order in self.orders if order.active):
            coin, cash = order.market.assets
            if asset == (cash if order.left > 0 else coin):
                held += order.left * order.price if order.left > 0 else -order.left
        return self.wallets[asset] - held

    def _set(self, order, status):
        order.status, order.updated = status, self.clock.now()


def _price(text):
    if Context(prec=5).plus(price := Decimal(text)) != price:
        raise RefusedError(10020, "price: invalid")
    return price


def _notice(kind, content):
    return [0, kind, None, None, content, None, "SUCCESS", "Submitted."]


def _reply(content, status=200):
    text = json.dumps(content, default=float)
    return web.Response(text=text, status=status, content_type="application/json")
