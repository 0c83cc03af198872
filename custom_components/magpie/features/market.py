"""Shows how the feeds and the ranking of coins are doing."""

from homeassistant.core import callback

from ..engine.data.feeds.live import LiveFeeds
from ..engine.data.feeds.monitor import FeedMonitor
from ..engine.model.json import Json, moment
from ..engine.trading.loop import Portfolio
from ..runtime import Runtime


@callback
def async_set_up_market(runtime: Runtime) -> None:
    """Record the feeds, and add `feeds` and `ranking` to the state."""
    portfolio, contributors = runtime.portfolio, runtime.coordinator.contributors
    if isinstance(feeds := portfolio.market.feeds, LiveFeeds):
        watch = FeedMonitor(portfolio.journal, feeds, portfolio.traders)
        contributors.append(lambda state: state.update(feeds=watch.view()))
    contributors.append(lambda state: state.update(ranking=_ranking_view(portfolio)))


def _ranking_view(portfolio: Portfolio) -> Json | None:
    if (top := portfolio.universe.top) is None:
        return None
    return {
        "top": top.settings.top,
        "sell_floor": top.settings.sell_floor,
        "time": moment(top.time),
        "error": top.error,
    }
