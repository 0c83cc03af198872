"""The blueprints, and Assist."""

import asyncio
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
import shutil

from homeassistant.components.homeassistant.exposed_entities import (
    async_expose_entity,
    async_should_expose,
)
from homeassistant.helpers import llm
from homeassistant.setup import async_setup_component
import pytest
from pytest_homeassistant_custom_component.common import async_fire_time_changed, async_mock_service

from tests.standins.models import answer

from ..support import action, pass_time, settle, state, turn
from .support import buy, decide

BLUEPRINTS = Path(__file__).parents[3] / "docs" / "blueprints"


@pytest.fixture
async def automate(hass, entry):
    async def use(name, **inputs):
        shutil.copytree(BLUEPRINTS, hass.config.path("blueprints", "automation"))
        automation = {"alias": "mine", "use_blueprint": {"path": f"{name}.yaml", "input": inputs}}
        assert await async_setup_component(hass, "automation", {"automation": automation})
        await settle(hass)
        assert state(hass, "automation.mine") == "on"

    yield use
    await hass.services.async_call("automation", "turn_off", {"entity_id": "all"}, blocking=True)


async def test_halt_on_a_drawdown(hass, stand_ins, automate):
    await automate("halt_on_drawdown", limit=0.15)

    # Only the fees are lost: 0.13%, and then 0.2%.
    await buy(hass, stand_ins)
    assert state(hass, "switch.magpie_halt") == "off"
    await buy(hass, stand_ins)
    assert state(hass, "switch.magpie_halt") == "on"


async def test_announce_trades(hass, stand_ins, automate, freezer):
    said = async_mock_service(hass, "tts", "speak")
    await automate("announce_trades", voice="tts.home", speakers=["media_player.hall"])

    await buy(hass, stand_ins)
    await pass_time(hass, freezer, hours=2)
    await decide(hass, stand_ins, answer())
    await buy(hass, stand_ins)

    assert [call.data["message"] for call in said] == [
        "Magpie bought BTC for 24.80 EUR of paper money."
    ]


@pytest.mark.parametrize(("sleeve", "calls"), [("swing", 1), ("", 3)])
async def test_a_cycle_at_your_own_time(hass, stand_ins, entry, automate, freezer, sleeve, calls):
    await automate("cycle_on_schedule", portfolio=entry.entry_id, at="09:30:00", sleeve=sleeve)
    stand_ins.models.asked.clear()

    await pass_time(hass, freezer, hours=2, minutes=30, seconds=1)

    assert len(stand_ins.models.asked) == calls


async def test_ask_on_a_price_move(hass, stand_ins, entry, automate, freezer):
    await automate("ask_on_price_move", cooldown={"minutes": 2})
    cycles, runtime = async_mock_service(hass, "magpie", "cycle"), entry.runtime_data
    mids = runtime.portfolio.market.mids
    start = mids["BTC/EUR"]

    async def move_to(factor):
        mids["BTC/EUR"] = start * Decimal(factor)
        runtime.coordinator.publish()
        assert Decimal(state(hass, "sensor.magpie_btc_price")) == mids["BTC/EUR"]
        # Settling would wait for the automation, which waits for the price.
        for _ in range(30):
            await asyncio.sleep(0)
        return len(cycles)

    assert [await move_to(factor) for factor in ("1.02", "1.04", "1.051", "1.2")] == [0, 0, 1, 1]
    freezer.tick(timedelta(minutes=2, seconds=1))
    async_fire_time_changed(hass)
    assert [await move_to(factor) for factor in ("1.2", "1.19", "1.13")] == [1, 1, 2]
    assert cycles[0].data == {"config_entry_id": entry.entry_id, "sleeve": "swing", "force": True}


async def assist(hass):
    context = llm.LLMContext("test", None, "en", "conversation", None)
    api = await llm.async_get_api(hass, "assist", context)
    return api, {tool.name: tool for tool in api.tools if tool.integration == "magpie"}


async def test_assist_reads_what_is_exposed(hass, stand_ins, entry):
    for component in ("homeassistant", "llm"):
        assert await async_setup_component(hass, component, {})
    await buy(hass, stand_ins)
    await decide(hass, stand_ins, answer("sell", "BTC/EUR", 1, reason="The trend broke."))
    api, tools = await assist(hass)
    assert tools == {}
    assert "Equity sensor must first be exposed" in api.api_prompt
    assert not async_should_expose(hass, "conversation", "switch.magpie_halt")

    async_expose_entity(hass, "conversation", "sensor.magpie_equity", True)
    api, tools = await assist(hass)
    diary = await action(hass, "get_diary")

    async def call(name, **arguments):
        return await tools[name].async_call(hass, llm.ToolInput(name, arguments), api.llm_context)

    (status,) = (await call("magpie__get_status")).data["portfolios"]
    (why,) = (await call("magpie__get_diary", outcome="traded", pair="btc")).data["portfolios"]
    assert status["money"] == "paper"
    assert "made 2 trades" in status["summary"]
    assert [row["what"].split()[0] for row in why["rows"]] == ["Sold", "Bought"]
    assert "The trend broke." in why["rows"][0]["what"]
    for bad in ({"limit": 999}, {"trader": "nobody"}, {"prompts": True}, {"portfolio": "Other"}):
        assert (await call("magpie__get_diary", **bad)).error
    assert [tool.annotations.read_only for tool in tools.values()] == [True, True, False, False]
    assert await action(hass, "get_diary") == diary


@pytest.mark.parametrize(("name", "said"), [("halt", "halted"), ("pause_buying", "paused")])
async def test_assist_halts_and_pauses_and_undoes_neither(hass, entry, name, said):
    for component in ("homeassistant", "llm"):
        assert await async_setup_component(hass, component, {})
    async_expose_entity(hass, "conversation", "sensor.magpie_equity", True)
    api, tools = await assist(hass)

    await tools[f"magpie__{name}"].async_call(hass, llm.ToolInput(name, {}), api.llm_context)

    row = (await action(hass, "get_diary", trader="brain"))["rows"][0]
    assert row["message"].endswith(f"was {said} by Assist.")
    for tool in tools.values():
        await tool.async_call(hass, llm.ToolInput(tool.name, {}), api.llm_context)
    assert state(hass, f"switch.magpie_{name}") == "on"
    assert not async_should_expose(hass, "conversation", f"switch.magpie_{name}")


async def test_halt_on_a_drawdown_that_has_already_happened(hass, stand_ins, automate, freezer):
    await buy(hass, stand_ins)
    await automate("halt_on_drawdown", limit=0.1)

    await pass_time(hass, freezer, minutes=1, seconds=1)
    assert state(hass, "switch.magpie_halt") == "on"

    await turn(hass, "switch.magpie_halt", "off")
    hass.bus.async_fire("automation_reloaded")
    await pass_time(hass, freezer, minutes=2)
    assert state(hass, "switch.magpie_halt") == "off"


async def test_halt_on_a_drawdown_first_seen_at_a_reload(hass, stand_ins, entry, automate):
    await buy(hass, stand_ins)
    await hass.config_entries.async_unload(entry.entry_id)
    await automate("halt_on_drawdown", limit=0.1)

    await hass.config_entries.async_setup(entry.entry_id)
    await settle(hass)

    assert state(hass, "switch.magpie_halt") == "on"
