"""Which model a backtest or an audition asks, and what the budget can spare for it."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from homeassistant.const import CONF_MODEL

from ..const import CONF_DEEP_MODEL, CONF_PROVIDER
from ..engine.adapters.llm.pricing import Cost
from ..engine.adapters.llm.providers import PROVIDERS
from ..engine.adapters.llm.registry import ProviderRegistry
from ..engine.kernel import Setup
from ..engine.model.errors import RefusalError
from ..providers import monthly_costs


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
    brain, *arms = monthly_costs(setup)
    return registry.budget.spare(brain, sum(arms, Cost()))
