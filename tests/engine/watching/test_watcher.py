"""The watcher, its reviews and what expires of them; and the uptick rule."""

from datetime import UTC
from decimal import Decimal
import json
from random import Random

from aiohttp import web
import pytest

from custom_components.magpie.engine.accounting.trader import PROFILE, Role, TraderConfig
from custom_components.magpie.engine.adapters.llm.budget import Budget
from custom_components.magpie.engine.adapters.llm.providers import Access
from custom_components.magpie.engine.adapters.llm.registry import ProviderRegistry, Transports
from custom_components.magpie.engine.adapters.sqlite.diary import (
    DiaryPeriod,
    attempts_of,
    expire_page,
)
from custom_components.magpie.engine.lab.reports import (
    PeriodReport,
    ReportInputs,
    document,
    trader_reports,
)
from custom_components.magpie.engine.model.candles import Candle, Series
from custom_components.magpie.engine.model.market import Level, OrderBook
from custom_components.magpie.engine.model.time import HOUR, MINUTE
from custom_components.magpie.engine.strategies.catalog import expected_cost
from custom_components.magpie.engine.strategies.files import PRESETS, StrategyError
from custom_components.magpie.engine.strategies.watcher.liquidity import liquidity
from tests.engine.workbench import START, endings, of
from tests.standins.models import answer

from .support import open_bitfinex

WATCHER = (PRESETS / "watcher.yaml").read_text()
QUIET = WATCHER.replace("reflect_every: 1h", "reflect_every: never")
NOW = int(START)


@pytest.fixture
def market(stand_ins):
    return stand_ins.bitfinex.markets["ETH/USD"]


@pytest.fixture
def start(workbench, clock, session):
    async def start(strategy=QUIET):
        exchange = open_bitfinex(clock, session)
        return await workbench.open(strategy, exchange=exchange, currency="USD", pairs=["ETH/USD"])

    return start


async def review(workbench, portfolio):
    """Review what is due, and return what each row's detail then says."""
    await portfolio.jobs.run_due()
    return [row.detail["watch"] for row in await workbench.diary() if row.detail]


async def slots(portfolio, number):
    rows = []
    for _ in range(number):
        portfolio.clock.time = max(portfolio.clock.time, portfolio.cycle.next_due() + 3)
        rows += of(await portfolio.cycle())
    return rows


def closes(*prices, first=NOW):
    return [(first + n * MINUTE, p, p, p, p, 1) for n, p in enumerate(prices)]


def test_liquidity_is_measured():
    book = OrderBook(
        [Level(Decimal(99), Decimal(1))],
        [Level(Decimal(101), Decimal(1)), Level(Decimal(103), Decimal(2))],
    )
    candles = Series.of(60, (Candle(60 * n, 1, 1, 1, 1, v) for n, v in enumerate((2, 90, 4, 1))))

    found = liquidity(book, candles.until(240), Decimal(200))

    assert found == pytest.approx((0.02, (99 - 307) / (99 + 307), 0.25, 0.02, None))


async def test_it_observes_and_keeps_what_it_saw(start, workbench, stand_ins):
    said = json.loads(answer("buy", "ETH/USD", 0.5)) | {"notes": "Bids are twice the asks."}
    stand_ins.models.reply = json.dumps(said)

    first, _ = await slots(await start(), 2)

    assert (first.outcome, stand_ins.bitfinex.orders) == ("observed", [])
    assert first.detail["watch"]["notes"] == "Bids are twice the asks."
    books, _ = await workbench.database.notes("order_books")
    assert (books.time, books.data["ETH/USD"]["asks"][0]) == (first.time, ["2500.1", "1"])
    asked = stand_ins.models.asked[-1]
    assert "A mixed or trap-like setup is a hold" in asked.system
    for shown in ("Spread: 0.004%", "(only bids): +0.33", "1.0 times", "buying 0.002%"):
        assert shown in asked.user
    assert "twice the asks" not in asked.user


async def test_a_missing_book_is_named_in_the_prompt_and_the_row(start, stand_ins):
    portfolio = await start()
    # The hodler buys first, or its order might be the one to meet the fault.
    await slots(portfolio, 1)
    stand_ins.bitfinex.faults["/P0"] = web.Response(status=502)

    (row,) = await slots(portfolio, 1)

    assert row.missing == ["order_book"]
    assert "Order book: unknown" in stand_ins.models.asked[-1].user


