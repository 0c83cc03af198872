"""The account as preflight and reconciliation see it."""

from decimal import Decimal

import pytest

from custom_components.magpie.engine.model.account import Balance, Key, MovementKind
from custom_components.magpie.engine.model.errors import VenueError, VenueRefusalError
from custom_components.magpie.engine.model.orders import OrderType
from custom_components.magpie.engine.model.outcomes import Cause
from custom_components.magpie.engine.model.time import DAY, HOUR, MINUTE
from tests.standins.kraken import TRADING, Fault

from .support import order, placed, traded


@pytest.mark.parametrize("camel_case", [False, True])
async def test_a_key_is_described_without_giving_anything_away(connect, kraken, camel_case):
    kraken.quirks.camel_case_key_info = camel_case
    wide = kraken.add_key(("withdraw-funds", *TRADING[:-1]), valid_until=2**31, query_from=5)

    good, bad = await connect().account.key(), await connect(wide).account.key()

    assert good == Key((), False, good.account)
    assert bad == Key(("Query ledger entries",), True, good.account, 2**31, True)
    assert kraken.account.iban[-4:] not in good.account
    kraken.account.iban = "AA00 TEST 0000 0002"
    assert (await connect().account.key()).account != good.account


@pytest.mark.parametrize(
    ("permissions", "fault", "expected"),
    [
        (TRADING, None, Key((), False)),
        (("withdraw-funds", *TRADING), None, Key((), True)),
        (TRADING, Fault.ERROR_BEFORE, Key((), None)),
        (TRADING, "EGeneral:Unknown method", Key((), None)),
        (TRADING[1:], None, Key(("Query funds",), None)),
    ],
)
async def test_without_key_info_the_key_is_probed(connect, kraken, permissions, fault, expected):
    kraken.quirks.has_key_info = False
    kraken.faults.add("WithdrawMethods", fault)
    account = connect(kraken.add_key(permissions)).account

    assert await account.key() == expected
    assert account.bad_key is None


async def test_a_bad_key_is_not_sent_again_at_once(exchange, account, kraken, clock):
    kraken.api_key.revoked = True
    for call in (account.key, account.balances, lambda: exchange.brain.place(order(clock))):
        with pytest.raises(VenueRefusalError) as raised:
            await call()
        assert raised.value.cause is Cause.VENUE_BAD_KEY

    assert (len(kraken.private.calls), account.bad_key) == (1, "EAPI:Invalid key")


@pytest.mark.parametrize(("key", "secret"), [("", ""), ("k", "abc"), ("k\n", "abcd"), ("k", "é")])
async def test_a_mistyped_key_is_never_sent(connect, kraken, key, secret):
    with pytest.raises(VenueRefusalError, match="mistyped"):
        await connect(key, secret).account.key()
    assert not kraken.private.calls


async def test_a_missing_permission_stops_only_the_calls_that_need_it(connect, kraken):
    account = connect(kraken.add_key(TRADING[:-1])).account
    for _ in range(2):
        with pytest.raises(VenueRefusalError, match="Permission denied"):
            await account.movements(0)

    assert len(kraken.calls("Ledgers")) == 1
    assert "Ledgers" in account.bad_key
    assert await account.balances()


@pytest.mark.parametrize("text", ["EGeneral:Temporary lockout", "EService:Throttled: 1799133300"])
async def test_a_long_block_is_sat_out(account, kraken, clock, text):
    kraken.faults.add("BalanceEx", text)
    for _ in range(2):
        with pytest.raises(VenueRefusalError) as raised:
            await account.balances()
        await clock.sleep(11 * MINUTE)

    assert (raised.value.cause, len(kraken.private.calls)) == (Cause.VENUE_RATE_LIMITED, 1)
    assert await account.balances()


async def test_calls_keep_within_the_counter_and_recover_from_a_full_one(connect, kraken):
    account = connect().account
    for _ in range(20):
        await account.movements(0)
    assert not kraken.private.refusals

    restarted = connect().account
    for _ in range(5):
        await restarted.movements(0)
    assert kraken.private.refusals == ["EAPI:Rate limit exceeded"]


async def test_a_read_is_tried_three_times(account, kraken):
    kraken.faults.add("BalanceEx", Fault.GARBLED_REPLY, 2)
    assert await account.balances()

    kraken.faults.add("BalanceEx", Fault.GARBLED_REPLY, 3)
    with pytest.raises(VenueError, match="could not be read"):
        await account.balances()


async def test_time_and_fees_are_the_venues(exchange, account, kraken, clock):
    kraken.quirks.clock_ahead = 90
    kraken.account.maker_fee, kraken.account.taker_fee = Decimal("0.22"), Decimal("0.38")

    assert await account.time() == clock.now() + 90
    fees = await account.fees(["BTC/EUR", "DOGE/EUR"])
    assert fees == exchange.prices.fees == (Decimal("0.0022"), Decimal("0.0038"))
    with pytest.raises(VenueRefusalError, match="does not list"):
        await account.fees(["NONE/EUR"])


