"""Connects the providers that an entry has, and hands out their models."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from homeassistant.config_entries import ConfigEntry, ConfigSubentry
from homeassistant.const import CONF_API_KEY, CONF_MODEL
from homeassistant.core import HomeAssistant
from homeassistant.helpers.aiohttp_client import async_get_clientsession
from homeassistant.helpers.httpx_client import get_async_client
from homeassistant.util.ssl import SSL_ALPN_HTTP11, client_context

from .const import (
    CONF_BASE_URL,
    CONF_DEEP_MODEL,
    CONF_MAX_PARALLEL,
    CONF_PROVIDER,
    SUBENTRY_PROVIDER,
)
from .engine.core.model import Models
from .engine.core.time import WallClock
from .engine.llm.client import Connection, ModelSet, ProviderModel
from .engine.llm.providers import Access, Transports, open_dialect


def provider_subentries(entry: ConfigEntry) -> dict[str, ConfigSubentry]:
    """Return an entry's providers, by the name that traders know them by."""
    found = entry.get_subentries_of_type(SUBENTRY_PROVIDER)
    return {str(subentry.unique_id): subentry for subentry in found}


async def async_connect(hass: HomeAssistant, data: Mapping[str, Any]) -> Connection:
    """Return a connection for a provider's settings. It makes no request."""
    access = Access(
        data[CONF_PROVIDER],
        data.get(CONF_API_KEY, ""),
        data.get(CONF_BASE_URL, ""),
        data.get(CONF_MAX_PARALLEL),
    )
    transports = Transports(
        async_get_clientsession(hass),
        partial(get_async_client, hass),
        client_context(alpn_protocols=SSL_ALPN_HTTP11),
    )
    return Connection(access, await open_dialect(access, transports), WallClock())


def models_of(trader: Mapping[str, Any], connections: Mapping[str, Connection]) -> Models | None:
    """Return the models that a trader's settings name, if they name any."""
    if (connection := connections.get(trader.get(CONF_PROVIDER, ""))) is None:
        return None
    fast = trader[CONF_MODEL]
    deep = trader.get(CONF_DEEP_MODEL) or fast
    return ModelSet(ProviderModel(connection, fast), ProviderModel(connection, deep))
