"""Exits in a replay: stops fire on a bar's low, and everything else goes by its close."""

from decimal import Decimal
from itertools import pairwise

import pytest

from custom_components.magpie.engine.adapters.sqlite.database import Database
from custom_components.magpie.engine.execution.monitor import Exits

from ..workbench import ONE_SLEEVE
from .support import BTC, ETH, Replay, buy, sell

BRACKET = """
stop_loss: {type: fixed_pct, value: 0.07}
take_profit: {type: fixed_pct, value: 0.25}
"""
LADDER = f"""{BRACKET}
partial_take_profit: {{at: 0.05, fraction: 0.5}}
trailing_stop: {{distance: 0.04, after: 0.05}}
"""
ATRS = """
atr_timeframe: 1h
stop_loss: {type: atr_multiple, value: 2}
take_profit: {type: atr_multiple, value: 3}
"""


@pytest.mark.parametrize(
    ("risk", "bar", "sales"),
    [
        (BRACKET, (100, 124.9, 93.1, 100), []),
        (BRACKET, (100, 100, 93, 100), [("stop", 93)]),
        (BRACKET, (80, 100, 70, 100), [("stop", 80)]),
        (BRACKET, (100, 125, 100, 125), [("take_profit", 125)]),
        (BRACKET, (130, 140, 100, 100), []),
        (BRACKET, (100, 140, 90, 130), [("stop", 93)]),
        (LADDER, (100, 106, 99, 100), []),
        (LADDER, (130, 130, 130, 130), [("take_profit", 130)]),
        (ATRS, (100, 105.9, 96.1, 100), []),
        (ATRS, (100, 100, 95, 100), [("stop", 96)]),
        (ATRS, (100, 107, 100, 106), [("take_profit", 106)]),
    ],
)
async def test_one_bar(risk, bar, sales):
    replay = await Replay().open(risk)
    await replay.ask(buy())

    assert await replay.bar(*bar) == sales
    assert bool(replay.brain.books.volumes) == bool(replay.levels) == (not sales)


async def test_half_is_sold_once_and_the_rest_trails_through_restarts(tmp_path):
    database = await Database.open(tmp_path / "portfolio.db")
    replay = await Replay().open(LADDER, journal=database)
    (bought,) = await replay.ask(buy())

    assert await replay.bar(100, 106, 100, 105) == [("take_profit", 105)]
    assert replay.rows[-1].fill.volume == round(bought.fill.volume / 2, 8)
    await replay.open(LADDER, journal=database)
    assert (await replay.bar(105, 115, 103, 110), replay.levels) == ([], [Decimal("105.6")])
    await replay.open(LADDER, journal=database)
    assert await replay.bar(108, 109, 90, 95) == [("stop", Decimal("105.6"))]

    await replay.ask(buy())
    assert replay.levels == [Decimal("88.35")]
    assert await replay.bar(95, 100, 95, 100) == [("take_profit", 100)]
    await database.close()


async def test_what_happened_before_the_buy_does_not_count():
    replay = await Replay().open(LADDER)
    await replay.bar(100, 200, 50, 100)
    await replay.ask(buy())

    assert (await replay.bar(100), replay.levels) == ([], [93])


async def test_a_decider_is_not_asked_about_a_position_that_has_been_left():
    replay = await Replay().open(BRACKET)
    await replay.ask(buy())
    replay.tape.advance({BTC: (100, 100, 90, 100)})

    (row,) = await replay.ask(sell())

    assert replay.decider.asked[-1].book.holdings == {}
    assert row.cause == "nothing_to_sell"


async def test_a_take_profit_that_a_broken_job_missed_is_taken_once_it_works(monkeypatch):
    replay = await Replay().open(BRACKET)
    await replay.ask(buy())

    with monkeypatch.context() as patch:
        patch.setattr(Exits, "follow", lambda *_: 1 / 0)
        assert await replay.bar(100, 130, 100, 130) == []
        assert [problem.kind for problem in replay.portfolio.problems.current] == ["exits_failed"]

    assert await replay.bar(130) == [("take_profit", 130)]
    assert replay.portfolio.problems.current == []


async def test_take_profits_wait_out_a_halt_in_silence():
    replay = await Replay().open(BRACKET)
    await replay.ask(buy())
    await replay.portfolio.halt.engage()

    assert await replay.bar(100, 150, 100, 130) == []
    await replay.portfolio.halt.resume()
    assert await replay.bar(128) == [("take_profit", 128)]


async def test_a_part_too_small_to_sell_leaves_no_row():
    replay = await Replay().open("partial_take_profit: {at: 0.05, fraction: 0.1}")
    await replay.ask(buy(fraction=0.005))

    assert await replay.bar(106) == []


async def test_atr_exits_reach_coins_that_were_held_before(tmp_path):
    database = await Database.open(tmp_path / "portfolio.db")
    replay = await Replay().open({}, journal=database)
    await replay.ask(buy())
    await (await replay.open(ATRS, journal=database)).portfolio.watch()

    assert replay.levels == [96]
    assert await replay.bar(100, 107, 100, 106) == [("take_profit", 106)]
    await database.close()


async def test_with_real_prices_a_take_profit_is_a_market_sale(floor):
    await floor.open("{take_profit: {type: fixed_pct, value: 0.1}, stop_loss: {type: model}}")
    await floor.ask(buy("ETH/EUR", 0.5))

    await floor.watch(2740)
    await floor.watch(2800)

    _, row = await floor.workbench.diary()
    assert (row.outcome, row.origin, round(row.fill.price)) == ("traded", "take_profit", 2800)
    assert (floor.held(), floor.stops) == (0, [])


async def test_a_stop_fires_on_the_simulator(workbench, clock):
    risk = "risk: {stop_loss: {type: fixed_pct, value: 0.001}}\nfeeds: []\n"
    portfolio = await workbench.open(
        f"decider: {{type: dca}}\n{ONE_SLEEVE}{risk}", venue="simulator"
    )
    await portfolio.cycle()
    (stop,) = portfolio.stops.of(portfolio.brain)

    clock.time += 30 * 86400
    await portfolio.watch()

    _, row = await workbench.diary()
    assert row.origin == "stop"
    assert stop.price * Decimal("0.9") < row.fill.price <= stop.price


@pytest.mark.parametrize(("price", "origin"), [(3200, "take_profit"), (2200, "stop")])
async def test_an_exit_that_is_refused_is_tried_ever_less_often(live, price, origin):
    live.kraken.quirks.passed_stops_fire = False
    await live.open(f"{{{', '.join(BRACKET.strip().splitlines())}}}")
    await live.ask(buy(ETH, 0.5))
    live.kraken.mode = "cancel_only"
    live.kraken.owner_cancels(*live.kraken.open_orders)

    for _ in range(28):
        await live.watch(price)
    times = [row.time for row in await live.workbench.diary(outcome="failed")]
    assert [(later - time) // 300 for time, later in pairwise(times)] == [1, 2, 4, 8, 12]

    live.kraken.mode = "online"
    for _ in range(12):
        await live.watch()
    assert ((await live.workbench.diary())[-1].origin, live.held()) == (origin, 0)
