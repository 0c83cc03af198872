"""The pause and the owner's own sales, on paper and on an account."""

import asyncio
from decimal import Decimal

from custom_components.magpie.engine.execution.forced_sales import INTERVENTIONS
from custom_components.magpie.engine.model.time import DAY
from tests.standins.models import answer, order, orders

from ..workbench import ONE_SLEEVE, analytics_of, endings, of
from .support import ETH, Replay, buy, sell

STOP = "{stop_loss: {type: fixed_pct, value: 0.05}}"
HALF = Decimal("0.5")


async def test_a_pause_blocks_buys_and_lets_sales_and_stops_through(floor):
    portfolio = await floor.open(STOP)
    await floor.ask(buy(ETH, 0.5))
    await portfolio.pause.engage()

    assert endings(await floor.ask(buy(ETH))) == [("blocked", "paused")]
    (held,) = await floor.ask()
    assert "paused" in held.message
    assert endings(await floor.ask(sell(ETH, 0.5))) == [("traded", None)]
    assert [volume for volume, _ in floor.stops] == [floor.held()]

    await floor.ask(sell(ETH))
    asked = len(floor.deciders["brain"].asked)
    assert endings(await floor.ask()) == [("blocked", "paused")]
    assert len(floor.deciders["brain"].asked) == asked


async def test_a_pause_lets_a_target_be_taken():
    replay = await Replay().open("{take_profit: {type: fixed_pct, value: 0.1}}")
    await replay.ask(buy())
    await replay.portfolio.pause.engage()

    assert await replay.bar(120) == [("take_profit", 120)]


async def test_a_pause_cancels_a_resting_buy(live):
    portfolio = await live.open(orders="maker_then_market")
    asking = asyncio.create_task(live.ask(buy(ETH)))
    await live.clock.sleep(0)
    while not live.kraken.open_orders:  # noqa: ASYNC110 - the stand-in has no event for it
        await asyncio.sleep(0)

    await portfolio.pause.engage()

    assert endings(await asking) == [("unfilled", "paused")]
    assert [order.status for order in live.kraken.orders] == ["canceled"]


async def test_a_model_is_told_of_the_pause(workbench, stand_ins):
    portfolio = await workbench.open(ONE_SLEEVE + "orders: market")
    stand_ins.models.reply = answer("buy", "BTC/EUR", 0.5)
    await portfolio.cycle()
    await portfolio.pause.engage()

    stand_ins.models.reply = answer()
    (held,) = of(await portfolio.cycle(force=True))

    assert held.message == "It could not buy. The owner has paused buying."
    before, during = (asked.user for asked in stand_ins.models.asked)
    assert "paused" not in before
    assert "The owner has paused buying" in during


async def test_a_pause_pays_only_for_the_sleeves_that_could_sell(workbench, stand_ins):
    sleeves = "sleeves: [{name: a, every: 6h, horizon: 3d}, {name: b, every: 6h, horizon: 3d}]"
    portfolio = await workbench.open(f"{sleeves}\norders: market")
    stand_ins.models.reply = answer("buy", ETH, 0.5)
    await portfolio.cycle(force=True, sleeve="a")
    await portfolio.pause.engage()
    stand_ins.models.asked.clear()
    stand_ins.models.reply = orders(order("sell", ETH, 1), order("buy", "BTC/EUR", 1))
    await portfolio.manual_sales.sell(ETH, "b", Decimal(1), "the owner")

    rows = sorted(of(await portfolio.cycle(force=True)), key=lambda row: row.sleeve)

    assert endings(rows) == [("traded", None), ("blocked", "paused"), ("blocked", "paused")]
    assert [bool(row.model) for row in rows] == [True, True, False]
    assert len(stand_ins.models.asked) == 1


async def test_a_manual_sale_refits_the_stop(floor):
    portfolio = await floor.open(STOP)
    await floor.ask(buy(ETH))
    ((before, level),) = floor.stops

    (row,) = await portfolio.manual_sales.sell(ETH, None, HALF, "the owner")

    assert (row.outcome, row.origin) == ("traded", "manual")
    assert floor.stops == [(before - row.fill.volume, level)]


async def test_a_manual_sale_never_takes_coins_that_the_account_lacks(live):
    portfolio = await live.open()
    await live.ask(buy(ETH))
    live.kraken.owner_trades(ETH, "sell", live.held())
    live.clock.time += 3600
    await live.watch()
    await live.watch()

    rows = await portfolio.manual_sales.sell(ETH, None, HALF, "the owner")

    assert endings(rows) == [("blocked", "unreconciled")]


async def test_a_manual_sale_is_neither_graded_nor_evidence_for_the_horizon(paper):
    portfolio = await paper.open()
    performance = (await analytics_of(portfolio)).performance
    await paper.ask(buy(ETH))
    assert of(await portfolio.manual_sales.sell(ETH, "all", HALF, "the owner"))[0].fill

    counted = []
    for _ in range(6):
        await paper.watch()
        await performance.update()
        counted.append(ETH in performance.records["brain"].anchor.mids)
        paper.clock.time += DAY

    assert counted[1:] == [False, False, True, True, True]
    assert performance.records["brain"].windows.popitem()[1].answered <= 2


async def test_a_sale_that_fails_in_one_sleeve_leaves_the_other_the_owners(paper):
    portfolio = await paper.open(sleeves=("large", "small"))
    await paper.ask(buy(ETH, 1), sleeve="large")
    await paper.ask(buy(ETH, 0.03), sleeve="small")

    rows = await portfolio.manual_sales.sell(ETH, None, Decimal("0.1"), "the owner")

    assert endings(rows) == [("traded", None), ("rejected", "below_minimum")]
    assert [span.pair for span in portfolio.state.of("brain")[INTERVENTIONS]] == [ETH]
