"""Gives a backtest a thread of its own, and keeps it out of the live portfolio's way."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
import threading
import time

from homeassistant.core import HomeAssistant, callback

from ..engine.accounting.journal import JournalWriter
from ..engine.lab.backtest.past_runs import make_room, new_run_id
from ..engine.lab.backtest.plan import BacktestPlan
from ..engine.lab.backtest.run import Run
from ..engine.model.errors import JournalError
from ..engine.model.events import EventBus, ScheduleChanged
from ..engine.model.json import Json
from ..engine.model.llm import Answer, Model, Question
from ..engine.model.outcomes import Cause
from ..engine.model.records import PORTFOLIO, Transcript
from ..engine.trading.loop import Cycle

# Python runs one thread at a time. This rest lets the event loop in without having to ask.
REST = 0.001
_CANCELLED = Answer((), cause=Cause.CANCELLED, message="The backtest was cancelled.")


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
        changed = asyncio.Event()
        with self.on_change(lambda _: changed.set()):
            while self._cycle.deciding:
                changed.clear()
                await changed.wait()


class Worker:
    """Runs a backtest in a thread.

    The run's models live on Home Assistant's loop, so its questions are sent over there.
    """

    def __init__(
        self,
        hass: HomeAssistant,
        gate: DecisionGate,
        journal: JournalWriter,
        plan: BacktestPlan,
        runs_folder: Path,
        cache: Path,
    ) -> None:
        """Raise RefusalError if the plan lacks a cap."""
        self.run = Run(plan, runs_folder / new_run_id(), cache, self._send)
        self._hass = hass
        self._gate = gate
        self._journal = journal
        self._may_run = threading.Event()
        self._asking: asyncio.Timeout | None = None

    async def async_work(self) -> Json:
        """Return the result. Even when it is cancelled, it waits for the thread to finish."""
        with self._gate.on_change(self._pause_or_resume):
            thread = self._hass.async_add_executor_job(self._work)
            try:
                return await asyncio.shield(thread)
            except asyncio.CancelledError:
                self.cancel()
                await thread
                raise

    @callback
    def cancel(self) -> None:
        """End the run after its present step, and break off a call to a model."""
        if self._asking and not self.run.cancelled:
            self._asking.reschedule(0)
        self.run.cancel()
        self._may_run.set()

    @callback
    def _pause_or_resume(self, gate_open: bool) -> None:
        if gate_open or self.run.cancelled:
            self._may_run.set()
        else:
            self._may_run.clear()

    def _work(self) -> Json:
        make_room(self.run.folder.parent)
        return asyncio.run(self.run.complete(self._give_way))

    def _give_way(self) -> None:
        time.sleep(REST)
        self._may_run.wait()

    async def _send(self, model: Model, question: Question, wait: float) -> Answer:
        asked = self._async_ask(model, question, wait)
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asked, self._hass.loop))

    async def _async_ask(self, model: Model, question: Question, wait: float) -> Answer:
        if self.run.cancelled:
            return _CANCELLED
        try:
            async with asyncio.timeout(None) as self._asking:
                await asyncio.sleep(wait)
                await self._gate.async_wait()
                answer = await model.ask(question)
        except TimeoutError:
            return _CANCELLED
        finally:
            self._asking = None
        # The portfolio keeps what the calls cost, but is not filled with their texts.
        if bills := [replace(attempt, system="", user="", reply="") for attempt in answer.attempts]:
            # The journal has reported it, and the answer has been paid for.
            with suppress(JournalError):
                await self._journal.write(Transcript(PORTFOLIO, bills, purpose="backtest"))
        return answer
