"""Actions that send a notification."""

from homeassistant.core import ServiceCall
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import config_validation as cv
import probatio

from ..engine.model.errors import RefusalError
from ..engine.model.json import Json
from ..engine.model.time import DAY
from ..helpers import translated
from ..notifications.digest import async_digest
from ..notifications.queue import TEST, async_get_queue
from ..notifications.targets import NotifyTarget, targets_in
from ..runtime import Runtime
from .action import Action

# No digest comes near it.
_WHOLE = 100_000


def _targets(runtime: Runtime) -> list[NotifyTarget]:
    if not (targets := targets_in(runtime.entry.options)):
        raise RefusalError("no_targets")
    return targets


async def _digest(runtime: Runtime, call: ServiceCall) -> Json:
    entry = runtime.entry
    targets = _targets(runtime) if call.data["send"] else []
    digest = await async_digest(runtime, runtime.portfolio.clock.now() - DAY)
    (await async_get_queue(call.hass, entry)).post(digest, targets)
    return {
        "title": digest.title(entry),
        "text": digest.body(entry, _WHOLE),
        "short": digest.short(entry),
    }


async def _test_notification(runtime: Runtime, call: ServiceCall) -> Json:
    targets = _targets(runtime)
    queue = await async_get_queue(call.hass, runtime.entry)
    if failures := await queue.async_send_now(TEST, targets):
        raise translated(HomeAssistantError, "test_failed", failures=failures)
    return {"sent": [target.name for target in targets]}


ACTIONS = (
    Action("digest", _digest, {probatio.Optional("send", default=True): cv.boolean}),
    Action("test_notification", _test_notification),
)
