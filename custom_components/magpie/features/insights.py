"""Shows what the analysts and councils think, and lets them work in the background."""

from homeassistant.core import callback

from ..engine.analytics.state import markets_view, minutes_view
from ..engine.model.json import Json
from ..engine.strategies.council.council import Council
from ..runtime import Runtime


@callback
def async_set_up_insights(runtime: Runtime) -> None:
    """Add the markets and each council's minutes to the state."""
    portfolio = runtime.portfolio
    councils = {trader.id for trader in portfolio.traders if isinstance(trader.decider, Council)}

    def contribute(state: Json) -> None:
        state["markets"] = markets_view(portfolio)
        for trader in state["traders"]:
            if trader["id"] in councils:
                trader.update(minutes_view(portfolio.journal.state[trader["id"]]))

    runtime.coordinator.contributors.append(contribute)
    portfolio.routines.spawn = runtime.spawn
