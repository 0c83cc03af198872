"""What real accounts hold and what the real exchange answers, beyond its documentation."""

import asyncio
from decimal import Decimal
from itertools import pairwise
from uuid import uuid4

import pytest

from custom_components.magpie.engine.model.errors import VenueError, VenueRefusalError
from custom_components.magpie.engine.model.outcomes import Cause, Outcome
from custom_components.magpie.engine.model.time import DAY, HOUR, MINUTE
from tests.standins.kraken import ORDER_TYPES, TRADING

from .support import order

NONCES_PER_SECOND = 10**8


async def assert_it_trades(bench):
    await bench.portfolio.watch()
    for side in ("buy", "sell"):
        row = await bench.trade(side, 1)
        assert row.outcome is Outcome.TRADED, row.message
    assert not bench.portfolio.problems.current


@pytest.mark.parametrize("with_ids", [False, True])
async def test_the_owners_orders_of_every_type_block_nothing(bench, kraken, with_ids):
    kraken.account.deposit("BTC", 1)
    for label in ORDER_TYPES:
        for fate in ("rests", "cancelled"):
            client_id = uuid4().hex if with_ids else None
            placed = kraken.owner_places("BTC/EUR", "sell", "0.01", label, 50, client_id)
            if fate == "cancelled":
                kraken.owner_cancels(placed)
    await bench.open("market", stops=True)

    await assert_it_trades(bench)


async def test_nothing_in_an_order_of_the_owners_breaks_a_reading(bench, kraken):
    await bench.open("market")
    for oddities in (
        {"descr": None},
        {"vol": "", "cost": None},
        {"closetm": None},
        {"cl_ord_id": 1234},
        {"trades": 3},
    ):
        kraken.owner_trades("BTC/EUR", "buy", "0.0001").oddities = oddities

    await assert_it_trades(bench)


async def test_the_owners_margin_trade_is_not_waited_for(bench, kraken):
    await bench.open("market")
    kraken.owner_trades_on_margin("ETH/EUR", "buy", "0.1")
    kraken.owner_trades_on_margin("ETH/EUR", "sell", "0.1", "settle-position")

    await assert_it_trades(bench)


async def test_a_trade_whose_order_kraken_denies_is_the_owners(bench, kraken, clock):
    await bench.open("market")
    kraken.owner_trades("BTC/EUR", "buy", "0.002")
    kraken.owner_is_liquidated("BTC/EUR", "0.001")
    await clock.sleep(MINUTE)

    await assert_it_trades(bench)


async def test_nothing_in_a_ledger_line_of_the_owners_breaks_a_reading(bench, kraken):
    portfolio = await bench.open("market")
    await portfolio.watch()
    for oddities in ({"amount": ""}, {"amount": "NaN"}, {"time": None}, {"asset": None}):
        kraken.account.post("nfttrade", "NFT", 1).oddities = oddities
    for oddities in ({"refid": None}, {"refid": "Unknown"}, {"fee": None}, {"type": None}):
        kraken.account.post("adjustment", "ZEUR", 1).oddities = oddities

    await assert_it_trades(bench)


async def test_balances_that_come_as_numbers_are_exact(account, kraken):
    kraken.quirks.balances_as_numbers = True
    kraken.account.deposit("EUR", "0.21")

    assert (await account.balances())["EUR"].total == Decimal("1000.21")


async def test_one_unreadable_listing_spares_the_others(exchange, kraken):
    kraken.markets["SOL/EUR"].wsname = None
    kraken.markets["DOGE/EUR"].ordermin = ""

    assert set(await exchange.prices.listings()) == {"BTC/EUR", "ETH/EUR"}


@pytest.mark.parametrize("as_text", [False, True])
async def test_a_list_with_a_count_and_no_cursor_is_read_whole(account, kraken, clock, as_text):
    kraken.quirks.has_cursors, kraken.quirks.counts_as_text = False, as_text
    ids = [kraken.account.deposit("EUR", 1).id for _ in range(130)]
    kraken.faults.choose = lambda _: kraken.account.deposit("EUR", 1) and None

    listed = [line.id for line in await account.movements(clock.now())]

    assert set(ids) <= set(listed)
    assert len(listed) == len(set(listed))


@pytest.mark.parametrize(
    "text", ["EAPI:Invalid key", "EAPI:Invalid signature", "EGeneral:Permission denied"]
)
@pytest.mark.parametrize("call", ["BalanceEx", "AddOrder"])
async def test_trading_goes_on_after_a_good_key_was_turned_down(bench, kraken, clock, call, text):
    portfolio = await bench.open("market")
    await portfolio.watch()
    kraken.faults.add(call, text)
    assert (await bench.trade("buy")).outcome is not Outcome.TRADED

    await clock.sleep(5 * MINUTE)

    await assert_it_trades(bench)


