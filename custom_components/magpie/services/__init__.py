"""Registers the actions. Each module here declares its own in `ACTIONS`."""

from functools import partial

from homeassistant.config_entries import ConfigEntry
from homeassistant.const import ATTR_CONFIG_ENTRY_ID
from homeassistant.core import HomeAssistant, ServiceCall, ServiceResponse, callback
from homeassistant.exceptions import ServiceValidationError
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.service import async_get_config_entry, async_register_admin_service
import probatio

from ..const import DOMAIN
from ..helpers import translated, user_errors
from ..runtime import Runtime
from . import auditions, lab, promotion, reading, reports, trading
from .action import Action

ACTIONS = (
    *trading.ACTIONS,
    *promotion.ACTIONS,
    *reading.ACTIONS,
    *reports.ACTIONS,
    *lab.ACTIONS,
    *auditions.ACTIONS,
)


@callback
def async_setup_services(hass: HomeAssistant) -> None:
    """Register every action, whether or not a portfolio is loaded."""
    for action in ACTIONS:
        register = (
            hass.services.async_register
            if action.read_only
            else partial(async_register_admin_service, hass)
        )
        schema = probatio.Schema(
            {probatio.Optional(ATTR_CONFIG_ENTRY_ID): cv.string, **action.fields}
        )
        register(DOMAIN, action.name, partial(_async_handle, action), schema, action.response)


async def _async_handle(action: Action, call: ServiceCall) -> ServiceResponse:
    entry = _chosen_entry(call)
    runtime: Runtime = entry.runtime_data
    with user_errors():
        if action.read_only:
            return await action.handler(runtime, call)
        if action.reloads:
            response = await action.handler(runtime, call)
            return response if call.return_response else None
        # An automation that is stopped must not take an order in flight with it.
        response = await runtime.async_run_to_end(action.handler(runtime, call))
    runtime.coordinator.publish()
    return response if call.return_response else None


def _chosen_entry(call: ServiceCall) -> ConfigEntry:
    entry_id = call.data.get(ATTR_CONFIG_ENTRY_ID)
    entries = call.hass.config_entries.async_entries(DOMAIN, include_disabled=False)
    if entry_id is None and len(entries) > 1:
        # Home Assistant's own refusal does not say what to do.
        names = ", ".join(entry.title for entry in entries)
        raise translated(ServiceValidationError, "which_portfolio", names=names)
    return async_get_config_entry(call.hass, DOMAIN, entry_id)
