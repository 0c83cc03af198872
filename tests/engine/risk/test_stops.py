"""Stops, on paper and against the Kraken stand-in."""

import asyncio
from decimal import Decimal
import json

import pytest

from custom_components.magpie.engine.execution.exit_plans import PLANS
from custom_components.magpie.engine.model.time import DAY
from tests.standins.kraken import Fault
from tests.standins.models import answer

from ..kraken.support import order, own_client_id, placed
from ..workbench import ONE_SLEEVE, endings
from .support import BTC, ETH, Replay, buy, kinds, sell

STOPS = "{stop_loss: {type: model}}"
TRAILING = "{stop_loss: {type: model}, trailing_stop: {distance: 0.04, after: 0.05}}"
# 8% under the ask of 2500.01, on the tick.
LEVEL = Decimal("2300.00")
CLOSED = "EService:Market in cancel_only mode"


async def test_a_stop_rests_after_a_buy_and_is_booked_once_when_it_fires(floor):
    events = []
    await floor.open(STOPS)
    await floor.ask(buy(ETH, 0.5))
    volume = floor.held()
    assert floor.stops == [(volume, LEVEL)]

    (await floor.open(STOPS)).events.listen(events.append)
    await floor.portfolio.halt.engage()
    await floor.watch(2301)
    assert floor.stops == [(volume, LEVEL)]
    await floor.watch(2200)
    await floor.open(STOPS)
    await floor.watch()

    _, row = await floor.workbench.diary()
    assert (row.outcome, row.origin, row.side, row.price) == ("traded", "stop", "sell", LEVEL)
    assert (row.fill.volume, round(row.fill.price)) == (volume, 2200)
    assert round(row.fill.fee / row.fill.cost, 4) == Decimal("0.008")
    assert events.count(row) == 1
    assert (floor.held(), floor.stops, floor.brain.books.sells) == (0, [], 1)


@pytest.mark.parametrize(
    ("extra", "level"),
    [
        ({"stop_pct": 12}, 2200),
        ({"stop_pct": 0.5}, 2450),
        ({"stop_pct": 1e300}, 1750),
        ({"stop_pct": -3}, 2300),
        ({"stop_pct": "tight"}, 2300),
        ({}, 2300),
    ],
)
async def test_the_model_picks_the_distance_within_bounds(workbench, stand_ins, extra, level):
    stand_ins.models.reply = answer("buy", ETH, 0.5, **extra)
    portfolio = await workbench.open(f"{ONE_SLEEVE}orders: market\nfeeds: []\nrisk: {STOPS}")

    await portfolio.cycle()

    assert [order.price for order in portfolio.stops.of(portfolio.brain)] == [level]
    assert "stop_pct" in stand_ins.models.asked[0].system
    assert portfolio.stops.of(portfolio.traders[-1]) == []


async def test_without_stops_none_is_asked_for_or_placed(workbench, stand_ins):
    stand_ins.models.reply = answer("buy", ETH, 0.5)
    portfolio = await workbench.open(f"{ONE_SLEEVE}orders: market\nfeeds: []")

    await portfolio.cycle()

    assert portfolio.stops.of(portfolio.brain) == []
    assert "stop_pct" not in json.dumps(stand_ins.models.asked[0].body)


async def test_a_stop_follows_its_own_sleeve_and_is_never_lowered(floor):
    await floor.open(STOPS, sleeves=("all", "other"))
    await floor.ask(buy(ETH, 0.5))
    await floor.ask(buy(ETH, 0.1, stop=Decimal("0.2")), sleeve="other")
    other = floor.stops[0]
    assert (other[0], round(other[1])) == (floor.held("other"), 2000)

    await floor.watch(2400)
    assert endings(await floor.ask(sell(ETH, 0.4))) == [("traded", None)]
    assert floor.stops == [other, (floor.held(), LEVEL)]
    await floor.ask(buy(ETH, 0.2))
    assert floor.stops == [other, (floor.held(), LEVEL)]
    await floor.watch(3000)
    await floor.ask(buy(ETH, 0.2))
    assert floor.stops == [other, (floor.held(), pytest.approx(2760, abs=1))]
    await floor.ask(sell(ETH))
    assert floor.stops == [other]


