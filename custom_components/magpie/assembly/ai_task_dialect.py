"""Asks a model that the user already has in Home Assistant, by its AI task entity."""

from collections.abc import Mapping
import json
from typing import Any

from homeassistant.const import STATE_UNAVAILABLE
from homeassistant.core import HomeAssistant
import probatio

from ..const import DOMAIN
from ..engine.core.model import Question
from ..engine.core.outcomes import Cause
from ..engine.llm.failures import ModelError, cause_of
from ..engine.llm.wire import Completion

AI_TASK = "ai_task"
_SCALARS = {"string": str, "number": float, "integer": int, "boolean": bool}


class AiTask:
    """The model's name is the entity's id. An AI task reports no tokens and no cost."""

    def __init__(self, hass: HomeAssistant) -> None:
        self._hass = hass

    async def complete(self, model: str, question: Question) -> Completion:
        """Run one task. It gets no tools."""
        state = self._hass.states.get(model)
        if state is None or state.domain != AI_TASK or AI_TASK not in self._hass.config.components:
            raise ModelError(Cause.MODEL_RETIRED, f"There is no AI task entity {model}.")
        if state.state == STATE_UNAVAILABLE:
            raise ModelError(Cause.UNAVAILABLE, f"{model} is unavailable.")
        # Loaded by now, and too heavy to load for those who do not use it.
        from homeassistant.components.ai_task import async_generate_data  # noqa: PLC0415

        try:
            result = await async_generate_data(
                self._hass,
                task_name=DOMAIN,
                entity_id=model,
                instructions=f"{question.system}\n\n{question.user}",
                structure=probatio.Schema(_validator(question.schema)),
            )
        except Exception as error:  # noqa: BLE001 - another integration's code raises what it likes
            raise ModelError(_cause(error), str(error) or type(error).__name__) from None
        text = result.data if isinstance(result.data, str) else json.dumps(result.data, default=str)
        return Completion(text, text, model)


def _validator(schema: Mapping[str, Any]) -> Any:
    """Turn the portable subset of JSON Schema into the structure that a task takes."""
    if "enum" in schema:
        return probatio.In(schema["enum"])
    if schema["type"] == "array":
        return [_validator(schema["items"])]
    if schema["type"] == "object":
        return {
            probatio.Required(key, description=part.get("description")): _validator(part)
            for key, part in schema["properties"].items()
        }
    return _SCALARS[schema["type"]]


def _cause(error: Exception) -> Cause:
    """Guess from the provider's own error, which integrations keep as the cause of theirs."""
    origin = error.__cause__ or error
    if isinstance(origin, json.JSONDecodeError):
        return Cause.MALFORMED
    status = getattr(origin, "status_code", None) or getattr(origin, "code", None)
    return cause_of(status if isinstance(status, int) else 503, f"{error} {origin}")
