"""The base of Magpie's entities."""

from homeassistant.core import callback
from homeassistant.helpers.device_registry import DeviceEntryType, DeviceInfo
from homeassistant.helpers.entity import EntityDescription
from homeassistant.helpers.update_coordinator import CoordinatorEntity

from .const import DOMAIN
from .coordinator import MagpieCoordinator
from .engine.accounting.trader import Role, Trader


class MagpieEntity(CoordinatorEntity[MagpieCoordinator]):
    """An entity on a trader's device. The brain's device stands for the portfolio."""

    _attr_has_entity_name = True

    def __init__(
        self,
        coordinator: MagpieCoordinator,
        description: EntityDescription,
        trader: Trader | None = None,
        subject: str = "",
    ) -> None:
        super().__init__(coordinator)
        self.entity_description = description
        entry, trader = coordinator.config_entry, trader or coordinator.portfolio.brain
        device, name = f"{entry.entry_id}_{trader.id}", trader.config.name
        self._attr_unique_id = "_".join(filter(None, (device, description.key, subject)))
        self._attr_device_info = DeviceInfo(
            identifiers={(DOMAIN, device)},
            entry_type=DeviceEntryType.SERVICE,
            manufacturer="Magpie",
            model=trader.decider.label,
            name=name if trader.config.role is Role.BRAIN else f"{entry.title} {name}",
        )

    @callback
    def _handle_coordinator_update(self) -> None:
        with self.coordinator.portfolio.job_monitor.guard(self.entity_id):
            super()._handle_coordinator_update()
