"""Stand-ins for the context feeds, and for CoinGecko's ranking."""

import asyncio
from datetime import UTC, datetime
from email.utils import formatdate
from html import escape

from aiohttp import web

DAY = 86400
PATHS = {
    "/fng/": "fear_greed",
    "/derivatives/api/v3/tickers": "kraken_futures",
    "/info": "hyperliquid",
    "/arc/outboundfeeds/rss": "rss",
    "/rss": "rss",
    "/feed": "rss",
    "/atom.xml": "atom",
    "/api/v2/doc/doc": "gdelt",
    "/api/{plan}/v2/posts/": "cryptopanic",
    "/v4/timeseries/asset-metrics": "onchain",
    "/graph/fredgraph.csv": "macro",
    "/api/rates/unsecured/effr/last/140.json": "rates",
    "/api4/public/coins/list/v1": "lunarcrush",
    "/v1/metrics/indicators/sopr": "glassnode",
    "/api/v3/coins/markets": "coingecko",
}


def stamp(time, form="%Y-%m-%dT%H:%M:%SZ"):
    return datetime.fromtimestamp(time, UTC).strftime(form)


class FeedStandIns:
    """Every source, by the names in PATHS. `requests` lists each one's name and request.

    `faults` maps a source, or "all", to empty, stale, malformed, rate_limited, oversized or
    hanging. `headlines` holds titles and their times. `ranking` holds CoinGecko's id, symbol and
    price, largest coin first, and `categories` its ids by category. With `quotes_keys`, a
    headline repeats the token in its request. `documents` maps a source to its whole reply.
    """

    def __init__(self, clock):
        self.clock = clock
        self.down = False
        self.faults = {}
        self.requests = []
        self.headlines = None
        self.documents = {}
        self.quotes_keys = False
        self.coins = ["BTC", "ETH"]
        self.ranking = []
        self.categories = {}
        self.routes = [web.route("*", path, self._handler(name)) for path, name in PATHS.items()]

    def _handler(self, name):
        async def handle(request):
            self.requests.append((name, request))
            fault = self.faults.get(name) or self.faults.get("all")
            if self.down:
                raise web.HTTPBadGateway
            if fault == "hanging":
                await asyncio.Event().wait()
            if fault == "rate_limited":
                raise web.HTTPTooManyRequests
            if fault in ("malformed", "oversized"):
                return web.Response(text="<html>Wait" * (300_000 if fault == "oversized" else 1))
            if name == "hyperliquid" and await request.json() != {"type": "metaAndAssetCtxs"}:
                raise web.HTTPUnprocessableEntity
            now = int(self.clock.now()) - (20 * DAY if fault == "stale" else 0)
            # Each source slices its rows with this.
            rows = slice(0 if fault == "empty" else None)
            reply = self.documents.get(name) or getattr(self, f"_{name}")(request.query, now, rows)
            return web.Response(text=reply) if isinstance(reply, str) else web.json_response(reply)

        return handle

    def _news(self, query, now, rows):
        hour = now // 3600 * 3600
        if self.quotes_keys and (token := query.get("token") or query.get("auth_token")):
            return [(f"Bitcoin news for {token}", hour)]
        usual = [("Bitcoin funds see inflows", hour - 3600), ("ETH upgrade is set", hour - 7200)]
        return (usual if self.headlines is None else self.headlines)[rows]

    def _fear_greed(self, query, now, rows):
        today = now // DAY * DAY
        count = int(query.get("limit", 1)) or 400
        days = [
            {"value": str((31 + ago) % 101), "value_classification": "Fear", "timestamp": str(time)}
            for ago, time in enumerate(range(today, today - count * DAY, -DAY))
        ]
        return {"data": days[rows], "metadata": {"error": None}}

    def _kraken_futures(self, query, now, rows):
        figures = {"markPrice": 80_000, "fundingRate": 0.8, "openInterest": 2000}
        tickers = [
            {"symbol": f"PF_{coin.replace('BTC', 'XBT')}USD", "suspended": False, **figures}
            for coin in self.coins
        ]
        tickers.append({"symbol": "PI_XBTUSD", **figures, "fundingRate": 1e-10})
        tickers.append({"symbol": "FF_XBTUSD_270326", "markPrice": 81_000, "openInterest": 5})
        return {"result": "success", "serverTime": stamp(now), "tickers": tickers[rows]}

    def _hyperliquid(self, query, now, rows):
        assets = [{"name": coin, "szDecimals": 5} for coin in self.coins][rows]
        context = {"funding": "0.0000125", "openInterest": "30000.0", "markPx": "80000.0"}
        return [{"universe": assets}, [context] * len(assets)]

    def _rss(self, query, now, rows):
        items = "".join(
            f"<item><title>{escape(title)}</title><pubDate>{formatdate(time)}</pubDate></item>"
            for title, time in self._news(query, now, rows)
        )
        return f'<rss version="2.0"><channel><title>News</title>{items}</channel></rss>'

    def _atom(self, query, now, rows):
        entries = "".join(
            f"<entry><title>{escape(title)}</title><updated>{stamp(time)}</updated></entry>"
            for title, time in self._news(query, now, rows)
        )
        return f'<feed xmlns="http://www.w3.org/2005/Atom">{entries}</feed>'

    def _gdelt(self, query, now, rows):
        articles = [
            {"title": title, "seendate": stamp(time, "%Y%m%dT%H%M%SZ")}
            for title, time in self._news(query, now, rows)
        ]
        return {"articles": articles} if articles else {}

    def _cryptopanic(self, query, now, rows):
        news = self._news(query, now, rows)
        return {"results": [{"title": title, "published_at": stamp(time)} for title, time in news]}

    def _onchain(self, query, now, rows):
        days = [
            {
                "asset": asset,
                "time": stamp((now // DAY - ago) * DAY, "%Y-%m-%dT%H:%M:%S.000000000Z"),
                "AdrActCnt": str(700_000 + 1000 * ago),
                "CapMVRVCur": "1.8412" if ago == 2 else None,
            }
            for asset in query["assets"].split(",")
            for ago in (2, 1)
        ]
        return {"data": days[rows]}

    def _macro(self, query, now, rows):
        values = ["100", ".", "101", "", "102", "103", "104", "105"]
        days = [f"{stamp(now - (8 - n) * DAY, '%Y-%m-%d')},{v}" for n, v in enumerate(values)]
        return "\n".join([f"observation_date,{query['id']}", *days[rows]])

    def _rates(self, query, now, rows):
        """Newest first, with a cut 20 days ago and another 100 days ago."""
        days = [
            {
                "effectiveDate": stamp(now - ago * DAY, "%Y-%m-%d"),
                "type": "EFFR",
                "percentRate": 3.88 + 0.25 * ((ago > 20) + (ago > 100)),
                "volumeInBillions": 110,
                "revisionIndicator": "",
            }
            for ago in range(1, 197)
            if ago % 7 not in (3, 4)
        ]
        return {"refRates": days[rows]}

    def _lunarcrush(self, query, now, rows):
        coins = [
            {"symbol": coin, "galaxy_score": 61.5, "alt_rank": None, "sentiment": 78}
            for coin in self.coins
        ]
        return {"data": [*coins, {"symbol": "BTC", "galaxy_score": 3}][rows]}

    def _glassnode(self, query, now, rows):
        return [{"t": now - 2 * DAY, "v": 0.99}, {"t": now - DAY, "v": 1.0123}][rows]

    def _coingecko(self, query, now, rows):
        if "category" in query:
            return [{"id": key} for key in self.categories.get(query["category"], ())]
        small = [(f"small-{n}", f"small{n}", 1.0) for n in range(250 - len(self.ranking))]
        return [
            {
                "id": key,
                "symbol": symbol,
                "name": key.replace("-", " ").title(),
                "current_price": price,
                "market_cap": 10**12 // rank,
                "market_cap_rank": rank,
                "last_updated": stamp(now),
            }
            for rank, (key, symbol, price) in enumerate([*self.ranking, *small], 1)
        ][rows]
