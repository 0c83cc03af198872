"""What the owner is told when a model fails, for how long, and which model is named."""

import asyncio
import json
from pathlib import Path

from homeassistant.helpers.translation import async_get_translations
import pytest

from custom_components.magpie.engine.model.events import Problem
from custom_components.magpie.flows.keys import RENEWALS
from tests.engine.llm.support import error, replying
from tests.standins.models import answer, chat_reply

from .forms import add_arm, add_provider, change_brain, paste_arms, traders
from .support import action, add_portfolio, change_options, pass_time, reload, settle, state

TRANSLATIONS = Path(__file__).parents[2] / "custom_components/magpie/translations/en.json"
LIMITED = replying(429, error("Slow down."))
EMPTY = replying(402, error("Empty."))
REFUSED = replying(401, error("Incorrect API key."))
SPARES = {"fallbacks": ["openai_compatible@second", "openai_compatible@third"]}


@pytest.fixture
async def entry(hass, stand_ins, freezer):
    freezer.move_to("2027-01-05T13:00-08:00")
    return await add_portfolio(hass, stand_ins)


@pytest.fixture
def cycle(hass, stand_ins, freezer):
    """Force a cycle a little later, in which the named models reply in their own way."""

    async def run(sleeve=None, **replies):
        def reply(asked):
            said = replies.get(asked.model, answer())
            return said(asked) if callable(said) else said

        stand_ins.models.reply = reply
        freezer.tick(5)
        await action(hass, "cycle", force=True, **({"sleeve": sleeve} if sleeve else {}))
        await settle(hass)

    return run


async def alerts(hass):
    return {p["kind"]: p["description"] for p in (await action(hass, "get_state"))["problems"]}


async def last_row(hass):
    return (await action(hass, "get_diary", trader="brain", sleeve="swing"))["rows"][0]


def key_prompts(hass):
    return hass.config_entries.flow.async_progress_by_handler("magpie")


async def test_the_fast_models_answer_does_not_clear_the_deep_ones_alert(hass, entry, cycle):
    await cycle(deep="Well, hm.")
    await cycle("swing")

    assert list(await alerts(hass)) == ["model_malformed"]
    assert state(hass, "sensor.magpie_status") == "not_answering"


@pytest.mark.parametrize("refusal", [EMPTY, REFUSED], ids=["no credit", "bad key"])
async def test_a_key_that_answers_again_clears_its_alert_and_its_slots_are_asked(
    hass, entry, cycle, freezer, refusal
):
    await cycle(deep=refusal)
    await cycle("swing")
    assert (await alerts(hass), key_prompts(hass)) == ({}, [])

    await pass_time(hass, freezer, seconds=2)
    assert "failed" not in {each["outcome"] for each in (await traders(hass))["Magpie"]["sleeves"]}


async def test_a_refusal_of_one_model_alone_is_cleared_only_once(hass, entry, cycle, freezer):
    await cycle(deep=EMPTY)
    await cycle("swing", deep=EMPTY)
    await pass_time(hass, freezer, seconds=2)
    await cycle("swing", deep=EMPTY)

    assert list(await alerts(hass)) == ["model_no_credit"]


async def test_an_alert_names_each_sleeves_model_and_the_real_next_try(hass, entry, cycle):
    await cycle(fast=LIMITED, deep=LIMITED)

    words = (await alerts(hass))["model_rate_limited"]
    assert "swing (fast)" in words
    assert "(deep)" in words
    # A forced cycle is not tried again.
    assert "2027-01-05 18:00" in words
    assert "three times" not in words


async def test_each_refused_key_has_its_own_prompt(hass, entry, cycle, monkeypatch):
    # The simulator has no key of its own to refuse.
    monkeypatch.setitem(RENEWALS, "simulator", RENEWALS["kraken_live"])
    await add_provider(hass, entry, "anthropic")
    await paste_arms(hass, entry, "rival:llm:anthropic@other")

    await cycle(other=REFUSED)
    await cycle(other=REFUSED, fast=REFUSED, deep=REFUSED)
    problems = entry.runtime_data.portfolio.problems
    problems.report("test", Problem("exchange_bad_key", {"error": "Invalid key."}))
    await settle(hass)

    steps = sorted(flow["step_id"] for flow in key_prompts(hass))
    assert steps == ["exchange_reauth", "reauth_confirm", "reauth_confirm"]


