"""Delivers a portfolio's messages. Each target has its own queue, so none can hold up another."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
import logging
import time

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers.dispatcher import async_dispatcher_send
from homeassistant.helpers.start import async_at_started
from homeassistant.util.hass_dict import HassKey

from ..const import DOMAIN
from ..dashboard import async_dashboard_path
from ..engine.model.events import Problem
from ..engine.model.json import Json
from ..engine.model.time import MINUTE
from ..halt import async_get_halt_control
from .buttons import issue_button
from .memory import Backlog, Memory, MemoryStore, Queued
from .message import Message, MessageKind, switched_on
from .news import SIGNAL_NEWS, News
from .targets import MISSING, DeliveryError, NotifyTarget, targets_in
from .text import clipped, counted, local

_LOGGER = logging.getLogger(__name__)

TARGET_FAILED = "notify_failed"
BACKLOG_LINES = 5
# A message that is older says when it was written.
DELAYED = 5 * MINUTE
INTEGRATION_PAGE = f"/config/integrations/integration/{DOMAIN}"
TEST = Message("Test", "This is a test. Notifications from this portfolio arrive here.")

_POSTBOXES: HassKey[dict[str, NotificationQueue]] = HassKey(f"{DOMAIN}_postboxes")


class NotificationQueue:
    """It outlives a reload, and works for a portfolio that cannot start."""

    def __init__(
        self, hass: HomeAssistant, entry: ConfigEntry, store: MemoryStore, memory: Memory
    ) -> None:
        self.hass = hass
        self.entry = entry
        self.store = store
        self.memory = memory
        # Called when a target has begun to fail, or works again.
        self.on_health: Callable[[], None] | None = None
        self._working: set[str] = set()
        self._forgotten = False

    @property
    def problems(self) -> list[Problem]:
        """One for each target that is failing."""
        return [
            Problem(
                TARGET_FAILED,
                {"target": target.name, "error": backlog["error"]},
                subject=target.key,
                repair=backlog["error"] == MISSING,
            )
            for target in targets_in(self.entry.options)
            if (backlog := self.memory.backlogs.get(target.key))
        ]

    def save(self) -> None:
        """Write down the memory."""
        if not self._forgotten:
            self.store.keep(self.memory)

    async def async_forget(self) -> None:
        """Delete the memory's file. What is queued is still sent."""
        self._forgotten = True
        await self.store.async_remove()

    def audience(self, kind: MessageKind | None) -> list[NotifyTarget]:
        """Return the targets that get a kind of message."""
        return targets_in(self.entry.options) if kind in switched_on(self.entry) else []

    @callback
    def fire(self, news: News) -> None:
        """Fire the event alone."""
        async_dispatcher_send(self.hass, SIGNAL_NEWS.format(self.entry.entry_id), news)

    @callback
    def announce(self, news: News) -> None:
        """Fire the event, and send the message if its kind is switched on."""
        self.fire(news)
        self.post(news.message, self.audience(news.kind))

    @callback
    def post(self, message: Message, targets: Iterable[NotifyTarget], problem: str = "") -> None:
        """Queue a message, and return at once. It is kept, also over a restart, until taken."""
        queued = Queued(
            time=time.time(),
            headline=message.headline,
            brief=message.brief,
            fuller=list(message.fuller),
            problem=problem,
        )
        for target in targets:
            self.memory.queues.setdefault(target.key, []).append(queued)
            self.save()
            self._wake(target)

    @callback
    def try_again(self) -> None:
        """Offer each target what it has not had, and forget those no longer chosen."""
        memory, chosen = self.memory, {t.key: t for t in targets_in(self.entry.options)}
        memory.backlogs = {key: held for key, held in memory.backlogs.items() if key in chosen}
        for key in memory.queues.keys() - chosen.keys() - self._working:
            del memory.queues[key]
        for key, target in chosen.items():
            if key in memory.backlogs or key in memory.queues:
                self._wake(target)

    async def async_send_now(self, message: Message, targets: list[NotifyTarget]) -> str:
        """Send past the queues. Return which targets failed and why, or nothing."""

        async def attempt(target: NotifyTarget) -> str:
            try:
                await self._send(target, message)
            except DeliveryError as error:
                return f"{target.name}: {error}"
            return ""

        failures = await asyncio.gather(*map(attempt, targets))
        self.try_again()
        return " ".join(filter(None, failures))

    def _wake(self, target: NotifyTarget) -> None:
        if target.key not in self._working:
            self._working.add(target.key)
            self.hass.async_create_background_task(
                self._work(target), f"{DOMAIN} to {target.name}", eager_start=False
            )

    async def _work(self, target: NotifyTarget) -> None:
        queue = self.memory.queues.setdefault(target.key, [])
        try:
            # Until then, the target's integration may not be set up.
            started = asyncio.Event()
            async_at_started(self.hass, callback(lambda _: started.set()))
            await started.wait()
            while queue or target.key in self.memory.backlogs:
                if queue:
                    await self._send(target, _message(queue[0]))
                    del queue[0]
                    self.save()
                await self._catch_up(target)
        except DeliveryError as error:
            self._hold(target, queue, str(error))
        except Exception as error:
            _LOGGER.exception("Sending to %s broke", target.name)
            self._hold(target, queue, type(error).__name__)
        finally:
            self._working.remove(target.key)
        del self.memory.queues[target.key]
        if self.on_health:
            self.on_health()

    async def _catch_up(self, target: NotifyTarget) -> None:
        """Send the alarms that still stand, and one summary: a burst would be a nuisance."""
        if (backlog := self.memory.backlogs.get(target.key)) is None:
            return
        alarms = backlog.get("alarms", {})
        for key, alarm in list(alarms.items()):
            if key in self.memory.told:
                await self._send_alarm(target, _message(alarm))
                backlog["count"] -= 1
                backlog["lines"] = [line for line in backlog["lines"] if line != _line(alarm)]
            del alarms[key]
            self.save()
        if backlog["count"]:
            lead = f"{counted(backlog['count'], 'message')} could not be delivered here."
            lines = backlog["lines"]
            listed = ["\n".join([f"{lead} The latest:", *lines])] if lines else []
            brief = " ".join([lead, *lines[-1:]])
            await self._send(target, Message("Missed messages", brief, listed))
        self.memory.backlogs.pop(target.key, None)
        self.save()

    async def _send_alarm(self, target: NotifyTarget, alarm: Message) -> None:
        try:
            await self._send(target, alarm)
        except DeliveryError:
            # Its length may be what failed, and must not keep the target failing.
            await self._send(target, replace(alarm, fuller=()))

    def _hold(self, target: NotifyTarget, queue: Sequence[Queued], error: str) -> None:
        before = self.memory.backlogs.get(target.key)
        if queue or (before and before["error"] != error):
            before = before or Backlog(error="", count=0, lines=[])
            alarms = {held["problem"]: held for held in queue if held["problem"]}
            self.memory.backlogs[target.key] = Backlog(
                error=error,
                count=before["count"] + len(queue),
                lines=[*before["lines"], *map(_line, queue)][-BACKLOG_LINES:],
                alarms=before.get("alarms", {}) | alarms,
            )
            self.save()

    async def _send(self, target: NotifyTarget, message: Message) -> None:
        entry = self.entry
        fields: Json = (
            {"message": message.short(entry)}
            if target.short
            else {"title": message.title(entry), "message": message.body(entry, target.length)}
        )
        if phone := target.phone(self.hass):
            fields["data"] = await self._phone_extras(phone.user_id)
        await target.async_send(self.hass, fields)

    async def _phone_extras(self, user_id: str) -> Json:
        entry = self.entry
        path = await async_dashboard_path(self.hass, entry.entry_id) or INTEGRATION_PAGE
        # iOS reads `url`, and Android `clickAction`.
        extras: Json = {"url": path, "clickAction": path, "group": f"{DOMAIN}_{entry.entry_id}"}
        if not (await async_get_halt_control(self.hass, entry)).reason:
            extras["actions"] = [issue_button(self.memory, entry.entry_id, user_id)]
            self.save()
        return extras


def _message(queued: Queued) -> Message:
    late = time.time() - queued["time"] >= DELAYED
    lead = f"Delayed from {local(queued['time'])}. " if late else ""
    fuller = [lead + form for form in queued["fuller"]]
    return Message(queued["headline"], lead + queued["brief"], fuller)


def _line(queued: Queued) -> str:
    return clipped(f"{local(queued['time'])} {queued['brief']}", 180)


async def async_get_queue(hass: HomeAssistant, entry: ConfigEntry) -> NotificationQueue:
    """Return a portfolio's queue."""
    boxes = hass.data.setdefault(_POSTBOXES, {})
    if entry.entry_id not in boxes:
        store = MemoryStore(hass, entry.entry_id)
        boxes.setdefault(
            entry.entry_id, NotificationQueue(hass, entry, store, await store.async_recall())
        )
    return boxes[entry.entry_id]


async def async_remove_queue(hass: HomeAssistant, entry: ConfigEntry) -> None:
    """Forget a portfolio that has been deleted."""
    queue = await async_get_queue(hass, entry)
    del hass.data[_POSTBOXES][entry.entry_id]
    await queue.async_forget()
