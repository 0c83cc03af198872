"""Lets other work make way for decisions."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..model.events import EventBus, ScheduleChanged
from .loop import Cycle


class DecisionGate:
    """Closed while a sleeve is running a slot, and so needs the processor, venue or provider."""

    def __init__(self, cycle: Cycle, events: EventBus) -> None:
        self._cycle = cycle
        self._events = events

    @contextmanager
    def on_change(self, listener: Callable[[bool], None]) -> Iterator[None]:
        """Tell a listener whether the gate is open, now and whenever a slot begins or ends."""
        listener(not self._cycle.deciding)
        remove = self._events.on(ScheduleChanged, lambda _: listener(not self._cycle.deciding))
        try:
            yield
        finally:
            remove()

    async def async_wait(self) -> None:
        """Wait until the gate is open."""
        await self._wait_while(lambda: self._cycle.deciding)

    async def async_wait_for_prices(self) -> None:
        """Wait only until every running slot has its prices. Its orders may rest for minutes."""
        await self._wait_while(lambda: self._cycle.fetching)

    async def _wait_while(self, busy: Callable[[], bool]) -> None:
        changed = asyncio.Event()
        with self.on_change(lambda _: changed.set()):
            while busy():
                changed.clear()
                await changed.wait()
