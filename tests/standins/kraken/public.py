"""Kraken's public endpoints."""

from datetime import UTC, datetime
from email.utils import formatdate

from aiohttp import web

from .markets import COST_MIN, Market, altname, decimals, default_markets, find
from .replies import Refused, answer, bad_gateway

__all__ = ["Market", "PublicSide"]

# Kraken tolerates a short burst above its one call a second.
BURST = 5


class PublicSide:
    """With `down` set, every call gets a 502. `calls` lists the time and name of each.

    `distort` maps a call's name to a function of a market, the query and the true reply for it.
    """

    def __init__(self, now, quirks):
        self.now, self.quirks = now, quirks
        self.markets = default_markets()
        self.mode = "online"
        self.down = False
        self.distort = {}
        self.calls = []
        self.queries = []
        self.routes = [web.get("/0/public/{name}", self._handle)]

    async def _handle(self, request):
        name = request.match_info["name"]
        self.calls.append((self.now(), name))
        self.queries.append(dict(request.query))
        return bad_gateway() if self.down else answer(lambda: self._result(name, request.query))

    def _result(self, name, query):
        recent = [time for time, _ in self.calls[-2 * BURST - 1 :] if time > self.now() - BURST]
        if self.quirks.public_limit and len(recent) > 2 * BURST:
            raise Refused("EGeneral:Too many requests")
        if whole := getattr(self, f"_get_{name.lower()}", None):
            return whole()
        if not (describe := getattr(self, f"_pair_{name.lower()}", None)):
            raise Refused("EGeneral:Unknown method")
        if "pair" not in query:
            return {market.key: describe(market, query) for market in self.markets.values()}
        result = {}
        for asked in query["pair"].split(","):
            market = find(self.markets, asked)
            echo = self.quirks.echoes_pair_names and asked == market.wsname
            served = describe(market, query)
            if distort := self.distort.get(name):
                served = distort(market, query, served)
            result[asked if echo else market.key] = served
        if name == "OHLC":
            result["last"] = (int(self.now()) // (size := int(query["interval"]) * 60) - 1) * size
        return result

    def _get_time(self):
        return {"unixtime": int(self.now()), "rfc1123": formatdate(self.now())}

    def _get_systemstatus(self):
        moment = datetime.fromtimestamp(int(self.now()), UTC)
        return {"status": self.mode, "timestamp": f"{moment:%Y-%m-%dT%H:%M:%SZ}"}

    def _get_assets(self):
        return {
            asset: {
                "aclass": "currency",
                "altname": altname(asset),
                "decimals": decimals(asset),
                "display_decimals": decimals(asset) // 2,
                "status": "enabled",
            }
            for market in self.markets.values()
            for asset in (market.base, market.quote)
        }

    def _pair_assetpairs(self, market, query):
        return {
            **{name: getattr(market, name) for name in ("altname", "wsname", "base", "quote")},
            "pair_decimals": market.decimals,
            "lot_decimals": 8,
            "cost_decimals": 5,
            "ordermin": market.ordermin,
            "costmin": str(COST_MIN),
            "tick_size": f"{market.tick:f}",
            "fees": [],
            "fees_maker": [],
            "status": market.status,
        }

    def _pair_ticker(self, market, query):
        price = f"{market.price:f}"
        return {
            "a": [f"{market.ask:f}", "1", "1.000"],
            "b": [f"{market.bid:f}", "1", "1.000"],
            "c": [price, "0.01"],
            "v": [f"{market.day_volume / 3:.1f}", f"{market.day_volume:.1f}"],
            **{name: [price, price] for name in "plh"},
            "t": [3000, 9000],
            "o": price,
        }

    def _pair_ohlc(self, market, query):
        *finished, unfinished = market.rows(int(query["interval"]), self.now())
        rows = [row for row in finished if row[0] > int(query.get("since", 0))]
        return [
            [time, *(f"{price:.{market.decimals}f}" for price in (*ohlc, ohlc[3])), str(volume), 9]
            for time, *ohlc, volume in (*rows, unfinished)
        ]

    def _pair_depth(self, market, query):
        now = int(self.now())
        return {
            name: [[f"{price:f}", f"{volume:f}", now] for price, volume in market.levels(side)]
            for name, side in (("asks", "buy"), ("bids", "sell"))
        }
