"""The sensor that says when Magpie cannot work as it should."""

from typing import Any

from homeassistant.components.binary_sensor import (
    BinarySensorDeviceClass,
    BinarySensorEntity,
    BinarySensorEntityDescription,
)
from homeassistant.core import HomeAssistant
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from .entity import MagpieEntity
from .runtime import MagpieConfigEntry

PARALLEL_UPDATES = 0

PROBLEM = BinarySensorEntityDescription(
    key="problem", translation_key="problem", device_class=BinarySensorDeviceClass.PROBLEM
)


async def async_setup_entry(
    hass: HomeAssistant,
    entry: MagpieConfigEntry,
    async_add_entities: AddConfigEntryEntitiesCallback,
) -> None:
    """Add the problem sensor."""
    async_add_entities([ProblemSensor(entry.runtime_data.coordinator, PROBLEM)])


class ProblemSensor(MagpieEntity, BinarySensorEntity):
    """On while any problem stands, other than an arm's."""

    @property
    def is_on(self) -> bool:
        """Whether there is a problem."""
        return bool(self.coordinator.data.alarms)

    @property
    def extra_state_attributes(self) -> dict[str, Any]:
        """The problems, as kinds for automations and as titles for people."""
        problems = self.coordinator.data.alarms
        return {
            "kinds": [problem.kind for problem in problems],
            "problems": [problem.title for problem in problems],
        }
