"""Adding and changing providers and arms, and the options for models."""

import asyncio

from homeassistant.helpers import device_registry as dr

from tests.engine.llm.support import error, replying
from tests.standins.models import answer

from .forms import (
    add_arm,
    add_provider,
    add_subentry,
    change_subentry,
    offered,
    paste_arms,
    subentry,
    suggested,
    traders,
)
from .support import (
    KEY,
    action,
    add_portfolio,
    answer_flow,
    change_options,
    settle,
    state,
    write_strategy,
)

REFUSED = replying(401, error("No."))
EXAMPLE = "ema:rule:ema20,coinflip:rule:random,claude:llm:openrouter@anthropic/claude-sonnet-5"


async def test_a_second_provider_of_a_kind_needs_a_name_and_a_working_key(hass, entry, stand_ins):
    manager, kind = hass.config_entries.subentries, {"provider": "openai_compatible"}
    step = await add_subentry(hass, entry, "provider")
    for name, refusal in [("", "name_taken"), ("my@home", "bad_name"), ("openai", "bad_name")]:
        step = await answer_flow(manager, step, kind | {"name": name})
        assert step["errors"] == {"name": refusal}

    stand_ins.models.script.append(REFUSED)
    access = {"base_url": f"{stand_ins.url}/attic/v1", "model": "small", "max_parallel": 2}
    step = await answer_flow(manager, step, kind | {"name": "Attic"}, access)
    assert (step["errors"], offered(step, "model")) == ({"base": "bad_key"}, ["deep", "fast"])
    await answer_flow(manager, step, access)
    await settle(hass)
    await paste_arms(hass, entry, "upstairs:llm:attic")

    last = stand_ins.models.asked[-1]
    assert (last.model, last.path, last.key) == ("small", "/attic/v1/chat/completions", "")
    assert state(hass, "sensor.magpie_upstairs_status") == "active"


async def test_a_provider_is_changed_without_typing_its_key_again(hass, entry):
    await add_provider(hass, entry, "openai", KEY)

    step = await change_subentry(hass, entry, "openai", {"api": "responses", "max_parallel": 3})

    assert step["reason"] == "reconfigure_successful"
    assert subentry(entry, "openai").data == {
        "provider": "openai",
        "api_key": KEY,
        "model": "gpt-6-luna",
        "api": "responses",
        "max_parallel": 3,
    }


async def test_an_arm_is_a_device_that_races_at_once_and_can_be_changed(hass, entry, stand_ins):
    await add_provider(hass, entry, "anthropic")
    step = await add_arm(hass, entry, {"name": "Claude", "provider": "anthropic"})
    assert offered(step, "deep_model") == [
        "deep",
        "fast",
        "openai_compatible@deep",
        "openai_compatible@fast",
    ]
    assert step["description_placeholders"]["cost"] == "0.06 USD"

    step = await answer_flow(hass.config_entries.subentries, step, {"model": "claude-opus-5-6"})
    await settle(hass)

    assert step["description_placeholders"]["cost"] == "2.33 USD"
    sensors = [state(hass, f"sensor.magpie_claude_{key}") for key in ("equity", "return", "status")]
    assert sensors == ["300.0000", "0.0", "active"]
    devices = dr.async_entries_for_config_entry(dr.async_get(hass), entry.entry_id)
    assert {device.name: device.model for device in devices}["Magpie Claude"] == "claude-opus-5-6"

    step = await change_subentry(hass, entry, "Claude", {"name": "Opus", "provider": "anthropic"})
    assert suggested(step)["model"] == "claude-opus-5-6"
    await answer_flow(hass.config_entries.subentries, step, {"model": "newer"})
    await settle(hass)
    assert (await traders(hass))["Opus"]["model"] == "newer"
    assert len((await action(hass, "get_diary", trader="Opus"))["rows"]) == 4


async def test_an_arm_that_could_not_race_is_refused(hass, entry, stand_ins):
    manager = hass.config_entries.subentries
    write_strategy(hass, "pairs: [DOGE]", "doge.yaml")
    step = await add_arm(hass, entry)
    for answers, errors in [
        ({"name": " "}, {"name": "bad_name"}),
        *(
            ({"name": name}, {"name": "name_taken"})
            for name in ("EMA", "magpie", "Hodler", "brain")
        ),
        ({"name": "doge", "strategy": "doge.yaml"}, {"base": "bad_strategy"}),
    ]:
        step = await answer_flow(manager, step, answers)
        assert step["errors"] == errors

    stand_ins.models.script.append(REFUSED)
    step = await answer_flow(manager, step, {"name": "keyless"}, {"model": "other"})

    assert step["errors"] == {"base": "bad_key"}
    assert len(entry.get_subentries_of_type("arm")) == 3


