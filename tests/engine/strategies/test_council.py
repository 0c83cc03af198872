"""The council's votes, and what it writes about them afterwards."""

import asyncio
from decimal import Decimal

from aiohttp import web
import pytest

from custom_components.magpie.engine.model.events import WeekSummarised
from custom_components.magpie.engine.model.time import DAY, HOUR
from custom_components.magpie.engine.strategies.catalog import expected_cost
from tests.engine.workbench import endings, of, problems, state_of
from tests.standins.strategists import agreeable, veto, vote

COUNCIL = """
orders: market
feeds: []
agents:
  - {name: a, model: a, prompt: Read the chart., weight: 0.5}
  - {name: b, model: b, prompt: Read the mood., weight: 0.3, feeds: [fear_greed]}
  - {name: c, model: c, prompt: Read the economy., weight: 0.2}
  - {name: brake, model: brake, prompt: Look for danger., is_veto: true}
risk: {stop_loss: {type: fixed_pct, value: 0.1}, take_profit: none}
"""
BUY, SELL, HOLD, UNSURE = vote("buy", 0.8), vote("sell", 0.8), vote("hold", 0.8), vote("buy", 0.29)


def down(_):
    return web.json_response({}, status=429)


def retired(_):
    error = {"message": "The model does not exist.", "code": "model_not_found"}
    return web.json_response({"error": error}, status=404)


@pytest.fixture
def say(stand_ins):
    def script(a=BUY, b=BUY, c=BUY, **others):
        def reply(asked):
            said = {"a": a, "b": b, "c": c, **others}.get(asked.model, agreeable)
            return said(asked) if callable(said) else said

        stand_ins.models.reply = reply

    script()
    return script


async def test_the_score_sizes_a_buy_and_each_vote_is_in_the_diary(workbench, say, stand_ins):
    say(vote("BUY", 80), vote("hold", 0.5), vote("sell", 0.3, "Rates rise."))
    (row,) = of(await (await workbench.open(COUNCIL)).cycle())

    score, council = (0.4 - 0.06) / (0.4 + 0.15 + 0.06), row.detail["council"]
    assert row.outcome == "traded"
    assert float(row.asked) == pytest.approx(300 * 0.2 * score)
    assert council["score"] == round(score, 4)
    assert council["votes"][2] == {
        "agent": "c",
        "model": "c",
        "weight": 0.2,
        "action": "sell",
        "confidence": 0.3,
        "reason": "Rates rise.",
        "counted": True,
        "cause": None,
    }
    assert council["veto"]["vetoed"] is False
    assert [asked.model for asked in stand_ins.models.asked if "CONTEXT" in asked.user] == ["b"]


@pytest.mark.parametrize(
    ("votes", "ending"),
    [
        ({"a": vote("buy", 0.3), "b": vote("hold", 0.9), "c": vote("hold", 0.9)}, ("traded", None)),
        ({"a": HOLD, "b": HOLD}, ("held", None)),
        ({"a": SELL, "b": SELL}, ("held", None)),
        ({"a": UNSURE}, ("held", None)),
        ({"b": UNSURE}, ("traded", None)),
        ({"b": down}, ("traded", None)),
        ({"a": down}, ("failed", "rate_limited")),
        ({"b": down, "c": "Buy!"}, ("failed", "no_quorum")),
        ({"brake": veto(True)}, ("blocked", "veto")),
        ({"brake": veto("no")}, ("failed", "malformed")),
        ({"brake": down}, ("failed", "rate_limited")),
        ({"a": HOLD, "b": HOLD, "brake": down}, ("held", None)),
        ({"a": HOLD, "b": down, "c": HOLD}, ("failed", "rate_limited")),
        ({"a": HOLD, "b": down, "c": HOLD, "brake": veto(True)}, ("held", None)),
        ({"a": SELL, "b": down, "c": SELL}, ("held", None)),
    ],
)
async def test_threshold_floor_quorum_and_veto(workbench, say, votes, ending):
    say(**votes)
    assert endings(await (await workbench.open(COUNCIL)).cycle()) == [ending]


async def test_it_buys_up_to_the_target_and_no_veto_stops_a_sale(workbench, say):
    portfolio = await workbench.open(COUNCIL)
    say(b=HOLD, c=HOLD)
    await portfolio.cycle()
    assert endings(await portfolio.cycle(force=True)) == [("held", None)]
    say()
    (more,) = of(await portfolio.cycle(force=True))
    assert 30 < more.asked < 31
    say(SELL, SELL, brake=down)
    assert endings(await portfolio.cycle(force=True)) == [("traded", None)]
    assert portfolio.brain.books.volumes == {}


async def test_a_buy_without_the_vetos_answer_is_tried_again(workbench, say, clock):
    say(brake=down)
    portfolio = await workbench.open(COUNCIL)
    (row,) = of(await portfolio.cycle())
    assert (row.outcome, row.model) == ("failed", "brake")
    assert problems(portfolio) == ["model_rate_limited"]

    say()
    clock.time = row.retry_at
    assert endings(await portfolio.cycle()) == [("traded", None)]
    assert problems(portfolio) == []


@pytest.mark.parametrize(("b", "cause"), [(down, "rate_limited"), (retired, "model_retired")])
async def test_a_missing_vote_that_could_have_sold_is_no_hold(workbench, say, b, cause):
    portfolio = await workbench.open(COUNCIL)
    await portfolio.cycle()
    say(SELL, b, UNSURE)

    (row,) = of(await portfolio.cycle(force=True))

    assert (row.outcome, row.cause, row.model) == ("failed", cause, "b")
    assert (await state_of(portfolio))["traders"][0]["status"] != "active"


