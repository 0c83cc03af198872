"""The Skill card's commands, for auditions and the daily ranking."""

from typing import Any

from homeassistant.const import CONF_MODEL
import probatio

from ..const import CONF_PROVIDER
from ..engine.adapters.llm.providers import Choice
from ..engine.model.json import Json
from ..lab.auditions import MAX_MODELS, REQUEST_FIELDS
from ..lab.fields import NAME
from ..runtime import Runtime
from .command import Command

_MODEL = {probatio.Required(CONF_PROVIDER): NAME, probatio.Required(CONF_MODEL): NAME}
_REQUEST: dict[Any, Any] = {
    probatio.Required("models"): probatio.All([_MODEL], probatio.Length(1, MAX_MODELS)),
    **REQUEST_FIELDS,
}


async def _choices(runtime: Runtime, message: Json) -> Json:
    return {"models": [choice._asdict() for choice in await runtime.auditions.async_choices()]}


async def _estimate(runtime: Runtime, message: Json) -> Json:
    return await runtime.auditions.async_estimate(_models(message), message)


async def _start(runtime: Runtime, message: Json) -> Json:
    started, _ = await runtime.auditions.async_start(_models(message), message, runtime.spawn)
    return started


async def _cancel(runtime: Runtime, message: Json) -> Json:
    await runtime.auditions.async_cancel()
    return {}


async def _runs(runtime: Runtime, message: Json) -> Json:
    running = runtime.auditions.progress()
    return {"running": running, "giving_way": bool(running) and runtime.portfolio.gate.undecided}


async def _rank(runtime: Runtime, message: Json) -> Json:
    await runtime.async_run_to_end(runtime.analytics.rankings.run_now())
    runtime.coordinator.publish()
    return {}


def _models(message: Json) -> list[Choice]:
    return [Choice(**each) for each in message["models"]]


COMMANDS = (
    Command("rank", _rank),
    Command("audition/choices", _choices),
    Command("audition/estimate", _estimate, _REQUEST),
    Command("audition/start", _start, _REQUEST),
    Command("audition/cancel", _cancel),
    Command("audition/runs", _runs, for_anyone=True),
)