async def test_a_fallback_at_work_shows_until_the_own_model_is_back(hass, entry, cycle, freezer):
    await change_options(hass, entry, "models", SPARES)
    await action(hass, "start_experiment", name="Trial", hypothesis="It works.")
    await cycle("swing", fast=LIMITED)

    sensor = hass.states.get("sensor.magpie_status")
    assert (sensor.state, sensor.attributes["model"]) == ("on_fallback", "second")
    assert "second" in (await alerts(hass))["model_fallback"]
    report = await action(hass, "report", format="json")
    assert report["traders"][0]["decided_by"] == {"second": 1}
    await reload(hass, entry)
    assert state(hass, "sensor.magpie_status") == "on_fallback"

    await cycle("swing")
    assert (state(hass, "sensor.magpie_status"), await alerts(hass)) == ("active", {})


@pytest.mark.parametrize(
    "babble", ["Well, hm.", answer("buy", "BTC", 1, 60)], ids=["prose", "range"]
)
async def test_a_fallback_that_babbles_is_passed_over(hass, entry, cycle, babble):
    await change_options(hass, entry, "models", SPARES)
    await cycle("swing", fast=LIMITED, second=babble)

    row = await last_row(hass)
    assert (row["outcome"], row["model"]) == ("held", "third")


async def test_when_all_fail_the_brains_own_model_is_named(hass, entry, cycle):
    await change_options(hass, entry, "models", SPARES)
    await cycle("swing", fast=LIMITED, second=REFUSED, third=EMPTY)

    assert (await alerts(hass))["model_rate_limited"].startswith("fast gave")
    assert (await last_row(hass))["model"] == "fast"


async def test_a_reload_keeps_the_calls_under_way(hass, entry, stand_ins):
    before = (await traders(hass))["Magpie"]["ai_cost"]["total"]["calls"]
    thinking, done = asyncio.Event(), asyncio.Event()

    async def reply(_):
        thinking.set()
        await done.wait()
        return answer()

    stand_ins.models.script.append(reply)
    call = asyncio.create_task(action(hass, "cycle", force=True, sleeve="swing"))
    await thinking.wait()
    await hass.config_entries.async_reload(entry.entry_id)
    done.set()
    await asyncio.gather(call, return_exceptions=True)
    await reload(hass, entry)

    assert (await traders(hass))["Magpie"]["ai_cost"]["total"]["calls"] == before + 1


async def test_the_cap_on_calls_of_unknown_cost_is_an_option(hass, entry, cycle):
    await change_options(hass, entry, "models", {"max_unknown_calls": 4})
    await cycle("swing")
    await cycle("swing")
    assert "4 calls of unknown cost" in (await alerts(hass))["model_budget"]

    await change_options(hass, entry, "prices", {"prices": "openai_compatible@fast 0 0"})
    assert (await last_row(hass))["outcome"] == "held"


async def test_a_cleared_deep_model_stays_cleared(hass, entry):
    await change_brain(hass, entry, {"provider": "openai"}, {"api_key": "a-key-0123"})

    assert (entry.options["provider"], entry.options["deep_model"]) == ("openai", "")


async def test_a_mistyped_deep_model_is_refused(hass, entry, stand_ins):
    gone = replying(404, error("No such model."))
    stand_ins.models.reply = lambda asked: gone(asked) if asked.model == "dep" else answer()
    models = {"model": "other", "deep_model": "dep"}

    access = {"base_url": f"{stand_ins.url}/v1"}
    brain = await change_brain(hass, entry, {"provider": "openai_compatible"}, access | models)
    arm = await add_arm(hass, entry, {"name": "rival"}, models)

    assert brain.get("errors") == arm.get("errors") == {"base": "model_retired"}


async def test_a_refused_key_comes_with_a_remedy_in_every_form(hass, entry):
    texts = {}
    for category in ("config", "options", "config_subentries", "issues"):
        texts |= await async_get_translations(hass, "en", category, ["magpie"])

    refusals = [text for key, text in texts.items() if key.endswith(".error.bad_key")]
    assert refusals
    assert all("make a new one" in text for text in refusals)


async def test_an_arm_that_leaves_the_brain_its_share_is_not_told_that_all_is_spent(
    hass, entry, cycle
):
    await paste_arms(hass, entry, "rival:llm:openai_compatible@other")
    await cycle("swing", fast=replying(200, chat_reply(answer(), cost=9)))
    await cycle("swing")

    arm = (await traders(hass))["rival"]
    assert "kept for the brain" in arm["status_message"]
    causes = json.loads(TRANSLATIONS.read_text())["selector"]["cause"]["options"]
    assert "spent" not in causes[arm["status_reason"]]


async def test_a_form_says_when_the_cap_will_stop_a_model(hass, entry):
    step = await change_brain(hass, entry, {"provider": "openai_compatible", "strategy": "watcher"})

    assert "stops after 1,000 calls" in step["description_placeholders"]["cost"]
