"""Looks after the traders' models: what they cost, a refused key, and an arm's retired model."""

from functools import partial

from homeassistant.const import CONF_MODEL
from homeassistant.core import callback
from homeassistant.helpers import issue_registry as ir

from .const import CONF_PROVIDER, DOMAIN
from .engine.core.events import Problem
from .engine.core.money import plain
from .engine.core.outcomes import Cause
from .engine.core.records import PORTFOLIO
from .engine.llm.budget import Budget
from .engine.llm.cost import Cost
from .engine.llm.prices import PRICES_DATED
from .engine.strategies.expense import expected_cost
from .engine.trading.health import failure_problems
from .engine.trading.trader import Role
from .engine.trading.views import Json, amount
from .problems import async_raise_repair
from .runtime import Runtime

RETIRED_MODEL = "model_retired"


@callback
def async_set_up_race(runtime: Runtime) -> None:
    """Count every stored call against the budget, and ask the user for what only they can fix."""
    portfolio, board, budget = runtime.portfolio, runtime.switchboard, runtime.switchboard.budget
    if budget:
        if models := portfolio.brain.entrant.models:
            budget.brain_needs = expected_cost(portfolio.brain.strategy, models).known
        portfolio.keeper.on_transcript = budget.count
        runtime.coordinator.contributors.append(partial(_add_costs, budget))
    for name, connection in board.connections.items():
        # An AI task has no key here: its own integration asks for a new one.
        if connection.access.provider != "ai_task":
            connection.on_key_refused = partial(_ask_for_key, runtime, name)
    runtime.resources.callback(runtime.coordinator.async_add_listener(_ArmRepairs(runtime).update))


def cost_view(cost: Cost) -> Json:
    """Describe a cost. Its amount is None if nothing is known of it."""
    return {
        "usd": amount(cost.usd),
        "estimated": cost.estimated,
        "calls": cost.calls,
        "unknown_calls": cost.unknown_calls,
    }


def _add_costs(budget: Budget, state: Json) -> None:
    def costs(owner: str) -> Json:
        return {"month": cost_view(budget.month[owner]), "total": cost_view(budget.total[owner])}

    limits = {"budget_usd": plain(budget.limit), "prices_dated": PRICES_DATED}
    state["ai_cost"] = costs(PORTFOLIO) | limits
    for trader in state["traders"]:
        trader["ai_cost"] = costs(trader["id"])


@callback
def _ask_for_key(runtime: Runtime, provider: str, model: str) -> None:
    runtime.entry.async_start_reauth(
        runtime.hass, data={CONF_PROVIDER: provider, CONF_MODEL: model}
    )


class _ArmRepairs:
    """Offers a new model to each arm that lost its own.

    These are not the portfolio's problems: an arm sends no push and leaves the problem sensor off.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._raised: set[str] = set()

    @callback
    def update(self) -> None:
        hass, entry = self._runtime.hass, self._runtime.entry
        retired = [
            Problem(
                RETIRED_MODEL,
                {**problem.placeholders, "name": f"{entry.title} {arm.entrant.name}"},
                subject=arm.id,
            )
            for arm in self._runtime.portfolio.traders
            if arm.entrant.role is Role.ARM and not arm.entrant.stands_aside
            for problem in failure_problems(arm)
            if problem.kind == Cause.MODEL_RETIRED
        ]
        for problem in retired:
            async_raise_repair(hass, entry, problem)
        standing = {problem.key for problem in retired}
        for key in self._raised - standing:
            ir.async_delete_issue(hass, DOMAIN, f"{entry.entry_id}_{key}")
        self._raised = standing
