"""Binance's market-data host and Bitfinex's public candles, for years of history."""

from bisect import bisect_left, bisect_right
from collections import defaultdict, deque

from aiohttp import web

_SIZES = {"1h": 3_600, "6h": 21_600, "12h": 43_200}
_BARRED = {"code": 0, "msg": "Service unavailable from a restricted location."}


class HistoryStandIn:
    """`candles` holds rows of time, open, high, low, close and volume, by symbol and seconds.

    Both serve the candle that is still open. `faults` holds each source's next replies, in which
    None is the usual one.
    """

    def __init__(self, clock):
        self.clock = clock
        self.candles = {}
        self.barred = False
        self.faults = defaultdict(deque)
        self.asked = []
        self.routes = [
            web.get("/api/v3/klines", self._binance),
            web.get("/v2/candles/trade:{size}:{symbol:t(?!TEST)[^/]+}/hist", self._bitfinex),
        ]

    async def _binance(self, request):
        query = request.query
        if (fault := self._fault("binance", request)) is not None:
            return fault
        if self.barred:
            return web.json_response(_BARRED, status=451)
        size = (_SIZES | {"4h": 14_400, "1d": 86_400})[query["interval"]]
        if (query["symbol"], size) not in self.candles:
            return web.json_response({"code": -1121, "msg": "Invalid symbol."}, status=400)
        limit = min(int(query.get("limit", 500)), 1_000)
        rows = self._rows(query["symbol"], size, query.get("startTime"))
        rows = rows[:limit] if "startTime" in query else rows[-limit:]
        rest = "0", 1, "0", "0", "0"
        return web.json_response(
            [
                [time * 1000, *(f"{n:.8f}" for n in values), (time + size) * 1000 - 1, *rest]
                for time, *values in rows
            ]
        )

    async def _bitfinex(self, request):
        query, path = request.query, request.match_info
        if (fault := self._fault("bitfinex", request)) is not None:
            return fault
        if (limit := int(query.get("limit", 120))) > 10_000:
            return web.json_response(["error", 10020, "limit: invalid"], status=500)
        size = (_SIZES | {"1D": 86_400})[path["size"]]
        rows = self._rows(path["symbol"], size, query.get("start"))
        rows = rows if query.get("sort") == "1" else rows[::-1]
        return web.json_response(
            [[time * 1000, o, c, high, low, v] for time, o, high, low, c, v in rows[:limit]]
        )

    def _fault(self, source, request):
        self.asked.append((source, dict(request.query)))
        return self.faults[source].popleft() if self.faults[source] else None

    def _rows(self, symbol, size, since):
        rows = self.candles.get((symbol, size), [])
        first = bisect_left(rows, int(since or 0) / 1000, key=lambda row: row[0])
        return rows[first : bisect_right(rows, self.clock.now(), key=lambda row: row[0])]