async def test_each_decision_is_reviewed_two_minutes_later(start, workbench, stand_ins, market):
    stand_ins.models.script.extend([answer("buy", "ETH/USD", 0.5), answer(), answer()])
    portfolio = await start()
    await slots(portfolio, 4)
    assert not any("review" in seen for seen in await review(workbench, portfolio))

    for price in (2525, 2501, 2400):
        market.price = Decimal(price)
        await slots(portfolio, 1)

    reviews = [seen.get("review") for seen in await review(workbench, portfolio)]
    assert [(r["move_pct"], r["right"]) for r in reviews[:3]] == [
        ({"ETH/USD": 1.0}, True),
        ({"ETH/USD": 0.04}, False),
        ({"ETH/USD": -3.9999}, True),
    ]
    assert reviews[3:] == [None] * 4


async def test_on_a_random_walk_half_the_holds_are_right(start, workbench, market):
    portfolio, dice = await start(), Random(1)
    for _ in range(100):
        market.price += Decimal(dice.randint(-20, 20)) / 10
        await slots(portfolio, 1)

    reviews = [seen["review"] for seen in await review(workbench, portfolio) if "review" in seen]

    assert 0.3 < sum(bool(each["right"]) for each in reviews) / len(reviews) < 0.7


async def test_a_price_that_has_not_moved_proves_nothing(start, workbench):
    portfolio = await start()
    await slots(portfolio, 6)

    assert (await review(workbench, portfolio))[0]["review"]["right"] is None


async def test_without_budget_it_shares_one_row_and_leaves_the_venue_alone(
    workbench, stand_ins, session, clock
):
    budget = Budget(Decimal(0), clock, UTC, {}, {})
    access = Access("openai", "test-key-0123")
    board = ProviderRegistry([access], Transports(session), clock, budget=budget)
    models = board.models("openai", "gpt-6-luna", brain=True)
    brain = TraderConfig("brain", "brain", Role.BRAIN, workbench.strategy(QUIET), models)
    portfolio = await workbench.open(configs=[brain])
    await portfolio.cycle()
    stand_ins.kraken.public.calls.clear()

    for _ in range(119):
        clock.time = max(clock.time, portfolio.cycle.next_due() - 10)
        await portfolio.cycle.prepare()
        await slots(portfolio, 1)

    (row,) = await workbench.diary()
    assert (row.outcome, row.cause, row.count, row.since) == ("failed", "budget", 120, NOW)
    assert len(stand_ins.kraken.public.calls) < 25
    assert [problem.kind for problem in portfolio.problems.current] == ["model_budget"]
    budget.limit = Decimal(10)
    assert endings(await slots(portfolio, 1)) == [("held", None)]


async def test_a_refused_key_is_tried_every_quarter_hour_and_at_a_start(start, stand_ins):
    stand_ins.models.reply = lambda _: web.json_response({"error": {"message": "No."}}, status=401)

    assert set(endings(await slots(await start(), 40))) == {("failed", "bad_key")}

    assert len(stand_ins.models.asked) == 2
    stand_ins.models.reply = answer()
    assert endings(await slots(await start(), 1)) == [("held", None)]


async def test_holding_a_coin_through_a_fall_is_wrong(start, workbench, stand_ins, market):
    stand_ins.models.script.append(answer("buy", "ETH/USD", 0.5))
    portfolio = await start(QUIET.replace("observe_only: true", ""))
    await slots(portfolio, 5)
    market.price = Decimal(2400)
    await slots(portfolio, 1)

    _, held, *_ = await review(workbench, portfolio)

    assert (held["held"], held["review"]["right"]) == (["ETH/USD"], False)


