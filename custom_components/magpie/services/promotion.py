"""The action that makes an arm the brain."""

from homeassistant.core import ServiceCall
from homeassistant.helpers import config_validation as cv
import probatio

from ..engine.model.errors import RefusalError
from ..engine.model.json import Json
from ..flows.promotion import Promotion
from ..helpers import venue_of
from ..runtime import Runtime
from .action import Action
from .reading import trader_id


async def _promote(runtime: Runtime, call: ServiceCall) -> Json:
    data = call.data
    promotion = await Promotion.async_plan(
        runtime, trader_id(runtime, data["trader"]), stops=data["stops"], guarded=data["guarded"]
    )
    changes = await promotion.async_changes()
    if not data["preview"]:
        if venue_of(runtime.entry).real_money and not data["confirm"]:
            raise RefusalError("promotion_not_confirmed", changes=" ".join(changes))
        await promotion.async_make()
    former = promotion.lineup.arms[promotion.arm.id].name
    return {"promoted": not data["preview"], "former_brain": former, "changes": changes}


ACTIONS = (
    Action(
        "promote",
        _promote,
        {
            probatio.Required("trader"): cv.string,
            probatio.Optional("preview", default=False): cv.boolean,
            probatio.Optional("confirm", default=False): cv.boolean,
            probatio.Optional("stops", default=True): cv.boolean,
            probatio.Optional("guarded", default=True): cv.boolean,
        },
        reloads=True,
    ),
)
