"""Lets other work make way for decisions."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ..accounting.trader import Trader
from ..model.events import EventBus, ScheduleChanged
from .loop import Cycle
from .schedule import Schedules

# Real seconds between two checks, since no event says that a slot has reached its orders.
RECHECK = 0.25


class DecisionGate:
    """Holds work back until every running slot has its prices, has its answer, or has ended.

    The end can come minutes after the answer, while limit orders rest.
    """

    def __init__(
        self, cycle: Cycle, traders: Sequence[Trader], schedules: Schedules, events: EventBus
    ) -> None:
        self._cycle = cycle
        self._traders = traders
        self._schedules = schedules
        self._events = events

    @property
    def undecided(self) -> bool:
        """Whether a slot has yet to reach its orders, and so needs the processor or a provider."""
        return any(
            schedule.run and not trader.working(sleeve)
            for trader in self._traders
            for sleeve, schedule in self._schedules[trader.id].sleeves.items()
        )

    @contextmanager
    def on_decided(self, listener: Callable[[bool], None]) -> Iterator[None]:
        """Tell a listener whether every slot has its answer, now and whenever that may change."""
        timer: asyncio.TimerHandle | None = None

        def report(_: object = None) -> None:
            nonlocal timer
            if timer:
                timer.cancel()
            listener(decided := not self.undecided)
            timer = None if decided else asyncio.get_running_loop().call_later(RECHECK, report)

        report()
        remove = self._events.on(ScheduleChanged, report)
        try:
            yield
        finally:
            remove()
            if timer:
                timer.cancel()

    async def async_wait_for_prices(self) -> None:
        """Wait until every running slot has its prices."""
        await self._wait_while(lambda: self._cycle.fetching)

    async def async_wait_for_answers(self) -> None:
        """Wait until every running slot has its answer."""
        changed = asyncio.Event()
        with self.on_decided(lambda _: changed.set()):
            while self.undecided:
                changed.clear()
                await changed.wait()

    async def async_wait(self) -> None:
        """Wait until no slot is running."""
        await self._wait_while(lambda: self._cycle.deciding)

    async def _wait_while(self, busy: Callable[[], bool]) -> None:
        changed = asyncio.Event()
        remove = self._events.on(ScheduleChanged, lambda _: changed.set())
        try:
            while busy():
                changed.clear()
                await changed.wait()
        finally:
            remove()
