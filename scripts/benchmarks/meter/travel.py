"""Lets hours and months pass in a running Home Assistant, whose own timers drive Magpie."""

import asyncio
from datetime import UTC, datetime
from pathlib import Path
from sqlite3 import Connection
import time
from typing import Any
from unittest.mock import patch

from homeassistant.core import HomeAssistant
from homeassistant.util import dt as dt_util
from homeassistant.util.hass_dict import HassKey
import psutil

from .clock import SharedClock
from .gauges import gauges, rest

HOUR, DAY = 3_600, 86_400
_TRAVEL: HassKey[Travel] = HassKey("meter_travel")


class Travel:
    """Takes over the clocks for the rest of the process's life."""

    def __init__(self, hass: HomeAssistant, clock: SharedClock) -> None:
        self.clock = clock
        self._hass = hass
        self._skipped = 0.0
        replacements = {
            "time.time": clock.now,
            "homeassistant.helpers.event.time_tracker_timestamp": clock.now,
            "homeassistant.helpers.event.time_tracker_utcnow": self._date,
            "homeassistant.util.dt.utcnow": self._date,
            "homeassistant.util.dt.now": lambda zone=None: dt_util.as_local(self._date()),
            "custom_components.magpie.engine.model.time.WallClock.sleep": self._sleep,
        }
        for target, replacement in replacements.items():
            patch(target, replacement).start()
        patch.object(hass.loop, "time", lambda: time.monotonic() + self._skipped).start()

    @classmethod
    async def begin(cls, hass: HomeAssistant) -> Travel:
        """Start once Magpie is at rest, or go on if it has begun."""
        await rest(hass)
        if _TRAVEL not in hass.data:
            clock = await asyncio.to_thread(SharedClock, Path(hass.config.config_dir))
            hass.data[_TRAVEL] = cls(hass, clock)
        return hass.data[_TRAVEL]

    async def until(self, moment: float, step: float) -> None:
        """Skip ahead in steps, and after each let the timers that are due run to their end."""
        while (now := self.clock.now()) < moment:
            self.clock.skip(step - now % step)
            self._skipped = self.clock.skipped
            for _ in range(3):
                await asyncio.sleep(0)
            await rest(self._hass)

    def _date(self) -> datetime:
        return datetime.fromtimestamp(self.clock.now(), UTC)

    async def _sleep(self, seconds: float) -> None:
        """Spare Magpie its pauses. The loop's time follows later, or requests would time out."""
        wake = self.clock.now() + seconds
        await asyncio.sleep(0)
        self.clock.skip(max(0, wake - self.clock.now()))


async def idle(hass: HomeAssistant, entry_id: str) -> dict[str, Any]:
    """Go from just after one slot to just before the next, five seconds at a time."""
    runtime = hass.config_entries.async_get_known_entry(entry_id).runtime_data
    travel, commits = await Travel.begin(hass), []

    def on_statement(sql: str) -> None:
        if sql == "COMMIT":
            commits.append(time.time())

    # Past a slot, and past the wait for its limit orders.
    await travel.until(runtime.portfolio.cycle.next_due() + 240, 60)
    await runtime.database.read(Connection.set_trace_callback, on_statement)
    start, end = time.time(), runtime.portfolio.cycle.next_due() - 240
    used, written = time.process_time(), psutil.Process().io_counters().write_bytes
    await travel.until(end, 5)
    return {
        "seconds": end - start,
        "cpu": time.process_time() - used,
        "written": psutil.Process().io_counters().write_bytes - written,
        "commits": commits,
    }


async def live_for(hass: HomeAssistant, hours: int) -> dict[str, Any]:
    """Let some hours pass, a minute at a time. From then on Magpie's pauses take no time."""
    travel = await Travel.begin(hass)
    await travel.until(time.time() + hours * HOUR, 60)
    return {}


async def soak(
    hass: HomeAssistant, entry_id: str, days: int, reloads: int, step: int
) -> dict[str, Any]:
    """Live through some days, and read the gauges before each of the evenly spread reloads."""
    travel, readings = await Travel.begin(hass), []
    start = time.time() // DAY * DAY
    for number in range(1, reloads + 1):
        # Always at the same hour, so that the readings compare.
        await travel.until(start + days * number // reloads * DAY + 15 * HOUR, step)
        await asyncio.sleep(0.3)
        readings.append(await gauges(hass))
        await hass.config_entries.async_reload(entry_id)
        await rest(hass)
    state = await hass.services.async_call(
        "magpie", "get_state", blocking=True, return_response=True
    )
    return {"readings": readings, "state": state}
