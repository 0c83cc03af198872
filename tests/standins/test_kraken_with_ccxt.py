"""ccxt was written against the real Kraken, so it is an independent check of the stand-in."""

from decimal import Decimal

import ccxt.async_support as ccxt
import pytest

from custom_components.magpie.engine.model.time import WallClock

from .kraken import KrakenStandIn
from .server import serve


@pytest.fixture
def kraken():
    return KrakenStandIn(WallClock())


@pytest.fixture
async def client(kraken):
    async with serve(kraken) as url:
        client = ccxt.kraken({"apiKey": kraken.key, "secret": kraken.secret})
        client.urls["api"] = {"public": url, "private": url}
        client.enableRateLimit = False
        client.nonce = iter(range(1, 1000)).__next__
        yield client
        await client.close()


async def test_it_loads_markets_and_prices(client):
    markets = await client.load_markets()

    assert set(markets) == {"BTC/EUR", "ETH/EUR", "SOL/EUR", "DOGE/EUR"}
    assert markets["BTC/EUR"]["limits"]["amount"]["min"] == 0.00005
    assert (await client.fetch_ticker("BTC/EUR"))["ask"] == 60000.1
    assert (await client.fetch_order_book("ETH/EUR"))["bids"][0][:2] == [2500, 8]
    assert len(await client.fetch_ohlcv("ETH/EUR", "1h")) == 720
    assert (await client.fetch_trading_fee("BTC/EUR"))["taker"] == 0.008


async def test_it_trades_and_reads_the_result(client, kraken):
    placed = await client.create_order("ETH/EUR", "limit", "buy", 0.1, 2400, {"postOnly": True})
    assert (await client.fetch_balance())["EUR"] == {"free": 759.04, "used": 240.96, "total": 1000}
    assert [order["id"] for order in await client.fetch_open_orders()] == [placed["id"]]

    kraken.markets["ETH/EUR"].price = 2399

    order = await client.fetch_order(placed["id"])
    assert (order["status"], order["filled"], order["cost"]) == ("closed", 0.1, 240)
    assert (await client.fetch_balance())["total"] == {"EUR": 759.04, "ETH": 0.1}
    assert [trade["order"] for trade in await client.fetch_my_trades()] == [placed["id"]]
    assert [line["currency"] for line in await client.fetch_ledger()].count("EUR") == 2


async def test_a_stop_holds_its_coins_and_can_be_moved_and_fired(client, kraken):
    await client.create_order("ETH/EUR", "market", "buy", 0.1)
    stop = await client.create_order(
        "ETH/EUR", "market", "sell", 0.1, None, {"stopLossPrice": 2000}
    )
    with pytest.raises(ccxt.InsufficientFunds):
        await client.create_order("ETH/EUR", "market", "sell", 0.1)

    await client.private_post_amendorder({"txid": stop["id"], "trigger_price": "2300"})
    kraken.markets["ETH/EUR"].price = 2290

    assert (await client.fetch_order(stop["id"]))["average"] == 2290
    assert kraken.account.balance("ETH") == 0
    with pytest.raises(ccxt.BaseError, match="Unknown order"):
        await client.cancel_order(stop["id"])


async def test_a_wrong_signature_a_stale_nonce_and_haste_are_refused(client, kraken):
    await client.fetch_balance()
    client.secret = kraken.add_key().secret
    with pytest.raises(ccxt.BaseError, match="Invalid signature"):
        await client.fetch_balance()

    client.secret, kraken.api_key.nonce = kraken.secret, 3
    with pytest.raises(ccxt.InvalidNonce):
        await client.fetch_balance()

    kraken.api_key.counter.decay = 0
    for _ in range(7):
        await client.fetch_ledger()
    with pytest.raises(ccxt.BaseError, match="Rate limit exceeded"):
        await client.fetch_ledger()
    assert kraken.account.balance("EUR") == Decimal(1000)
