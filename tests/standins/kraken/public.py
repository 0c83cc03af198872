"""Kraken's public endpoints."""

from dataclasses import dataclass, field
from decimal import Decimal
from math import sin

from aiohttp import web


@dataclass
class Market:
    """One pair. `candles` holds rows by interval in minutes; other intervals are made up."""

    key: str
    altname: str
    wsname: str
    base: str
    price: Decimal
    decimals: int
    ordermin: str
    quote: str = "ZEUR"
    status: str = "online"
    candles: dict = field(default_factory=dict)

    def __post_init__(self):
        self._usual = float(self.price)

    @property
    def tick(self):
        return Decimal(10) ** -self.decimals

    @property
    def bid(self):
        return self.price

    @property
    def ask(self):
        return self.price + self.tick

    def rows(self, minutes, now):
        """Return the last 720 candles, the last of which is unfinished."""
        if minutes in self.candles:
            return [row for row in self.candles[minutes] if row[0] <= now][-720:]
        size = minutes * 60
        start = (int(now) // size - 719) * size
        rows = []
        for time in range(start, start + 720 * size, size):
            first, last = (self._usual * (1 + 0.05 * sin(t / 900_000)) for t in (time, time + size))
            rows.append((time, first, max(first, last), min(first, last), last, 12.5))
        return rows


def default_markets():
    return {
        "BTC/EUR": Market("XXBTZEUR", "XBTEUR", "XBT/EUR", "XXBT", Decimal(60000), 1, "0.00005"),
        "ETH/EUR": Market("XETHZEUR", "ETHEUR", "ETH/EUR", "XETH", Decimal(2500), 2, "0.001"),
        "SOL/EUR": Market("SOLEUR", "SOLEUR", "SOL/EUR", "SOL", Decimal(120), 2, "0.02"),
        "DOGE/EUR": Market("XDGEUR", "XDGEUR", "XDG/EUR", "XXDG", Decimal("0.15"), 7, "15"),
    }


class PublicSide:
    """With `down` set, every call gets a 502. `calls` lists the time and name of each."""

    def __init__(self, clock):
        self.clock = clock
        self.markets = default_markets()
        self.down = False
        self.calls = []
        self.routes = [web.get("/0/public/{name}", self._handle)]

    async def _handle(self, request):
        name = request.match_info["name"]
        self.calls.append((self.clock.now(), name))
        if self.down:
            return web.Response(status=502, text="<html>Bad gateway</html>")
        known = {n: m for m in self.markets.values() for n in (m.key, m.altname, m.wsname)}
        names = request.query["pair"].split(",") if "pair" in request.query else known
        if any(pair not in known for pair in names):
            return web.json_response({"error": ["EQuery:Unknown asset pair"]})
        describe = getattr(self, f"_{name.lower()}")
        result = {known[pair].key: describe(known[pair], request.query) for pair in names}
        return web.json_response({"error": [], "result": result})

    def _assetpairs(self, market, query):
        return {
            **{name: getattr(market, name) for name in ("altname", "wsname", "base", "quote")},
            "pair_decimals": market.decimals,
            "lot_decimals": 8,
            "cost_decimals": 5,
            "ordermin": market.ordermin,
            "costmin": "0.45",
            "tick_size": f"{market.tick:f}",
            "fees": [],
            "fees_maker": [],
            "status": market.status,
        }

    def _ticker(self, market, query):
        return {
            "a": [f"{market.ask:f}", "1", "1.000"],
            "b": [f"{market.bid:f}", "1", "1.000"],
            "c": [f"{market.price:f}", "0.01"],
            "v": ["300.0", "900.0"],
        }

    def _ohlc(self, market, query):
        *finished, unfinished = market.rows(int(query["interval"]), self.clock.now())
        rows = [row for row in finished if row[0] > int(query.get("since", 0))]
        return [
            [time, *(f"{price:.{market.decimals}f}" for price in (*ohlc, ohlc[3])), str(volume), 9]
            for time, *ohlc, volume in (*rows, unfinished)
        ]

    def _depth(self, market, query):
        volume = f"{20_000 / market.price:.8f}"
        gaps = [(market.price * step / 1000).quantize(market.tick) for step in range(20)]
        now = int(self.clock.now())
        return {
            "asks": [[f"{market.ask + gap:f}", volume, now] for gap in gaps],
            "bids": [[f"{market.bid - gap:f}", volume, now] for gap in gaps],
        }