@pytest.mark.parametrize("seat", ["c", "brake", "clerk"])
async def test_a_dead_seat_is_a_problem_though_the_vote_stands(workbench, say, seat):
    strategy = COUNCIL + "deliberation: {enabled: true, model: clerk}"
    say(**{"a": SELL, "b": SELL, "c": SELL, seat: retired})
    assert endings(await (await workbench.open(strategy)).cycle()) == [("held", None)]

    portfolio = await workbench.open(strategy)
    await portfolio.watch()
    (problem,) = portfolio.problems.current
    assert (problem.kind, problem.repair) == ("agent_failing", True)
    assert f"({seat})" in problem.placeholders["agents"]

    for reply, left in ((down, ["agent_failing"]), (agreeable, [])):
        say(**{"a": SELL, "b": SELL, "c": SELL, seat: reply})
        await portfolio.cycle(force=True)
        await portfolio.watch()
        assert problems(portfolio) == left


async def test_giving_a_dead_seat_another_model_ends_its_problem(workbench, say):
    say(SELL, SELL, retired)
    await (await workbench.open(COUNCIL)).cycle()
    portfolio = await workbench.open(COUNCIL.replace("model: c", "model: d"))
    await portfolio.watch()
    assert problems(portfolio) == []


async def test_agents_are_asked_at_once(workbench, stand_ins):
    everyone = asyncio.Barrier(4)

    async def together(asked):
        await everyone.wait()
        return agreeable(asked)

    stand_ins.models.reply = together
    assert endings(await (await workbench.open(COUNCIL)).cycle()) == [("traded", None)]


@pytest.mark.parametrize(
    ("said", "narrative"), [('{"text": "Sell!"}', "Sell!"), ('{"text": ""}', None), (down, None)]
)
async def test_a_deliberation_cannot_change_the_result(workbench, say, said, narrative):
    say(clerk=said)
    portfolio = await workbench.open(COUNCIL + "deliberation: {enabled: true, model: clerk}")
    (row,) = of(await portfolio.cycle())
    assert (row.outcome, row.side) == ("traded", "buy")
    assert row.detail["council"]["narrative"] == narrative
    assert expected_cost(portfolio.brain.strategy, workbench.models(), days=1).calls == 5


async def test_a_failure_on_one_pair_is_not_hidden_by_another(workbench, say):
    say(lambda asked: down(asked) if "deciding on ETH" in asked.user else BUY)
    portfolio = await workbench.open(COUNCIL + "pairs: [BTC, ETH]")
    rows = of(await portfolio.cycle())
    assert [(row.outcome, row.detail["council"]["pair"]) for row in rows] == [
        ("failed", "ETH/EUR"),
        ("traded", "BTC/EUR"),
    ]
    (row,) = of(await portfolio.cycle(force=True))
    assert (row.outcome, row.detail["other_votes"][0]["pair"]) == ("failed", "BTC/EUR")


async def test_it_votes_on_what_an_earlier_strategy_left(workbench, say, stand_ins):
    await (await workbench.open("decider: {type: dca}\npairs: [ETH]\norders: market")).cycle()
    say(SELL, SELL)
    portfolio = await workbench.open(COUNCIL)
    await portfolio.cycle()
    await portfolio.watch()
    assert portfolio.brain.books.volumes == {}
    assert (await state_of(portfolio))["traders"][0]["reflections"][0]["profit"] is None


async def test_a_stopped_trade_gets_one_reflection(workbench, say, stand_ins, clock):
    portfolio = await workbench.open(COUNCIL)
    await portfolio.cycle()
    await portfolio.watch()
    say(deep=down)
    stand_ins.kraken.markets["BTC/EUR"].price = 50_000
    clock.time += 300
    await portfolio.watch()
    assert portfolio.brain.books.volumes == {}

    say()
    for _ in range(2):
        clock.time += HOUR
        portfolio = await workbench.open(COUNCIL)
        await portfolio.watch()
    (reflection,) = (await state_of(portfolio))["traders"][0]["reflections"]
    assert reflection["text"] == "The trend carried the day."
    assert Decimal(reflection["profit"]) == pytest.approx(portfolio.brain.books.cash - 300)
    assert 'a, buy: "The evidence leans that way."' in stand_ins.models.asked[-1].user
    assert len(await workbench.database.notes("reflections")) == 1


async def test_the_week_is_summed_up_on_sunday_and_on_demand(workbench, say, clock):
    portfolio, told = await workbench.open(COUNCIL), []
    portfolio.events.on(WeekSummarised, told.append)
    await portfolio.cycle()
    for wait, summaries in ((5 * DAY + 10 * HOUR, 0), (HOUR, 1), (HOUR, 1)):
        clock.time += wait
        await portfolio.watch()
        assert len(told) == summaries
    assert told[0].text == "The last seven days: 1 traded. The trend carried the day."

    say(deep=down)
    (summarise,) = portfolio.jobs.commands("weekly_summary")
    summary = await summarise()
    assert summary["text"].endswith("The model wrote no summary (rate_limited).")
    assert not portfolio.jobs.commands("weekly_summary", "hodler")


@pytest.mark.parametrize(("b", "named"), [(BUY, "a, b, c"), (down, "b, c")])
async def test_a_row_names_the_voters_and_never_the_veto(workbench, say, b, named):
    say(b=b, c=b)

    rows = of(await (await workbench.open(COUNCIL)).cycle())

    assert {row.model for row in rows} == {named}