@pytest.mark.parametrize("suffix", [False, True])
async def test_balances_go_by_everyday_names(account, kraken, suffix):
    kraken.quirks.rewards_suffix = suffix
    for coin in ("BTC", "DOGE", "SOL", "XTZ"):
        kraken.account.deposit(coin, 50)
    kraken.account.stake("SOL", 20)
    kraken.account.post("deposit", "EUR.HOLD", 7)
    kraken.owner_trades("DOGE/EUR", "sell", 30, limit=1)

    balances = await account.balances()

    assert balances == {
        "EUR": Balance(1000, 0, 7),
        "BTC": Balance(50),
        "DOGE": Balance(50, 30),
        "SOL": Balance(30, 0, 20),
        "XTZ": Balance(50),
    }
    assert balances["DOGE"].free == 20


@pytest.mark.parametrize("card_hold", [False, True])
async def test_the_ledger_explains_every_balance(venue, account, kraken, clock, card_hold):
    kraken.quirks.card_purchases_hold, kraken.quirks.page_size = card_hold, 4
    start = clock.now()
    kraken.account.deposit("EUR", 50, fee=1)
    ours = await traded(venue, order(clock))
    owners = kraken.owner_trades("SOL/EUR", "buy", 1)
    kraken.account.reward("SOL", "0.01")
    kraken.account.withdraw("EUR", 20)
    kraken.account.stake("SOL", 1)
    kraken.account.buy_by_card("BTC", "0.001", 61)

    lines = await account.movements(start)

    assert [(line.kind, line.venue_id, line.client_id) for line in lines[:8]] == [
        (MovementKind.DEPOSIT, None, None),
        *[(MovementKind.TRADE, ours.venue_id, ours.client_id)] * 2,
        *[(MovementKind.TRADE, owners.txid, None)] * 2,
        (MovementKind.REWARD, None, None),
        (MovementKind.WITHDRAWAL, None, None),
        (MovementKind.OTHER, None, None),
    ]
    for asset, balance in (await account.balances()).items():
        moved = sum(line.change for line in lines if line.asset == asset and not line.locked)
        assert balance.total == moved + (1000 if asset == "EUR" else 0)
    assert await account.movements(start) == lines
    assert len(kraken.calls("TradesHistory")) == 1


async def test_a_fill_that_was_looked_up_costs_no_further_calls(venue, account, kraken, clock):
    start = clock.now()
    buy = await traded(venue, order(clock))
    kraken.private.calls.clear()

    lines, (closed,) = await account.movements(start), await account.closed_orders(start, "")

    assert ({line.client_id for line in lines}, closed.report.fill) == ({buy.client_id}, buy.fill)
    assert [call.name for call in kraken.private.calls] == ["Ledgers", "ClosedOrders"]


@pytest.mark.parametrize("hidden", ["order", "trade"])
async def test_a_fresh_trade_of_ours_never_passes_for_the_owners(
    venue, account, kraken, clock, hidden
):
    await placed(venue, order(clock))
    if hidden == "order":
        kraken.quirks.read_lag = 30
    else:
        kraken.matching.trades.clear()

    with pytest.raises(VenueError):
        await account.movements(clock.now() - HOUR)


async def test_a_list_that_is_cut_short_is_an_error(account, kraken):
    kraken.quirks.has_cursors = kraken.quirks.has_offsets = False
    kraken.quirks.page_size = 1
    kraken.account.deposit("EUR", 1)

    with pytest.raises(VenueError, match="to its end"):
        await account.movements(0)


async def test_a_stop_from_last_week_is_among_todays_closed_orders(venue, account, kraken, clock):
    kraken.account.deposit("ETH", 1)
    stop = await placed(venue, order(clock, "sell", "stop", price=2300))
    kraken.owner_trades("BTC/EUR", "buy", "0.001", limit=100)

    listed = [(o.client_id, o.pair, o.kind, o.price) for o in await account.open_orders("")]
    assert set(listed) == {
        (stop.client_id, "ETH/EUR", OrderType.STOP, 2300),
        (None, "BTC/EUR", OrderType.LIMIT, 100),
    }

    await clock.sleep(7 * DAY)
    kraken.markets["ETH/EUR"].price = "2222.22"

    (fired,) = await account.closed_orders(clock.now(), stop.client_id[:8])
    assert fired.report.fill == (Decimal("0.04"), Decimal("88.8888"), Decimal("0.7111"))


@pytest.mark.parametrize("checks_funds", [False, True])
async def test_validating_places_nothing(account, kraken, clock, checks_funds):
    kraken.quirks.validate_checks_funds = checks_funds

    await account.validate(order(clock))
    with pytest.raises(VenueRefusalError, match="minimum"):
        await account.validate(order(clock, funds=1))

    assert not kraken.orders
