"""The action that has a council sum up its week now."""

from homeassistant.core import ServiceCall
from homeassistant.helpers import config_validation as cv
import probatio

from ..engine.model.errors import RefusalError
from ..engine.model.json import Json
from ..engine.strategies.council.reports import SUMMARY
from ..runtime import Runtime
from .action import Action
from .reading import trader_id


async def _weekly_summary(runtime: Runtime, call: ServiceCall) -> Json:
    wanted = trader_id(runtime, call.data["trader"]) if "trader" in call.data else None
    if not (councils := runtime.portfolio.jobs.commands(SUMMARY, wanted)):
        raise RefusalError("no_council")
    if not runtime.portfolio.risk.may_run_jobs:
        raise RefusalError("summary_paused")
    return {"summaries": [await summarise() for summarise in councils]}


ACTIONS = (Action("weekly_summary", _weekly_summary, {probatio.Optional("trader"): cv.string}),)
