"""Shows the resting stops in the state."""

from ..engine.accounting.trader import Trader
from ..engine.execution.exit_plans import home_of
from ..engine.model.json import Json
from ..engine.model.money import plain
from ..engine.model.orders import Order, OrderStatus
from ..engine.model.time import iso
from ..runtime import Runtime


def async_set_up_stops(runtime: Runtime) -> None:
    """Add `stops` to the state, and the number of the brain's as `stop_count`."""
    portfolio = runtime.portfolio

    def contribute(state: Json) -> None:
        state["stops"] = [
            _stop_view(trader, order)
            for trader in portfolio.traders
            for order in portfolio.stops.of(trader)
        ]
        state["stop_count"] = len(portfolio.stops.of(portfolio.brain))

    runtime.coordinator.contributors.append(contribute)


def _stop_view(trader: Trader, order: Order) -> Json:
    return {
        "trader": trader.config.name,
        "trader_id": trader.id,
        "sleeve": home_of(trader, order.sleeve, order.pair).sleeve,
        "pair": order.pair,
        "volume": plain(order.volume),
        "level": plain(order.price),
        "since": iso(order.placed_at),
        "confirmed": order.status is OrderStatus.OPEN,
    }
