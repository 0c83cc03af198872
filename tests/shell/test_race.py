"""What the race shows when an arm cannot act, and what the models cost."""

import asyncio
from datetime import timedelta

from homeassistant.components.repairs import repairs_flow_manager
from homeassistant.helpers import issue_registry as ir
from homeassistant.setup import async_setup_component
import pytest
from pytest_homeassistant_custom_component.common import async_fire_time_changed

from custom_components.magpie.flows.saving import add_subentry
from tests.engine.llm.support import error, replying
from tests.standins.models import answer, chat_reply

from .forms import (
    add_arm,
    add_provider,
    change_brain,
    offered,
    paste_arms,
    remove_subentry,
    traders,
)
from .support import (
    action,
    add_portfolio,
    answer_flow,
    change_options,
    settle,
    state,
    write_strategy,
)

GONE = replying(404, error("It is no longer available."))
OWN = "sleeves: [{name: own, every: day, at: '06:00', horizon: 3d}]"


async def last_row(hass, trader, sleeve="swing"):
    row = (await action(hass, "get_diary", trader=trader, sleeve=sleeve))["rows"][0]
    return row["outcome"], row["cause"]


def status(hass, arm):
    sensor = hass.states.get(f"sensor.magpie_{arm}_status")
    return sensor and (sensor.state, sensor.attributes["status_reason"])


def repairs(hass):
    return [issue for (domain, _), issue in ir.async_get(hass).issues.items() if domain == "magpie"]


async def start_fix(hass):
    assert await async_setup_component(hass, "repairs", {})
    (issue,), manager = repairs(hass), repairs_flow_manager(hass)
    return manager, await manager.async_init("magpie", data={"issue_id": issue.issue_id})


async def test_no_way_of_not_acting_looks_like_a_hold(hass, entry, stand_ins):
    replies = {
        "keyless": replying(401, error("Incorrect API key.")),
        "broke": replying(429, error("Empty.", type="insufficient_quota")),
        "old": GONE,
        "babbler": lambda _: "Well, I would probably hold.",
    }
    names = [*replies, "holder", "removed"]
    await add_provider(hass, entry, "openai")
    arms = [f"{name}:llm:openai_compatible@{name}" for name in names]
    await paste_arms(hass, entry, ",".join([*arms, "orphan:llm:openai"]))
    await remove_subentry(hass, entry, "removed")
    await remove_subentry(hass, entry, "openai")
    assert status(hass, "orphan") == ("failing", "no_provider")
    stand_ins.models.reply = lambda asked: replies.get(asked.model, lambda _: answer())(asked)

    await action(hass, "cycle", force=True)
    await settle(hass)

    expected = {
        "holder": (("held", None), ("active", None)),
        "keyless": (("failed", "bad_key"), ("not_answering", "bad_key")),
        "broke": (("failed", "no_credit"), ("not_answering", "no_credit")),
        "old": (("failed", "model_retired"), ("not_answering", "model_retired")),
        "babbler": (("failed", "malformed"), ("not_answering", "malformed")),
        "orphan": (("failed", "no_provider"), ("failing", "no_provider")),
        "removed": (("blocked", "retired"), ("retired", "removed")),
    }
    shown = await traders(hass)
    for name, (ending, standing) in expected.items():
        assert await last_row(hass, name) == ending
        assert (shown[name]["status"], shown[name]["status_reason"]) == standing
        assert status(hass, name) == (None if name == "removed" else standing)
    assert "openai has not been added" in shown["orphan"]["status_message"]
    assert len((await action(hass, "get_diary", trader="removed", outcome="held"))["rows"]) == 3
    assert await last_row(hass, "brain") == ("held", None)
    assert state(hass, "binary_sensor.magpie_problem") == "off"


