"""A model's answer goes through the whole pipeline, over HTTP and onto disk."""

import asyncio
from decimal import Decimal

from aiohttp import web
import pytest

from custom_components.magpie.engine.adapters.sqlite.diary import attempts_of
from tests.standins.models import answer

from .workbench import ONE_SLEEVE, endings, of

AT_MARKET = ONE_SLEEVE + "orders: market\n"
HOUR = 3600


async def test_the_first_cycle_runs_every_sleeve_once(workbench, stand_ins):
    portfolio = await workbench.open()

    first, second = await asyncio.gather(portfolio.cycle(), portfolio.cycle())

    assert {row.sleeve: (row.outcome, row.cause) for row in of(first)} == {
        "swing": ("held", None),
        "fortnight": ("held", None),
        "quarter": ("held", None),
        "vault": ("blocked", "empty_sleeve"),
    }
    assert second == []
    assert sorted(asked.model for asked in stand_ins.models.asked) == ["deep", "fast", "fast"]
    assert endings(first, "hodler") == [("traded", None)] * 2


async def test_a_buy_pays_its_fee_on_top_and_survives_a_restart(workbench, stand_ins):
    stand_ins.models.reply = answer("buy", "BTC/EUR", 0.5, reason="Breaking out.")
    portfolio = await workbench.open(AT_MARKET)

    (row,) = of(await portfolio.cycle())

    # 150 / 1.008 / 60000.1, rounded down to the lot.
    assert row.fill == (Decimal("0.00248015"), Decimal("148.80924801"), Decimal("1.19047398"))
    portfolio = await workbench.open(AT_MARKET)
    book = portfolio.brain.books["all"]
    assert book.cash == Decimal("150.00027801")
    assert book.holdings["BTC/EUR"].reason == "Breaking out."
    assert await portfolio.cycle() == []
    (attempt,) = await workbench.database.read(attempts_of, row.id)
    assert attempt.user == stand_ins.models.asked[0].user
    assert "Breaking out." in attempt.reply


@pytest.mark.parametrize(
    ("reply", "ending"),
    [
        (answer("buy", "SHIB/EUR", 0.5), ("rejected", "unknown_pair")),
        (answer("buy", "BTC/EUR", 0), ("rejected", "below_minimum")),
        (answer("buy", "BTC/EUR", 0.001), ("rejected", "below_minimum")),
        (answer("sell", "ETH/EUR", 1), ("rejected", "nothing_to_sell")),
        (answer("buy", "BTC/EUR", 50), ("failed", "malformed")),
        ("I would hold.", ("failed", "malformed")),
    ],
)
async def test_a_bad_answer_is_never_a_hold(workbench, stand_ins, reply, ending):
    stand_ins.models.reply = reply
    portfolio = await workbench.open(AT_MARKET)

    assert endings(await portfolio.cycle()) == [ending]
    assert portfolio.brain.books.cash == 300


async def test_a_limit_that_is_not_reached_goes_to_market_after_90_seconds(
    workbench, stand_ins, clock
):
    stand_ins.models.reply = answer("buy", "ETH/EUR", 1)
    portfolio = await workbench.open(ONE_SLEEVE)

    (row,) = of(await portfolio.cycle())

    assert row.outcome == "traded"
    assert round(row.fill.fee / row.fill.cost, 6) == Decimal("0.008")
    assert 90 <= clock.now() - row.time < 100


async def test_an_outage_is_retried_three_times_and_shown_until_it_ends(
    workbench, stand_ins, clock
):
    stand_ins.models.reply = lambda _: web.Response(status=503)
    portfolio = await workbench.open(AT_MARKET)

    for _ in range(4):
        await portfolio.cycle()
        clock.time = portfolio.cycle.next_due()

    rows = await workbench.diary()
    assert endings(rows) == [("failed", "unavailable")] * 4
    assert [bool(row.retry_at) for row in rows] == [True, True, True, False]
    assert len(stand_ins.models.asked) == 8
    assert [problem.kind for problem in portfolio.problems.current] == ["model_unavailable"]
    stand_ins.models.reply = answer()
    assert endings(await portfolio.cycle()) == [("held", None)]
    assert portfolio.problems.current == []


async def test_downtime_is_one_missed_row_and_one_catch_up(workbench, clock):
    await (await workbench.open(AT_MARKET)).cycle()
    clock.time += 48 * HOUR

    missed, caught_up = of(await (await workbench.open(AT_MARKET)).cycle())

    assert (missed.outcome, missed.cause, missed.count) == ("missed", "not_running", 7)
    assert caught_up.outcome == "held"


async def test_halted_slots_share_a_row_and_ask_nobody(workbench, stand_ins, clock):
    await (await workbench.open(AT_MARKET)).halt.engage()
    portfolio = await workbench.open(AT_MARKET)

    for _ in range(3):
        await portfolio.cycle()
        clock.time += 6 * HOUR

    (row,) = await workbench.diary()
    assert (row.outcome, row.cause, row.count) == ("blocked", "halted", 3)
    assert stand_ins.models.asked == stand_ins.kraken.public.calls == []


async def test_a_sleeve_whose_only_coin_has_no_price_is_not_empty(workbench, stand_ins, clock):
    stand_ins.models.reply = answer("buy", "ETH/EUR", 1)
    portfolio = await workbench.open(AT_MARKET)
    await portfolio.cycle()
    stand_ins.kraken.markets["ETH/EUR"].status = "cancel_only"
    clock.time += 5 * HOUR

    assert endings(await portfolio.cycle()) == [("failed", "no_prices")]


async def test_a_reload_that_cancels_a_waiting_order_costs_no_slot(workbench, stand_ins):
    stand_ins.models.reply = answer("buy", "ETH/EUR", 1)
    portfolio = await workbench.open(ONE_SLEEVE)
    cycle = asyncio.create_task(portfolio.cycle())
    while not any(p.order and p.order.venue_id for p in portfolio.brain.parent_orders):  # noqa: ASYNC110
        await asyncio.sleep(0)
    await portfolio.wind_down()
    await cycle

    for _ in range(2):
        await (await workbench.open(ONE_SLEEVE)).cycle()

    first, second = await workbench.diary()
    assert endings([first, second]) == [("unfilled", "interrupted"), ("traded", None)]
    assert (second.slot, second.tries) == (first.slot, 2)
