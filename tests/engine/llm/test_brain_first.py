"""The brain is asked first, waits for no arm, falls back when it must, and is the last to stop."""

import asyncio
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from custom_components.magpie.engine.accounting.trader import Role, TraderConfig
from custom_components.magpie.engine.adapters.llm.budget import Budget
from custom_components.magpie.engine.adapters.llm.pricing import Cost, PriceTable
from custom_components.magpie.engine.adapters.llm.providers import Choice
from custom_components.magpie.engine.adapters.sqlite.costs import cost_between, total_costs
from custom_components.magpie.engine.model.records import PORTFOLIO, Transcript
from tests.standins.models import answer, chat_reply

from ..workbench import ONE_SLEEVE, endings, of
from .support import QUESTION, error, replying

AT_MARKET = "orders: market\n"
SPARES = [Choice("anthropic", "second"), Choice("gone", "model"), Choice("groq", "third")]
LIMITED = replying(429, error("Slow down."))


def asked(stand_ins):
    """Return the models asked since the last look."""
    models = [asked.model for asked in stand_ins.models.asked]
    stand_ins.models.asked.clear()
    return models


def configs(workbench, board, strategy, *arms):
    rules = workbench.strategy(strategy)
    brain = TraderConfig(
        "brain", "brain", Role.BRAIN, rules, board.models("openai", "brain", brain=True)
    )
    return [brain, *(TraderConfig(a, a, Role.ARM, rules, board.models("openai", a)) for a in arms)]


async def test_all_27_questions_are_out_before_any_is_answered(workbench, connect, stand_ins):
    together = asyncio.Barrier(27)

    async def reply(_):
        await together.wait()
        return answer()

    stand_ins.models.reply = reply
    field = configs(workbench, connect(), AT_MARKET, *"abcdefgh")

    rows = await (await workbench.open(configs=field)).cycle()

    assert sum(row.outcome == "held" for row in rows) == 27
    prompts = {(asked.system, asked.user) for asked in stand_ins.models.asked}
    assert len(prompts) == 3


@pytest.mark.parametrize("places", [1, 32])
async def test_the_brain_trades_while_an_arm_hangs(workbench, connect, stand_ins, clock, places):
    hanging, release = asyncio.Event(), asyncio.Event()

    async def reply(asked):
        if asked.model == "arm":
            hanging.set()
            await release.wait()
        return answer("buy", "BTC/EUR", 0.2)

    stand_ins.models.reply = reply
    field = configs(workbench, connect(places), ONE_SLEEVE + AT_MARKET, "arm")
    portfolio = await workbench.open(configs=field)
    rested = asyncio.Event()
    portfolio.events.listen(lambda row: getattr(row, "trader", "") == "brain" and rested.set())

    first = asyncio.create_task(portfolio.cycle())
    await asyncio.gather(hanging.wait(), rested.wait())
    while portfolio.schedules["brain"].sleeves["all"].run:  # noqa: ASYNC110
        await asyncio.sleep(0)
    # The arm now holds the only place, if there is only one.
    clock.time += 6 * 3600
    second = await portfolio.cycle()

    assert endings(second) == [("traded", None)]
    assert not first.done()
    release.set()
    assert endings(await first) == endings(first.result(), "arm") == [("traded", None)]


async def test_a_queue_takes_the_brain_first_and_keeps_to_its_limit(connect, stand_ins):
    board, started, release = connect(1), asyncio.Event(), asyncio.Event()

    async def slow(_):
        started.set()
        await release.wait()
        return answer()

    stand_ins.models.script.append(slow)
    brain, arm = board.model("brain", "openai", brain=True), board.model("arm", "openai")
    calls = [asyncio.create_task(model.ask(QUESTION)) for model in (brain, arm, arm, brain)]
    await started.wait()
    calls[1].cancel()
    assert asked(stand_ins) == ["brain"]
    release.set()
    await asyncio.wait(calls)

    assert asked(stand_ins) == ["brain", "arm"]


