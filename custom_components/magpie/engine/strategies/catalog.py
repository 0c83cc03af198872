"""The deciders that a strategy can name, and what they cost. A new one is a line here."""

from ..adapters.llm.pricing import Cost, estimate_cost
from ..model.llm import Models
from ..model.strategy import Strategy
from . import dca, ema, hodl, llm, random_pick, uptick
from .analyst import blend, momentum
from .base import DeciderKind
from .council import council
from .watcher import decider

DECIDERS: dict[str, DeciderKind] = {
    "llm": llm.KIND,
    "ema": ema.KIND,
    "dca": dca.KIND,
    "random": random_pick.KIND,
    "momentum": momentum.KIND,
    "blend": blend.KIND,
    "council": council.KIND,
    "uptick": uptick.KIND,
    "watcher": decider.KIND,
    "hodl": hodl.KIND,
}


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
