"""The event entity that automations listen to."""

from homeassistant.components.event import EventEntity, EventEntityDescription
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from .engine.core.events import Activity, Event
from .engine.core.outcomes import Outcome
from .engine.core.records import Row
from .engine.trading.views import row_view, trader_names
from .entity import MagpieEntity
from .runtime import MagpieConfigEntry

PARALLEL_UPDATES = 0

ACTIVITY = EventEntityDescription(
    key="activity",
    translation_key="activity",
    event_types=[*map(str, Outcome), "top_up", "release", "skim", "halted", "resumed"],
)


async def async_setup_entry(
    hass: HomeAssistant,
    entry: MagpieConfigEntry,
    async_add_entities: AddConfigEntryEntitiesCallback,
) -> None:
    """Add the activity entity."""
    async_add_entities([ActivityEvent(entry.runtime_data.coordinator, ACTIVITY)])


class ActivityEvent(MagpieEntity, EventEntity):
    """Fires for what the brain does. Arms are silent."""

    async def async_added_to_hass(self) -> None:
        """Listen to the portfolio."""
        await super().async_added_to_hass()
        self.async_on_remove(self.coordinator.portfolio.events.listen(self._on_event))

    @callback
    def _on_event(self, event: Event) -> None:
        portfolio = self.coordinator.portfolio
        brain = portfolio.brain.id
        match event:
            case Row() if event.trader == brain:
                self._trigger_event(str(event.outcome), row_view(event, trader_names(portfolio)))
            case Activity(kind, data) if kind in self.event_types and (
                data.get("trader", brain) == brain
            ):
                self._trigger_event(kind, dict(data))
            case _:
                return
        self.async_write_ha_state()
