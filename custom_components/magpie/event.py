"""The event entity that automations listen to."""

from homeassistant.components.event import EventEntity, EventEntityDescription
from homeassistant.const import ATTR_ENTITY_ID, ATTR_NAME
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers.dispatcher import async_dispatcher_connect
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from .entity import MagpieEntity
from .helpers import money_of
from .notifications.news import EVENT_LOGBOOK, SIGNAL_NEWS, News, news_types
from .notifications.targets import LENGTH
from .runtime import MagpieConfigEntry

PARALLEL_UPDATES = 0

ACTIVITY = EventEntityDescription(
    key="activity", translation_key="activity", event_types=news_types()
)


async def async_setup_entry(
    hass: HomeAssistant,
    entry: MagpieConfigEntry,
    async_add_entities: AddConfigEntryEntitiesCallback,
) -> None:
    """Add the activity entity."""
    async_add_entities([ActivityEvent(entry.runtime_data.coordinator, ACTIVITY)])


class ActivityEvent(MagpieEntity, EventEntity):
    """Fires for what the brain does, and words it for the logbook. Arms are silent."""

    # The diary has them, and the logbook's own event has the summary.
    _unrecorded_attributes = frozenset({"summary", "reason", "message", "lessons", "text"})

    async def async_added_to_hass(self) -> None:
        """Listen to the portfolio."""
        await super().async_added_to_hass()
        signal = SIGNAL_NEWS.format(self.coordinator.config_entry.entry_id)
        self.async_on_remove(async_dispatcher_connect(self.hass, signal, self._on_news))

    @callback
    def _on_news(self, news: News) -> None:
        entry, currency = self.coordinator.config_entry, self.coordinator.portfolio.setup.currency
        summary = news.message.body(entry, LENGTH)
        common = {"summary": summary, "money": money_of(entry), "currency": currency}
        self._trigger_event(news.type, news.data | common)
        self.async_write_ha_state()
        line = {ATTR_ENTITY_ID: self.entity_id, ATTR_NAME: entry.title, "summary": summary}
        self.hass.bus.async_fire(EVENT_LOGBOOK, line)
