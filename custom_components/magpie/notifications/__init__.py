"""Tells the user what a portfolio does, through any of Home Assistant's notify targets."""

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant

from ..engine.core.events import Problem
from ..runtime import Runtime
from .alarms import tell_began
from .notifier import Notifier
from .postbox import async_get_postbox, async_remove_postbox
from .presses import async_listen_to_phones

__all__ = [
    "async_listen_to_phones",
    "async_remove_postbox",
    "async_set_up_notifications",
    "async_tell_cannot_start",
]


async def async_set_up_notifications(runtime: Runtime) -> None:
    """Start announcing. The event entity must be there by now, to fire for standing problems."""
    Notifier(runtime, await async_get_postbox(runtime.hass, runtime.entry)).async_start()


async def async_tell_cannot_start(
    hass: HomeAssistant, entry: ConfigEntry, problem: Problem
) -> None:
    """Announce why a portfolio is not running, since silence would look like a quiet day."""
    postbox = await async_get_postbox(hass, entry)
    postbox.try_again()
    tell_began(postbox, problem, at_setup=True)