async def test_an_arm_that_stands_aside_is_not_in_the_months_estimate(hass, entry):
    async def calls():
        return (await change_options(hass, entry, "models"))["description_placeholders"]["calls"]

    alone = int(await calls())
    await paste_arms(hass, entry, "twin:llm:openai_compatible@fast")
    assert int(await calls()) == alone
    await paste_arms(hass, entry, "rival:llm:openai_compatible@other")
    assert int(await calls()) == 2 * alone
    await hass.config_entries.async_unload(entry.entry_id)
    assert await calls() == "?"


async def test_an_arm_stands_aside_while_its_model_is_the_brain(hass, entry, stand_ins):
    await add_provider(hass, entry, "openrouter")
    await paste_arms(hass, entry, "twin:llm:openrouter@maker/Fast:free")
    own = {"name": "own", "provider": "openai_compatible", "strategy": write_strategy(hass, OWN)}
    await add_arm(hass, entry, own, {})

    shown = await traders(hass)
    assert status(hass, "twin") == ("standing_aside", "fast is the brain's own model.")
    assert await last_row(hass, "twin") == ("blocked", "standing_aside")
    assert shown["twin"]["ai_cost"]["total"]["calls"] == 0
    assert (shown["own"]["model"], shown["own"]["status"]) == ("fast", "active")
    assert [name for name, trader in shown.items() if trader["own_rules"]] == ["own"]

    await change_brain(hass, entry, {"provider": "none"}, {})
    assert status(hass, "twin") == ("active", None)


@pytest.mark.parametrize(("broken", "sleeve"), [("skim: 7", "own"), ("pairs: [DOGE]", "swing")])
async def test_an_arm_with_no_good_version_of_its_file_says_so(
    hass, hass_storage, entry, broken, sleeve
):
    await add_arm(
        hass, entry, {"name": "own", "decider": "dca", "strategy": write_strategy(hass, OWN)}
    )
    before = (await traders(hass))["own"]["cash"]

    write_strategy(hass, broken)
    del hass_storage[f"magpie.{entry.entry_id}.strategies"]
    await hass.config_entries.async_reload(entry.entry_id)
    await action(hass, "cycle", force=True)
    await settle(hass)

    assert status(hass, "own") == ("failing", "bad_strategy")
    assert await last_row(hass, "own", sleeve) == ("failed", "bad_strategy")
    assert (await traders(hass))["own"]["cash"] == before
    assert state(hass, "binary_sensor.magpie_problem") == "off"
    assert (await change_options(hass, entry, "models", {}))["type"] == "create_entry"

    write_strategy(hass, OWN)
    await hass.config_entries.async_reload(entry.entry_id)
    await settle(hass)
    assert status(hass, "own") == ("active", None)


async def test_the_race_goes_on_without_the_brains_provider(hass, entry, stand_ins):
    await remove_subentry(hass, entry, "openai_compatible")
    await action(hass, "cycle", force=True)

    assert await last_row(hass, "brain") == ("failed", "no_provider")
    assert await last_row(hass, "dca") == ("traded", None)
    assert [issue.translation_key for issue in repairs(hass)] == ["brain_fault"]

    access = {"base_url": f"{stand_ins.url}/v1", "model": "fast"}
    await change_brain(hass, entry, {"provider": "openai_compatible"}, access)
    assert await last_row(hass, "brain") == ("held", None)
    assert repairs(hass) == []


@pytest.mark.parametrize(("trader", "retired"), [("Magpie", "deep"), ("rival", "other")])
async def test_a_retired_model_has_a_repair_that_picks_another(
    hass, entry, stand_ins, trader, retired
):
    await paste_arms(hass, entry, "rival:llm:openai_compatible@other")
    stand_ins.models.reply = lambda asked: GONE(asked) if asked.model == retired else answer()
    await action(hass, "cycle", force=True)
    await settle(hass)

    manager, step = await start_fix(hass)
    assert step["description_placeholders"]["model"] == retired
    assert offered(step, "model") == ["deep", "fast"]
    step = await answer_flow(manager, step, {"model": "new", "deep_model": retired})
    assert step["errors"] == {"base": "model_retired"}
    await answer_flow(manager, step, {"model": "new"})
    await settle(hass)

    shown = (await traders(hass))[trader]
    assert (shown["model"], shown["status"], repairs(hass)) == ("new", "active", [])


