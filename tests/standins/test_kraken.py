"""The stand-in refuses what Kraken would. Tests of the adapter mean little if it does not."""

from aiohttp import ClientSession
import pytest

from custom_components.magpie.engine.adapters.kraken.wire import KrakenClient, KrakenError
from custom_components.magpie.engine.model.time import ManualClock

from .kraken import KrakenStandIn, Quirks
from .server import serve

LIMIT = {"pair": "ETHEUR", "type": "buy", "ordertype": "limit", "volume": "0.01", "price": "2400"}


@pytest.fixture
def kraken():
    return KrakenStandIn(ManualClock(1_800_000_000), quirks=Quirks(open_orders_per_pair=20))


@pytest.fixture
async def client(kraken, monkeypatch):
    async with serve(kraken) as url:
        monkeypatch.setenv("MAGPIE_URL", url)
        async with ClientSession() as session:
            yield KrakenClient(session, kraken.key, kraken.secret)


def add(client, **fields):
    return client.call("AddOrder", LIMIT | fields, private=True)


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"volume": "5e-05"}, "Invalid arguments:volume"),
        ({"volume": "0.0001"}, "Order minimum not met"),
        ({"price": "1"}, "Cost minimum not met"),
        ({"price": "2400.001"}, "Invalid price"),
        ({"volume": "1"}, "Insufficient funds"),
        ({"validate": "True"}, "Invalid arguments:validate"),
        ({"leverage": "2"}, "Invalid arguments:leverage"),
        ({"oflags": "viqc"}, "Invalid arguments:oflags"),
        ({"cl_ord_id": "x" * 19}, "Invalid arguments:cl_ord_id"),
        ({"timeinforce": "GTD", "expiretm": "+2"}, "Invalid arguments:expiretm"),
        ({"deadline": "2027-01-15T08:00:01Z"}, "Deadline elapsed"),
        ({"deadline": "2027-01-15T08:01:01Z"}, "Invalid arguments:deadline"),
    ],
)
async def test_a_faulty_order_is_refused(client, kraken, fields, error):
    with pytest.raises(KrakenError, match=error):
        await add(client, **fields)
    assert not kraken.orders


async def test_a_client_id_is_unique_only_among_open_orders(client, kraken):
    await add(client, cl_ord_id="mine")
    with pytest.raises(KrakenError, match="not unique"):
        await add(client, cl_ord_id="mine")

    kraken.fill(kraken.orders[0])
    await add(client, cl_ord_id="mine")

    assert len(kraken.orders) == 2


async def test_open_orders_and_hasty_cancels_are_limited(client, kraken):
    for _ in range(20):
        await add(client)
    with pytest.raises(KrakenError, match="Orders limit exceeded"):
        await add(client)

    for order in kraken.orders[:4]:
        await client.call("CancelOrder", {"txid": order.txid}, private=True)
    with pytest.raises(KrakenError, match="EOrder:Rate limit exceeded"):
        await client.call("CancelOrder", {"txid": kraken.orders[4].txid}, private=True)


async def test_repeating_a_bad_key_locks_out_the_good_one(client):
    async with ClientSession() as session:
        for _ in range(5):
            with pytest.raises(KrakenError, match="Invalid key"):
                await add(KrakenClient(session, "wrong", "abcd"))

    with pytest.raises(KrakenError, match="Temporary lockout"):
        await add(client)


async def test_public_calls_can_be_limited_and_echo_their_names(client, kraken):
    kraken.quirks.public_limit = kraken.quirks.echoes_pair_names = True
    for _ in range(10):
        assert list(await client.call("Ticker", {"pair": "XBT/EUR"})) == ["XBT/EUR"]

    with pytest.raises(KrakenError, match="Too many requests"):
        await client.call("SystemStatus", {})


async def test_nothing_trades_until_maintenance_is_over(client, kraken):
    await add(client)
    kraken.mode = "maintenance"
    kraken.markets["ETH/EUR"].price = 2000
    assert (await client.call("SystemStatus", {}))["status"] == "maintenance"
    assert kraken.open_orders

    kraken.mode = "online"

    assert kraken.orders[0].status == "closed"
