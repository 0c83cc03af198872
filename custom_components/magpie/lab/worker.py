"""Gives a backtest or an audition a thread of its own, out of the live portfolio's way."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
import threading
import time
from typing import Any, Final, Protocol

from homeassistant.core import HomeAssistant, callback

from ..engine.adapters.llm.client import ProviderModel
from ..engine.kernel import Portfolio
from ..engine.lab.backtest.models import CancellableSend, Send
from ..engine.model.errors import JournalError
from ..engine.model.json import Json
from ..engine.model.llm import Answer, Model, Question
from ..engine.model.records import PORTFOLIO, Transcript

# Python runs one thread at a time. This rest lets the event loop in without having to ask.
REST = 0.001


class LabRun[T](Protocol):
    """A backtest or an audition, which ends with a result."""

    cancelled: bool

    def cancel(self) -> None:
        """End it early."""

    def progress(self) -> Json:
        """Say how far it has come."""

    async def complete(self, breathe: Callable[[], None]) -> T:
        """Run it, and call `breathe` often."""


class Worker[R: LabRun[Any]]:
    """Works through a run in a thread.

    The run's models live on Home Assistant's loop, so its questions are sent over there.
    """

    def __init__(
        self,
        hass: HomeAssistant,
        portfolio: Portfolio,
        purpose: str,
        make_run: Callable[[Send], R],
    ) -> None:
        """Make the run. What its calls cost is stored under `purpose`."""
        self._hass = hass
        self._gate = portfolio.gate
        self._journal = portfolio.journal
        self._purpose = purpose
        self._may_run = threading.Event()
        self._calls = CancellableSend(self._async_ask_when_free)
        self.run: Final = make_run(self._send)

    async def async_work[T](self: Worker[LabRun[T]]) -> T:
        """Return the result. Even when it is cancelled, it waits for the thread to finish."""
        with self._gate.on_decided(self._pause_or_resume):
            thread = self._hass.async_add_executor_job(
                lambda: asyncio.run(self.run.complete(self._give_way))
            )
            try:
                return await asyncio.shield(thread)
            except asyncio.CancelledError:
                self.cancel()
                await thread
                raise

    @callback
    def cancel(self) -> None:
        """End the run after its present step, and break off its calls to models."""
        self.run.cancel()
        self._calls.cancel()
        self._may_run.set()

    @callback
    def _pause_or_resume(self, decided: bool) -> None:
        if decided or self.run.cancelled:
            self._may_run.set()
        else:
            self._may_run.clear()

    def _give_way(self) -> None:
        time.sleep(REST)
        self._may_run.wait()

    async def _send(self, model: Model, question: Question, wait: float) -> Answer:
        asked = self._async_ask(model, question, wait)
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asked, self._hass.loop))

    async def _async_ask_when_free(self, model: Model, question: Question, wait: float) -> Answer:
        await asyncio.sleep(wait)
        await self._gate.async_wait_for_answers()
        if isinstance(model, ProviderModel):
            model = replace(model, capped=True)
        return await model.ask(question)

    async def _async_ask(self, model: Model, question: Question, wait: float) -> Answer:
        answer = await self._calls(model, question, wait)
        # The portfolio keeps what the calls cost, but is not filled with their texts.
        if bills := [replace(attempt, system="", user="", reply="") for attempt in answer.attempts]:
            # The journal has reported it, and the answer has been paid for.
            with suppress(JournalError):
                await self._journal.write(Transcript(PORTFOLIO, bills, purpose=self._purpose))
        return answer
