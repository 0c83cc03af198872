"""Registers the cards' websocket commands. Each module here declares its own in `COMMANDS`."""

from typing import Any

from homeassistant.components import websocket_api
from homeassistant.components.websocket_api import ActiveConnection
from homeassistant.const import ATTR_CONFIG_ENTRY_ID
from homeassistant.core import HomeAssistant, callback
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.service import async_get_config_entry
import probatio

from ..const import DOMAIN
from ..engine.model.json import Json
from ..helpers import user_errors
from . import auditions, backtests, files, reading
from .command import Command
from .subscription import Subscription

_ENTRY: dict[Any, Any] = {probatio.Optional(ATTR_CONFIG_ENTRY_ID): cv.string}


@callback
def async_set_up_websocket(hass: HomeAssistant) -> None:
    """Register every command, whether or not a portfolio is loaded."""
    websocket_api.async_register_command(hass, _portfolios)
    websocket_api.async_register_command(hass, _subscribe)
    for module in (reading, auditions, backtests, files):
        for command in module.COMMANDS:
            _register(hass, command)


def _register(hass: HomeAssistant, command: Command) -> None:
    @websocket_api.async_response
    async def handle(hass: HomeAssistant, connection: ActiveConnection, message: Json) -> None:
        read = (connection.user.is_admin and command.for_admins) or command.handler
        try:
            entry = async_get_config_entry(hass, DOMAIN, message.get(ATTR_CONFIG_ENTRY_ID))
            with user_errors():
                result = await read(entry.runtime_data, message)
        except HomeAssistantError as error:
            # The card shows it. A mistyped date, or a read that met a reload, is not for the log.
            connection.send_error(
                message["id"],
                websocket_api.ERR_HOME_ASSISTANT_ERROR,
                str(error),
                error.translation_key,
                error.translation_domain,
                error.translation_placeholders,
            )
        else:
            connection.send_result(message["id"], result)

    guarded = handle if command.for_anyone else websocket_api.require_admin(handle)
    schema = {"type": f"{DOMAIN}/{command.name}", **_ENTRY, **command.fields}
    websocket_api.async_register_command(hass, websocket_api.websocket_command(schema)(guarded))


@websocket_api.websocket_command({"type": f"{DOMAIN}/portfolios"})
@callback
def _portfolios(hass: HomeAssistant, connection: ActiveConnection, message: Json) -> None:
    entries = hass.config_entries.async_entries(DOMAIN, include_disabled=False)
    found = [{ATTR_CONFIG_ENTRY_ID: entry.entry_id, "name": entry.title} for entry in entries]
    connection.send_result(message["id"], {"portfolios": found})


@websocket_api.websocket_command({"type": f"{DOMAIN}/subscribe", **_ENTRY})
@callback
def _subscribe(hass: HomeAssistant, connection: ActiveConnection, message: Json) -> None:
    subscription = Subscription(
        hass,
        message.get(ATTR_CONFIG_ENTRY_ID),
        lambda event: connection.send_event(message["id"], event),
    )
    connection.subscriptions[message["id"]] = subscription.close
    connection.send_result(message["id"])
    subscription.follow()
