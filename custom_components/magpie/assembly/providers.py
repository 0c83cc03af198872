"""Connects the providers that an entry has."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from homeassistant.config_entries import ConfigEntry, ConfigSubentry
from homeassistant.const import CONF_API_KEY
from homeassistant.core import HomeAssistant
from homeassistant.helpers.aiohttp_client import async_get_clientsession
from homeassistant.helpers.httpx_client import get_async_client
from homeassistant.util import dt as dt_util
from homeassistant.util.ssl import SSL_ALPN_HTTP11, client_context

from ..const import (
    CONF_API,
    CONF_BASE_URL,
    CONF_BUDGET,
    CONF_MAX_PARALLEL,
    CONF_MAX_UNKNOWN_CALLS,
    CONF_PRICES,
    CONF_PROVIDER,
    SUBENTRY_PROVIDER,
)
from ..engine.core.money import exact
from ..engine.core.time import WallClock
from ..engine.llm.budget import DEFAULT_BUDGET_USD, DEFAULT_MAX_UNKNOWN_CALLS, Budget, month_around
from ..engine.llm.dialects import Transports
from ..engine.llm.prices import PriceTable
from ..engine.llm.providers import Access, Api
from ..engine.llm.switchboard import Switchboard
from ..engine.store.costs import costs_since, last_call_before
from ..engine.store.database import Database
from .ai_task_dialect import AiTask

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
    hass: HomeAssistant, providers: Providers, prices: str = "", budget: Budget | None = None
) -> Switchboard:
    """Return a switchboard for some providers. It makes no request."""
    transports = Transports(
        async_get_clientsession(hass),
        partial(get_async_client, hass),
        client_context(alpn_protocols=SSL_ALPN_HTTP11),
        AiTask(hass),
    )
    accesses = [access_of(name, data) for name, data in providers.items()]
    return Switchboard(accesses, transports, WallClock(), PriceTable(prices), budget)


async def async_open_switchboard(
    hass: HomeAssistant, entry: ConfigEntry, database: Database
) -> Switchboard:
    """Return an entry's switchboard, with a budget that knows what has been spent."""
    clock, zone = WallClock(), dt_util.get_default_time_zone()
    start, end = month_around(clock.now(), zone)
    earlier = {}
    # If the clock is ahead at this start, that call's month is the true one.
    if last := await database.read(last_call_before, start):
        month = month_around(last, zone)
        earlier[month[0]] = await database.read(costs_since, *month)
    budget = Budget(
        exact(entry.options.get(CONF_BUDGET, DEFAULT_BUDGET_USD)),
        clock,
        zone,
        await database.read(costs_since, start, end),
        await database.read(costs_since),
        max_unknown_calls=int(entry.options.get(CONF_MAX_UNKNOWN_CALLS, DEFAULT_MAX_UNKNOWN_CALLS)),
        earlier=earlier,
    )
    return connect(hass, providers_of(entry), entry.options.get(CONF_PRICES, ""), budget)
