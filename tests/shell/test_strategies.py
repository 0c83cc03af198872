"""Strategy files, the analyst and the council inside Home Assistant."""

from pathlib import Path

from aiohttp import web
from homeassistant.exceptions import ServiceValidationError
from homeassistant.helpers import issue_registry as ir
import pytest

from tests.standins.strategists import agreeable

from .support import action, add_portfolio, reload, settle, state, write_strategy

COUNCIL = "name: Mine\nagents: [{name: solo, prompt: solo.txt}]\n"


async def reloaded(hass, entry):
    await reload(hass, entry)
    return await action(hass, "get_state")


@pytest.mark.parametrize(
    ("file", "text", "fault"),
    [
        ("mine.yaml", f"{COUNCIL}risk: {{max_postion_pct: 5}}", "line 3, risk.max_postion_pct"),
        ("mine.yaml", f"{COUNCIL}pairs: [NONE]", "Mine"),
        ("mine.yaml", COUNCIL.replace("solo,", "solo, model: m, provider: opnai,"), "opnai"),
        ("mine.yaml", None, "no such preset or file"),
        ("solo.txt", None, "line 2, agents.0.prompt"),
    ],
)
async def test_a_broken_file_runs_on_its_last_good_version(hass, stand_ins, file, text, fault):
    stand_ins.models.reply = agreeable
    write_strategy(hass, "Think hard.", "solo.txt")
    entry = await add_portfolio(hass, stand_ins, strategy=write_strategy(hass, COUNCIL))
    if text:
        write_strategy(hass, text, file)
    else:
        Path(hass.config.path("magpie", "strategies", file)).unlink()

    await reloaded(hass, entry)
    brain = (await reloaded(hass, entry))["traders"][0]
    await action(hass, "cycle", force=True)
    (issue,) = (each for each in ir.async_get(hass).issues.values() if each.domain == "magpie")
    assert (brain["strategy"], brain["status"]) == ("Mine", "active")
    assert stand_ins.models.asked[-1].system.startswith("Think hard.")
    assert issue.translation_key == "strategy_broken"
    assert fault in issue.translation_placeholders["error"]

    write_strategy(hass, "Think twice.", "solo.txt")
    write_strategy(hass, COUNCIL.replace("Mine", "Mended"))
    mended = await reloaded(hass, entry)
    assert (mended["traders"][0]["strategy"], mended["problems"]) == ("Mended", [])


async def test_the_problem_sensor_says_that_momentum_is_alone(hass, stand_ins):
    stand_ins.models.reply = lambda _: web.json_response({}, status=429)
    await add_portfolio(hass, stand_ins, strategy="analyst")
    found = await action(hass, "get_state")

    assert state(hass, "binary_sensor.magpie_problem") == "on"
    assert state(hass, "sensor.magpie_last_decision") == "failed"
    assert "carries on with momentum alone" in found["problems"][0]["description"]
    model, momentum = found["markets"][0]["analysts"][0]["sources"]
    assert (model["confidence"], momentum["confidence"] >= 0.6) == (None, True)
    with pytest.raises(ServiceValidationError, match="council"):
        await action(hass, "weekly_summary")


async def test_a_council_sums_up_on_demand_unless_halted(hass, stand_ins):
    stand_ins.models.reply = agreeable
    await add_portfolio(hass, stand_ins, strategy="council")
    (summary,) = (await action(hass, "weekly_summary", trader="Magpie"))["summaries"]
    await settle(hass)

    assert summary["text"].endswith("The trend carried the day.")
    brain = (await action(hass, "get_state"))["traders"][0]
    assert brain["weekly_summary"]["text"] == summary["text"]
    assert hass.states.get("event.magpie_activity").attributes["event_type"] == "summary"
    halt = {"entity_id": "switch.magpie_halt"}
    await hass.services.async_call("switch", "turn_on", halt, blocking=True)
    with pytest.raises(ServiceValidationError, match="halted"):
        await action(hass, "weekly_summary")
