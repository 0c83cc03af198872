"""The action that clears the stops."""

from homeassistant.core import ServiceCall

from ..engine.model.errors import RefusalError
from ..engine.model.json import Json
from ..runtime import Runtime
from .action import Action


async def _cancel_stops(runtime: Runtime, call: ServiceCall) -> Json:
    portfolio = runtime.portfolio
    if portfolio.halt.locked:
        raise RefusalError("stops_locked")
    stops, traders = portfolio.stops, portfolio.traders
    resting = sum(len(stops.of(trader)) for trader in traders)
    left = [order for trader in traders for order in await stops.cancel(trader)]
    if left:
        pairs = ", ".join(sorted({order.pair for order in left}))
        raise RefusalError("stops_not_cancelled", pairs=pairs)
    return {"cancelled": resting}


ACTIONS = (Action("cancel_stops", _cancel_stops),)