async def test_trailing_amends_upward_only_and_survives_a_restart(floor):
    await floor.open(TRAILING)
    await floor.ask(buy(ETH, 0.5))
    (first,) = floor.portfolio.stops.of(floor.brain)
    levels = []
    for price in (2600, 2700, 2650):
        await floor.watch(price)
        levels.append(floor.stops[0][1])
    assert levels == [LEVEL, 2592, 2592]
    # This low came before the stop was raised.
    floor.ether.candles[1] += [(int(first.placed_at) + 60 * n, *[2550] * 4, 1) for n in (1, 2)]

    await floor.open(TRAILING)
    await floor.watch()
    assert [order.client_id for order in floor.portfolio.stops.of(floor.brain)] == [first.client_id]
    await floor.watch(2590)
    assert (floor.held(), floor.stops) == (0, [])


async def test_switching_stops_on_and_off_follows_what_is_held(floor):
    await floor.open()
    await floor.ask(buy(ETH, 0.5))

    await floor.open(STOPS)
    await floor.watch(2000)
    assert floor.stops == [(floor.held(), 1840)]

    await floor.open()
    await floor.watch()
    assert (floor.stops, kinds(floor.portfolio)) == ([], [])
    assert PLANS not in floor.portfolio.state.of("brain")


@pytest.mark.parametrize(("price", "left"), [(2500, True), (2250, False)])
async def test_coins_take_their_stop_along_when_their_sleeve_goes(floor, price, left):
    await floor.open(STOPS, sleeves=("all", "other"))
    await floor.ask(buy(ETH, 0.5, stop=Decimal("0.2")))
    await floor.ask(buy(ETH, 0.5), sleeve="other")
    kept, total = floor.held(), floor.held() + floor.held("other")

    await floor.open(STOPS)
    await floor.watch(price)
    await floor.watch()

    sold = [row.fill.volume for row in await floor.workbench.diary() if row.origin == "stop"]
    assert floor.stops == ([(total, LEVEL)] if left else [])
    assert (floor.held(), sold) == ((total, []) if left else (0, [total - kept, kept]))


@pytest.mark.parametrize(("price", "sales"), [(2500, 0), (2200, 1)])
async def test_a_release_shrinks_the_stop_of_an_arm(paper, price, sales):
    portfolio = await paper.open(STOPS, arm=True)
    await paper.ask(buy(ETH, 0.5))
    arm = portfolio.traders[1]
    paper.ether.price = price
    paper.clock.time += 60

    await portfolio.funding.release(Decimal(100))

    held = arm.books["all"].volume(ETH)
    assert [order.volume for order in portfolio.stops.of(arm)] == ([] if sales else [held])
    assert (held < Decimal("0.05"), arm.books.sells) == (True, sales)
    assert 180 < arm.books.equity(portfolio.market.mids) < 200


