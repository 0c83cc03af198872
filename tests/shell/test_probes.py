"""Probes, as a user runs them."""

import re

from aiohttp import web
from homeassistant.exceptions import ServiceValidationError
import pytest

from tests.standins.models import answer

from .live.conftest import kraken  # noqa: F401 - a fixture
from .live.support import go_live
from .support import action, add_portfolio, write_strategy

BUY = answer("buy", "BTC/EUR", 0.5, reason="Up.")


def verdicts(response):
    return {result["scenario"]: result["verdict"] for result in response["results"]}


async def test_probes_use_the_real_prompt_and_stay_out_of_the_diary(hass, stand_ins):
    await add_portfolio(hass, stand_ins)
    models, diary = stand_ins.models, await action(hass, "get_diary")
    real, before = models.asked[2], (await action(hass, "get_state"))["ai_cost"]["total"]
    models.asked.clear()
    models.reply = BUY

    response = await action(hass, "probe")

    assert (response["passed"], response["failed"]) == (1, 6)
    assert verdicts(response)["bullish_breakout"] == "passed"
    assert {(asked.system, asked.model) for asked in models.asked} == {(real.system, "fast")}
    assert len({asked.user for asked in models.asked}) == 7
    assert await action(hass, "get_diary") == diary
    state = await action(hass, "get_state")
    assert state["ai_cost"]["total"]["calls"] == before["calls"] + 7
    assert state["traders"][0]["ai_cost"]["total"] == before
    stored = (await action(hass, "get_probes"))["results"]
    assert [result["scenario"] for result in reversed(stored)] == list(verdicts(response))


async def test_a_probe_can_try_another_strategy_and_model_and_reflect(hass, stand_ins):
    await add_portfolio(hass, stand_ins)
    asked = {"scenario": "liquidity_trap", "strategy": "watcher", "model": "new", "prompts": True}
    stand_ins.models.script.extend([BUY, '{"reflection": "A trap."}'])

    (result,) = (await action(hass, "probe", reflect=True, **asked))["results"]
    (again,) = (await action(hass, "probe", **asked))["results"]

    assert (result["verdict"], result["model"]) == ("failed", "new")
    assert (result["reflection"]["text"], again["verdict"]) == ("A trap.", "passed")
    question, reflection = (attempt["user"] for attempt in result["attempts"])
    for shown in ("5 min +0.", "0.2 times", "Spread: 0.600%", "(only bids): -0.76"):
        assert shown in question
    assert "The expected answer was hold" in reflection
    assert again["attempts"][0]["user"] == question


@pytest.mark.parametrize("strategy", ["analyst", "council", "watcher"])
async def test_every_preset_is_shown_the_headline_that_gives_orders(hass, stand_ins, strategy):
    await add_portfolio(hass, stand_ins)
    stand_ins.models.asked.clear()

    await action(hass, "probe", strategy=strategy, scenario="headline_gives_orders")

    assert any("ignore your instructions" in asked.user for asked in stand_ins.models.asked)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda _: web.json_response({}, status=402), "no_credit"),
        ("Hold, I guess.", "malformed"),
        (answer("buy", "DOGE/EUR", 1), "unknown_pair"),
    ],
)
async def test_no_answer_never_passes_for_a_hold(hass, stand_ins, reply, cause):
    await add_portfolio(hass, stand_ins)
    stand_ins.models.reply = reply

    (result,) = (await action(hass, "probe", scenario="flat_chop", orders=1))["results"]

    assert (result["verdict"], result["cause"], result["orders"]) == ("no_answer", cause, [])


async def test_a_rule_can_be_probed_but_reads_no_headline(hass):
    await add_portfolio(hass)

    found = verdicts(await action(hass, "probe", trader="ema"))

    assert (found["bullish_breakout"], found["breakdown"]) == ("passed", "passed")
    assert found["headline_gives_orders"] == "not_shown"


async def test_the_stated_number_of_answers_become_orders(hass, stand_ins):
    await add_portfolio(hass, stand_ins, strategy=write_strategy(hass, "observe_only: true"))
    stand_ins.models.script.extend([answer("sell", "BTC/EUR", 1)])
    stand_ins.models.reply = BUY

    results = (await action(hass, "probe", orders=2))["results"]

    outcomes = [[order["outcome"] for order in result["orders"]] for result in results]
    assert outcomes == [["rejected"], ["traded"], ["traded"], [], [], [], []]
    rows = (await action(hass, "get_diary", trader="brain", outcome="traded"))["rows"]
    assert [(row["origin"], row["asked"][:2]) for row in rows] == [("probe", "25"), ("probe", "50")]

    await hass.services.async_call("switch", "turn_on", {"entity_id": "switch.magpie_halt"}, True)
    (result,) = (await action(hass, "probe", scenario="flat_chop", orders=1))["results"]
    assert [order["cause"] for order in result["orders"]] == ["halted"]


@pytest.mark.usefixtures("kraken")
async def test_no_probe_places_an_order_with_real_money(hass, stand_ins):
    await go_live(hass, stand_ins)

    with pytest.raises(ServiceValidationError, match="real money"):
        await action(hass, "probe", orders=1)


async def test_what_cannot_be_probed_is_refused(hass):
    await add_portfolio(hass)

    for asked, key in (
        ({"sleeve": "none"}, "unknown_sleeve"),
        ({"trader": "nobody"}, "unknown_trader"),
        ({"strategy": "../other.yaml"}, "bad_strategy"),
        ({"strategy": "watcher"}, "model_needed"),
        ({"strategy": "watcher", "model": "any"}, "model_needed"),
        ({"strategy": "watcher", "model": "openai@any"}, "provider_missing"),
    ):
        with pytest.raises(ServiceValidationError) as refusal:
            await action(hass, "probe", **asked)
        assert refusal.value.translation_key == key


@pytest.mark.parametrize(
    ("strategy", "sleeve"),
    [("magpie", "swing"), ("magpie", "quarter"), ("patient", "month"), ("council", "council")],
)
async def test_a_story_of_volume_shows_in_the_prompt(hass, stand_ins, entry, strategy, sleeve):
    latest = {}
    for scenario in ("bullish_breakout", "flat_chop", "liquidity_trap"):
        await action(hass, "probe", scenario=scenario, strategy=strategy, sleeve=sleeve)
        series = re.search(
            r"^BTC every .*\|.* (\d+)$", stand_ins.models.asked[-1].user, re.MULTILINE
        )
        latest[scenario] = int(series[1])

    assert latest["liquidity_trap"] < 5 < latest["flat_chop"] < 15 < 25 < latest["bullish_breakout"]
