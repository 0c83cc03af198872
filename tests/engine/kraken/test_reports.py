"""Faults that have bitten other trading bots. Each test names the report that it comes from."""

import asyncio
from decimal import Decimal

import pytest

from custom_components.magpie.engine.model.errors import VenueError
from custom_components.magpie.engine.model.market import Fees
from custom_components.magpie.engine.model.outcomes import Cause, Outcome
from tests.standins.kraken import Fault, Market

from .support import order, placed, traded


async def test_an_order_is_not_resent_after_a_502(bench, kraken):
    # https://github.com/veox/python3-krakenex/issues/98
    await bench.open("market")
    kraken.faults.add("AddOrder", Fault.ERROR_AFTER)

    assert (await bench.trade("buy")).outcome is Outcome.TRADED
    assert len(kraken.calls("AddOrder")) == 1
    bench.assert_true_books()


@pytest.mark.parametrize("volume", [None, Decimal("0.01")])
async def test_an_order_that_fills_as_it_is_cancelled_is_booked(bench, kraken, volume):
    # https://github.com/freqtrade/freqtrade/issues/1858
    await bench.open("maker_only")
    bench.when("CancelOrder", lambda: kraken.fill(kraken.open_orders[0], volume))

    row = await bench.trade("buy")

    assert (row.outcome, row.fill.volume) == (Outcome.TRADED, kraken.orders[0].filled)
    bench.assert_true_books()


async def test_a_cancel_counts_only_once_kraken_shows_it(bench, kraken):
    # https://github.com/hummingbot/hummingbot/issues/1664
    await bench.open()
    kraken.quirks.cancel_lag = 10
    kraken.faults.add("CancelOrder", "EOrder:Unknown order")

    await bench.trade("buy")

    limit, market = kraken.orders
    assert (limit.status, market.status) == ("canceled", "closed")
    assert market.opened >= limit.closed


async def test_an_order_that_was_cancelled_at_once_is_not_waited_on(bench, kraken):
    # https://github.com/GuntharDeNiro/BTCT/issues/224
    await bench.open()
    bench.when("AddOrder", lambda: setattr(kraken.markets["ETH/EUR"], "price", 2490))

    await bench.trade("buy")

    limit, market = kraken.orders
    assert limit.reason == "Post only order"
    assert market.opened - limit.opened < 15


async def test_a_fill_too_small_for_a_stop_is_kept_as_dust(bench, kraken):
    # https://github.com/freqtrade/freqtrade/issues/2011
    portfolio = await bench.open("maker_only", stops=True)
    bench.when("QueryOrders", lambda: kraken.fill(kraken.open_orders[0], Decimal("0.0001")))

    assert (await bench.trade("buy")).outcome is Outcome.TRADED
    await portfolio.watch()

    assert (bench.sent, portfolio.problems.current) == (["limit"], [])
    assert "smallest order" in (await bench.trade("sell", 1)).message
    bench.assert_true_books()


@pytest.mark.parametrize("holds", [False, True])
async def test_a_sale_waits_until_the_stop_has_let_go_of_the_coins(bench, kraken, holds):
    # https://github.com/Drakkar-Software/OctoBot/issues/697
    kraken.quirks.stops_hold_coins, kraken.quirks.cancel_lag = holds, 6
    await bench.open("market", stops=True)
    await bench.trade("buy")

    assert (await bench.trade("sell", 1)).outcome is Outcome.TRADED
    _, stop, sale = kraken.orders
    assert (stop.status, kraken.account.balance("ETH")) == ("canceled", 0)
    assert sale.opened >= stop.closed


async def test_after_a_manual_sale_no_stop_is_tried_again_and_again(bench, kraken, clock):
    # https://github.com/freqtrade/freqtrade/issues/4470
    portfolio = await bench.open("market", stops=True)
    bought = (await bench.trade("buy")).fill.volume
    events = []
    portfolio.events.listen(events.append)
    kraken.owner_cancels(kraken.open_orders[0])
    kraken.owner_trades("ETH/EUR", "sell", bought)

    for _ in range(4):
        await clock.sleep(300)
        await portfolio.watch()

    began = [event.problem.kind for event in events if getattr(event, "began", False)]
    assert (began.count("books_differ"), len(kraken.calls("AddOrder"))) == (1, 2)
    assert (await bench.trade("buy")).cause is Cause.UNRECONCILED


