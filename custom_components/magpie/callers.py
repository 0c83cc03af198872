"""Tells a call that somebody aimed at one switch from a call that merely reached it.

Home Assistant passes an area, a group, a template, a loop and a spoken command on to an entity as
the same call by name. So this looks at where the call began, and what it cannot trace is not aimed.
"""

from collections.abc import Mapping
from typing import Any

from homeassistant.const import (
    ATTR_DOMAIN,
    ATTR_ENTITY_ID,
    ATTR_SERVICE_DATA,
    CONF_SERVICE_DATA,
    CONF_SERVICE_DATA_TEMPLATE,
    CONF_TARGET,
    EVENT_CALL_SERVICE,
    Platform,
)
from homeassistant.core import (
    CALLBACK_TYPE,
    DOMAIN as HOMEASSISTANT,
    Context,
    HomeAssistant,
    callback,
)
from homeassistant.helpers import config_validation as cv, entity_registry as er
from homeassistant.helpers.chat_session import current_session
from homeassistant.helpers.http import current_request
from homeassistant.helpers.script import DATA_SCRIPTS, script_stack_cv
from homeassistant.helpers.trace import trace_path_get

# Where the interface and the REST API perform actions. Alexa and Google have other addresses.
_ACTION_ROUTES = ("/api/websocket", "/api/services/")
_TARGET_KEYS = {str(key) for key in cv.TARGET_SERVICE_FIELDS}


@callback
def async_track_origins(hass: HomeAssistant) -> CALLBACK_TYPE:
    """Have each context keep its first call, which it does only while somebody listens."""
    return hass.bus.async_listen(EVENT_CALL_SERVICE, callback(lambda event: None))


@callback
def reached_in_passing(hass: HomeAssistant, context: Context | None, entity_id: str) -> bool:
    """Say whether the running script's step, or else the first call, names more or other things."""
    if script_stack_cv.get():
        return not _names_alone(hass, _step_target(hass), entity_id)
    # An assistant calls each entity by name, and needs the refusal to tell its speaker.
    if current_session.get():
        return False
    origin = context.origin_event if context else None
    if origin is None or origin.event_type != EVENT_CALL_SERVICE:
        return True
    return origin.data[ATTR_DOMAIN] not in (Platform.SWITCH, HOMEASSISTANT) or not _names_alone(
        hass, origin.data[ATTR_SERVICE_DATA], entity_id
    )


async def async_is_relayed(hass: HomeAssistant, context: Context | None) -> bool:
    """Say whether an assistant, a bridge or an app made the call, and neither user nor script."""
    if script_stack_cv.get():
        return False
    request = current_request.get()
    if current_session.get() or (request and not request.path.startswith(_ACTION_ROUTES)):
        return True
    user = await hass.auth.async_get_user(context.user_id) if context and context.user_id else None
    return user is None or user.system_generated


def _names_alone(hass: HomeAssistant, target: Mapping[str, Any], entity_id: str) -> bool:
    named = target.get(ATTR_ENTITY_ID)
    if any(target.get(key) for key in _TARGET_KEYS - {ATTR_ENTITY_ID}):
        return False
    return {
        # What is not text is a template.
        isinstance(each, str) and er.async_resolve_entity_id(er.async_get(hass), each.lower())
        for each in cv.ensure_list(named)
    } == {entity_id}


def _step_target(hass: HomeAssistant) -> dict[str, Any]:
    """Return the target of the step that is running, as it was written."""
    scripts = {
        each["instance"].unique_id: each["instance"] for each in hass.data[DATA_SCRIPTS].values()
    }
    running = [scripts[key] for key in script_stack_cv.get() or () if key in scripts]
    # A path is such as `action/0/repeat/sequence/1`.
    path = trace_path_get().removeprefix("action/").removeprefix("sequence/")
    try:
        step: Any = running[-1].sequence
        for key in path.split("/"):
            step = step[int(key) if key.isdecimal() else key]
    except LookupError, TypeError:
        return {}
    # A device's action has its entity beside the device, and not in a target.
    target = {ATTR_ENTITY_ID: step.get(ATTR_ENTITY_ID)}
    for key in (CONF_SERVICE_DATA, CONF_SERVICE_DATA_TEMPLATE, CONF_TARGET):
        if not isinstance(part := step.get(key, {}), Mapping):
            return {}
        target |= part
    return target
