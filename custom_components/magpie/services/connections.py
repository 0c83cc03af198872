"""The action that tries the venue, each model and each feed."""

from homeassistant.core import ServiceCall

from ..engine.lab.connections import CONNECTION_REPORT
from ..engine.model.json import Json
from ..runtime import Runtime
from .action import Action


async def _check_connections(runtime: Runtime, call: ServiceCall) -> Json:
    report: Json = CONNECTION_REPORT.encode(await runtime.connections.check())
    return report


ACTIONS = (Action("check_connections", _check_connections),)