async def test_coins_that_earn_rewards_can_be_seen_and_sold(bench, kraken):
    # https://github.com/hummingbot/hummingbot/issues/7052
    kraken.quirks.rewards_suffix = True
    portfolio = await bench.open("market")
    bought = (await bench.trade("buy", pair="BTC/EUR")).fill.volume

    assert (await portfolio.setup.exchange.account.balances())["BTC"].free == bought
    assert (await bench.trade("sell", 1, "BTC/EUR")).fill.volume == bought
    bench.assert_true_books("BTC/EUR")


async def test_a_balance_can_be_sold_to_its_last_digit(venue, account, kraken, clock):
    # https://github.com/btschwertfeger/infinity-grid/issues/72
    kraken.account.deposit("ETH", "0.11205356")
    kraken.owner_trades("ETH/EUR", "sell", "0.1", limit=9000)
    free = (await account.balances())["ETH"].free

    sale = await traded(venue, order(clock, "sell", volume=free))

    assert free == sale.fill.volume == Decimal("0.01205356")


async def test_tiny_numbers_are_sent_without_an_exponent(venue, kraken, clock):
    # https://github.com/askmike/gekko/issues/1556
    kraken.markets["TINY/EUR"] = Market("TINYEUR", "TINYEUR", "TINY/EUR", "TINY", "7.3e-7", 9, "1")

    await placed(venue, order(clock, kind="limit", volume="1e7", price="7.3e-7", pair="TINY/EUR"))

    (sent,) = kraken.calls("AddOrder")
    assert (sent["price"], sent["volume"]) == ("0.00000073", "10000000")


async def test_a_price_is_put_on_the_tick_last_of_all(venue, kraken, clock):
    # https://github.com/DeviaVir/zenbot/issues/2645
    price = Decimal("60000.1") * Decimal("0.9987")

    await placed(venue, order(clock, kind="limit", volume="0.001", price=price, pair="BTC/EUR"))

    assert kraken.orders[0].price == Decimal("59922.0")


async def test_calls_with_one_key_take_turns(connect, kraken):
    # https://github.com/nothingisdead/npm-kraken-api/issues/13
    running, form = connect().account, connect().account
    await asyncio.gather(running.balances(), form.balances())
    kraken.faults.add("BalanceEx", Fault.NO_REPLY)
    stuck = asyncio.create_task(running.balances())
    while len(kraken.calls("BalanceEx")) < 3:  # noqa: ASYNC110
        await asyncio.sleep(0)

    others = asyncio.gather(*(account.key() for account in (running, form) * 4))
    await form.time()

    assert not kraken.calls("GetApiKeyInfo")
    stuck.cancel()
    await others
    assert not kraken.private.refusals


async def test_without_a_fee_schedule_a_buy_assumes_the_worst(connect, kraken, clock):
    # https://github.com/btschwertfeger/infinity-grid/pull/130
    exchange = connect(fees=Fees(Decimal(0), Decimal(0)))
    kraken.quirks.states_fees = False
    with pytest.raises(VenueError):
        await exchange.account.fees(["ETH/EUR"])

    fill = (await traded(exchange.brain, order(clock, funds=100))).fill

    assert 99 < fill.cost + fill.fee <= 100


async def test_only_the_tracked_pairs_are_asked_for(bench, kraken):
    # https://github.com/home-assistant/core/issues/142910
    for n in range(300):
        kraken.markets[f"C{n}/EUR"] = Market(
            f"C{n}EUR", f"C{n}EUR", f"C{n}/EUR", f"C{n}", 1, 4, "1"
        )
    await bench.open("market")

    await bench.trade("buy")

    calls = zip(kraken.public.calls, kraken.public.queries, strict=True)
    assert {query["pair"] for (_, name), query in calls if name == "Ticker"} == {
        "XXBTZEUR,XETHZEUR"
    }


async def test_every_page_is_read_although_new_orders_keep_coming(account, kraken, clock):
    # https://github.com/ccxt/ccxt/issues/25192
    start, txids = clock.now(), []
    for _ in range(130):
        txids.append(kraken.owner_trades("ETH/EUR", "buy", "0.001").txid)
        await clock.sleep(1)
    kraken.faults.choose = lambda _: kraken.owner_trades("ETH/EUR", "buy", "0.001") and None

    listed = [order.report.venue_id for order in await account.closed_orders(start, "")]

    assert listed[:130] == txids
    assert len(listed) == len(set(listed))