async def test_a_model_races_beside_a_brain_that_is_a_rule(hass, stand_ins):
    entry = await add_portfolio(hass, strategy=write_strategy(hass, "decider: {type: dca}"))
    assert (await add_arm(hass, entry, {"name": "gpt"}))["errors"] == {"base": "provider_needed"}

    await add_provider(hass, entry, "openai")
    await add_arm(hass, entry, {"name": "gpt"}, {})

    arm = (await traders(hass))["gpt"]
    assert (arm["model"], arm["own_rules"], arm["sleeves"][0]["outcome"]) == (
        "gpt-6-luna",
        False,
        "held",
    )


async def test_several_arms_are_pasted_at_once(hass, entry, stand_ins):
    await add_provider(hass, entry, "openrouter")
    stand_ins.models.asked.clear()

    step = await paste_arms(
        hass, entry, f"{EXAMPLE}\n slow : rule : ema50\nq:llm:openai_compatible@q:8b,"
    )

    assert (step["reason"], step["description_placeholders"]["count"]) == ("arms_added", "4")
    assert [(name, trader["model"]) for name, trader in (await traders(hass)).items()][4:-1] == [
        ("coinflip", "random"),
        ("claude", "anthropic/claude-sonnet-5"),
        ("slow", "ema50"),
        ("q", "q:8b"),
    ]
    # A test and three sleeves each: no reload cut a call short.
    assert len(stand_ins.models.asked) == 8
    await change_subentry(hass, entry, "slow", {"name": "slower", "decider": "ema"})
    assert (await traders(hass))["slower"]["model"] == "ema50"


async def test_one_bad_line_adds_no_arm(hass, entry, stand_ins):
    stand_ins.models.reply = REFUSED
    many = ",".join(f"arm{number}:rule:dca" for number in range(28))

    for text, errors in [
        ("b:rule:magic", {"arms": "bad_arm"}),
        ("b:rule:ema1", {"arms": "bad_arm"}),
        ("b:llm", {"arms": "bad_arm"}),
        ("b:llm:grok@grok-4.3", {"arms": "provider_missing"}),
        ("A:rule:random", {"arms": "name_taken"}),
        ("ema:rule:ema50", {"arms": "name_taken"}),
        ("b:llm:openai_compatible@other", {"base": "bad_key"}),
        (many, {"base": "arm_count"}),
        (f"{many},{many}", {"base": "arm_count"}),
    ]:
        assert (await paste_arms(hass, entry, f"a:rule:dca,{text}"))["errors"] == errors

    assert len(entry.get_subentries_of_type("arm")) == 3


async def test_an_arm_added_during_a_reload_is_not_overlooked(hass, entry):
    manager = hass.config_entries.subentries
    step = await add_arm(hass, entry)

    reload = hass.async_create_task(hass.config_entries.async_reload(entry.entry_id))
    old = entry.runtime_data
    while entry.runtime_data is old if hasattr(entry, "runtime_data") else True:  # noqa: ASYNC110
        await asyncio.sleep(0)
    await answer_flow(manager, step, {"name": "late", "decider": "dca"})
    await reload
    await settle(hass)

    assert "late" in await traders(hass)


async def test_fallbacks_are_tested_and_serve_only_the_brain(hass, entry, stand_ins):
    await add_provider(hass, entry, "anthropic")
    await paste_arms(hass, entry, "rival:llm:openai_compatible@other")
    stand_ins.models.script.append(REFUSED)
    for fallbacks, errors in [
        (["spare"], {"fallbacks": "bad_model"}),
        (["grok@spare"], {"fallbacks": "provider_missing"}),
        ([f"anthropic@{number}" for number in range(6)], {"fallbacks": "fallback_count"}),
        (["anthropic@spare"], {"base": "bad_key"}),
    ]:
        step = await change_options(hass, entry, "models", {"fallbacks": fallbacks})
        assert step["errors"] == errors
    assert "anthropic@fast" in offered(step, "fallbacks")
    assert step["description_placeholders"]["calls"] == "314"

    await change_options(hass, entry, "models", {"fallbacks": ["anthropic@spare"]})
    limited = replying(429, error("Slow down."))
    stand_ins.models.reply = lambda asked: answer() if asked.model == "spare" else limited(asked)
    rows = (await action(hass, "cycle", force=True, sleeve="swing"))["rows"]

    assert {row["trader"]: (row["outcome"], row["model"]) for row in rows if row["model"]} == {
        "Magpie": ("held", "spare"),
        "rival": ("failed", "other"),
    }


async def test_only_changed_prices_are_stored(hass, entry):
    manager = hass.config_entries.options
    step = await manager.async_init(entry.entry_id)
    step = await answer_flow(manager, step, {"next_step_id": "prices"})
    table = suggested(step)["prices"]

    step = await answer_flow(manager, step, {"prices": f"{table}\nfast -1 2"})
    assert (step["errors"], step["description_placeholders"]["detail"]) == (
        {"prices": "bad_price"},
        "fast -1 2",
    )
    await answer_flow(manager, step, {"prices": f"{table}\nopenai_compatible@fast  1 2.5"})
    await settle(hass)

    assert "openai@gpt-6-luna 0.10 0.50" in table
    assert entry.options["prices"] == "openai_compatible@fast 1 2.5"
