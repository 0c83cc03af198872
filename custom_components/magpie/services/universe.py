"""The action that ranks the altcoins now."""

from homeassistant.core import ServiceCall

from ..engine.model.errors import RefusalError
from ..engine.model.json import Json
from ..runtime import Runtime
from .action import Action


async def _refresh_universe(runtime: Runtime, call: ServiceCall) -> Json:
    universe = runtime.portfolio.universe
    if universe.top is None:
        raise RefusalError("dynamic_universe_off")
    change = await universe.refresh()
    if universe.top.error:
        raise RefusalError("ranking_failed", error=universe.top.error)
    await runtime.portfolio.forced_sales.run()
    return {**change, "pairs": list(universe.shared)}


ACTIONS = (Action("refresh_universe", _refresh_universe),)
