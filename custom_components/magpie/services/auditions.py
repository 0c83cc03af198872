"""The actions that audition models on past days."""

import asyncio
from collections.abc import Sequence

from homeassistant.const import CONF_MODEL
from homeassistant.core import ServiceCall
from homeassistant.helpers import config_validation as cv
import probatio

from ..const import CONF_PROVIDER
from ..engine.analytics.auditions import AuditionResult
from ..engine.analytics.skill import sentence
from ..engine.model.json import Json
from ..lab.auditions import MAX_MODELS, REQUEST_FIELDS
from ..lab.fields import MODE_FIELDS, NAME
from ..runtime import Runtime
from .action import Action


async def _audition(runtime: Runtime, call: ServiceCall) -> Json:
    auditions, asked = runtime.auditions, call.data
    models = auditions.named(asked.get(CONF_PROVIDER), asked.get(CONF_MODEL, ()))
    if asked.get("estimate"):
        return await auditions.async_estimate(models, asked)
    started, task = await auditions.async_start(models, asked, runtime.spawn)
    return _response(await asyncio.shield(task)) if asked.get("wait") else started


async def _cancel(runtime: Runtime, call: ServiceCall) -> Json:
    return _response(await runtime.auditions.async_cancel())


def _response(results: Sequence[AuditionResult]) -> Json:
    """Return every model's result under `results`, and the first one's at the top too."""
    written = [each.as_json() | {"sentence": sentence(each.edge, "questions")} for each in results]
    return (written[0] if written else {}) | {"results": written}


_FIELDS = {
    probatio.Optional(CONF_PROVIDER): NAME,
    probatio.Optional(CONF_MODEL): probatio.All(
        cv.ensure_list, probatio.Length(max=MAX_MODELS), [NAME]
    ),
    **REQUEST_FIELDS,
    **MODE_FIELDS,
}
ACTIONS = (Action("audition", _audition, _FIELDS), Action("cancel_audition", _cancel))
