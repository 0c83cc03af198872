"""The Skill card's commands for auditions. Anyone may follow one; the rest needs an admin."""

from collections.abc import Mapping, Sequence
from typing import Any

from homeassistant.components.websocket_api import ActiveConnection
from homeassistant.const import CONF_MODEL
import probatio

from ..const import CONF_PROVIDER
from ..engine.adapters.llm.providers import Choice
from ..engine.model.json import Json
from ..lab.auditions import MAX_MODELS, REQUEST_FIELDS
from ..lab.fields import NAME
from ..runtime import Runtime
from .backtests import require_admin

_MODEL = {probatio.Required(CONF_PROVIDER): NAME, probatio.Required(CONF_MODEL): NAME}
_REQUEST: dict[Any, Any] = {
    probatio.Required("models"): probatio.All([_MODEL], probatio.Length(1, MAX_MODELS)),
    **REQUEST_FIELDS,
}


async def _choices(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    require_admin(connection)
    return {"models": [choice._asdict() for choice in await runtime.auditions.async_choices()]}


async def _estimate(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    require_admin(connection)
    return await runtime.auditions.async_estimate(_models(message), message)


async def _start(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    require_admin(connection)
    started, _ = await runtime.auditions.async_start(_models(message), message, runtime.spawn)
    return started


async def _cancel(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    require_admin(connection)
    await runtime.auditions.async_cancel()
    return {}


async def _runs(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    running = runtime.auditions.progress()
    return {"running": running, "giving_way": bool(running) and runtime.portfolio.gate.undecided}


def _models(message: Json) -> list[Choice]:
    return [Choice(**each) for each in message["models"]]


# The name, the handler and the fields of each.
AUDITION_COMMANDS: Sequence[tuple[str, Any, Mapping[Any, Any]]] = (
    ("audition/choices", _choices, {}),
    ("audition/estimate", _estimate, _REQUEST),
    ("audition/start", _start, _REQUEST),
    ("audition/cancel", _cancel, {}),
    ("audition/runs", _runs, {}),
)
