"""The halt switch."""

from typing import Any

from homeassistant.components.homeassistant.exposed_entities import KNOWN_ASSISTANTS
from homeassistant.components.switch import SwitchEntity, SwitchEntityDescription
from homeassistant.core import HomeAssistant
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from .common.errors import user_errors
from .common.permissions import async_require_admin
from .entity import MagpieEntity
from .runtime import MagpieConfigEntry, Runtime

PARALLEL_UPDATES = 0

HALT = SwitchEntityDescription(key="halt", translation_key="halt")


async def async_setup_entry(
    hass: HomeAssistant,
    entry: MagpieConfigEntry,
    async_add_entities: AddConfigEntryEntitiesCallback,
) -> None:
    """Add the halt switch."""
    async_add_entities([HaltSwitch(entry.runtime_data)])


class HaltSwitch(MagpieEntity, SwitchEntity):
    """On is halted. Anyone may halt; only an admin or an automation may resume."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime.coordinator, HALT)
        self._runtime = runtime
        self._halt = runtime.portfolio.halt

    @property
    def is_on(self) -> bool:
        """Whether trading is halted."""
        return self._halt.on

    @property
    def extra_state_attributes(self) -> dict[str, Any]:
        """Why it is halted."""
        return {"reason": self._halt.reason}

    def get_initial_entity_options(self) -> er.EntityOptionsType:
        """Keep it from voice assistants: "turn everything off" would resume trading."""
        return {assistant: {"should_expose": False} for assistant in KNOWN_ASSISTANTS}

    async def async_turn_on(self, **kwargs: Any) -> None:
        """Halt."""
        await self._runtime.async_see_through(self._halt.engage())
        self.coordinator.publish()

    async def async_turn_off(self, **kwargs: Any) -> None:
        """Resume."""
        await async_require_admin(self.hass, self._context)
        with user_errors():
            await self._runtime.async_see_through(self._halt.resume())
        self.coordinator.publish()
