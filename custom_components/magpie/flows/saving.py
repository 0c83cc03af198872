"""Stores what a flow has gathered in an entry, and starts its portfolio again if need be."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from homeassistant.config_entries import ConfigEntry, ConfigEntryState, ConfigSubentry
from homeassistant.core import HomeAssistant, callback
from homeassistant.util.hass_dict import HassKey

from ..const import CONF_COPIED, CONF_DATABASE, CONF_SINCE, CONF_TAG, DOMAIN, SUBENTRY_PROVIDER
from ..notifications.message import NOTIFICATION_OPTIONS
from ..providers import provider_subentries

# What a running portfolio has written into its entry itself, or reads afresh each time.
_NEEDS_NO_START = {CONF_COPIED, CONF_DATABASE, CONF_SINCE, CONF_TAG, *NOTIFICATION_OPTIONS}
_STARTED_WITH: HassKey[dict[str, object]] = HassKey(f"{DOMAIN}_started_with")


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


@callback
def follow_settings(hass: HomeAssistant, entry: ConfigEntry) -> None:
    """Note the settings that an entry is starting with, and start it again when they change."""
    hass.data.setdefault(_STARTED_WITH, {})[entry.entry_id] = _settings_read_at_start(entry)
    # Never removed, so that changing the settings also starts a portfolio that had failed to.
    if _async_on_update not in entry.update_listeners:
        entry.add_update_listener(_async_on_update)


@callback
def forget_settings(hass: HomeAssistant, entry: ConfigEntry) -> None:
    """Drop what was noted of an entry that is being removed, its keys included."""
    hass.data.get(_STARTED_WITH, {}).pop(entry.entry_id, None)


async def _async_on_update(hass: HomeAssistant, entry: ConfigEntry) -> None:
    failed = entry.state in (ConfigEntryState.SETUP_ERROR, ConfigEntryState.SETUP_RETRY)
    if failed or hass.data[_STARTED_WITH].get(entry.entry_id) != _settings_read_at_start(entry):
        start_again(hass, entry)


def _settings_read_at_start(entry: ConfigEntry) -> object:
    settings = {**entry.data, **entry.options}
    return (
        entry.title,
        {key: value for key, value in settings.items() if key not in _NEEDS_NO_START},
        {key: (each.title, dict(each.data)) for key, each in entry.subentries.items()},
    )