async def test_an_arm_that_keeps_giving_way_says_so(connect, stand_ins):
    board, hanging = connect(1), asyncio.Semaphore(0)

    async def reply(asked):
        if asked.model == "arm":
            hanging.release()
            await asyncio.Event().wait()
        return answer()

    stand_ins.models.reply = reply
    arm = asyncio.create_task(board.model("arm", "openai").ask(QUESTION))
    for _ in range(3):
        await hanging.acquire()
        assert not (await board.model("brain", "openai", brain=True).ask(QUESTION)).cause

    assert (await arm).cause == "timeout"
    assert [attempt.cause for attempt in arm.result().attempts] == ["interrupted"] * 3


@pytest.fixture
def chained(connect):
    board = connect()
    return board.with_fallbacks(board.models("openai", "first", brain=True), SPARES)


async def test_the_diary_names_the_fallback_that_answered(workbench, chained, stand_ins):
    stand_ins.models.script.extend([replying(503, ""), replying(503, ""), replying(401, "")])
    brain = TraderConfig("brain", "brain", Role.BRAIN, workbench.strategy(ONE_SLEEVE), chained)

    (row,) = of(await (await workbench.open(configs=[brain])).cycle())

    assert (row.outcome, row.model) == ("held", "third")
    assert asked(stand_ins) == ["first", "first", "second", "third"]


async def test_a_limited_model_is_left_alone_for_as_long_as_it_said(chained, stand_ins, clock):
    stand_ins.models.script.append(replying(429, error("Later."), {"Retry-After": "3000"}))
    await chained.fast.ask(QUESTION)
    assert asked(stand_ins) == ["first", "second"]

    clock.time += 2999
    stand_ins.models.script.extend([LIMITED, LIMITED])
    failure = await chained.deep.ask(QUESTION)
    assert asked(stand_ins) == ["second", "third"]
    assert failure.cause == "rate_limited"
    assert "second (rate_limited), third (rate_limited)" in failure.message

    # With no wait given, a cooling model is still better than none.
    await chained.fast.ask(QUESTION)
    clock.time += 1
    await chained.fast.ask(QUESTION)
    assert asked(stand_ins) == ["second", "first"]


@pytest.mark.parametrize(("status", "cause"), [(401, "bad_key"), (404, "model_retired")])
async def test_a_fallback_covers_up_no_lasting_fault(chained, stand_ins, status, cause):
    stand_ins.models.script.append(replying(status, error("No.")))

    assert (await chained.fast.ask(QUESTION)).cause == cause
    assert asked(stand_ins) == ["first"]


async def test_the_budget_stops_the_arms_then_the_brain_until_next_month(
    workbench, connect, stand_ins, clock
):
    stand_ins.models.reply = replying(200, chat_reply(answer(), cost=2))
    budget = Budget(Decimal(10), clock, UTC, {}, {})
    board = connect(budget=budget, prices=PriceTable("openai@free 0 0"))
    portfolio = await workbench.open(configs=configs(workbench, board, ONE_SLEEVE, "arm"))
    portfolio.events.on(Transcript, budget.count)
    held, stopped = [("held", None)], [("failed", "budget")]

    cycles = [await portfolio.cycle(force=True) for _ in range(4)]

    assert [endings(rows, "arm") for rows in cycles] == [held, held, stopped, stopped]
    assert [endings(rows) for rows in cycles] == [held, held, held, stopped]
    assert len(asked(stand_ins)) == 5
    assert [problem.kind for problem in portfolio.problems.current] == ["model_budget"]
    assert not (await board.model("free", "openai").ask(QUESTION)).cause

    clock.time = february = datetime(2027, 2, 1, tzinfo=UTC).timestamp()
    assert endings(await portfolio.cycle())[-1:] == held
    assert (budget.month[PORTFOLIO].usd, budget.total[PORTFOLIO].usd) == (4, 14)
    assert await workbench.database.read(cost_between, "arm", 0, february) == Cost(Decimal(4), 2)


def test_arms_leave_the_brain_what_it_needs_for_the_rest_of_the_month(clock):
    budget = Budget(
        Decimal(10), clock, UTC, {PORTFOLIO: Cost(Decimal(4), 1)}, {}, brain_needs=Decimal(8)
    )

    assert "kept for the brain" in budget.objection(brain=False)
    assert budget.objection(brain=True) is None
    clock.time += 10 * 86_400
    assert budget.objection(brain=False) is None


