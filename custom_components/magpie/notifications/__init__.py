"""Tells the user what a portfolio does, through any of Home Assistant's notify targets."""

from homeassistant.config_entries import ConfigEntry, ConfigEntryState
from homeassistant.core import Event, HomeAssistant, callback

from ..const import DOMAIN
from ..engine.model.events import Problem
from ..engine.model.json import Json
from ..halt import async_get_controls
from ..helpers import async_caller
from ..runtime import MagpieConfigEntry, Runtime
from .message import Message, MessageKind, switched_on
from .news import NewsWriter, Wording
from .notifier import Notifier, ProblemAnnouncer
from .queue import BUTTON_PREFIX, async_get_queue
from .targets import phones_of

_NOT_SAVED = Message("Halted", "Trading is halted, but that could not be saved: do not restart.")
_EXPIRED = Message("Not halted", "That button is used or has expired. Trading is NOT halted.")
_HALTED = Message("Halted", "Trading is halted. An admin can resume it.")


async def async_set_up_notifications(runtime: Runtime) -> None:
    """Start announcing. The event entity must be there by now, to fire for standing problems."""
    hass, entry, portfolio = runtime.hass, runtime.entry, runtime.portfolio
    queue, brain = await async_get_queue(hass, entry), portfolio.brain.id
    wording = Wording(hass, portfolio.setup.currency)
    news = NewsWriter(brain, portfolio.schedules[brain], portfolio.state, wording)
    Notifier(runtime, queue, ProblemAnnouncer(hass, entry, queue), news).async_start()


async def async_tell_cannot_start(
    hass: HomeAssistant, entry: ConfigEntry, problem: Problem
) -> None:
    """Announce why a portfolio is not running, since silence would look like a quiet day."""
    queue = await async_get_queue(hass, entry)
    queue.retry()
    ProblemAnnouncer(hass, entry, queue).began(problem, at_setup=True)


@callback
def async_listen_to_phones(hass: HomeAssistant) -> None:
    """Act on the Halt buttons of every portfolio, running or not."""

    @callback
    def is_ours(data: Json) -> bool:
        return str(data.get("action")).startswith(BUTTON_PREFIX)

    async def on_press(event: Event[Json]) -> None:
        entry_id, _, token = event.data["action"].removeprefix(BUTTON_PREFIX).partition("_")
        entry = hass.config_entries.async_get_entry(entry_id)
        user = await hass.auth.async_get_user(event.context.user_id or "")
        if entry and entry.domain == DOMAIN and user and user.is_active:
            queue = await async_get_queue(hass, entry)
            valid = queue.memory.redeem_button(token, user.id)
            queue.save()
            who = await async_caller(hass, event.context)
            if reply := await _async_halt(hass, entry, who, valid=valid):
                queue.post(reply, phones_of(hass, entry, user.id))

    hass.bus.async_listen("mobile_app_notification_action", on_press, is_ours)


async def _async_halt(
    hass: HomeAssistant, entry: MagpieConfigEntry, who: str, *, valid: bool
) -> Message | None:
    """Halt if the button was valid. Return the reply, unless the halt is announced anyway."""
    control = (await async_get_controls(hass, entry)).halt
    if control.reason:
        return _HALTED
    if not valid:
        return _EXPIRED
    if not await control.async_engage(who):
        return _NOT_SAVED
    announced = entry.state is ConfigEntryState.LOADED and MessageKind.HALTS in switched_on(entry)
    return None if announced else _HALTED
