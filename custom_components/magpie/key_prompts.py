"""Asks the user for new keys, with one prompt for each key that was refused."""

from collections.abc import Mapping
from typing import Any

from homeassistant.config_entries import (
    SOURCE_REAUTH,
    SOURCE_RECONFIGURE,
    ConfigEntry,
    ConfigFlowContext,
)
from homeassistant.const import CONF_MODEL
from homeassistant.core import HomeAssistant, callback

from .const import CONF_PROVIDER, DOMAIN
from .engine.model.events import KeyChecked


@callback
def async_ask_for_key(hass: HomeAssistant, entry: ConfigEntry, data: Mapping[str, Any]) -> None:
    """Prompt for the key of the provider in `data`, or without one for the exchange's."""
    provider = data.get(CONF_PROVIDER)
    if _prompts(hass, entry, provider):
        return
    name = f"{entry.title} ({provider})" if provider else entry.title
    context = ConfigFlowContext(title_placeholders={"name": name})
    if not any(entry.async_get_active_flows(hass, {SOURCE_REAUTH, SOURCE_RECONFIGURE})):
        entry.async_start_reauth(hass, context, dict(data))
        return
    # `async_start_reauth` does nothing while the entry has another prompt or form open.
    context |= {"source": SOURCE_REAUTH, "entry_id": entry.entry_id, "unique_id": entry.unique_id}
    flows = hass.config_entries.flow
    hass.async_create_task(flows.async_init(DOMAIN, context=context, data={**entry.data, **data}))


@callback
def async_stop_asking_for_key(
    hass: HomeAssistant, entry: ConfigEntry, provider: str | None = None
) -> None:
    """Withdraw the prompt for a provider's key, or without one for the exchange's."""
    for flow_id in _prompts(hass, entry, provider):
        hass.config_entries.flow.async_abort(flow_id)


@callback
def async_follow_key(hass: HomeAssistant, entry: ConfigEntry, event: KeyChecked) -> None:
    """Prompt for a provider's key while it is refused."""
    if event.accepted:
        async_stop_asking_for_key(hass, entry, event.provider)
    else:
        async_ask_for_key(hass, entry, {CONF_PROVIDER: event.provider, CONF_MODEL: event.model})


def _prompts(hass: HomeAssistant, entry: ConfigEntry, provider: str | None) -> list[str]:
    found = hass.config_entries.flow.async_progress_by_init_data_type(
        dict, lambda data: data.get(CONF_PROVIDER) == provider, include_uninitialized=True
    )
    return [
        flow["flow_id"]
        for flow in found
        if flow["context"].get("entry_id") == entry.entry_id
        and flow["context"].get("source") == SOURCE_REAUTH
    ]
