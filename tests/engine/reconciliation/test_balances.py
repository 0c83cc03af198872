"""Whatever else happens on the account, the books hold Magpie's money and nobody else's."""

import asyncio
from decimal import Decimal

import pytest

from custom_components.magpie.engine.execution.reconciliation.statement import OWNER_BALANCES
from custom_components.magpie.engine.model.errors import RefusalError, VenueError
from tests.engine.workbench import ONE_SLEEVE
from tests.standins.kraken import Fault

from .conftest import PLAIN, STOPS

BLOCKED = ("blocked", "unreconciled")


def ending(row):
    return row.outcome, row.cause


@pytest.mark.parametrize(
    "quirk", [{}, {"fees_in_coin": True}, {"rewards_suffix": True}, {"ledger_lag": 3}]
)
async def test_what_was_there_before_is_never_adopted_or_sold(live, quirk):
    vars(live.kraken.quirks).update(quirk)
    live.account.deposit("ETH", 2).time -= 60
    await live.start(sole=True)

    await live.decide("buy")
    await live.reconciler.reconcile()
    live.assert_true_books(ETH=2)
    await live.decide("sell", fraction=1)
    await live.reconciler.reconcile()

    live.assert_true_books(ETH=2)
    assert (live.books.buys, live.books.sells, live.books.funded) == (1, 1, 300)
    assert "drift" not in await live.kinds()


async def test_the_owners_own_doings_stay_out_of_the_books(live):
    await live.start()
    await live.decide("buy")
    live.account.deposit("EUR", 50)
    live.account.reward("ETH", Decimal("0.001"))
    live.kraken.owner_trades("ETH/EUR", "buy", "0.1")
    live.account.stake("ETH", Decimal("0.05"))
    live.account.buy_by_card("BTC", Decimal("0.001"), 60)
    live.account.withdraw("EUR", 100, fee=1)
    before = live.books.sleeves

    await live.watch()

    assert live.books.sleeves == before
    live.assert_true_books(EUR="396.999", ETH="0.051", BTC="0.001")
    assert live.findings.audit.owner.of("ETH") == Decimal("0.051")


async def test_on_a_sole_account_a_deposit_is_topped_up_once_for_everyone(live):
    await live.start(sole=True, arms={"rival": PLAIN})
    live.account.deposit("EUR", 51, fee=1)

    await live.watch()
    await live.reconciler.reconcile()
    await live.start(sole=True, arms={"rival": PLAIN})

    assert [trader.books.funded for trader in live.portfolio.traders] == [350] * 3
    live.assert_true_books()


async def test_a_deposit_that_was_topped_up_by_hand_is_not_topped_up_again(live):
    await live.start(sole=True)
    live.account.deposit("EUR", 50)

    await live.portfolio.funding.top_up(Decimal(30))
    await live.reconciler.reconcile()

    assert live.books.cash == 350
    live.assert_true_books()


async def test_a_top_up_is_limited_to_the_unassigned_cash_and_a_release_adds_to_it(live):
    await live.start()

    with pytest.raises(RefusalError, match=r"not_enough_unassigned.*700"):
        await live.portfolio.funding.top_up(Decimal("700.01"))
    await live.portfolio.funding.release(Decimal(100))
    await live.portfolio.funding.top_up(Decimal(800))
    await live.reconciler.reconcile()

    live.assert_true_books(EUR=0)


async def test_cash_that_the_owners_order_holds_cannot_be_topped_up(live):
    await live.start()
    live.kraken.owner_trades("ETH/EUR", "buy", "0.3", limit=2000)

    with pytest.raises(RefusalError, match="not_enough_unassigned"):
        await live.portfolio.funding.top_up(Decimal(101))
    await live.portfolio.funding.top_up(Decimal(90))


async def test_a_withdrawal_beyond_the_unassigned_cash_is_no_loss(live):
    await live.start(arms={"rival": PLAIN})
    live.account.withdraw("EUR", 759, fee=1)

    assert ending(await live.decide("buy", fraction=1)) == BLOCKED
    await live.watch()

    live.assert_true_books(EUR=0)
    assert (live.books.cash, live.books["all"].mark, live.books.growth(Decimal(240))) == (
        240,
        240,
        1,
    )
    assert live.portfolio.traders[1].books.funded < 241
    assert (await live.decide("buy", fraction=1)).outcome == "traded"


