"""A model that the user already has in Home Assistant can be the brain."""

import json

from homeassistant.components import ai_task
from homeassistant.exceptions import HomeAssistantError
from homeassistant.setup import async_setup_component
import probatio
import pytest

from custom_components.magpie.engine.adapters.llm.answers import object_schema
from custom_components.magpie.engine.model.llm import Question
from custom_components.magpie.providers import AiTask
from tests.standins.models import answer

from .forms import offered
from .support import action, answer_flow, change_options, run_config_flow, settle, state


class Oracle(ai_task.AITaskEntity):
    _attr_name = "Oracle"
    _attr_supported_features = ai_task.AITaskEntityFeature.GENERATE_DATA
    reply = json.loads(answer("buy", "BTC/EUR", 0.5))

    async def _async_generate_data(self, task, chat_log):
        self.task = task
        if isinstance(self.reply, Exception):
            raise HomeAssistantError("The model failed") from self.reply
        return ai_task.GenDataTaskResult(chat_log.conversation_id, self.reply)


class StatusError(Exception):
    def __init__(self, status_code, message):
        super().__init__(message)
        self.status_code = status_code


@pytest.fixture
async def oracle(hass):
    assert await async_setup_component(hass, "homeassistant", {})
    assert await async_setup_component(hass, "ai_task", {})
    await hass.data[ai_task.DATA_COMPONENT].async_add_entities([entity := Oracle()])
    return entity


async def test_it_needs_no_key_and_each_failure_has_a_cause(hass, oracle):
    step = await run_config_flow(hass, "simulator", {"provider": "ai_task"})
    assert list(step["data_schema"].schema) == ["model", "deep_model", "instructions"]
    assert offered(step, "model") == ["ai_task.oracle"]
    await answer_flow(hass.config_entries.flow, step, {})
    await settle(hass)

    assert state(hass, "sensor.magpie_last_decision") == "traded"
    assert state(hass, "sensor.magpie_ai_cost") == "unknown"
    assert "Idle cash" in oracle.task.instructions
    assert oracle.task.llm_api is None

    async def cause():
        rows = (await action(hass, "cycle", force=True, sleeve="swing"))["rows"]
        return rows[0]["cause"]

    for oracle.reply, expected in [
        (json.loads(answer("short")), "malformed"),
        (json.JSONDecodeError("Expecting value", "```", 0), "malformed"),
        (StatusError(429, "insufficient_quota"), "no_credit"),
        (StatusError(429, "Slow down"), "rate_limited"),
        (StatusError(401, "No"), "bad_key"),
    ]:
        assert await cause() == expected
    assert hass.config_entries.flow.async_progress() == []
    await oracle.async_remove()
    assert await cause() == "model_retired"


async def test_its_calls_end_at_the_cap_on_calls_of_unknown_cost(hass, oracle):
    step = await run_config_flow(hass, "simulator", {"provider": "ai_task"})
    entry = (await answer_flow(hass.config_entries.flow, step, {}))["result"]
    await settle(hass)
    made = hass.states.get("sensor.magpie_ai_cost").attributes["unknown_calls"]
    await change_options(hass, entry, "models", {"max_unknown_calls": made + 1})
    oracle.reply = json.loads(answer())

    cycles = [await action(hass, "cycle", force=True, sleeve="swing") for _ in range(2)]

    assert [cycle["rows"][0]["cause"] for cycle in cycles] == [None, "budget"]


async def test_a_nested_schema_becomes_the_tasks_structure(hass, oracle):
    vote = object_schema(side={"type": "string", "enum": ["up"]}, size={"type": "number"})
    question = Question("Vote.", "Now.", object_schema(votes={"type": "array", "items": vote}))

    await AiTask(hass).complete("ai_task.oracle", question)

    oracle.task.structure({"votes": [{"side": "up", "size": 0.5}]})
    with pytest.raises(probatio.Invalid):
        oracle.task.structure({"votes": [{"side": "down", "size": 0.5}]})
    hass.states.async_set("ai_task.oracle", "unavailable")
    with pytest.raises(Exception, match="is unavailable"):
        await AiTask(hass).complete("ai_task.oracle", question)
