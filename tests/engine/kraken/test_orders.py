"""Whatever Kraken does with an order, the diary says so and the books stay true."""

from decimal import Decimal

import pytest

from custom_components.magpie.engine.execution.gateway import tag
from custom_components.magpie.engine.model.outcomes import Cause, Outcome
from custom_components.magpie.engine.model.state import TAG
from custom_components.magpie.engine.model.time import MINUTE
from tests.engine.workbench import of
from tests.standins.kraken import Fault
from tests.standins.models import answer

TWO_SLEEVES = "sleeves: [{name: a, every: 6h, horizon: 3d}, {name: b, every: 6h, horizon: 3d}]\n"


def set_price(kraken, price):
    kraken.markets["ETH/EUR"].price = price


async def test_the_id_tells_the_portfolio_and_the_sleeve(bench, kraken):
    portfolio = await bench.open("market")
    await bench.trade("buy")

    assert kraken.orders[0].client_id[:16] == portfolio.state.of()[TAG] + tag("all")


async def test_the_fallback_is_sized_from_the_final_fill(bench, kraken):
    await bench.open()
    await bench.trade("buy")
    held = kraken.account.balance("ETH")
    kraken.quirks.cancel_lag = 6
    bench.when("CancelOrder", lambda: kraken.fill(kraken.open_orders[0], Decimal("0.02")))

    row = await bench.trade("sell", 1)

    assert (row.outcome, row.cause, row.fill.volume) == (Outcome.TRADED, None, held)
    assert kraken.orders[-1].volume == held - Decimal("0.02")
    bench.assert_true_books()


async def test_a_buy_does_not_chase_the_price(bench, kraken):
    await bench.open()
    bench.when("CancelOrder", lambda: set_price(kraken, 2551))

    row = await bench.trade("buy")

    assert (row.outcome, row.cause, bench.sent) == (Outcome.UNFILLED, Cause.PRICE_MOVED, ["limit"])


@pytest.mark.parametrize("refused", [False, True])
@pytest.mark.parametrize(
    ("style", "outcome"), [("maker_only", Outcome.UNFILLED), ("maker_then_market", Outcome.TRADED)]
)
async def test_a_post_only_that_would_cross(bench, kraken, refused, style, outcome):
    kraken.quirks.post_only_errors = refused
    await bench.open(style)
    bench.when("AddOrder", lambda: set_price(kraken, 2490))

    assert (await bench.trade("buy")).outcome is outcome
    bench.assert_true_books()


async def test_all_of_a_sleeves_cash_can_be_spent_without_overdrawing_it(bench, kraken):
    await bench.open("maker_only")
    bench.when("QueryOrders", lambda: kraken.fill(kraken.open_orders[0]))

    row = await bench.trade("buy", 1)

    assert Decimal("299.99") < row.fill.cost + row.fill.fee <= 300
    bench.assert_true_books()


@pytest.mark.parametrize(
    ("mode", "cause", "words"),
    [
        ("cancel_only", Cause.VENUE_CLOSED, "cancel_only"),
        ("post_only", Cause.VENUE_CLOSED, "post_only"),
        ("maintenance", Cause.ORDER_LOST, "maintenance"),
    ],
)
async def test_a_closed_market_is_a_failure_that_names_itself(bench, kraken, mode, cause, words):
    await bench.open()
    kraken.mode = mode

    row = await bench.trade("buy")

    assert (row.outcome, row.cause) == (Outcome.FAILED, cause)
    assert words in row.message


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("EOrder:Rate limit exceeded", Cause.VENUE_RATE_LIMITED),
        ("EAPI:Invalid key", Cause.VENUE_BAD_KEY),
        ("EAPI:Invalid nonce", Cause.ORDER_LOST),
        (Fault.DROP_REQUEST, Cause.ORDER_LOST),
    ],
)
async def test_an_order_that_did_not_arrive_fails_and_frees_its_funds(bench, kraken, fault, cause):
    portfolio = await bench.open("market")
    kraken.faults.add("AddOrder", fault)

    row = await bench.trade("buy")

    assert (row.outcome, row.cause, len(kraken.calls("AddOrder"))) == (Outcome.FAILED, cause, 1)
    assert portfolio.brain.free_cash("all") == 300


async def test_an_unknown_order_blocks_its_sleeve_until_it_is_settled(bench, kraken, workbench):
    portfolio = await bench.open("market")
    bench.when("QueryOrders", lambda: setattr(kraken.private, "down", True) or Fault.ERROR_BEFORE)

    row = await bench.trade("buy")

    assert (row.cause, row.message) == (Cause.ORDER_UNKNOWN, "Kraken answered with HTTP 502.")
    assert portfolio.brain.free_cash("all") == 150
    assert (await bench.trade("buy")).cause is Cause.ORDER_PENDING

    kraken.private.down = False
    await (await bench.open("market")).watch()

    assert (await workbench.diary())[0].outcome is Outcome.TRADED
    bench.assert_true_books()


async def test_a_key_revoked_mid_order_stops_the_polling(bench, kraken, clock):
    portfolio = await bench.open()
    bench.when("QueryOrders", lambda: setattr(kraken.api_key, "revoked", True))

    row = await bench.trade("buy")
    await clock.sleep(5 * MINUTE)
    await portfolio.watch()

    assert (row.cause, row.message) == (Cause.ORDER_UNKNOWN, "EAPI:Invalid key")
    assert kraken.private.refusals == ["EAPI:Invalid key"] * 3
    assert [order.status for order in kraken.orders] == ["expired"]


async def test_an_order_that_meets_the_accounts_own_is_unfilled_and_says_why(bench, kraken):
    await bench.open("market")
    await bench.trade("buy")
    owners = kraken.owner_trades("ETH/EUR", "buy", "0.01", limit=2500)

    row = await bench.trade("sell", 1)

    assert (row.outcome, row.message) == (Outcome.UNFILLED, "Self trade prevention")
    assert owners.status == "open"
    bench.assert_true_books()


async def test_a_stop_that_is_cancelled_at_once_is_not_taken_for_protection(bench, kraken, clock):
    portfolio = await bench.open("market", stops=True)
    await bench.trade("buy")
    kraken.owner_cancels(kraken.open_orders[0])
    set_price(kraken, 2200)
    kraken.owner_trades("ETH/EUR", "buy", "0.01", limit=2200)
    await clock.sleep(5 * MINUTE)

    await portfolio.watch()

    assert not portfolio.stops.of(portfolio.brain)
    assert "unprotected" in [problem.kind for problem in portfolio.problems.current]


async def test_two_sleeves_on_opposite_sides_of_a_pair(bench, kraken, workbench, clock):
    portfolio = await bench.open(sleeves=TWO_SLEEVES)
    await portfolio.cycle()
    await bench.trade("buy")
    workbench.stand_ins.models.script += [answer(side, "ETH/EUR", 0.5) for side in ("sell", "buy")]

    rows = of(await portfolio.cycle(force=True))

    assert {row.side for row in rows} == {"sell", "buy"}
    for row in rows:
        assert row.outcome is Outcome.TRADED or row.message == "Self trade prevention"
    bench.assert_true_books()


async def test_the_arms_pay_the_accounts_own_fees(bench, kraken, workbench):
    kraken.account.maker_fee = kraken.account.taker_fee = Decimal("0.1")
    portfolio = await bench.open()
    await portfolio.setup.exchange.account.fees(["ETH/EUR"])

    fill = of(await portfolio.cycle(), "hodler")[0].fill

    assert round(fill.fee / fill.cost, 6) == Decimal("0.001")
    assert not kraken.orders
