"""The executor in each order style, on paper and against the Kraken stand-in."""

import asyncio
from contextlib import suppress
from decimal import Decimal

import pytest

from custom_components.magpie.engine.model.errors import JournalError
from custom_components.magpie.engine.model.events import Watched
from custom_components.magpie.engine.model.orders import Fill, OrderStatusReport
from custom_components.magpie.engine.model.outcomes import Origin
from tests.standins.kraken import Fault

from ..workbench import endings, state_of
from .support import BTC, ETH, Replay, buy, kinds, sell

MAKER, TAKER = Decimal("0.004"), Decimal("0.008")


async def resting(floor, *proposals):
    """Start a turn, and return its task once its limit rests, with time standing still."""
    waiting, go, sleep = asyncio.Event(), asyncio.Event(), floor.clock.sleep

    async def paused(seconds):
        if any(parent.order and parent.order.venue_id for parent in floor.brain.parent_orders):
            waiting.set()
            await go.wait()
        await sleep(seconds)

    floor.clock.sleep = paused
    task = asyncio.create_task(floor.ask(*proposals))
    await waiting.wait()
    floor.clock.sleep = sleep

    async def finish():
        go.set()
        return await task

    return task, finish


@pytest.mark.parametrize(
    ("style", "price", "ending", "fee"),
    [
        ("maker_only", 2499, ("traded", None), MAKER),
        ("maker_only", 2510, ("unfilled", "not_reached"), None),
        ("maker_then_market", 2499, ("traded", None), MAKER),
        ("maker_then_market", 2540, ("traded", None), TAKER),
        ("maker_then_market", 2560, ("unfilled", "price_moved"), None),
    ],
)
async def test_a_buy_as_the_price_moves(floor, style, price, ending, fee):
    await floor.open(orders=style)
    _, finish = await resting(floor, buy(ETH))
    floor.ether.price = price

    (row,) = await finish()

    assert (row.outcome, row.cause) == ending
    assert (row.fill and round(row.fill.fee / row.fill.cost, 4)) == fee
    assert floor.brain.books.cash == 300 - sum(row.fill[1:] if row.fill else ())
    assert floor.brain.parent_orders == floor.kraken.open_orders == []


@pytest.mark.parametrize(("price", "fee"), [(2501, MAKER), (2000, TAKER)])
async def test_a_sale_goes_through_wherever_the_price_has_gone(floor, price, fee):
    await floor.open(orders="maker_then_market")
    await floor.ask(buy(ETH))
    _, finish = await resting(floor, sell(ETH))
    floor.ether.price = price

    (row,) = await finish()

    assert (row.outcome, round(row.fill.fee / row.fill.cost, 4), floor.held()) == ("traded", fee, 0)


@pytest.mark.parametrize(
    ("event", "ending"),
    [
        ("jump", ("blocked", "price_moved")),
        ("outage", ("failed", "no_prices")),
        ("halt", ("blocked", "halted")),
        ("shutdown", ("failed", "interrupted")),
    ],
)
async def test_what_happens_while_the_decider_thinks_stops_the_order(floor, event, ending):
    portfolio = await floor.open()
    await portfolio.watch()
    decide = floor.brain.decider.decide

    async def slowly(context):
        floor.clock.time += 60
        floor.ether.price = 2560 if event == "jump" else 2500
        floor.kraken.public.down = event == "outage"
        if event == "halt":
            await portfolio.halt.engage()
        if event == "shutdown":
            portfolio.risk.close()
        return await decide(context)

    floor.brain.decider.decide = slowly

    assert endings(await floor.ask(buy(ETH))) == [ending]
    assert (floor.brain.free_cash("all"), floor.kraken.orders) == (300, [])


@pytest.mark.parametrize("style", ["maker_only", "maker_then_market"])
async def test_a_limit_that_pays_its_fee_in_the_coin_is_complete(live, style):
    live.kraken.quirks.fees_in_coin = True
    await (await live.open(orders=style)).funding.top_up(Decimal(700))
    _, finish = await resting(live, buy(ETH))
    live.ether.price = 2499

    assert endings(await finish()) == [("traded", None)]
    assert len(live.kraken.orders) == 1


async def test_on_paper_a_trade_at_the_limit_is_not_a_fill(paper):
    await paper.open(orders="maker_only")

    assert endings(await paper.ask(buy(ETH))) == [("unfilled", "not_reached")]


async def test_on_paper_a_market_order_walks_the_book(paper):
    paper.ether.level_cost = Decimal(100)
    await paper.open()

    (row,) = await paper.ask(buy(ETH))

    assert 2502 < row.fill.price < 2503
    assert 0 <= paper.brain.books.cash < Decimal("0.001")


