"""Which model a backtest or an audition asks, and what the budget can spare for it."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from homeassistant.const import CONF_MODEL

from ..const import CONF_DEEP_MODEL, CONF_PROVIDER
from ..engine.adapters.llm.pricing import Cost
from ..engine.adapters.llm.providers import PROVIDERS
from ..engine.adapters.llm.registry import ProviderRegistry
from ..engine.analytics.daily_ranking import ranking_cost
from ..engine.kernel import Setup
from ..engine.model.errors import RefusalError
from ..engine.strategies.catalog import expected_cost


def model_settings(
    registry: ProviderRegistry, own: str, request: Mapping[str, Any]
) -> dict[str, str]:
    """Return the models asked for. Another provider, named alone, gets its usual ones."""
    provider = request.get(CONF_PROVIDER, own)
    if CONF_MODEL in request:
        return {CONF_PROVIDER: provider, CONF_MODEL: request[CONF_MODEL], CONF_DEEP_MODEL: ""}
    if provider == own:
        return {}
    if provider not in registry.connections:
        raise RefusalError("provider_missing", provider=provider)
    usual = PROVIDERS[registry.connections[provider].access.provider]
    if not usual.fast:
        raise RefusalError("backtest_which_model", provider=provider)
    return {CONF_PROVIDER: provider, CONF_MODEL: usual.fast, CONF_DEEP_MODEL: usual.deep}


def spare_budget(registry: ProviderRegistry, setup: Setup) -> Decimal | None:
    """Return the USD that the month's budget has beyond the needs of the brain and the arms."""
    if not registry.budget:
        return None
    pinned, dynamic = setup.additions.pinned, setup.additions.dynamic
    coins = len({*setup.pairs, *pinned}) + (dynamic.top if dynamic else 0)
    brain, *arms = (
        expected_cost(each.strategy, each.models, coins=coins)
        + ranking_cost(each.ranks_with, each.strategy)
        if each.models and not each.stands_aside
        else Cost()
        for each in setup.configs
    )
    return registry.budget.spare(brain, sum(arms, Cost()))
