"""Acts on a Halt button, and always says what came of it."""

from homeassistant.config_entries import ConfigEntryState
from homeassistant.core import Event, HomeAssistant, callback

from ..const import DOMAIN
from ..engine.model.json import Json
from ..halt import async_get_halt_control
from ..runtime import MagpieConfigEntry
from .buttons import PREFIX, redeem_button
from .message import Message, MessageKind, switched_on
from .queue import NotificationQueue, async_get_queue
from .targets import phones_of

_NOT_SAVED = Message("Halted", "Trading is halted, but that could not be saved: do not restart.")
_EXPIRED = Message("Not halted", "That button is used or has expired. Trading is NOT halted.")
_HALTED = Message("Halted", "Trading is halted. An admin can resume it.")


@callback
def async_listen_to_phones(hass: HomeAssistant) -> None:
    """Listen for the buttons of every portfolio, running or not."""

    @callback
    def is_ours(data: Json) -> bool:
        return str(data.get("action")).startswith(PREFIX)

    async def on_press(event: Event[Json]) -> None:
        entry_id, _, token = event.data["action"].removeprefix(PREFIX).partition("_")
        entry = hass.config_entries.async_get_entry(entry_id)
        user = await hass.auth.async_get_user(event.context.user_id or "")
        if entry and entry.domain == DOMAIN and user and user.is_active:
            queue = await async_get_queue(hass, entry)
            if reply := await _async_press(queue, entry, token, user.id):
                queue.post(reply, phones_of(hass, entry, user.id))

    hass.bus.async_listen("mobile_app_notification_action", on_press, is_ours)


async def _async_press(
    queue: NotificationQueue, entry: MagpieConfigEntry, token: str, user_id: str
) -> Message | None:
    control = await async_get_halt_control(queue.hass, entry)
    valid = redeem_button(queue.memory, token, user_id)
    queue.save()
    if control.reason:
        return _HALTED
    if not valid:
        return _EXPIRED
    if not await control.async_halt():
        return _NOT_SAVED
    announced = entry.state is ConfigEntryState.LOADED and MessageKind.HALTS in switched_on(entry)
    return None if announced else _HALTED