@pytest.mark.parametrize(
    ("style", "fee"), [("maker_only", MAKER), ("maker_then_market", TAKER), ("market", TAKER)]
)
async def test_a_replay_settles_at_once_at_the_worse_fee(style, fee):
    replay = await Replay().open({}, orders=style)

    (row,) = await replay.ask(buy())

    assert (round(row.fill.fee / row.fill.cost, 6), replay.clock.time) == (fee, row.time)


@pytest.mark.parametrize("cause", ["halted", "interrupted"])
async def test_a_halt_or_a_shutdown_cancels_a_working_limit(floor, cause):
    portfolio = await floor.open(orders="maker_then_market")
    _, finish = await resting(floor, buy(ETH))

    stop = portfolio.halt.engage() if cause == "halted" else portfolio.wind_down()
    stopping = asyncio.create_task(stop, eager_start=True)
    rows = await finish()
    await stopping

    assert endings(rows) == [("unfilled", cause)]
    assert (floor.brain.books.cash, floor.kraken.open_orders) == (300, [])


@pytest.mark.parametrize(
    ("style", "cause", "orders"), [("maker_only", "not_reached", 1), ("maker_then_market", None, 2)]
)
async def test_a_partial_fill_is_booked_and_only_the_rest_goes_to_market(
    live, style, cause, orders
):
    await live.open(orders=style)
    _, finish = await resting(live, buy(ETH))
    live.kraken.fill(*live.kraken.open_orders, Decimal("0.04"))

    (row,) = await finish()

    assert (row.outcome, row.cause, len(live.kraken.orders)) == ("traded", cause, orders)
    assert live.held() == row.fill.volume == sum(order.filled for order in live.kraken.orders)
    assert round(live.brain.books.cash) == (0 if orders == 2 else 200)


async def test_a_crash_while_a_limit_rests_loses_no_fill_and_sends_nothing_again(floor):
    risk = "{stop_loss: {type: model}}"
    await floor.open(risk, orders="maker_then_market")
    task, _ = await resting(floor, buy(ETH, stop=Decimal("0.2")))
    task.cancel()
    await asyncio.wait([task])
    for order in floor.kraken.open_orders:
        floor.kraken.fill(order, Decimal("0.04"))

    await floor.open(risk, orders="maker_then_market")
    await floor.watch()

    (row,) = await floor.workbench.diary()
    assert (row.outcome, row.cause) == ("traded" if floor.live else "unfilled", "interrupted")
    assert floor.stops == ([(Decimal("0.04"), 2000)] if floor.live else [])
    assert floor.brain.parent_orders == []


async def test_an_unknown_order_blocks_its_sleeve_until_the_venue_answers(live):
    await live.open()
    live.kraken.faults.choose = lambda name: (
        Fault.DROP_REPLY if name == "AddOrder" or live.kraken.orders else None
    )

    assert endings(await live.ask(buy(ETH, 0.5))) == [("failed", "order_unknown")]
    assert endings(await live.ask(buy(ETH, 0.5))) == [("blocked", "order_pending")]
    assert (kinds(live.portfolio), live.brain.free_cash("all")) == (["order_unknown"], 150)

    live.kraken.faults.choose = lambda name: None
    await live.open()
    await live.watch()
    assert endings(await live.workbench.diary()) == [("traded", None), ("blocked", "order_pending")]
    assert (live.held(), kinds(live.portfolio)) == (live.kraken.orders[0].filled, [])


async def test_a_sale_without_a_decision(floor):
    portfolio = await floor.open("{stop_loss: {type: model}}", orders="maker_then_market")
    await floor.ask(buy(ETH))
    await portfolio.halt.engage()

    async def sale(origin, **rest):
        row = await portfolio.execution.sell(floor.brain, "all", ETH, origin, "Because.", **rest)
        return row.outcome, row.cause

    assert await sale(Origin.FORCED_SALE) == ("blocked", "halted")
    assert await sale(Origin.LIQUIDATION, fraction=Decimal("0.5")) == ("traded", None)
    assert floor.stops == [(floor.held(), 2300)]
    assert await sale(Origin.LIQUIDATION) == ("traded", None)
    assert await sale(Origin.LIQUIDATION) == ("rejected", "nothing_to_sell")
    floor.kraken.public.down = True
    floor.clock.time += 60
    assert await sale(Origin.FORCED_SALE) == ("failed", "no_prices")
    rows = await floor.workbench.diary()
    assert [row.origin for row in rows[1:]] == ["forced_sale", *["liquidation"] * 3, "forced_sale"]
    assert (floor.held(), floor.stops) == (0, [])