@pytest.mark.parametrize(("asset", "crumb"), [("ZEUR", "-0.0003"), ("XETH", "-0.00000002")])
async def test_rounding_is_absorbed_as_a_drift_entry(live, asset, crumb):
    await live.start()
    await live.decide("buy")
    live.account.balances[asset] += Decimal(crumb)

    await live.watch()
    await live.reconciler.reconcile()

    live.assert_true_books()
    assert (await live.kinds()).count("drift") == 1
    assert live.findings.audit.owner.drift == {asset[1:]: Decimal(crumb)}


async def test_a_crumb_that_the_owner_took_does_not_block_the_sale_of_the_rest(live):
    await live.start()
    await live.decide("buy")
    live.account.withdraw("ETH", Decimal("0.000002"))

    await live.watch()

    assert (await live.decide("sell", fraction=1)).outcome == "traded"
    assert live.findings.audit.owner.drift == {"ETH": Decimal("-0.000002")}
    live.assert_true_books()


async def test_coins_that_the_owner_sold_block_their_sale_until_the_repair(live):
    live.kraken.quirks.stops_hold_coins = False
    await live.start(PLAIN + STOPS)
    await live.decide("buy", "BTC", 0.25)
    await live.decide("buy")
    held = live.held("ETH")
    live.kraken.owner_trades("ETH/EUR", "sell", "0.02")

    assert ending(await live.decide("sell", fraction=1)) == BLOCKED
    assert ending(await live.decide("buy", "BTC")) == BLOCKED
    assert (await live.decide("sell", "BTC", 1)).outcome == "traded"
    assert live.problems["books_differ"]["sides"] == (
        f"- ETH: the books hold {held.normalize()}, but the exchange holds "
        f"{(held - Decimal('0.02')).normalize()}. Your own trades or withdrawals took 0.02."
    )
    with pytest.raises(RefusalError, match="unreconciled"):
        await live.portfolio.funding.top_up(Decimal(1))
    mids = live.portfolio.market.mids
    growth = live.books.growth(live.books.equity(mids))
    await live.reconciler.accept(live.findings.differences)

    live.assert_true_books(EUR="749.6")
    assert live.books.growth(live.books.equity(mids)) == pytest.approx(growth)
    assert [order.volume for order in live.kraken.open_orders] == [held - Decimal("0.02")]


async def test_putting_back_what_was_taken_clears_the_repair(live):
    await live.start()
    await live.decide("buy")
    live.account.withdraw("ETH", Decimal("0.01"))
    await live.watch()
    shown = live.findings.differences
    assert list(live.problems) == ["books_differ"]

    live.account.deposit("ETH", Decimal("0.01"))
    await live.reconciler.accept(shown)

    live.assert_true_books()
    assert "withdrawal" not in await live.kinds()


@pytest.mark.parametrize(("gap", "cash", "owners"), [(-40, 260, 700), (40, 300, 740)])
async def test_what_the_ledger_does_not_explain_never_comes_from_the_owner(live, gap, cash, owners):
    await live.start()
    live.account.balances["ZEUR"] += gap

    assert ending(await live.decide("buy")) == BLOCKED
    assert "does not explain 40" in live.problems["books_differ"]["sides"]
    await live.reconciler.accept(live.findings.differences)

    assert live.books.cash == cash
    live.assert_true_books(EUR=owners)


async def test_a_repair_books_only_what_it_showed(live):
    await live.start()
    live.account.balances["ZEUR"] -= 40
    await live.watch()
    live.account.balances["ZEUR"] -= 40

    with pytest.raises(RefusalError, match="account_changed"):
        await live.reconciler.accept(live.findings.differences)
    assert live.books.cash == 300


async def test_a_fill_that_is_not_booked_yet_is_no_difference(live):
    await live.start(PLAIN + STOPS)
    await live.decide("buy")
    live.kraken.markets["ETH/EUR"].price = 2000

    await live.portfolio.funding.top_up(Decimal(10))
    assert live.problems == {}
    assert live.books.sells == 0
    await live.reconciler.reconcile()

    assert live.books.sells == 1
    live.assert_true_books(EUR=690)


