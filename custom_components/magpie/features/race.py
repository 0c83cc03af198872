"""Looks after the traders' models: what they cost, a refused key, and an arm's retired model."""

from contextlib import suppress
from functools import partial

from homeassistant.const import CONF_MODEL
from homeassistant.core import callback

from ..const import CONF_PROVIDER
from ..engine.adapters.llm.budget import Budget
from ..engine.adapters.llm.pricing import PRICES_DATED
from ..engine.adapters.llm.providers import Api
from ..engine.adapters.sqlite.database import Database
from ..engine.analytics.diary import cost_view
from ..engine.model.errors import JournalError
from ..engine.model.events import Event, Problem
from ..engine.model.json import Json
from ..engine.model.money import plain
from ..engine.model.records import PORTFOLIO, DiaryRow
from ..engine.strategies.catalog import expected_cost
from ..engine.trading.health import failure_problems
from ..engine.trading.loop import Portfolio
from ..key_prompts import async_ask_for_key, async_stop_asking_for_key
from ..runtime import Runtime

RETIRED_MODEL = "model_retired"


@callback
def async_set_up_race(runtime: Runtime) -> None:
    """Count every stored call against the budget, and ask the user for what only they can fix."""
    portfolio, board, budget = runtime.portfolio, runtime.registry, runtime.registry.budget
    if budget:
        if models := portfolio.brain.config.models:
            budget.brain_needs = expected_cost(portfolio.brain.strategy, models).known
        portfolio.journal.on_transcript = budget.count
        runtime.resources.push_async_callback(_async_store_unfinished, budget, runtime.database)
        runtime.coordinator.contributors.append(partial(_add_costs, budget))
    for name, connection in board.connections.items():
        # An AI task has no key here: its own integration asks for a new one.
        if connection.access.speaks is not Api.AI_TASK:
            connection.on_key_refused = partial(_ask_for_key, runtime, name)
            connection.on_answer = partial(_stop_asking_for_key, runtime, name)
    _follow_arms(portfolio)
    runtime.listen(partial(_follow_arms, portfolio))


def _add_costs(budget: Budget, state: Json) -> None:
    def costs(owner: str) -> Json:
        return {"month": cost_view(budget.month[owner]), "total": cost_view(budget.total[owner])}

    limits = {"budget_usd": plain(budget.limit), "prices_dated": PRICES_DATED}
    state["ai_cost"] = costs(PORTFOLIO) | limits
    for trader in state["traders"]:
        trader["ai_cost"] = costs(trader["id"])


@callback
def _ask_for_key(runtime: Runtime, provider: str, model: str) -> None:
    async_ask_for_key(runtime.hass, runtime.entry, {CONF_PROVIDER: provider, CONF_MODEL: model})


@callback
def _stop_asking_for_key(runtime: Runtime, provider: str, model: str) -> None:
    async_stop_asking_for_key(runtime.hass, runtime.entry, provider)


async def _async_store_unfinished(budget: Budget, database: Database) -> None:
    """Keep the calls whose jobs were cut short, since the provider may bill them."""
    if budget.unstored:
        with suppress(JournalError):
            await database.write(budget.unstored)


def _follow_arms(portfolio: Portfolio, event: Event | None = None) -> None:
    """Offer a new model to each arm that lost its own."""
    if event is None or type(event) is DiaryRow:
        name = portfolio.brain.config.name
        retired = (
            Problem(
                RETIRED_MODEL,
                {**problem.placeholders, "name": f"{name} {arm.config.name}"},
                arm.id,
                repair=True,
                arm=True,
            )
            for arm in portfolio.traders
            if arm.is_arm and not arm.config.stands_aside
            for problem in failure_problems(arm)
            if problem.kind == RETIRED_MODEL
        )
        portfolio.problems.report("arms", *retired)