class Odd:
    """A venue that passes each report through `twist`."""

    def __init__(self, venue):
        self.venue, self.twist, self.reports = venue, lambda report: report, {}

    async def place(self, order, check):
        self.reports[order.client_id] = await self.venue.place(order, check)
        return await self.look_up(order)

    async def look_up(self, order):
        return self.twist(self.reports[order.client_id])


async def on_odd_venue(risk="{}", sleeves=("all",)):
    replay = Replay()
    replay.venue = Odd(replay.venue)
    return await replay.open(risk, sleeves)


@pytest.mark.parametrize(
    ("sleeves", "source", "funded"),
    [(("all", "other"), "other", 1000), (("all",), "the account's other cash", 1002)],
)
async def test_a_buy_settled_above_the_cash_is_booked_and_shown(sleeves, source, funded):
    replay = await on_odd_venue(sleeves=sleeves)
    cash = replay.brain.books["all"].cash
    fill = Fill(cash / 100, cash, Decimal(2))
    replay.venue.twist = lambda report: OrderStatusReport(report.venue_id, True, fill)

    (row,) = await replay.ask(buy())

    books = replay.brain.books
    assert (row.outcome, row.fill, books["all"].cash) == ("traded", fill, 0)
    assert row.message == f"The venue settled 2 more than the sleeve had, which came from {source}."
    assert (books.funded, books.equity({BTC: 100})) == (funded, funded - 2)


async def test_a_sale_settled_above_the_holding_books_the_sleeves_part():
    replay = await on_odd_venue()
    await replay.ask(buy(BTC, 0.504))
    fill = Fill(Decimal(10), Decimal(1000), Decimal(8))
    replay.venue.twist = lambda report: OrderStatusReport(report.venue_id, True, fill)

    (row,) = await replay.ask(sell())

    assert (row.fill, replay.brain.books.volumes) == ((5, 500, 4), {})
    assert row.message == "The venue sold 5 more than the sleeve held."


async def test_an_error_in_one_parent_stops_neither_the_cycle_nor_the_watch():
    replay = await on_odd_venue("{stop_loss: {type: model}}")
    watches = []
    replay.portfolio.events.on(Watched, watches.append)
    replay.venue.twist = lambda report: 1 / 0
    assert endings(await replay.ask(buy())) == [("failed", "order_unknown")]
    await replay.portfolio.watch()

    # Now it is only the stop that breaks.
    replay.venue.twist = lambda report: report if report.closed else 1 / 0
    await replay.portfolio.watch()
    await replay.portfolio.watch()

    assert (len(watches), replay.rows[-1].outcome) == (3, "traded")
    assert kinds(replay.portfolio) == ["unprotected", "exits_failed"]


@pytest.mark.parametrize("writes", range(12))
async def test_a_disk_that_fills_at_any_write_ends_in_true_books(live, writes):
    risk = "{stop_loss: {type: model}}"
    await live.open(risk)
    await live.ask(buy(ETH, 0.5))
    database, left = live.workbench.database, iter(range(writes))
    write = database.write

    async def failing(records):
        if next(left, None) is None:
            raise JournalError("database_unwritable", "The disk is full.")
        await write(records)

    database.write = failing
    with suppress(JournalError):
        await live.ask(sell(ETH, 0.5))
        await live.watch(2200)
    await live.open(risk)
    for _ in range(2):
        await live.watch()

    signed = (o.filled if o.side == "buy" else -o.filled for o in live.kraken.orders)
    assert live.held() == sum(signed)
    assert live.stops == ([(live.held(), 2300)] if live.held() else [])
    assert (live.brain.parent_orders, "unprotected" in kinds(live.portfolio)) == ([], False)


@pytest.mark.parametrize("proposal", [buy(ETH), sell(ETH)])
async def test_a_market_order_that_the_venue_cuts_short_says_so(live, proposal):
    await live.open()
    await live.ask(buy(ETH, 0.5))
    live.ether.level_cost = Decimal("0.1")

    (row,) = await live.ask(proposal)

    assert (row.outcome, row.cause) == ("traded", "not_reached")
    assert row.message == "Market price protection"


async def test_a_sleeve_says_while_it_waits_for_its_order(live):
    portfolio = await live.open(orders="maker_only")

    async def waits():
        return (await state_of(portfolio))["traders"][0]["sleeves"][0]["waiting_for"]

    _, finish = await resting(live, buy(ETH))
    assert await waits() == "order"
    live.ether.price = 2499
    await finish()
    assert await waits() is None
