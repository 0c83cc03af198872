"""A database that is older than the account is noticed, and brought up to date."""

from decimal import Decimal
from math import inf

import pytest

from custom_components.magpie.engine.adapters.sqlite.exports import EXPORTS, Selection
from custom_components.magpie.engine.model.errors import JournalError, RefusalError
from tests.engine.kraken.support import open_live, order, own_client_id
from tests.engine.workbench import START, state_of

from .conftest import AT_MARKET, PLAIN, STOPS

WITH_VAULT = (
    AT_MARKET
    + STOPS
    + (
        "skim: 0.5\nsleeves: [{name: swing, share: 1, every: 6h, horizon: 3d},"
        " {name: vault, share: 0, every: month, horizon: 365d}]\n"
    )
)


def balances(books):
    return {
        name: (book.cash, {pair: held.volume for pair, held in book.holdings.items()})
        for name, book in books.sleeves.items()
    }


async def test_a_backup_from_before_a_skim_a_vault_buy_and_a_new_stop(live):
    await live.start(WITH_VAULT)
    await live.decide("buy", fraction=1, sleeve="swing")
    await live.back_up()
    live.kraken.markets["ETH/EUR"].price = 4000
    await live.decide("sell", fraction=0.5, sleeve="swing")
    await live.decide("buy", "BTC", 0.5, sleeve="vault")
    true, marks = balances(live.books), [book.mark for book in live.books.sleeves.values()]
    stops, sent = live.kraken.open_orders, len(live.kraken.orders)
    assert len(stops) == 2

    await live.restore()
    await live.start(WITH_VAULT)
    assert "unknown_orders" in live.problems
    for refused in (live.portfolio.halt.resume(), live.portfolio.liquidation.run()):
        with pytest.raises(RefusalError):
            await refused
    plan = await live.replay()

    assert (plan.transferred > 0, plan.topped_up) == (True, 0)
    live.assert_true_books()
    assert live.portfolio.halt.on
    assert (live.kraken.open_orders, len(live.kraken.orders)) == (stops, sent)
    adopted = live.portfolio.stops.of(live.portfolio.brain)
    assert {stop.venue_id for stop in adopted} == {stop.txid for stop in stops}
    # The next turn skims the part that the vault had not spent.
    await live.portfolio.halt.resume()
    await live.decide("hold", sleeve="swing")
    for name, (cash, coins) in balances(live.books).items():
        assert (cash, coins) == (pytest.approx(true[name][0]), true[name][1])
    assert [book.mark for book in live.books.sleeves.values()] == pytest.approx(marks)
    replayed = [row for row in await live.workbench.diary() if "Replayed" in row.message]
    assert [(row.sleeve, row.side) for row in replayed] == [("swing", "sell"), ("vault", "buy")]

    await live.start(WITH_VAULT)
    live.assert_true_books()


@pytest.mark.parametrize("deposit", [False, True])
async def test_a_lost_top_up_is_booked_once(live, deposit):
    await live.start(sole=deposit)
    await live.back_up()
    if deposit:
        live.account.deposit("EUR", 200)
        await live.watch()
    else:
        await live.portfolio.funding.top_up(Decimal(200))
    spent = sum((await live.decide("buy", fraction=0.9)).fill[1:])

    await live.restore()
    await live.start(sole=deposit)
    plan = await live.replay()

    assert plan.topped_up == (200 if deposit else spent - 300)
    live.assert_true_books(EUR=700 if deposit else 1000 - spent)
    assert len({trader.books.funded for trader in live.portfolio.traders}) == 1


@pytest.mark.parametrize(("transfer", "funded"), [(True, 300), (False, 450)])
async def test_orders_of_sleeves_that_were_changed_since(live, transfer, funded):
    two = "sleeves: [{name: all, every: 6h, horizon: 3d}, {name: b, every: 6h, horizon: 3d}]\n"
    await live.start(AT_MARKET + two)
    await live.decide("buy", "BTC", 0.5, sleeve="b")
    await live.back_up()
    await live.start()
    await live.decide("sell", "BTC", 1)
    await live.decide("buy", fraction=1)

    await live.restore()
    await live.start(AT_MARKET + two)
    await live.replay(transfer)

    assert live.held("BTC") == 0
    assert (live.books.funded > 300) == (funded > 300)
    live.assert_true_books(EUR=1000 - live.books.funded)


async def test_a_stop_that_fired_after_the_backup_is_replayed_as_a_stop(live):
    await live.start(PLAIN + STOPS)
    await live.back_up()
    await live.decide("buy")
    live.kraken.markets["ETH/EUR"].price = 2000

    await live.restore()
    await live.start(PLAIN + STOPS)
    await live.replay()

    assert (await live.workbench.diary(outcome="traded"))[-1].origin == "stop"
    live.assert_true_books()


async def test_a_stop_that_was_raised_after_the_backup_keeps_its_level(live):
    await live.start(PLAIN + STOPS)
    await live.decide("buy")
    live.kraken.open_orders[0].price = Decimal(2400)

    await live.start(PLAIN + STOPS)

    assert [stop.price for stop in live.portfolio.stops.of(live.portfolio.brain)] == [2400]


