"""Acts on a Halt button, and always says what came of it."""

from homeassistant.config_entries import ConfigEntryState
from homeassistant.core import Event, HomeAssistant, callback

from ..const import DOMAIN
from ..engine.core.json import Json
from ..runtime import MagpieConfigEntry
from .buttons import PREFIX, redeem_button
from .message import Kind, Message, switched_on
from .postbox import Postbox, async_get_postbox
from .targets import phones_of

_NOT_RUNNING = Message(
    "Not halted", "The portfolio is not running, so it could not be halted. It trades once it runs."
)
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
            postbox = await async_get_postbox(hass, entry)
            if reply := await _async_press(postbox, entry, token, user.id):
                postbox.post(reply, phones_of(hass, entry, user.id))

    hass.bus.async_listen("mobile_app_notification_action", on_press, is_ours)


async def _async_press(
    postbox: Postbox, entry: MagpieConfigEntry, token: str, user_id: str
) -> Message | None:
    # A press during a reload is meant for the portfolio that comes back.
    async with entry.setup_lock:
        if entry.state is not ConfigEntryState.LOADED:
            return _NOT_RUNNING
        runtime = entry.runtime_data
        valid = redeem_button(postbox.memory, token, user_id)
        postbox.save()
        if runtime.portfolio.halt.on:
            return _HALTED
        if not valid:
            return _EXPIRED
        await runtime.spawn(runtime.portfolio.halt.engage())
    runtime.coordinator.publish()
    return None if Kind.HALTS in switched_on(entry) else _HALTED