async def test_a_revoked_key_is_tried_too_seldom_for_a_lockout(account, kraken, clock):
    await account.balances()
    kraken.api_key.revoked = True
    for _ in range(6 * HOUR // 20):
        with pytest.raises(VenueRefusalError, match="Invalid key"):
            await account.balances()
        assert account.bad_key
        await clock.sleep(20)
    assert len(kraken.private.refusals) <= 15

    kraken.api_key.revoked = False
    await clock.sleep(30 * MINUTE)

    assert await account.balances()
    assert account.bad_key is None


async def test_a_denial_stands_until_the_permission_is_given(exchange, account, kraken, clock):
    kraken.api_key.permissions = tuple(set(TRADING) - {"modify-trades"})
    with pytest.raises(VenueRefusalError):
        await exchange.brain.place(order(clock))
    await clock.sleep(HOUR)
    await account.balances()
    assert "AddOrder" in account.bad_key

    kraken.api_key.permissions = TRADING
    await clock.sleep(HOUR)
    await account.balances()

    assert account.bad_key is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ETrade:User Locked", Cause.VENUE_REFUSED),
        ("EQuery:Invalid asset pair", Cause.VENUE_REFUSED),
        ("EAuth:Account temporary disabled", Cause.VENUE_REFUSED),
        ("EAuth:Account unconfirmed", Cause.VENUE_REFUSED),
        ("EAuth:Too many requests", Cause.VENUE_RATE_LIMITED),
    ],
)
async def test_a_locked_account_or_a_bad_pair_is_a_refusal(bench, kraken, text, cause):
    await bench.open("market")
    kraken.faults.add("AddOrder", text)

    row = await bench.trade("buy")

    assert (row.outcome, row.cause, row.message) == (Outcome.FAILED, cause, text)


async def test_all_portfolios_share_the_public_pace(connect, kraken):
    exchanges = [connect() for _ in range(3)]

    for exchange in exchanges:
        await exchange.prices.quotes(["BTC/EUR"])
        await exchange.account.time()

    times = [time for time, _ in kraken.public.calls]
    assert min(later - earlier for earlier, later in pairwise(times)) >= 1


@pytest.mark.parametrize("ahead", [2 * HOUR, 366 * DAY])
async def test_a_key_that_was_used_while_the_clock_was_ahead_still_works(connect, kraken, ahead):
    await connect().account.balances()
    kraken.api_key.nonce += ahead * NONCES_PER_SECOND

    restarted = connect().account
    assert await restarted.key()
    refusals = len(kraken.private.refusals)
    await asyncio.gather(restarted.balances(), restarted.key())

    assert len(kraken.private.refusals) == refusals <= 4


async def test_a_nonce_leaps_no_more_than_400_days_and_says_so(account, kraken, caplog):
    await account.balances()
    usual = kraken.api_key.nonce
    kraken.faults.add("BalanceEx", "EAPI:Invalid nonce")
    await account.balances()
    assert "ahead of the clock" not in caplog.text

    kraken.faults.choose = lambda _: "EAPI:Invalid nonce"
    for _ in range(2):
        with pytest.raises(VenueError):
            await account.balances()
    kraken.faults.choose = lambda _: None
    await account.balances()

    assert (kraken.api_key.nonce - usual) // (DAY * NONCES_PER_SECOND) == 400
    assert "400 day(s) ahead of the clock" in caplog.text


async def test_a_nonce_out_of_reach_is_searched_for_only_once(account, kraken):
    kraken.api_key.nonce = 2**64 - 1
    for _ in range(3):
        with pytest.raises(VenueError, match="another program uses this key"):
            await account.balances()

    assert len(kraken.private.refusals) == 4 + 2


async def test_a_halt_stops_an_order_that_is_waiting_for_another_call(bench, kraken):
    portfolio = await bench.open("market")
    halting = []
    bench.when("TradeVolume", lambda: halting.append(asyncio.create_task(portfolio.halt.engage())))

    row = await bench.trade("buy")

    await halting[0]
    assert (row.cause, kraken.calls("AddOrder")) == (Cause.HALTED, [])
    assert portfolio.brain.free_cash("all") == 300


async def test_coins_with_ten_decimals_can_be_written_off(bench, kraken):
    kraken.quirks.fees_in_coin = True
    two = "sleeves: [{name: a, every: 6h, horizon: 3d}, {name: b, every: 6h, horizon: 3d}]\n"
    portfolio = await bench.open("market", sleeves=two)
    reconciler = portfolio.reconciler
    await bench.trade("buy", 0.37, "BTC/EUR")
    kraken.account.withdraw("BTC", kraken.account.balance("BTC"))
    await reconciler.reconcile()

    await reconciler.accept(reconciler.findings.differences)

    assert not portfolio.brain.books.volumes


async def test_a_trade_just_before_the_first_reading_is_counted_once(bench, kraken, clock):
    portfolio = await bench.open("market")
    kraken.quirks.ledger_lag = 30
    kraken.owner_trades("BTC/EUR", "buy", "0.001")
    await clock.sleep(2)
    await portfolio.watch()
    await clock.sleep(2 * DAY)

    await assert_it_trades(bench)


async def test_a_small_fee_between_two_calls_is_not_taken_for_rounding(bench, kraken, clock):
    portfolio = await bench.open("market")
    await bench.trade("buy")
    cash = portfolio.brain.books.cash
    await clock.sleep(2 * DAY)
    bench.when("Ledgers", lambda: kraken.account.post("rollover", "ZEUR", 0, "0.02") and None)

    await portfolio.watch()

    assert portfolio.brain.books.cash == cash