async def test_a_second_copy_halts_this_one_before_its_order_leaves(live):
    await live.start()
    other = open_live(live.clock, live.kraken.key, live.kraken.secret)
    client_id = own_client_id(live.portfolio, "all")
    await other.brain.place(order(live.clock, kind="limit", price=2400, client_id=client_id))
    await other.close()
    await live.clock.sleep(60)

    row = await live.decide("buy")

    assert (row.outcome, row.cause, len(live.kraken.orders)) == ("blocked", "halted", 1)
    with pytest.raises(RefusalError, match="orders_working"):
        await live.replay()
    # The lock outlasts a restart, and the plan is void once more has happened.
    live.kraken.fill(live.kraken.orders[0])
    await live.start()
    plan = await live.reconciler.plan_replay(transfer=True)
    with pytest.raises(RefusalError, match="account_changed"):
        await live.reconciler.replay(plan._replace(steps=[]), transfer=True)
    await live.replay()
    assert live.held("ETH") == Decimal("0.04")
    live.assert_true_books()


async def test_coins_that_both_copies_sold_show_as_a_difference(live):
    live.account.deposit("ETH", 1)
    await live.start()
    await live.decide("buy")
    await live.decide("sell", fraction=1)
    other = open_live(live.clock, live.kraken.key, live.kraken.secret)
    client_id = own_client_id(live.portfolio, "gone")
    await other.brain.place(order(live.clock, "sell", client_id=client_id))
    await other.close()
    cash = live.books.cash
    await live.watch()

    await live.replay()

    wanted = Selection("brain", {}, 0, inf)
    _, *fills = await live.workbench.database.read(lambda db: list(EXPORTS["fills"](db, wanted)))
    assert [fill[-1] for fill in fills] == [order.txid for order in live.kraken.orders]
    assert [each.unexplained for each in live.findings.differences] == [Decimal("99.2")]
    await live.reconciler.accept(live.findings.differences)
    assert live.books.cash == cash
    live.assert_true_books(ETH="0.96", EUR="799.2")


async def test_a_position_opened_after_the_backup_does_not_inherit_the_old_stop(live):
    ether = live.kraken.markets["ETH/EUR"]
    await live.start(PLAIN + STOPS)
    await live.decide("buy")
    await live.back_up()
    await live.decide("sell", fraction=1)
    ether.price = 2000
    await live.watch()
    await live.decide("buy")
    (stop,) = live.kraken.open_orders

    await live.restore()
    await live.start(PLAIN + STOPS)
    await live.replay()
    await live.start(PLAIN + STOPS)

    assert (live.kraken.open_orders, stop.price) == ([stop], 1840)
    live.assert_true_books()


@pytest.mark.parametrize("price", [2500, 2000])
async def test_a_stop_that_came_back_after_the_backup_is_left_as_it_is(live, price):
    await live.start(PLAIN + STOPS)
    await live.decide("buy")
    await live.portfolio.stops.cancel(live.portfolio.brain)
    await live.back_up()
    if price == 2500:
        await live.portfolio.stops.restore(live.portfolio.brain)
    else:
        live.kraken.markets["ETH/EUR"].price = price
        await live.watch()
        await live.decide("buy")
    (stop,) = live.kraken.open_orders

    await live.restore()
    await live.start(PLAIN + STOPS)
    await live.replay()

    assert (live.kraken.open_orders, stop.price) == ([stop], price * Decimal("0.92"))
    live.assert_true_books()


async def test_a_partial_profit_taken_after_the_backup_is_not_taken_again(live):
    strategy = PLAIN + "risk: {partial_take_profit: {at: 0.05, fraction: 0.5}}\n"
    await live.start(strategy)
    await live.decide("buy")
    await live.back_up()
    live.kraken.markets["ETH/EUR"].price = 2700
    await live.watch()

    await live.restore()
    await live.start(strategy)
    await live.replay()
    await live.portfolio.halt.resume()
    await live.start(strategy)

    assert [order.side for order in live.kraken.orders] == ["buy", "sell"]


async def figures(live, field):
    return [view[field] for view in (await state_of(live.portfolio))["traders"]]


def keep_past_prices_flat(live):
    """The stand-in's usual candles know nothing of its ticker."""
    for market in live.kraken.markets.values():
        for minutes in (1, 5, 15):
            times = range(int(START) - 3600, int(START) + 6 * 3600, minutes * 60)
            market.candles[minutes] = [(time, *[float(market.price)] * 4, 1) for time in times]


async def test_a_deposit_is_replayed_at_its_time(live):
    keep_past_prices_flat(live)
    await live.start(sole=True)
    await live.back_up()
    await live.decide("buy", fraction=1)
    live.account.deposit("EUR", 600)
    await live.watch()
    await live.decide("buy", "BTC", 0.3)
    await live.clock.sleep(86_400)
    live.kraken.markets["ETH/EUR"].price = 2250
    await live.watch()
    true = await figures(live, "return_pct")

    await live.restore()
    await live.start(sole=True)
    await live.replay()

    assert (await figures(live, "return_pct")) == pytest.approx(true, abs=0.1)
    live.assert_true_books()


