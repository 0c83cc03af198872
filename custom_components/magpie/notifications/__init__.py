"""Tells the user what a portfolio does, through any of Home Assistant's notify targets."""

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant

from ..engine.model.events import Problem
from ..runtime import Runtime
from .alarms import tell_began
from .notifier import Notifier
from .presses import async_listen_to_phones
from .queue import async_get_queue, async_remove_queue

__all__ = [
    "async_listen_to_phones",
    "async_remove_queue",
    "async_set_up_notifications",
    "async_tell_cannot_start",
]


async def async_set_up_notifications(runtime: Runtime) -> None:
    """Start announcing. The event entity must be there by now, to fire for standing problems."""
    Notifier(runtime, await async_get_queue(runtime.hass, runtime.entry)).async_start()


async def async_tell_cannot_start(
    hass: HomeAssistant, entry: ConfigEntry, problem: Problem
) -> None:
    """Announce why a portfolio is not running, since silence would look like a quiet day."""
    queue = await async_get_queue(hass, entry)
    queue.try_again()
    tell_began(queue, problem, at_setup=True)
