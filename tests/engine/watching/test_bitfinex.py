"""What is Bitfinex's own. The rest is in the contract that every venue keeps."""

import asyncio
from decimal import Decimal

from aiohttp import web
import pytest

from custom_components.magpie.engine.model.errors import VenueError, VenueRefusalError
from custom_components.magpie.engine.model.outcomes import Cause
from custom_components.magpie.engine.model.time import DAY, MINUTE
from tests.engine.kraken import support
from tests.engine.kraken.support import eventually, placed, seen, traded
from tests.engine.workbench import ONE_SLEEVE, START, endings, of, problems
from tests.standins.bitfinex import EMAIL, PAPER_KEY, REAL_KEY
from tests.standins.models import answer

from .support import open_bitfinex


@pytest.fixture
def bitfinex(stand_ins):
    return stand_ins.bitfinex


@pytest.fixture
def exchange(clock, session, bitfinex):
    return open_bitfinex(clock, session)


@pytest.fixture
def order(clock):
    return lambda *terms, **fields: support.order(clock, *terms, **{"pair": "ETH/USD", **fields})


@pytest.fixture
def trade(workbench, exchange, stand_ins):
    async def trade(*sides):
        strategy = f"{ONE_SLEEVE}orders: market\nfeeds: []"
        portfolio = await workbench.open(
            strategy, exchange=exchange, currency="USD", pairs=["ETH/USD"]
        )
        rows = []
        for side in sides:
            stand_ins.models.reply = answer(side, "ETH/USD", 0.5)
            rows += of(await portfolio.cycle(force=True))
        return portfolio.brain.books, rows

    return trade


def error(code, text, status=500):
    return web.json_response(["error", code, text], status=status)


@pytest.mark.parametrize("key", [REAL_KEY, "unknown-key-0123", "two\nlines"])
async def test_any_key_but_a_paper_key_is_refused_and_not_repeated(
    clock, session, bitfinex, order, key
):
    venue = open_bitfinex(clock, session, key).brain

    for attempt in (venue.place, venue.look_up, venue.cancel):
        with pytest.raises(VenueRefusalError) as refusal:
            await attempt(order())
        assert refusal.value.cause is Cause.VENUE_BAD_KEY
        assert key not in str(refusal.value)
        assert EMAIL not in str(refusal.value)

    assert bitfinex.calls in ([], ["r/info/user"])


async def test_nothing_is_sent_while_it_is_unknown_what_the_key_is(exchange, bitfinex, order):
    bitfinex.faults["info/user"] = web.Response(status=502)

    with pytest.raises(VenueRefusalError):
        await exchange.brain.place(order())

    assert not bitfinex.orders
    assert (await traded(exchange.brain, order())).fill.volume


@pytest.mark.parametrize("pair", ["SOL/USD", "BTC/USDT", "BTCUSD", "BTC/USD/../tBTCUSD"])
async def test_only_listed_paper_symbols_are_traded(exchange, bitfinex, order, pair):
    with pytest.raises(VenueRefusalError):
        await exchange.brain.place(order(pair=pair))

    assert list(await exchange.prices.listings()) == ["BTC/USD", "ETH/USD"]
    assert "w/order/submit" not in bitfinex.calls


async def test_a_name_that_makes_no_paper_symbol_reaches_no_address(exchange, bitfinex):
    with pytest.raises(VenueRefusalError):
        await exchange.prices.order_book("BTCUSD")

    assert not bitfinex.calls


@pytest.mark.parametrize("fee_in_coins", [False, True])
async def test_the_books_move_as_the_wallets_do(trade, bitfinex, fee_in_coins):
    bitfinex.fee_in_coins = fee_in_coins

    books, rows = await trade("buy", "sell")

    assert endings(rows) == [("traded", None)] * 2
    assert books.cash == bitfinex.wallets["TESTUSD"] - 700
    assert books.volumes["ETH/USD"] == bitfinex.wallets["TESTETH"]
    assert round(books.fees, 2) == Decimal("0.45")


async def test_an_order_whose_reply_is_lost_is_found_and_not_sent_twice(trade, bitfinex):
    bitfinex.lose_reply = True

    books, rows = await trade("buy")

    assert endings(rows) == [("traded", None)]
    assert len(bitfinex.orders) == 1
    assert books.volumes["ETH/USD"] == bitfinex.wallets["TESTETH"]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda: error(10001, "not enough exchange balance"), "venue_refused"),
        (lambda: error(11010, "ratelimit: error"), "venue_rate_limited"),
        (lambda: web.json_response({"error": "ERR_RATE_LIMIT"}, status=429), "venue_rate_limited"),
        (lambda: error(20060, "maintenance"), "venue_closed"),
        (lambda: web.json_response([0, "on-req", 0, 0, [], 0, "ERROR", "No."]), "venue_refused"),
        (lambda: error(10000, "unknown"), "order_lost"),
        (lambda: web.json_response({"message": "busy"}, status=503), "order_lost"),
        (lambda: web.json_response([]), "order_lost"),
    ],
)
async def test_a_refusal_is_told_from_a_fault(trade, bitfinex, reply, cause):
    bitfinex.faults["submit"] = reply()

    books, rows = await trade("buy")

    assert endings(rows) == [("failed", cause)]
    assert (books.cash, bitfinex.calls.count("w/order/submit")) == (300, 1)


