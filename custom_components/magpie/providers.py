"""Connects the providers that an entry has."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from functools import partial
import json
from typing import Any

from homeassistant.config_entries import ConfigEntry, ConfigSubentry
from homeassistant.const import CONF_API_KEY, STATE_UNAVAILABLE
from homeassistant.core import HomeAssistant
from homeassistant.helpers.aiohttp_client import async_get_clientsession
from homeassistant.helpers.httpx_client import get_async_client
from homeassistant.util import dt as dt_util
from homeassistant.util.ssl import SSL_ALPN_HTTP11, client_context
import probatio

from .const import (
    CONF_API,
    CONF_BASE_URL,
    CONF_BUDGET,
    CONF_MAX_PARALLEL,
    CONF_MAX_UNKNOWN_CALLS,
    CONF_PROVIDER,
    DOMAIN,
    SUBENTRY_PROVIDER,
)
from .engine.adapters.llm.budget import (
    DEFAULT_BUDGET_USD,
    DEFAULT_MAX_UNKNOWN_CALLS,
    Budget,
    month_around,
)
from .engine.adapters.llm.pricing import Cost, PriceTable
from .engine.adapters.llm.providers import Access, Api
from .engine.adapters.llm.registry import ProviderRegistry, Transports
from .engine.adapters.llm.wire import Completion, ModelError, cause_of
from .engine.adapters.sqlite.costs import costs_between, last_call_before, total_costs
from .engine.adapters.sqlite.database import Database
from .engine.analytics.daily_ranking import ranking_cost
from .engine.kernel import Setup
from .engine.model.errors import JournalError
from .engine.model.events import EventBus
from .engine.model.llm import Question
from .engine.model.money import exact
from .engine.model.outcomes import Cause
from .engine.model.time import WallClock
from .engine.strategies.catalog import expected_cost

AI_TASK = "ai_task"
_SCALARS = {"string": str, "number": float, "integer": int, "boolean": bool}


class AiTask:
    """The model's name is the entity's id. An AI task reports no tokens and no cost."""

    def __init__(self, hass: HomeAssistant) -> None:
        self._hass = hass

    async def complete(self, model: str, question: Question) -> Completion:
        """Run one task. It gets no tools."""
        state = self._hass.states.get(model)
        if state is None or state.domain != AI_TASK or AI_TASK not in self._hass.config.components:
            raise ModelError(Cause.MODEL_RETIRED, f"There is no AI task entity {model}.")
        if state.state == STATE_UNAVAILABLE:
            raise ModelError(Cause.UNAVAILABLE, f"{model} is unavailable.")
        # Loaded by now, and too heavy to load for those who do not use it.
        from homeassistant.components.ai_task import async_generate_data  # noqa: PLC0415

        try:
            result = await async_generate_data(
                self._hass,
                task_name=DOMAIN,
                entity_id=model,
                instructions=f"{question.system}\n\n{question.user}",
                structure=probatio.Schema(_validator(question.schema)),
            )
        except Exception as error:  # noqa: BLE001 - another integration's code raises what it likes
            raise ModelError(_cause(error), str(error) or type(error).__name__) from None
        text = result.data if isinstance(result.data, str) else json.dumps(result.data, default=str)
        return Completion(text, text, model)


def _validator(schema: Mapping[str, Any]) -> Any:
    """Turn the portable subset of JSON Schema into the structure that a task takes."""
    if "enum" in schema:
        return probatio.In(schema["enum"])
    if schema["type"] == "array":
        return [_validator(schema["items"])]
    if schema["type"] == "object":
        return {
            probatio.Required(key, description=part.get("description")): _validator(part)
            for key, part in schema["properties"].items()
        }
    return _SCALARS[schema["type"]]


def _cause(error: Exception) -> Cause:
    """Guess from the provider's own error, which integrations keep as the cause of theirs."""
    origin = error.__cause__ or error
    if isinstance(origin, json.JSONDecodeError):
        return Cause.MALFORMED
    status = getattr(origin, "status_code", None) or getattr(origin, "code", None)
    return cause_of(status if isinstance(status, int) else 503, f"{error} {origin}")


# Each provider's subentry data, by the name that traders know it by.
type Providers = Mapping[str, Mapping[str, Any]]


def provider_subentries(entry: ConfigEntry) -> dict[str, ConfigSubentry]:
    """Return an entry's providers, by the name that traders know them by."""
    found = entry.get_subentries_of_type(SUBENTRY_PROVIDER)
    return {str(subentry.unique_id): subentry for subentry in found}


def providers_of(entry: ConfigEntry) -> Providers:
    """Return the settings of an entry's providers."""
    return {name: subentry.data for name, subentry in provider_subentries(entry).items()}


def access_of(name: str, data: Mapping[str, Any]) -> Access:
    """Return a provider's settings as the engine takes them."""
    return Access(
        data[CONF_PROVIDER],
        data.get(CONF_API_KEY, ""),
        data.get(CONF_BASE_URL, ""),
        data.get(CONF_MAX_PARALLEL),
        Api(data[CONF_API]) if CONF_API in data else None,
        name,
    )


def connect(
    hass: HomeAssistant,
    providers: Providers,
    prices: str = "",
    budget: Budget | None = None,
    events: EventBus | None = None,
) -> ProviderRegistry:
    """Return a registry for some providers. It makes no request."""
    transports = Transports(
        async_get_clientsession(hass),
        partial(get_async_client, hass),
        client_context(alpn_protocols=SSL_ALPN_HTTP11),
        AiTask(hass),
    )
    accesses = [access_of(name, data) for name, data in providers.items()]
    return ProviderRegistry(accesses, transports, WallClock(), PriceTable(prices), budget, events)


def monthly_costs(setup: Setup) -> list[Cost]:
    """Return what the brain's models and each arm's should cost. One that is not asked is free."""
    pinned, dynamic = setup.additions.pinned, setup.additions.dynamic
    coins = len({*setup.pairs, *pinned}) + (dynamic.top if dynamic else 0)
    return [
        expected_cost(each.strategy, each.models, coins=coins)
        + ranking_cost(each.ranks_with, each.strategy)
        if each.models and not each.stands_aside
        else Cost()
        for each in setup.configs
    ]


async def async_open_budget(entry: ConfigEntry, database: Database, brain_needs: Decimal) -> Budget:
    """Return an entry's budget, which knows what has been spent."""
    clock, zone = WallClock(), dt_util.get_default_time_zone()
    start, end = month_around(clock.now(), zone)
    earlier = {}
    # If the clock is ahead at this start, that call's month is the true one.
    if last := await database.read(last_call_before, start):
        month = month_around(last, zone)
        earlier[month[0]] = await database.read(costs_between, *month)
    return Budget(
        exact(entry.options.get(CONF_BUDGET, DEFAULT_BUDGET_USD)),
        clock,
        zone,
        await database.read(costs_between, start, end),
        await database.read(total_costs),
        brain_needs=brain_needs,
        max_unknown_calls=int(entry.options.get(CONF_MAX_UNKNOWN_CALLS, DEFAULT_MAX_UNKNOWN_CALLS)),
        earlier=earlier,
    )


async def async_store_unfinished(budget: Budget, database: Database) -> None:
    """Keep the calls whose jobs were cut short, since the provider may bill them."""
    if budget.unstored:
        with suppress(JournalError):
            await database.write(budget.unstored)
