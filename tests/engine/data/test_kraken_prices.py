"""Kraken's public side, read from replies that Kraken really sent and from broken ones."""

import asyncio
from contextlib import asynccontextmanager
from decimal import Decimal
from types import SimpleNamespace

from aiohttp import web
import pytest

from custom_components.magpie.engine.adapters.kraken.public import KrakenPrices
from custom_components.magpie.engine.data.feeds import live, open_feeds
from custom_components.magpie.engine.model.errors import VenueError
from custom_components.magpie.engine.model.market import KRAKEN_ENTRY_FEES, Quote
from tests.standins.server import serve

from ..deadlines import after_waiting

LISTED = {"wsname": "XBT/EUR", "altname": "XBTEUR", "base": "XXBT", "quote": "ZEUR"}
LISTINGS = {"XXBTZEUR": {**LISTED, "pair_decimals": 1, "lot_decimals": 8}}


@pytest.fixture
def prices_from(clock, session, monkeypatch):
    @asynccontextmanager
    async def opened(handler, currency="EUR"):
        async with serve(SimpleNamespace(routes=[web.get("/0/public/{name}", handler)])) as url:
            monkeypatch.setenv("MAGPIE_URL", url)
            prices = KrakenPrices(session, currency, KRAKEN_ENTRY_FEES, clock)
            yield prices
            await prices.close()

    return opened


@pytest.fixture
def recorded(shared_data):
    async def reply(request):
        path = shared_data / "kraken" / f"{request.match_info['name']}.json"
        return web.Response(body=path.read_bytes())

    return reply


async def test_recorded_listings_quotes_and_book(prices_from, recorded):
    async with prices_from(recorded) as prices:
        listings = await prices.listings()
        quotes = await prices.quotes(["BTC/EUR", "ETH/EUR", "NONE/EUR"])
        bids, asks = await prices.order_book("BTC/EUR")

    assert all(pair.endswith("/EUR") for pair in listings)
    assert prices.names["BTC/EUR"] == ("XXBTZEUR", "XBTEUR", "XXBT", "ZEUR")
    assert listings["BTC/EUR"][:2] == (Decimal("0.1"), Decimal("1e-8"))
    figures = ("560.466", "562.26651", "560.87711", "600.91850325")
    assert quotes == {"BTC/EUR": Quote(*map(Decimal, figures))}
    assert bids[0] == (Decimal("526.26"), Decimal("0.5"))
    assert asks[2] == (Decimal("530.78014"), Decimal("1.003"))
    assert asks[:3] == list(asks)[:3] == [asks[0], asks[1], asks[2]]


async def test_recorded_candles_lose_the_unfinished_one(prices_from, recorded):
    async with prices_from(recorded, "USD") as prices:
        candles = await prices.candles("BTC/USD", 60, 0)
        later = await prices.candles("BTC/USD", 60, candles[-2].time)

    assert [candle.time - candles[0].time for candle in candles] == list(range(0, 719 * 60, 60))
    assert all(c.low <= min(c.open, c.close) <= max(c.open, c.close) <= c.high for c in candles)
    assert later == candles[-2:]


@pytest.mark.parametrize("fault", ["empty", "malformed", "rate_limited", "hanging"])
async def test_a_bad_book_leaves_depth_out(prices_from, clock, monkeypatch, fault):
    replies = {
        "empty": {"result": {"XXBTZEUR": {"bids": [], "asks": []}}},
        "malformed": {"result": {"XXBTZEUR": {"bids": [["many"]]}}},
        "rate_limited": {"error": ["EGeneral:Too many requests"]},
    }
    hanging = asyncio.Event()

    async def reply(request):
        if request.match_info["name"] == "AssetPairs":
            return web.json_response({"result": LISTINGS})
        if fault == "hanging":
            hanging.set()
            await asyncio.Event().wait()
        return web.json_response(replies[fault])

    async with prices_from(reply) as prices:
        assert "BTC/EUR" in await prices.listings()
        reading = open_feeds(prices, None, clock).read(["depth"], ["BTC/EUR"])
        if fault == "hanging":
            # The feed's deadline passes, and the client's own does not.
            monkeypatch.setattr(live, "DEADLINE", 5)
            reading = after_waiting(live.DEADLINE, reading, once=hanging.is_set)
        assert await reading == {}


async def test_a_crossed_book_has_no_quote_and_a_hanging_candle_delays_none(prices_from):
    hanging = asyncio.Event()
    ticker = {"a": ["1"], "b": ["2"], "c": ["1"], "v": ["1", "1"]}

    async def reply(request):
        if (name := request.match_info["name"]) == "OHLC":
            hanging.set()
            await asyncio.Event().wait()
        return web.json_response({"result": {"XXBTZEUR": ticker} if name == "Ticker" else LISTINGS})

    async with prices_from(reply) as prices:
        candles = asyncio.create_task(prices.candles("BTC/EUR", 60, 0))
        await hanging.wait()
        assert await prices.quotes(["BTC/EUR"]) == {}
        assert candles.cancel()
        with pytest.raises(VenueError, match="does not list"):
            await prices.order_book("NONE/EUR")
