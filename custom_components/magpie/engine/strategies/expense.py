"""What a strategy is expected to cost in model calls."""

from ..core.model import Models
from ..deciders import DECIDERS
from ..llm.cost import Cost, estimate_cost
from .strategy import Strategy

DAYS_A_MONTH = 365 / 12


def expected_cost(strategy: Strategy, models: Models, days: float = DAYS_A_MONTH) -> Cost:
    """Return the cost of every slot in some days. Raises RefusalError for a missing provider."""
    if not strategy.needs_model:
        return Cost()
    asks = DECIDERS[strategy.decider].asks
    calls = (
        estimate_cost(model, round(sleeve.cadence.slots_a_day * days))
        for sleeve in strategy.sleeves
        if sleeve.cadence
        for model in asks(strategy.options, models, sleeve)
    )
    daily = DECIDERS[strategy.decider].asks_daily(strategy.options, models)
    besides = (estimate_cost(model, round(a_day * days)) for model, a_day in daily)
    return sum((*calls, *besides), Cost())