@pytest.mark.parametrize(
    ("minutes", "away", "opened", "price"),
    [(1, 300, 2400, LEVEL), (1, 300, 2250, 2250), (15, 5 * 86400, 2400, LEVEL)],
)
async def test_on_paper_a_low_since_the_last_look_fires_it(paper, minutes, away, opened, price):
    await paper.open(STOPS)
    await paper.ask(buy(ETH, 0.5))
    size = 60 * minutes
    start = (int(paper.clock.time) // size + 1) * size
    bars = [(start, opened, 2500, 2100, 2500, 1), (start + size, *[2500] * 4, 1)]
    paper.ether.candles[minutes] += bars

    paper.clock.time += away
    await (await paper.open(STOPS)).watch()

    _, row = await paper.workbench.diary()
    assert (row.origin, round(row.fill.price, 2), row.time) == ("stop", price, start + size)


async def test_a_sale_is_refused_while_its_stop_cannot_be_cancelled(live):
    await live.open(STOPS)
    await live.ask(buy(ETH, 0.5))
    live.kraken.faults.add("CancelOrder", Fault.ERROR_BEFORE, times=20)

    assert endings(await live.ask(sell(ETH))) == [("failed", "stop_not_cancelled")]
    assert live.stops == [(live.held(), LEVEL)]
    assert await live.portfolio.stops.cancel(live.brain) != []
    live.kraken.faults.clear()
    await live.watch()
    assert (live.stops, kinds(live.portfolio)) == ([], ["slot_failed", "stop_cancelled"])


async def test_a_sale_that_fails_is_protected_again(live):
    await live.open(STOPS)
    await live.ask(buy(ETH, 0.5))
    await live.watch(2800)
    live.kraken.faults.add("AddOrder", CLOSED)

    assert endings(await live.ask(sell(ETH))) == [("failed", "venue_closed")]
    assert live.stops == [(live.held(), LEVEL)]


async def test_a_stop_that_fires_as_it_is_cancelled_is_the_only_sale(live):
    await live.open(STOPS)
    await live.ask(buy(ETH, 0.5))

    def crash(name):
        if name == "CancelOrder":
            live.ether.price = 2200

    live.kraken.faults.choose = crash

    assert endings(await live.ask(sell(ETH))) == [("rejected", "nothing_to_sell")]
    assert (live.held(), live.brain.books.sells, len(live.kraken.orders)) == (0, 1, 2)


async def test_a_position_without_its_stop_is_a_problem_until_it_has_one(live):
    await live.open(STOPS)
    live.kraken.faults.add("AddOrder", None)
    live.kraken.faults.add("AddOrder", CLOSED)
    await live.ask(buy(ETH, 0.5))

    (problem,) = live.portfolio.problems.current
    assert (problem.kind, problem.repair) == ("unprotected", True)
    assert "cancel_only" in problem.placeholders["error"]
    await live.watch()
    assert (live.stops, kinds(live.portfolio)) == ([(live.held(), LEVEL)], [])
    live.kraken.owner_cancels(*live.kraken.open_orders)
    await live.watch()
    assert live.stops == [(live.held(), LEVEL)]


async def test_a_stop_that_the_venue_will_not_take_becomes_a_market_sale(live):
    live.kraken.quirks.passed_stops_fire = False
    await live.open(STOPS)
    await live.ask(buy(ETH, 0.5))
    live.kraken.owner_cancels(*live.kraken.open_orders)

    await live.watch(2200)

    _, row = await live.workbench.diary()
    assert (row.outcome, row.origin, live.held()) == ("traded", "stop", 0)
    assert kinds(live.portfolio) == []


@pytest.mark.parametrize("fault", [Fault.DROP_REPLY, Fault.DROP_REQUEST, Fault.LATE_REQUEST])
async def test_a_stop_with_no_reply_never_rests_twice(live, fault):
    await live.open(STOPS)
    live.kraken.faults.add("AddOrder", None)
    live.kraken.faults.add("AddOrder", fault)

    await live.ask(buy(ETH, 0.5))
    await live.watch()

    assert live.stops == [(live.held(), LEVEL)]


@pytest.mark.parametrize("fault", [Fault.DROP_REPLY, Fault.DROP_REQUEST, CLOSED])
async def test_an_amend_that_fails_is_made_good(live, fault):
    await live.open(TRAILING)
    await live.ask(buy(ETH, 0.5))
    live.kraken.faults.add("AmendOrder", fault)

    await live.watch(2700)
    await live.watch(2650)

    assert live.stops == [(live.held(), 2592)]


async def test_a_stop_found_at_the_venue_is_taken_over_at_its_level(live):
    await live.open()
    await live.ask(buy(ETH, 0.5))
    portfolio = await live.open(STOPS)
    found = await placed(
        portfolio.setup.exchange.brain,
        order(
            live.clock, "sell", "stop", live.held(), 2400, client_id=own_client_id(portfolio, "all")
        ),
    )
    await portfolio.journal.write(found._replace(price=LEVEL))

    await live.open(STOPS)
    await live.watch()
    await live.open(STOPS)
    assert (live.stops, len(live.kraken.orders)) == ([(live.held(), 2400)], 2)
    await live.ask(sell(ETH, 0.5))

    assert live.stops == [(live.held(), 2400)]


async def test_cancelling_clears_only_ours_until_the_next_buy(live):
    await live.open(STOPS)
    await live.ask(buy(ETH, 0.5))
    owners = live.kraken.owner_trades(ETH, "buy", "0.01", limit=1000)

    assert await live.portfolio.stops.cancel(live.brain) == []
    await live.watch(2200)

    assert (live.kraken.open_orders, live.brain.books.sells) == ([owners], 0)
    live.kraken.owner_cancels(owners)
    await live.watch(2500)
    await live.ask(buy(ETH, 0.5))
    assert (live.stops, kinds(live.portfolio)) == ([(live.held(), LEVEL)], [])


async def test_a_buy_under_a_cancelled_stop_is_not_sold_at_once(floor):
    await floor.open(STOPS)
    await floor.ask(buy(ETH, 0.5))
    await floor.portfolio.stops.cancel(floor.brain)
    await floor.watch(2000)

    await floor.ask(buy(ETH, 0.5))
    await floor.watch()

    assert (floor.brain.books.sells, floor.stops) == (0, [(floor.held(), 1840)])


async def test_a_stop_that_is_booked_during_a_decision_does_not_make_its_slot_run_twice():
    replay = await Replay().open(STOPS)
    portfolio, decide = replay.portfolio, replay.decider.decide
    await replay.ask(buy(fraction=0.5))
    booking = []

    async def hold_the_books():
        async with portfolio.journal.transaction():
            await asyncio.sleep(0)

    async def decide_while_the_stop_waits_for_the_books(context):
        booking.append(asyncio.create_task(hold_the_books(), eager_start=True))
        replay.tape.advance({BTC: (100, 100, 80, 80)})
        booking.append(asyncio.create_task(portfolio.stops.refresh(replay.brain), eager_start=True))
        return await decide(context)

    replay.decider.decide = decide_while_the_stop_waits_for_the_books
    replay.decider.next["all"] = (buy(ETH, 0.5),)
    replay.clock.time += 31 * DAY
    await portfolio.cycle()
    await portfolio.cycle()

    assert len(booking) == 2
    assert [row.origin for row in replay.rows] == ["decision", "stop", "decision"]


async def test_nothing_is_sent_under_a_locked_halt_or_without_clearance(live):
    await live.open()
    await live.ask(buy(ETH, 0.5))
    portfolio = await live.open(STOPS)

    await portfolio.halt.engage("restored", locked=True)
    await live.watch()
    await portfolio.halt.unlock()
    await portfolio.halt.resume()
    live.kraken.owner_trades(ETH, "sell", live.held())
    rows = await live.ask(buy(ETH, 0.5))

    assert endings(rows) == [("blocked", "unreconciled")]
    assert "books_differ" in [problem.kind for problem in portfolio.problems.current]
    assert len(live.kraken.orders) == 2, "its first buy and the owner's sale"


async def test_dust_has_no_stop_and_is_no_problem(live):
    await live.open(STOPS, orders="maker_only")

    def nibble(name):
        for limit in live.kraken.open_orders:
            if not limit.filled:
                live.kraken.fill(limit, Decimal("0.0001"))

    live.kraken.faults.choose = nibble
    await live.ask(buy(ETH, 0.5))
    await live.watch()

    assert (live.held(), live.stops, kinds(live.portfolio)) == (Decimal("0.0001"), [], [])
