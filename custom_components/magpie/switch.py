"""The halt and pause switches. They stay while their entry reloads, or has failed to start."""

import logging
from typing import Any

from homeassistant.components import switch
from homeassistant.components.homeassistant.exposed_entities import KNOWN_ASSISTANTS
from homeassistant.components.switch import SwitchEntity, SwitchEntityDescription
from homeassistant.const import (
    Platform,
)
from homeassistant.core import HomeAssistant
from homeassistant.exceptions import HomeAssistantError, ServiceValidationError
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers.device_registry import DeviceEntryType, DeviceInfo
from homeassistant.helpers.dispatcher import async_dispatcher_connect
from homeassistant.helpers.entity_platform import (
    AddConfigEntryEntitiesCallback,
    EntityPlatform,
    async_get_platforms,
)

from .callers import async_is_relayed, async_track_origins, reached_in_passing
from .const import DOMAIN
from .engine.accounting.trader import Role
from .halt import SIGNAL_CONTROLS, Control, async_get_controls
from .helpers import async_caller, async_require_admin, translated, user_errors
from .runtime import MagpieConfigEntry

_LOGGER = logging.getLogger(__name__)

PARALLEL_UPDATES = 0

HALT = SwitchEntityDescription(key="halt", translation_key="halt")
PAUSE = SwitchEntityDescription(key="pause_buying", translation_key="pause_buying")


async def async_setup_entry(
    hass: HomeAssistant,
    entry: MagpieConfigEntry,
    async_add_entities: AddConfigEntryEntitiesCallback,
) -> None:
    """Add the switches."""
    halt, pause = await async_get_controls(hass, entry)
    async_add_entities([ControlSwitch(entry, HALT, halt), ControlSwitch(entry, PAUSE, pause)])


async def async_ensure_switches(hass: HomeAssistant, entry: MagpieConfigEntry) -> None:
    """Add the switches, unless they are still there. Disabling one or its entry takes it away."""
    known = er.async_entries_for_config_entry(er.async_get(hass), entry.entry_id)
    enabled = {e.entity_id for e in known if e.domain == Platform.SWITCH and not e.disabled}
    present = {entity_id for platform in _platforms(hass, entry) for entity_id in platform.entities}
    if not present or enabled - present:
        await async_remove_switches(hass, entry)
        await hass.config_entries.async_forward_entry_setups(entry, [Platform.SWITCH])


async def async_remove_switches(hass: HomeAssistant, entry: MagpieConfigEntry) -> None:
    """Unload the platform. `async_unload_platforms` would skip an entry that is not loaded."""
    if _platforms(hass, entry):
        await switch.async_unload_entry(hass, entry)


def _platforms(hass: HomeAssistant, entry: MagpieConfigEntry) -> list[EntityPlatform]:
    return [
        platform
        for platform in async_get_platforms(hass, DOMAIN)
        if platform.domain == Platform.SWITCH and platform.config_entry is entry
    ]


class ControlSwitch(SwitchEntity):
    """Anyone may turn it on. An admin or a script's step may turn it off, by naming it alone."""

    _attr_has_entity_name = True
    _attr_should_poll = False

    def __init__(
        self, entry: MagpieConfigEntry, description: SwitchEntityDescription, control: Control
    ) -> None:
        self.entity_description = description
        self._entry_id = entry.entry_id
        self._control = control
        device = f"{entry.entry_id}_{Role.BRAIN}"
        self._attr_unique_id = f"{device}_{description.key}"
        self._attr_device_info = DeviceInfo(
            identifiers={(DOMAIN, device)}, entry_type=DeviceEntryType.SERVICE, name=entry.title
        )

    @property
    def is_on(self) -> bool:
        """Whether trading is halted, or buying paused."""
        return self._control.reason is not None

    @property
    def extra_state_attributes(self) -> dict[str, Any]:
        """Why it is on."""
        return {"reason": self._control.reason}

    def get_initial_entity_options(self) -> er.EntityOptionsType:
        """Keep it from voice assistants: "turn everything on" would halt trading."""
        return {assistant: {"should_expose": False} for assistant in KNOWN_ASSISTANTS}

    async def async_added_to_hass(self) -> None:
        """Follow the control, and the calls: an entity is not told how it was targeted."""
        signal = SIGNAL_CONTROLS.format(self._entry_id)
        self.async_on_remove(async_dispatcher_connect(self.hass, signal, self.async_write_ha_state))
        self.async_on_remove(async_track_origins(self.hass))

    async def async_turn_on(self, **kwargs: Any) -> None:
        """Halt, or pause."""
        if not await self._control.async_engage(await async_caller(self.hass, self._context)):
            raise translated(HomeAssistantError, self._control.kind.not_saved)

    async def async_turn_off(self, **kwargs: Any) -> None:
        """Resume, if the call was aimed at this switch by somebody who may."""
        context = self._context
        # An error would end a script that turns many things off before it has reached the rest.
        if reached_in_passing(self.hass, context, self.entity_id):
            if self.is_on:
                _LOGGER.warning(
                    "%s stays on: only a call that names it alone, with no template, turns it off",
                    self.entity_id,
                )
            return
        await async_require_admin(self.hass, context)
        if await async_is_relayed(self.hass, context):
            if self.is_on:
                raise translated(ServiceValidationError, "relayed", entity_id=self.entity_id)
            return
        with user_errors():
            await self._control.async_release(await async_caller(self.hass, context))
