"""Delivers a portfolio's messages. Each target has its own queue, so none can hold up another."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
import logging
import time

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers.dispatcher import async_dispatcher_send
from homeassistant.helpers.start import async_at_started
from homeassistant.util.hass_dict import HassKey
from homeassistant.util.signal_type import SignalTypeFormat

from ..const import DOMAIN
from ..dashboard import async_dashboard_path
from ..engine.model.events import Problem
from ..engine.model.json import Json
from ..halt import async_get_controls
from .memory import Backlog, MemoryStore, NotificationMemory, QueuedMessage
from .message import Message, MessageKind, switched_on
from .news import SIGNAL_NEWS, News
from .targets import MISSING, DeliveryError, NotifyTarget, targets_in

_LOGGER = logging.getLogger(__name__)

TARGET_FAILED = "notify_failed"
BUTTON_PREFIX = "MAGPIE_HALT_"
INTEGRATION_PAGE = f"/config/integrations/integration/{DOMAIN}"
TEST = Message("Test", "This is a test. Notifications from this portfolio arrive here.")

# By entry id. A target may have begun to fail, or work again.
SIGNAL_TARGETS_CHANGED: SignalTypeFormat[()] = SignalTypeFormat("magpie_notify_targets_{}")

_QUEUES: HassKey[dict[str, NotificationQueue]] = HassKey(f"{DOMAIN}_notification_queues")


class NotificationQueue:
    """A portfolio's unsent messages. It outlives a reload, and needs no running portfolio."""

    def __init__(
        self,
        hass: HomeAssistant,
        entry: ConfigEntry,
        store: MemoryStore,
        memory: NotificationMemory,
    ) -> None:
        self._hass = hass
        self._entry = entry
        self._store = store
        self.memory = memory
        self._delivering: set[str] = set()
        self._removed = False

    @property
    def problems(self) -> list[Problem]:
        """One for each target that is failing."""
        return [
            Problem(
                TARGET_FAILED,
                {"target": target.name, "error": backlog.error},
                subject=target.key,
                repair=backlog.error == MISSING,
            )
            for target in targets_in(self._entry.options)
            if (backlog := self.memory.backlogs.get(target.key))
        ]

    def save(self) -> None:
        """Save the memory soon."""
        if not self._removed:
            self._store.save_soon(self.memory)

    async def async_remove(self) -> None:
        """Delete the memory's file. What is queued is still sent."""
        self._removed = True
        await self._store.async_remove()

    def audience(self, kind: MessageKind | None) -> list[NotifyTarget]:
        """Return the targets that get a kind of message."""
        return targets_in(self._entry.options) if kind in switched_on(self._entry) else []

    @callback
    def fire(self, news: News) -> None:
        """Fire the event alone."""
        async_dispatcher_send(self._hass, SIGNAL_NEWS.format(self._entry.entry_id), news)

    @callback
    def announce(self, news: News) -> None:
        """Fire the event, and send the message if its kind is switched on."""
        self.fire(news)
        self.post(news.message, self.audience(news.kind))

    @callback
    def post(self, message: Message, targets: Iterable[NotifyTarget], problem: str = "") -> None:
        """Queue a message, and return at once. It is kept, also over a restart, until taken."""
        queued = QueuedMessage(
            time.time(), message.headline, message.brief, list(message.fuller), problem
        )
        for target in targets:
            self.memory.queues.setdefault(target.key, []).append(queued)
            self.save()
            self._start_delivery(target)

    @callback
    def retry(self) -> None:
        """Offer each target what it has not had, and forget those no longer chosen."""
        memory, chosen = self.memory, {t.key: t for t in targets_in(self._entry.options)}
        for key in memory.backlogs.keys() - chosen.keys():
            del memory.backlogs[key]
        for key in memory.queues.keys() - chosen.keys() - self._delivering:
            del memory.queues[key]
        for key, target in chosen.items():
            if key in memory.backlogs or key in memory.queues:
                self._start_delivery(target)

    async def async_send_now(self, message: Message, targets: list[NotifyTarget]) -> str:
        """Send past the queues. Return which targets failed and why, or nothing."""

        async def attempt(target: NotifyTarget) -> str:
            try:
                await self._send(target, message)
            except DeliveryError as error:
                return f"{target.name}: {error}"
            return ""

        failures = await asyncio.gather(*map(attempt, targets))
        self.retry()
        return " ".join(filter(None, failures))

    def _start_delivery(self, target: NotifyTarget) -> None:
        if target.key not in self._delivering:
            self._delivering.add(target.key)
            self._hass.async_create_background_task(
                self._deliver(target), f"{DOMAIN} to {target.name}", eager_start=False
            )

    async def _deliver(self, target: NotifyTarget) -> None:
        queue = self.memory.queues.setdefault(target.key, [])
        try:
            # Until then, the target's integration may not be set up.
            started = asyncio.Event()
            async_at_started(self._hass, callback(lambda _: started.set()))
            await started.wait()
            while queue or target.key in self.memory.backlogs:
                if queue:
                    await self._send(target, queue[0].message())
                    del queue[0]
                    self.save()
                await self._catch_up(target)
        except DeliveryError as error:
            self._add_to_backlog(target, queue, str(error))
        except Exception as error:
            _LOGGER.exception("Sending to %s broke", target.name)
            self._add_to_backlog(target, queue, type(error).__name__)
        finally:
            self._delivering.remove(target.key)
        del self.memory.queues[target.key]
        async_dispatcher_send(self._hass, SIGNAL_TARGETS_CHANGED.format(self._entry.entry_id))

    async def _catch_up(self, target: NotifyTarget) -> None:
        """Send the alarms that still stand, and one summary: a burst would be a nuisance."""
        if (backlog := self.memory.backlogs.get(target.key)) is None:
            return
        for key, alarm in list(backlog.alarms.items()):
            if key in self.memory.told:
                await self._send_alarm(target, alarm.message())
                backlog.delivered(alarm)
            del backlog.alarms[key]
            self.save()
        if backlog.count:
            await self._send(target, backlog.summary())
        self.memory.backlogs.pop(target.key, None)
        self.save()

    async def _send_alarm(self, target: NotifyTarget, alarm: Message) -> None:
        try:
            await self._send(target, alarm)
        except DeliveryError:
            # Its length may be what failed, and must not keep the target failing.
            await self._send(target, replace(alarm, fuller=()))

    def _add_to_backlog(
        self, target: NotifyTarget, queue: Sequence[QueuedMessage], error: str
    ) -> None:
        before = self.memory.backlogs.get(target.key)
        if queue or (before and before.error != error):
            self.memory.backlogs.setdefault(target.key, Backlog()).add(queue, error)
            self.save()

    async def _send(self, target: NotifyTarget, message: Message) -> None:
        entry = self._entry
        fields: Json = (
            {"message": message.short(entry)}
            if target.short
            else {"title": message.title(entry), "message": message.body(entry, target.length)}
        )
        if phone := target.phone(self._hass):
            fields["data"] = await self._phone_extras(phone.user_id)
        await target.async_send(self._hass, fields)

    async def _phone_extras(self, user_id: str) -> Json:
        entry = self._entry
        path = await async_dashboard_path(self._hass, entry.entry_id) or INTEGRATION_PAGE
        # iOS reads `url`, and Android `clickAction`.
        extras: Json = {"url": path, "clickAction": path, "group": f"{DOMAIN}_{entry.entry_id}"}
        if not (await async_get_controls(self._hass, entry)).halt.reason:
            token = self.memory.issue_button(user_id)
            button = {
                "action": f"{BUTTON_PREFIX}{entry.entry_id}_{token}",
                "title": "Halt",
                "destructive": True,
                "authenticationRequired": True,
            }
            extras["actions"] = [button]
            self.save()
        return extras


async def async_get_queue(hass: HomeAssistant, entry: ConfigEntry) -> NotificationQueue:
    """Return a portfolio's queue."""
    queues = hass.data.setdefault(_QUEUES, {})
    if entry.entry_id not in queues:
        store = MemoryStore(hass, entry.entry_id)
        queues.setdefault(
            entry.entry_id, NotificationQueue(hass, entry, store, await store.async_load_memory())
        )
    return queues[entry.entry_id]


async def async_remove_queue(hass: HomeAssistant, entry: ConfigEntry) -> None:
    """Forget a portfolio that has been deleted."""
    queue = await async_get_queue(hass, entry)
    del hass.data[_QUEUES][entry.entry_id]
    await queue.async_remove()