async def test_fills_that_tear_every_reading_are_no_difference(live):
    await live.start()

    def trade_after_the_balances(name):
        if name == "BalanceEx":
            traded.clear()
        elif name == "Ledgers" and not traded:
            traded.append(live.kraken.owner_trades("ETH/EUR", "buy", "0.01"))

    traded, live.kraken.faults.choose = [], trade_after_the_balances
    with pytest.raises(VenueError, match="kept changing"):
        await live.reconciler.reconcile()

    assert (live.problems, live.findings.differences) == ({}, ())


async def test_without_balances_nothing_is_bought_but_a_sale_goes_out(live):
    await live.start()
    await live.decide("buy")
    live.kraken.faults.choose = lambda name: Fault.ERROR_BEFORE if name == "BalanceEx" else None

    assert ending(await live.decide("buy")) == BLOCKED
    assert live.problems == {}
    assert (await live.decide("sell")).outcome == "traded"
    assert list(live.problems) == ["account_unreadable"]
    with pytest.raises(VenueError):
        await live.reconciler.reconcile()

    # After a restart the books could be those of a backup.
    await live.start()
    assert ending(await live.decide("sell")) == BLOCKED
    live.kraken.faults.choose = lambda name: None
    await live.watch()
    live.assert_true_books()


async def test_a_quiet_watch_costs_one_call_and_no_write(live):
    await live.start()
    await live.decide("buy")
    await live.reconciler.reconcile()
    calls, stored = len(live.kraken.private.calls), live.portfolio.state.of()[OWNER_BALANCES]

    await live.watch()

    assert [call.name for call in live.kraken.private.calls[calls:]] == ["BalanceEx"]
    assert live.portfolio.state.of()[OWNER_BALANCES] is stored


async def test_a_key_that_can_withdraw_halts_the_next_start(live):
    await live.start()
    await live.decide("buy")
    fit = live.kraken.api_key.permissions
    live.kraken.api_key.permissions = (*fit, "withdraw-funds")

    await live.start()
    assert live.portfolio.halt.reason == "key_can_withdraw"
    assert list(live.problems) == ["key_can_withdraw"]
    await live.portfolio.halt.resume()
    assert ending(await live.decide("sell")) == ("blocked", "halted")
    assert live.portfolio.halt.reason == "key_can_withdraw"
    assert len(live.kraken.orders) == 1

    live.kraken.api_key.permissions = fit
    await live.watch()
    assert live.problems == {}


async def test_a_permission_that_is_given_back_needs_no_new_key(live):
    fit = live.kraken.api_key.permissions
    live.kraken.api_key.permissions = fit[:-1]
    live.kraken.api_key.valid_until = int(live.clock.now()) + 86_400
    await live.start()
    assert live.problems["key_lacks_permission"] == {"detail": "Query ledger entries"}
    assert live.problems["key_expiring"] == {"date": "2027-01-06"}

    live.kraken.api_key.permissions, live.kraken.api_key.valid_until = fit, 0
    await live.watch()

    live.assert_true_books()
    assert (await live.decide("buy")).outcome == "traded"


async def test_a_key_that_may_no_longer_trade_is_reported(live):
    await live.start()
    live.kraken.api_key.permissions = (
        "query-funds",
        "query-ledger",
        "query-open-trades",
        "query-closed-trades",
    )

    assert ending(await live.decide("buy")) == ("failed", "venue_bad_key")
    await live.watch()

    assert "exchange_bad_key" in live.problems


async def test_sleeves_that_trade_at_once_raise_no_false_alarm(live):
    live.kraken.quirks.ledger_lag = live.kraken.quirks.read_lag = 2
    await live.start("feeds: []\n" + STOPS)
    began = []
    live.portfolio.events.listen(lambda event: began.append(getattr(event, "problem", None)))

    for action in ("buy", "sell", "buy"):
        await asyncio.gather(
            live.decide(action), live.reconciler.reconcile(), return_exceptions=True
        )
    await live.watch()

    assert min(live.books.buys, live.books.sells) > 0
    assert "books_differ" not in [problem.kind for problem in began if problem]
    live.assert_true_books()


