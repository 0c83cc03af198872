"""Delivers a portfolio's messages. Each target has its own queue, so none can hold up another."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
import time

from homeassistant.config_entries import ConfigEntry, ConfigEntryState
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers.dispatcher import async_dispatcher_send
from homeassistant.helpers.start import async_at_started
from homeassistant.util.hass_dict import HassKey

from ..const import DOMAIN
from ..engine.core.events import Problem
from ..engine.core.json import Json
from ..features.dashboard import async_dashboard_path
from .buttons import issue_button
from .memory import Backlog, Memory, MemoryStore
from .message import Message, switched_on
from .news import SIGNAL_NEWS, News
from .targets import MISSING, DeliveryError, Target, targets_in
from .text import clipped, counted, local

TARGET_FAILED = "notify_failed"
BACKLOG_LINES = 5
INTEGRATION_PAGE = f"/config/integrations/integration/{DOMAIN}"
TEST = Message("Test", "This is a test. Notifications from this portfolio arrive here.")

_POSTBOXES: HassKey[dict[str, Postbox]] = HassKey(f"{DOMAIN}_postboxes")


class Postbox:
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
        # None stands for a try at the backlog alone.
        self._queues: dict[str, deque[Message | None]] = {}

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
        self.store.keep(self.memory)

    @callback
    def announce(self, news: News, *, except_to: str = "") -> None:
        """Fire the event, and send the message if its kind is switched on."""
        async_dispatcher_send(self.hass, SIGNAL_NEWS.format(self.entry.entry_id), news)
        if news.kind in switched_on(self.entry):
            targets = targets_in(self.entry.options)
            self.post(news.message, (target for target in targets if target.key != except_to))

    @callback
    def post(self, message: Message | None, targets: Iterable[Target]) -> None:
        """Queue a message, and return at once."""
        for target in targets:
            if target.key in self._queues:
                self._queues[target.key].append(message)
            else:
                self._queues[target.key] = deque([message])
                self.hass.async_create_background_task(
                    self._work(target), f"{DOMAIN} to {target.name}", eager_start=False
                )

    @callback
    def try_again(self) -> None:
        """Offer each failing target what it has missed, and forget those no longer chosen."""
        backlogs = self.memory.backlogs
        failing = [target for target in targets_in(self.entry.options) if target.key in backlogs]
        self.memory.backlogs = {target.key: backlogs[target.key] for target in failing}
        self.post(None, failing)

    async def async_send_now(self, message: Message, targets: list[Target]) -> str:
        """Send past the queues. Return which targets failed and why, or nothing."""

        async def attempt(target: Target) -> str:
            try:
                await self._send(target, message)
            except DeliveryError as error:
                return f"{target.name}: {error}"
            return ""

        failures = await asyncio.gather(*map(attempt, targets))
        self.try_again()
        return " ".join(filter(None, failures))

    async def _work(self, target: Target) -> None:
        queue = self._queues[target.key]
        try:
            # Until then, the target's integration may not be set up.
            started = asyncio.Event()
            async_at_started(self.hass, callback(lambda _: started.set()))
            await started.wait()
            while queue:
                if message := queue[0]:
                    await self._send(target, message)
                queue.popleft()
                await self._catch_up(target)
        except DeliveryError as error:
            self._hold(target, queue, str(error))
        finally:
            del self._queues[target.key]
        if self.on_health:
            self.on_health()

    async def _catch_up(self, target: Target) -> None:
        """Send one summary: a burst would be a nuisance, and one message may be what failed."""
        if backlog := self.memory.backlogs.get(target.key):
            lead = f"{counted(backlog['count'], 'message')} could not be delivered here."
            lines = backlog["lines"]
            listed = "\n".join([f"{lead} The latest:", *lines])
            await self._send(target, Message("Missed messages", f"{lead} {lines[-1]}", [listed]))
            self.memory.backlogs.pop(target.key, None)
            self.save()

    def _hold(self, target: Target, queue: Iterable[Message | None], error: str) -> None:
        before = self.memory.backlogs.get(target.key) or Backlog(error="", count=0, lines=[])
        lines = [clipped(f"{local(time.time())} {held.brief}", 180) for held in queue if held]
        if lines or before["lines"]:
            after = self.memory.backlogs[target.key] = Backlog(
                error=error,
                count=before["count"] + len(lines),
                lines=[*before["lines"], *lines][-BACKLOG_LINES:],
            )
            if after != before:
                self.save()

    async def _send(self, target: Target, message: Message) -> None:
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
        if entry.state is ConfigEntryState.LOADED and not entry.runtime_data.portfolio.halt.on:
            extras["actions"] = [issue_button(self.memory, entry.entry_id, user_id)]
            self.save()
        return extras


async def async_get_postbox(hass: HomeAssistant, entry: ConfigEntry) -> Postbox:
    """Return a portfolio's postbox."""
    boxes = hass.data.setdefault(_POSTBOXES, {})
    if entry.entry_id not in boxes:
        store = MemoryStore(hass, entry.entry_id)
        boxes.setdefault(entry.entry_id, Postbox(hass, entry, store, await store.async_recall()))
    return boxes[entry.entry_id]


async def async_remove_postbox(hass: HomeAssistant, entry: ConfigEntry) -> None:
    """Forget a portfolio that has been deleted."""
    postbox = await async_get_postbox(hass, entry)
    del hass.data[_POSTBOXES][entry.entry_id]
    await postbox.store.async_remove()