async def test_a_fill_waits_for_its_trades(exchange, bitfinex, order):
    bitfinex.hide_trades = True
    buy = await placed(exchange.brain, order())

    with pytest.raises(VenueError, match="trades"):
        await exchange.brain.look_up(buy)

    bitfinex.hide_trades = False
    assert (await seen(exchange.brain, buy)).fill.volume == bitfinex.wallets["TESTETH"]


async def test_a_partly_filled_limit_is_cancelled_even_without_its_id(exchange, bitfinex, order):
    limit = order("buy", "limit", price="2499.987")
    await exchange.brain.place(limit)
    bitfinex.fill(bitfinex.orders[0], Decimal("0.01"), Decimal("2499.9"), maker=True)

    await exchange.brain.cancel(limit)

    assert bitfinex.orders[0].price == Decimal("2499.9")
    assert (await seen(exchange.brain, limit)).fill.volume == Decimal("0.01")


async def test_a_limit_ends_by_itself(exchange, clock, order):
    limit = await placed(exchange.brain, order("buy", "limit", expires_at=clock.now() + 120))
    await clock.sleep(121)

    assert (await seen(exchange.brain, limit)).final


async def test_an_order_that_bitfinex_may_have_forgotten_stays_unknown(exchange, clock, order):
    old = order()
    await clock.sleep(20 * DAY)

    with pytest.raises(AssertionError, match="never gave an answer"):
        await eventually(exchange.brain, old, clock)


async def test_calls_at_once_keep_their_nonces_in_order(exchange, bitfinex, order):
    await asyncio.gather(*(exchange.brain.place(order(funds=20)) for _ in range(10)))

    assert len(bitfinex.orders) == 10


async def test_a_revoked_key_is_noticed(exchange, bitfinex, order):
    await exchange.check_key()
    del bitfinex.keys[PAPER_KEY]

    for call in (exchange.brain.place(order()), exchange.check_key()):
        with pytest.raises(VenueRefusalError, match="apikey: invalid"):
            await call


async def test_a_rejected_key_is_tried_again_after_a_rest(workbench, exchange, bitfinex, clock):
    portfolio = await workbench.open(
        f"{ONE_SLEEVE}feeds: []", exchange=exchange, currency="USD", pairs=("ETH/USD",)
    )
    await portfolio.watch()
    known = bitfinex.keys.pop(PAPER_KEY)
    with pytest.raises(VenueRefusalError):
        await exchange.wallets()
    bitfinex.keys[PAPER_KEY] = known
    bitfinex.calls.clear()

    await portfolio.watch()
    assert problems(portfolio) == ["exchange_bad_key"]
    assert not [call for call in bitfinex.calls if call.startswith("r/")]

    await clock.sleep(MINUTE)
    await portfolio.watch()
    assert problems(portfolio) == []
    assert "r/info/user" in bitfinex.calls


async def test_candles_are_in_order_finished_and_unbroken(exchange, bitfinex, clock):
    start = int(START)
    bitfinex.markets["ETH/USD"].candles[1] = [
        (start - 9 * MINUTE, 1, 4, 1, 2, 7),
        (start - 2 * MINUTE, 2, 9, 1, 5, 8),
        (start, 5, 6, 5, 6, 1),
    ]
    await clock.sleep(30)

    assert await exchange.prices.candles("ETH/USD", MINUTE, start - 3 * MINUTE) == [
        (start - 3 * MINUTE, 2, 2, 2, 2, 0),
        (start - 2 * MINUTE, 2, 9, 1, 5, 8),
        (start - MINUTE, 5, 5, 5, 5, 0),
    ]


async def test_the_arms_pay_the_fees_that_the_account_pays(exchange, bitfinex):
    bitfinex.maker = bitfinex.taker = Decimal(0)

    await exchange.check_key()

    assert exchange.prices.fees == (0, 0)


async def test_a_key_that_may_not_read_the_fees_is_not_refused(exchange, bitfinex):
    bitfinex.readable.remove("account")

    await exchange.check_key()

    assert exchange.prices.fees == (Decimal("0.001"), Decimal("0.002"))
    await exchange.check_key()
