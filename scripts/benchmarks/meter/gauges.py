"""What the process holds, and how long its event loop pauses."""

import asyncio
import gc
import sys
import threading
from time import perf_counter
from typing import Any

from homeassistant.core import HomeAssistant
import psutil

BEAT = 0.001


async def rest(hass: HomeAssistant) -> dict[str, Any]:
    """Wait until Magpie has no task left, nor a reload."""
    await asyncio.sleep(0)
    while busy := [task for task in asyncio.all_tasks() if "magpie" in task.get_name()]:
        await asyncio.wait(busy)
    return {}


async def gauges(hass: HomeAssistant) -> dict[str, Any]:
    """Count what could leak. Executors start and keep threads as they see fit, up to a limit."""
    await hass.async_block_till_done()
    gc.collect()
    process = psutil.Process()
    pooled = ("SyncWorker", "DbWorker", "ImportExecutor")
    return {
        "memory": process.memory_info().rss,
        "blocks": sys.getallocatedblocks(),
        "tasks": len(asyncio.all_tasks()),
        "threads": sum(not thread.name.startswith(pooled) for thread in threading.enumerate()),
        "files": process.num_fds(),
    }


class Heartbeat:
    """Asks for the loop every millisecond, so it also sees a thread that holds the interpreter."""

    def __init__(self) -> None:
        self._due: float | None = None
        self._longest = self._longest_own = 0.0
        self._collected = False

    async def longest_pause(self, hass: HomeAssistant) -> dict[str, Any]:
        """Return the longest wait since the last call. The first call starts the beat.

        `own` leaves out those with a full garbage collection, which scans all of Home Assistant.
        """
        if self._due is None:
            gc.callbacks.append(self._on_collection)
            self._beat()
        longest = {"seconds": self._longest, "own": self._longest_own}
        self._longest = self._longest_own = 0
        return longest

    def _on_collection(self, phase: str, info: dict[str, int]) -> None:
        # At its start too: one in another thread lets the loop run before it has ended.
        self._collected |= info["generation"] == len(gc.get_threshold()) - 1

    def _beat(self) -> None:
        now = perf_counter()
        wait = now - (self._due or now)
        self._longest = max(self._longest, wait)
        if not self._collected:
            self._longest_own = max(self._longest_own, wait)
        self._due, self._collected = now + BEAT, False
        asyncio.get_running_loop().call_later(BEAT, self._beat)
