"""Halts or pauses a portfolio at any moment: while it runs, reloads, or has failed to start."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from operator import attrgetter
from typing import NamedTuple

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers.dispatcher import async_dispatcher_send
from homeassistant.util.hass_dict import HassKey
from homeassistant.util.signal_type import SignalTypeFormat

from .const import DOMAIN
from .engine.adapters.sqlite.marker_files import LatchFile
from .engine.kernel import Portfolio
from .engine.model.errors import JournalError, RefusalError
from .engine.model.events import Event, Halted, Paused, Resumed, Unpaused
from .engine.model.outcomes import Cause
from .engine.risk.halt import Latch
from .runtime import Runtime
from .storage import database_path

SIGNAL_CONTROLS: SignalTypeFormat[()] = SignalTypeFormat(f"{DOMAIN}_controls_{{}}")

_CONTROLS: HassKey[dict[str, Controls]] = HassKey(f"{DOMAIN}_controls")


class ControlKind(NamedTuple):
    """A latch of the engine, its lines in the diary, and the keys of its two errors."""

    cause: Cause
    latch: Callable[[Portfolio], Latch]
    engaged: str
    released: str
    not_saved: str
    not_running: str


HALT = ControlKind(
    Cause.HALTED,
    attrgetter("halt"),
    "Trading was halted by {}.",
    "Trading was resumed by {}.",
    "halt_not_saved",
    "resume_not_running",
)
PAUSE = ControlKind(
    Cause.PAUSED,
    attrgetter("pause"),
    "Buying was paused by {}.",
    "Buying was unpaused by {}.",
    "pause_not_saved",
    "unpause_not_running",
)


class Control:
    """Outlives a reload. While no portfolio runs, its file alone holds the halt or the pause."""

    def __init__(
        self, hass: HomeAssistant, entry_id: str, kind: ControlKind, file: LatchFile
    ) -> None:
        self.kind = kind
        self.file = file
        self._hass = hass
        self._signal = SIGNAL_CONTROLS.format(entry_id)
        self._portfolio: Portfolio | None = None
        # Who turned it on while no portfolio ran.
        self._unannounced: str | None = None

    @property
    def reason(self) -> str | None:
        """Why it is on, or None if it is not."""
        return self.kind.latch(self._portfolio).reason if self._portfolio else self.file.reason

    async def async_engage(self, who: str) -> bool:
        """Turn it on, even if the caller is cancelled. Say whether it would survive a restart."""
        return await asyncio.shield(self._hass.async_create_task(self._async_engage(who)))

    async def async_release(self, who: str) -> None:
        """Turn it off. Raises RefusalError or JournalError."""
        await asyncio.shield(self._hass.async_create_task(self._async_release(who)))

    @asynccontextmanager
    async def running(self, runtime: Runtime) -> AsyncIterator[None]:
        """Act on a portfolio during the block. Enter it before the portfolio may trade."""
        self._portfolio = portfolio = runtime.portfolio
        latch = self.kind.latch(portfolio)
        stop_listening = portfolio.events.listen(self._on_event)
        try:
            who, self._unannounced = self._unannounced, None
            if who and latch.reason:
                portfolio.events.emit(latch.engaged(latch.reason))
            # It may have come in since the portfolio was opened.
            if reason := self.file.reason:
                await latch.engage(reason)
            await latch.save()
            self._show()
            if who:
                await _write_row(portfolio, self.kind.cause, self.kind.engaged.format(who))
            yield
        finally:
            await latch.save()
            stop_listening()
            self._portfolio = None

    async def _async_engage(self, who: str) -> bool:
        was_on = self.reason is not None
        if portfolio := self._portfolio:
            latch = self.kind.latch(portfolio)
            await latch.engage()
            if not was_on:
                await _write_row(portfolio, self.kind.cause, self.kind.engaged.format(who))
            return latch.saved
        if not was_on:
            self._unannounced = who
        await self.file.set("user")
        self._show()
        return self.file.saved

    async def _async_release(self, who: str) -> None:
        if self.reason is None:
            return
        if (portfolio := self._portfolio) is None:
            raise RefusalError(self.kind.not_running)
        await self.kind.latch(portfolio).resume()
        if self.reason is None:
            await _write_row(portfolio, None, self.kind.released.format(who))

    @callback
    def _on_event(self, event: Event) -> None:
        if isinstance(event, Halted | Resumed | Paused | Unpaused):
            self._show()

    def _show(self) -> None:
        async_dispatcher_send(self._hass, self._signal)


async def _write_row(portfolio: Portfolio, cause: Cause | None, message: str) -> None:
    # The latch holds without its row, and a journal that fails is a problem already.
    with suppress(JournalError):
        await portfolio.diary.write_switch(portfolio.brain.id, cause, message)


class Controls(NamedTuple):
    """One portfolio's halt and pause."""

    halt: Control
    pause: Control


async def async_get_controls(hass: HomeAssistant, entry: ConfigEntry) -> Controls:
    """Return a portfolio's controls."""
    known, entry_id = hass.data.setdefault(_CONTROLS, {}), entry.entry_id
    if entry_id not in known:
        path = database_path(hass, entry_id)
        controls = [
            Control(hass, entry_id, kind, await LatchFile.open(path, kind.cause))
            for kind in (HALT, PAUSE)
        ]
        known.setdefault(entry_id, Controls(*controls))
    return known[entry_id]


async def async_remove_controls(hass: HomeAssistant, entry: ConfigEntry) -> None:
    """Forget a portfolio that has been deleted. Books that are used again start halted anyway."""
    controls = await async_get_controls(hass, entry)
    del hass.data[_CONTROLS][entry.entry_id]
    for control in controls:
        with suppress(JournalError):
            await control.file.clear()
