"""Actions about how well the traders have done."""

from homeassistant.core import ServiceCall
from homeassistant.helpers import config_validation as cv
import probatio

from ..engine.accounting.trader import Role
from ..engine.model.json import Json
from ..runtime import Runtime
from .action import Action
from .reading import trader_id


async def _review(runtime: Runtime, call: ServiceCall) -> Json:
    wanted = trader_id(runtime, call.data["trader"]) if "trader" in call.data else None
    return {"reviews": await runtime.analytics.reviews.run_now(wanted)}


async def _get_scorecard(runtime: Runtime, call: ServiceCall) -> Json:
    return await runtime.analytics.scorecards.of(
        trader_id(runtime, call.data.get("trader", Role.BRAIN))
    )


_TRADER = {probatio.Optional("trader"): cv.string}
ACTIONS = (
    Action("review", _review, _TRADER),
    Action("get_scorecard", _get_scorecard, _TRADER, read_only=True),
)