async def test_liquidating_ends_a_working_limit_and_sells_what_it_bought(live):
    await live.start("feeds: []\n" + ONE_SLEEVE)
    buying = asyncio.create_task(live.decide("buy"))
    while not live.kraken.orders:  # noqa: ASYNC110 - the stand-in has no event
        await asyncio.sleep(0)
    live.kraken.fill(live.kraken.orders[0], Decimal("0.01"))

    (row,) = await live.portfolio.liquidation.run()
    await buying

    assert (row.fill.volume, live.held("ETH"), live.kraken.open_orders) == (Decimal("0.01"), 0, [])
    live.assert_true_books()


async def test_a_revoked_key_is_reported_and_seldom_tried_again(live):
    await live.start()
    live.kraken.api_key.revoked = True
    await live.watch()
    calls = len(live.kraken.private.calls)

    await live.watch()

    assert ending(await live.decide("buy")) == ("failed", "venue_bad_key")
    assert "exchange_bad_key" in live.problems
    assert len(live.kraken.private.calls) == calls + 1


async def sell_magpies_and_buy_more(live):
    held = live.held("BTC")
    live.kraken.owner_trades("BTC/EUR", "sell", held)
    await live.clock.sleep(3600)
    live.kraken.owner_trades("BTC/EUR", "buy", "0.006")
    return held


@pytest.mark.parametrize("restored", [False, True])
async def test_coins_that_the_owner_bought_later_never_stand_in_for_magpies(live, restored):
    live.kraken.quirks.stops_hold_coins = False
    await live.start(PLAIN + STOPS)
    await live.decide("buy", "BTC")
    await live.back_up()
    held = await sell_magpies_and_buy_more(live)
    if restored:
        await live.restore()

    await live.start(PLAIN + STOPS)
    await live.portfolio.halt.resume()

    assert f"took {held.normalize()}" in live.problems["books_differ"]["sides"]
    assert "0.006 is yours" in live.problems["books_differ"]["sides"]
    assert ending(await live.decide("sell", "BTC", 1)) == BLOCKED
    assert live.kraken.open_orders == []
    await live.reconciler.accept(live.findings.differences)
    assert (live.held("BTC"), live.account.balance("BTC")) == (0, Decimal("0.006"))
    assert list(live.problems) == ["confirm_books"] * restored


async def test_the_owner_may_replace_what_was_taken_from_their_own_coins(live):
    await live.start()
    await live.decide("buy", "BTC")
    held = await sell_magpies_and_buy_more(live)
    await live.watch()

    await live.reconciler.accept(live.findings.differences, make_good=True)

    assert (live.held("BTC"), live.problems) == (held, {})
    assert live.findings.audit.owner.of("BTC") == Decimal("0.006") - held


@pytest.mark.parametrize("arrives", ["deposit", "reward"])
async def test_other_coins_that_arrive_later_stay_the_owners_too(live, arrives):
    await live.start()
    await live.decide("buy")
    live.account.withdraw("ETH", live.held("ETH"))
    getattr(live.account, arrives)("ETH", 1)

    assert ending(await live.decide("sell")) == BLOCKED


async def test_a_later_deposit_does_not_undo_a_withdrawal_that_nobody_saw(live):
    await live.start()
    live.account.withdraw("EUR", 900)
    await live.clock.sleep(3600)
    live.account.deposit("EUR", 500)

    await live.start()

    assert live.books.cash == 100
    live.assert_true_books(EUR=500)


async def test_an_arms_order_does_not_hold_up_a_withdrawal(live):
    await live.start(arms={"rival": PLAIN})
    arm, filled = live.portfolio.traders[1], asyncio.Event()
    paper = live.portfolio.setup.exchange.paper
    place = paper.place

    async def slow_place(order, *rest):
        if order.trader == "rival":
            await filled.wait()
        return await place(order, *rest)

    paper.place = slow_place
    buying = asyncio.create_task(live.decide("buy"))
    while not live.books.buys or live.portfolio.brain.parent_orders:  # noqa: ASYNC110 - it has no event
        await asyncio.sleep(0)
    try:
        await live.portfolio.funding.release(Decimal(100))
    finally:
        filled.set()
        await buying
    await live.watch()

    live.assert_true_books(EUR=800)
    assert arm.books.buys == 1
    assert float(arm.books.funded) == pytest.approx(200, abs=1)
