"""Stores what a flow has gathered in an entry that exists."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from homeassistant.config_entries import ConfigEntry, ConfigEntryState, ConfigSubentry
from homeassistant.core import HomeAssistant, callback

from ..const import SUBENTRY_PROVIDER
from ..providers import provider_subentries


@callback
def add_subentry(
    hass: HomeAssistant, entry: ConfigEntry, kind: str, name: str, data: Mapping[str, Any]
) -> None:
    """Add an arm or a provider. Traders know a provider by its unique id."""
    subentry = ConfigSubentry(
        data=MappingProxyType(data),
        subentry_type=kind,
        title=name,
        unique_id=name if kind == SUBENTRY_PROVIDER else None,
    )
    hass.config_entries.async_add_subentry(entry, subentry)


@callback
def save_provider(
    hass: HomeAssistant, entry: ConfigEntry, name: str, data: Mapping[str, Any]
) -> None:
    """Add a provider, or change the one of that name."""
    if known := provider_subentries(entry).get(name):
        hass.config_entries.async_update_subentry(entry, known, data=data)
    else:
        add_subentry(hass, entry, SUBENTRY_PROVIDER, name, data)


@callback
def start_again(hass: HomeAssistant, entry: ConfigEntry) -> None:
    """Reload an entry, unless it is already closing and will read its settings afresh.

    So several changes at once cost one reload, and do not cut each other's model calls short.
    """
    if entry.state is not ConfigEntryState.UNLOAD_IN_PROGRESS:
        hass.config_entries.async_schedule_reload(entry.entry_id)
