"""Pushes a portfolio's state to one browser, across reloads of its entry."""

from collections.abc import Callable
from contextlib import ExitStack

from homeassistant.config_entries import (
    SIGNAL_CONFIG_ENTRY_CHANGED,
    ConfigEntry,
    ConfigEntryChange,
    ConfigEntryState,
)
from homeassistant.const import Platform
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers.dispatcher import async_dispatcher_connect

from ..const import DOMAIN
from ..engine.model.events import Event
from ..engine.model.json import Json
from ..runtime import MagpieConfigEntry

_BROKEN = (
    ConfigEntryState.SETUP_ERROR,
    ConfigEntryState.SETUP_RETRY,
    ConfigEntryState.MIGRATION_ERROR,
    ConfigEntryState.FAILED_UNLOAD,
)


class Subscription:
    """Follows one entry, or with no id the first one that is enabled.

    `revision` moves whenever something has been recorded, so that a card knows when to read again.
    """

    def __init__(
        self, hass: HomeAssistant, entry_id: str | None, send: Callable[[Json], None]
    ) -> None:
        self._hass = hass
        self._entry_id = entry_id
        self._send = send
        self._revision = 0
        self._sent: Json | None = None
        self._listeners = ExitStack()
        self._disconnect = async_dispatcher_connect(
            hass, SIGNAL_CONFIG_ENTRY_CHANGED, self._on_entry_change
        )

    @callback
    def follow(self) -> None:
        """Listen to the portfolio that is running now, and send its state."""
        self._listeners.close()
        if (entry := self._entry()) and entry.state is ConfigEntryState.LOADED:
            runtime = entry.runtime_data
            self._listeners.callback(runtime.coordinator.async_add_listener(self._push))
            self._listeners.callback(runtime.portfolio.events.listen(self._on_event))
        self._push()

    @callback
    def close(self) -> None:
        """Send nothing more."""
        self._listeners.close()
        self._disconnect()

    @callback
    def _on_entry_change(self, change: ConfigEntryChange, entry: ConfigEntry) -> None:
        if entry.domain == DOMAIN:
            self.follow()

    @callback
    def _on_event(self, event: Event) -> None:
        self._revision += 1

    @callback
    def _push(self) -> None:
        if (message := self._message()) != self._sent:
            self._sent = message
            self._send(message)

    def _entry(self) -> MagpieConfigEntry | None:
        entries = self._hass.config_entries.async_entries(DOMAIN)
        if self._entry_id:
            return next((entry for entry in entries if entry.entry_id == self._entry_id), None)
        return min(entries, key=lambda entry: bool(entry.disabled_by), default=None)

    def _message(self) -> Json:
        if (entry := self._entry()) is None:
            return {"status": "removed" if self._entry_id else "none"}
        if entry.state is ConfigEntryState.LOADED:
            return {
                "status": "running",
                "revision": self._revision,
                "halt_entity_id": self._switch(entry, "halt"),
                "pause_entity_id": self._switch(entry, "pause_buying"),
                "portfolio": entry.runtime_data.coordinator.data.json,
            }
        if entry.disabled_by:
            return {"status": "disabled", "name": entry.title}
        waiting = {"name": entry.title, "halt_entity_id": self._switch(entry, "halt")}
        if entry.state in _BROKEN:
            return {"status": "failed", "reason": entry.reason, **waiting}
        return {"status": "starting", **waiting}

    def _switch(self, entry: ConfigEntry, key: str) -> str | None:
        for entity in er.async_entries_for_config_entry(er.async_get(self._hass), entry.entry_id):
            if (entity.domain, entity.translation_key) == (Platform.SWITCH, key):
                return None if entity.disabled else entity.entity_id
        return None