async def test_a_rebuild_keeps_the_hodlers_past(live):
    keep_past_prices_flat(live)
    await live.start(arms={"rival": PLAIN}, watch=False)
    await live.portfolio.watch()
    await live.decide("buy")
    await live.decide("buy", "BTC", 0.1)
    await live.clock.sleep(86_400)
    live.kraken.markets["ETH/EUR"].price = 2750
    await live.watch()
    true = (await figures(live, "vs_hodl_pct"))[0]

    await live.lose_database()
    await live.start(arms={"rival": PLAIN})
    await live.replay()
    await live.portfolio.halt.resume()
    await live.decide("hold")

    assert (await figures(live, "vs_hodl_pct")) == pytest.approx([true, 0, 0], abs=0.1)


async def test_a_rebuild_follows_deposits_and_leaves_the_owners_coins(live):
    live.account.deposit("EUR", 40).time -= 60
    await live.start(sole=True)
    await live.decide("buy", "BTC")
    await live.watch()
    live.account.withdraw("BTC", live.held("BTC"))
    await live.watch()
    await live.reconciler.accept(live.findings.differences)
    live.account.buy_by_card("BTC", Decimal("0.006"), 400)
    await live.watch()
    live.account.deposit("EUR", 200)
    await live.watch()
    cash = live.books.cash

    await live.lose_database()
    await live.start(sole=True)
    await live.replay()

    assert (live.held("BTC"), live.books.cash) == (0, cash)
    live.assert_true_books(EUR=740, BTC="0.006")


@pytest.mark.parametrize("traded", [False, True])
async def test_rebuilt_books_hold_no_more_than_the_owner_confirms(live, traded):
    await live.start()
    if traded:
        await live.decide("buy")
    await live.portfolio.funding.release(Decimal(100))
    cash = live.books.cash

    await live.lose_database()
    await live.start()
    with pytest.raises(RefusalError, match="halt_locked"):
        await live.portfolio.halt.resume()
    for too_much in ({"EUR": 1001}, {"ETH": 1}):
        with pytest.raises(RefusalError, match="more_than_possible"):
            await live.replay(**too_much)
    await live.replay(EUR=cash)

    live.assert_true_books(EUR=800)
    await live.portfolio.halt.resume()


@pytest.mark.parametrize("backed_up", ["before the buy", "after the buy"])
async def test_a_stop_that_was_cancelled_after_the_backup_stays_cancelled(live, backed_up):
    await live.start(PLAIN + STOPS)
    await live.back_up()
    await live.decide("buy")
    if backed_up == "after the buy":
        await live.back_up()
    await live.watch()
    await live.portfolio.stops.cancel(live.portfolio.brain)

    await live.restore()
    await live.start(PLAIN + STOPS, watch=False)
    await live.watch()
    await live.replay()
    await live.portfolio.halt.resume()
    await live.watch()

    assert (live.kraken.open_orders, list(live.problems)) == ([], ["stop_cancelled"])
    await live.portfolio.stops.restore(live.portfolio.brain)
    await live.reconciler.reconcile()
    assert [stop.price for stop in live.kraken.open_orders] == [live.kraken.orders[1].price]


async def test_a_deposit_is_replayed_before_the_backups_own_stop_that_fired_later(live):
    keep_past_prices_flat(live)
    await live.start(PLAIN + STOPS, sole=True)
    await live.decide("buy", fraction=1)
    await live.back_up()
    live.account.deposit("EUR", 600)
    await live.watch()
    await live.decide("buy", "BTC", 0.3)
    await live.clock.sleep(86_400)
    live.kraken.markets["ETH/EUR"].price = 2250
    await live.watch()
    true = await figures(live, "return_pct")

    await live.restore()
    await live.start(PLAIN + STOPS, sole=True)
    await live.replay()

    assert (await figures(live, "return_pct")) == pytest.approx(true, abs=0.1)


@pytest.mark.parametrize("writes", [1, 3, 4, 7])
async def test_a_rebuild_that_is_cut_short_is_finished_by_the_next(live, writes):
    await live.start(sole=True)
    await live.decide("buy")
    await live.watch()
    live.account.deposit("EUR", 200)
    await live.watch()
    await live.decide("buy", "BTC", 1)
    await live.lose_database()
    await live.start(sole=True)
    write, left = live.workbench.database.write, iter(range(writes))

    async def failing_write(records):
        if next(left, None) is None:
            raise JournalError("database_unwritable", "The disk is full.")
        await write(records)

    live.workbench.database.write = failing_write
    with pytest.raises(JournalError):
        await live.replay()
    await live.start(sole=True)
    await live.replay()

    assert [trader.books.funded for trader in live.portfolio.traders] == [500, 500]
    live.assert_true_books()