@pytest.mark.parametrize(("away", "move"), [(HOUR, {"ETH/USD": 1.998}), (100 * HOUR, {})])
async def test_after_a_restart_a_review_takes_the_price_that_was_due(
    start, workbench, clock, stand_ins, market, away, move
):
    await slots(await start(), 1)
    market.candles[1] = closes(2500, 2550, *[3000] * (away // MINUTE))
    market.price = Decimal(3000)
    await clock.sleep(away)
    portfolio = await start()

    stand_ins.bitfinex.down = away == HOUR
    assert ("review" in (await review(workbench, portfolio))[0]) != stand_ins.bitfinex.down
    stand_ins.bitfinex.down = False

    (seen,) = await review(workbench, portfolio)
    assert seen["review"]["move_pct"] == move
    assert seen["review"]["right"] is (False if move else None)


async def test_a_reflection_is_rare_has_its_own_model_and_changes_nothing(
    start, workbench, stand_ins
):
    models = stand_ins.models
    models.reply = lambda asked: '{"reflection": "Too shy."}' if asked.model == "sage" else answer()
    portfolio = await start(WATCHER.replace("1h}", "5m, reflection_model: sage}"))

    for _ in range(16):
        await slots(portfolio, 1)
        seen = await review(workbench, portfolio)

    reflections = [each["reflection"] for each in seen if "reflection" in each]
    assert reflections == [{"text": "Too shy.", "model": "sage", "cause": None}] * 2
    assert 'hold: "Nothing to do." Then: ETH/USD +0.00%.' in models.asked[5].user
    assert not any("Too shy" in asked.user for asked in models.asked)


def test_its_cost_counts_every_slot_and_reflection(workbench):
    cost = expected_cost(workbench.strategy(WATCHER), workbench.models(), days=1)

    assert cost.calls == 2880 + 24
    with pytest.raises(StrategyError, match="5m or more"):
        workbench.strategy(WATCHER.replace("1h", "1m"))


async def test_only_the_bulk_of_old_observed_decisions_expires(start, workbench, clock):
    (trading,) = await slots(await start(QUIET.replace("observe_only: true", "")), 1)
    old, new = await slots(await start(), 2)
    database, before = workbench.database, await workbench.diary()

    assert await database.read(expire_page, ["order_books"], new.time - 5) == 1

    attempts = [(await database.read(attempts_of, row.id))[0] for row in (trading, old, new)]
    assert [bool(attempt.user) for attempt in attempts] == [True, False, True]
    assert attempts[1].input_tokens == 900
    assert [note.time for note in await database.notes("order_books")] == [trading.time, new.time]
    assert await workbench.diary() == before


async def test_one_lost_call_is_no_problem_but_five_minutes_of_them_are(start, stand_ins):
    portfolio = await start()
    await slots(portfolio, 1)
    stand_ins.models.reply = "No idea."

    assert endings(await slots(portfolio, 1)) == [("failed", "malformed")]
    assert not portfolio.problems.current

    await slots(portfolio, 10)
    assert [problem.kind for problem in portfolio.problems.current] == ["model_malformed"]


async def test_uptick_buys_its_amount_once_for_each_rise(start, stand_ins, market):
    strategy = "decider: {type: uptick, amount: 7}\norders: market\n"
    strategy += "sleeves: [{name: all, every: 30s, horizon: 2m}]"
    market.candles[1] = closes(2501, 2502, 2502, 2503, first=NOW - 2 * MINUTE)

    rows = await slots(await start(strategy), 1)
    rows += await slots(await start(strategy), 5)

    assert [row.outcome for row in rows] == ["traded", "held", "held", "held", "traded", "held"]
    assert [row.asked for row in rows if row.fill] == [7, 7]
    assert len(stand_ins.bitfinex.orders) == 2


async def test_uptick_without_two_candles_is_blocked(start, market):
    market.candles[1] = closes(1, first=NOW - MINUTE)

    rows = await slots(await start(QUIET.replace("watcher, reflect_every: never", "uptick")), 1)

    assert endings(rows) == [("blocked", "warming_up")]


async def test_with_no_coins_it_may_call_a_fall_and_is_graded(start, workbench, stand_ins, market):
    stand_ins.models.script.append(answer("sell", "ETH/USD", 1))
    portfolio = await start()
    (call,) = await slots(portfolio, 1)
    market.price = Decimal(2400)

    await slots(portfolio, 5)

    assert "To call a fall, sell the pair" in stand_ins.models.asked[0].system
    assert (call.outcome, call.side, stand_ins.bitfinex.orders) == ("observed", "sell", [])
    assert (await review(workbench, portfolio))[0]["review"]["right"] is True


async def test_its_reflections_reach_the_report(start, workbench, stand_ins):
    portfolio = await start(WATCHER)
    await slots(portfolio, 6)
    stand_ins.models.reply = json.dumps({"reflection": "I *waited* too long."})
    await portfolio.jobs.run_due()
    now = portfolio.clock.now()
    inputs = ReportInputs(DiaryPeriod(), now, portfolio.state.every(PROFILE), {}, ["ETH/USD"])

    traders = await workbench.database.read(trader_reports, inputs)

    report = PeriodReport("Magpie", "bitfinex_paper", "USD", START, now, None, traders)
    assert [each["text"] for each in report.as_json()["traders"][0]["reflections"]] == [
        "I *waited* too long."
    ]
    assert r"I \*waited\* too long." in document(report).markdown()