async def test_what_is_counted_is_what_a_restart_reads_back(workbench, connect, stand_ins, clock):
    budget, board = Budget(Decimal(10), clock, UTC, {}, {}), connect()
    portfolio = await workbench.open()
    journal = portfolio.journal
    portfolio.events.on(Transcript, budget.count)
    stand_ins.models.script.append(LIMITED)

    for trader, model, purpose in [
        ("refused", "gpt-6-luna", "decision"),
        ("priced", "gpt-6-luna", "decision"),
        ("priced", "gpt-6-luna", "review"),
        ("priced", "gpt-6-luna", "probe"),
        ("unpriced", "unheard-of", "decision"),
    ]:
        attempts = (await board.model(model, "openai").ask(QUESTION)).attempts
        await journal.write(Transcript(trader, attempts, purpose=purpose))

    assert budget.total.pop("refused") == Cost()
    assert budget.total["unpriced"].usd is None
    assert budget.total["priced"] == Cost(Decimal("0.00022"), 2, 0, True)
    assert budget.total[PORTFOLIO] == Cost(Decimal("0.00033"), 4, 1, True)
    assert await workbench.database.read(total_costs) == budget.total


async def test_calls_of_unknown_cost_end_at_a_cap_and_the_arms_first(connect, stand_ins, clock):
    budget = Budget(Decimal(10), clock, UTC, {PORTFOLIO: Cost(Decimal(0), 999, 999)}, {})
    board = connect(budget=budget)

    async def cause(model, *, brain=True):
        answered = await board.model(model, "openai", brain=brain).ask(QUESTION)
        budget.count(Transcript("brain", answered.attempts))
        return answered.cause

    assert await cause("unpriced", brain=False) == "budget"
    assert [await cause("unpriced"), await cause("unpriced")] == [None, "budget"]
    # A price keeps a model going only while its calls can be counted.
    assert await cause("gpt-6-luna") is None
    stand_ins.models.reply = replying(200, chat_reply(answer()) | {"usage": None})
    assert [await cause("gpt-6-luna"), await cause("gpt-6-luna")] == [None, "budget"]


async def test_a_priced_models_timeouts_spend_the_budget_and_not_the_cap(connect, stand_ins, clock):
    budget = Budget(Decimal("0.1"), clock, UTC, {PORTFOLIO: Cost(Decimal(0), 1000, 1000)}, {})
    model = connect(budget=budget).model("gpt-6.2-sol", "openai", brain=True)
    stand_ins.models.reply = replying(408, error("Timed out."))

    causes = []
    for _ in range(4):
        answered = await model.ask(QUESTION)
        budget.count(Transcript("brain", answered.attempts))
        causes.append(answered.cause)

    # Each may have cost 4,000 tokens at 10 USD a million.
    assert causes == ["timeout", "timeout", "timeout", "budget"]
    assert "0.10 USD has been spent" in answered.message


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ("ollama@qwen3:8b", None),
        ("ollama@gpt-oss:120b-cloud", "budget"),
        ("ollama@glm-5:cloud", "budget"),
        ("openai_compatible@qwen3:8b", "budget"),
        ("ai_task@ai_task.oracle", "budget"),
    ],
)
async def test_the_cap_spares_only_a_model_that_runs_at_home(connect, clock, choice, cause):
    budget = Budget(Decimal(10), clock, UTC, {PORTFOLIO: Cost(Decimal(0), 1000, 1000)}, {})

    assert (await connect(budget=budget).model(choice, "", brain=True).ask(QUESTION)).cause == cause


async def test_calls_that_no_decision_stored_are_kept_whole(connect, stand_ins, clock):
    budget, hanging = Budget(Decimal(10), clock, UTC, {}, {}), asyncio.Event()
    model = connect(budget=budget).models("openai", "gpt-6-luna", trader="arm").fast
    budget.count(Transcript("arm", (await model.ask(QUESTION)).attempts))
    await model.ask(QUESTION)
    stand_ins.models.reply = lambda _: hanging.set() or asyncio.Event().wait()
    call = asyncio.create_task(model.ask(QUESTION))
    await hanging.wait()
    call.cancel()
    await asyncio.wait([call])

    kept = [(t.trader, a.cause, a.user) for t in budget.unstored for a in t.attempts]
    assert kept == [("arm", None, QUESTION.user), ("arm", "interrupted", QUESTION.user)]
