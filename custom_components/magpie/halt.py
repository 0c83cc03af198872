"""Halts a portfolio at any moment: while it runs, reloads, or has failed to start."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers.dispatcher import async_dispatcher_send
from homeassistant.util.hass_dict import HassKey
from homeassistant.util.signal_type import SignalTypeFormat

from .const import DOMAIN
from .engine.adapters.sqlite.marker_files import HaltFile
from .engine.model.errors import JournalError, RefusalError
from .engine.model.events import Event, Halted, Resumed
from .engine.risk.halt import Halt
from .runtime import Runtime
from .storage import database_path

SIGNAL_HALT: SignalTypeFormat[()] = SignalTypeFormat(f"{DOMAIN}_halt_{{}}")

_CONTROLS: HassKey[dict[str, HaltControl]] = HassKey(f"{DOMAIN}_halts")


class HaltControl:
    """Outlives a reload. While no portfolio runs, the halt file alone holds the halt."""

    def __init__(self, hass: HomeAssistant, entry_id: str, file: HaltFile) -> None:
        self.file = file
        self._hass = hass
        self._signal = SIGNAL_HALT.format(entry_id)
        self._halt: Halt | None = None
        self._unannounced = False

    @property
    def reason(self) -> str | None:
        """Why trading is halted, or None if it is not."""
        return self._halt.reason if self._halt else self.file.reason

    async def async_halt(self) -> bool:
        """Halt, even if the caller is cancelled. Return whether it would survive a restart."""
        return await asyncio.shield(self._hass.async_create_task(self._async_halt()))

    async def async_resume(self) -> None:
        """Trade again. Raises RefusalError or JournalError."""
        if self._halt:
            await asyncio.shield(self._hass.async_create_task(self._halt.resume()))
        elif self.reason:
            raise RefusalError("resume_not_running")

    @asynccontextmanager
    async def running(self, runtime: Runtime) -> AsyncIterator[None]:
        """Act on a portfolio during the block. Enter it before the portfolio may trade."""
        portfolio = runtime.portfolio
        self._halt = halt = portfolio.halt
        stop_listening = portfolio.events.listen(self._on_event)
        try:
            if self._unannounced and halt.reason:
                portfolio.events.emit(Halted(halt.reason))
            self._unannounced = False
            # It may have come in since the portfolio was opened.
            if reason := self.file.reason:
                await halt.engage(reason)
            await halt.save()
            self._show()
            yield
        finally:
            await halt.save()
            stop_listening()
            self._halt = None

    async def _async_halt(self) -> bool:
        if halt := self._halt:
            await halt.engage()
            return halt.saved
        self._unannounced |= not self.file.reason
        await self.file.set("user")
        self._show()
        return self.file.saved

    @callback
    def _on_event(self, event: Event) -> None:
        if isinstance(event, Halted | Resumed):
            self._show()

    def _show(self) -> None:
        async_dispatcher_send(self._hass, self._signal)


async def async_get_halt_control(hass: HomeAssistant, entry: ConfigEntry) -> HaltControl:
    """Return a portfolio's halt control."""
    controls = hass.data.setdefault(_CONTROLS, {})
    if entry.entry_id not in controls:
        file = await HaltFile.open(database_path(hass, entry.entry_id))
        controls.setdefault(entry.entry_id, HaltControl(hass, entry.entry_id, file))
    return controls[entry.entry_id]


async def async_remove_halt_control(hass: HomeAssistant, entry: ConfigEntry) -> None:
    """Forget a portfolio that has been deleted. Books that are used again start halted anyway."""
    control = await async_get_halt_control(hass, entry)
    del hass.data[_CONTROLS][entry.entry_id]
    with suppress(JournalError):
        await control.file.clear()
