"""Actions that send a notification."""

from homeassistant.core import ServiceCall
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import config_validation as cv
import probatio

from ..common.errors import translated
from ..engine.core.errors import RefusalError
from ..engine.core.json import Json
from ..engine.core.time import DAY
from ..notifications.digest import async_digest
from ..notifications.postbox import TEST, async_get_postbox
from ..notifications.targets import Target, targets_in
from ..runtime import Runtime
from .action import Action

# No digest comes near it.
_WHOLE = 100_000


def _targets(runtime: Runtime) -> list[Target]:
    if not (targets := targets_in(runtime.entry.options)):
        raise RefusalError("no_targets")
    return targets


async def _digest(runtime: Runtime, call: ServiceCall) -> Json:
    entry = runtime.entry
    targets = _targets(runtime) if call.data["send"] else []
    digest = await async_digest(runtime, runtime.portfolio.clock.now() - DAY)
    (await async_get_postbox(call.hass, entry)).post(digest, targets)
    return {
        "title": digest.title(entry),
        "text": digest.body(entry, _WHOLE),
        "short": digest.short(entry),
    }


async def _test_notification(runtime: Runtime, call: ServiceCall) -> Json:
    targets = _targets(runtime)
    postbox = await async_get_postbox(call.hass, runtime.entry)
    if failures := await postbox.async_send_now(TEST, targets):
        raise translated(HomeAssistantError, "test_failed", failures=failures)
    return {"sent": [target.name for target in targets]}


ACTIONS = (
    Action("digest", _digest, {probatio.Optional("send", default=True): cv.boolean}),
    Action("test_notification", _test_notification),
)