async def test_an_arms_repair_ends_by_itself_or_with_the_arm(hass, entry, stand_ins):
    await paste_arms(hass, entry, "rival:llm:openai_compatible@other")

    for reply, raised in [(GONE, 1), (lambda _: answer(), 0), (GONE, 1)]:
        stand_ins.models.reply = lambda a, reply=reply: reply(a) if a.model == "other" else answer()
        await action(hass, "cycle", force=True)
        await settle(hass)
        assert len(repairs(hass)) == raised
    manager, step = await start_fix(hass)
    await remove_subentry(hass, entry, "rival")

    assert (await answer_flow(manager, step, {"model": "new"}))["type"] == "create_entry"
    assert (entry.options["model"], repairs(hass)) == ("fast", [])


async def test_the_cost_is_unknown_until_it_is_known_and_outlives_a_reload(hass, entry, stand_ins):
    assert state(hass, "sensor.magpie_ai_cost") == "unknown"
    assert (await traders(hass))["ema"]["ai_cost"]["total"]["usd"] == "0"

    await change_options(hass, entry, "prices", {"prices": "openai_compatible@fast 1000 0"})
    await action(hass, "cycle", force=True, sleeve="swing")
    stand_ins.models.reply = replying(200, chat_reply(answer(), cost=0.25))
    await action(hass, "cycle", force=True, sleeve="swing")
    await change_options(hass, entry, "models", {"budget": 1})
    await action(hass, "cycle", force=True, sleeve="swing")
    await settle(hass)

    spent = {"usd": "1.15", "estimated": True, "calls": 5, "unknown_calls": 3}
    assert (await traders(hass))["Magpie"]["ai_cost"] == {"month": spent, "total": spent}
    sensor = hass.states.get("sensor.magpie_ai_cost")
    assert (sensor.state, sensor.attributes["budget"], sensor.attributes["estimated"]) == (
        "1.15",
        "1",
        True,
    )
    assert await last_row(hass, "brain") == ("failed", "budget")

    await change_options(hass, entry, "models", {"budget": 2})
    assert await last_row(hass, "brain") == ("held", None)


async def test_the_brains_slot_comes_while_only_an_arm_is_thinking(hass, stand_ins, freezer):
    freezer.move_to("2027-01-05T23:59-08:00")
    entry = await add_portfolio(hass, stand_ins)
    thinking, woken, done = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def reply(asked):
        if asked.model == "fast":
            woken.set()
        else:
            thinking.set()
            await done.wait()
        return answer()

    stand_ins.models.reply = reply
    strategy = write_strategy(hass, OWN)
    arm = {"decider": "llm", "provider": "openai_compatible", "model": "slow", "strategy": strategy}
    add_subentry(hass, entry, "arm", "slow", arm)
    await thinking.wait()

    for seconds in (45, 16):
        freezer.tick(timedelta(seconds=seconds))
        async_fire_time_changed(hass)
        await hass.async_block_till_done()
    brain = entry.runtime_data.portfolio.schedules["brain"].sleeves["swing"]
    started = brain.run or woken.is_set()
    done.set()
    await settle(hass)

    assert started


async def test_an_arms_broken_file_has_a_repair_and_raises_no_alarm(hass, entry):
    await add_arm(
        hass, entry, {"name": "own", "decider": "dca", "strategy": write_strategy(hass, OWN)}
    )

    write_strategy(hass, "skim: 7")
    await hass.config_entries.async_reload(entry.entry_id)
    await settle(hass)

    assert [issue.translation_key for issue in repairs(hass)] == ["strategy_broken"]
    assert state(hass, "binary_sensor.magpie_problem") == "off"
