"""Gives a backtest a thread of its own, and keeps it out of the live portfolio's way."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
import time

from homeassistant.core import HomeAssistant, callback

from ..engine.kernel import Portfolio
from ..engine.lab.backtest.past_runs import make_room, new_run_id
from ..engine.lab.backtest.plan import BacktestPlan
from ..engine.lab.backtest.run import Run
from ..engine.model.errors import JournalError
from ..engine.model.json import Json
from ..engine.model.llm import Answer, Model, Question
from ..engine.model.outcomes import Cause
from ..engine.model.records import PORTFOLIO, Transcript

LOOK_EVERY = 0.05


async def async_between_turns(portfolio: Portfolio) -> None:
    """Wait until no sleeve needs the venue or a provider."""
    while portfolio.cycle.deciding:  # noqa: ASYNC110 - the end of a turn has no event
        await asyncio.sleep(LOOK_EVERY)


# Python runs one thread at a time. This rest lets the event loop in without having to ask.
REST = 0.001
_CANCELLED = Answer((), cause=Cause.CANCELLED, message="The backtest was cancelled.")


class Worker:
    """The run's models live on Home Assistant's loop, so its questions are sent over there."""

    def __init__(
        self,
        hass: HomeAssistant,
        portfolio: Portfolio,
        plan: BacktestPlan,
        shelf: Path,
        cache: Path,
    ) -> None:
        """Raise RefusalError if the plan lacks a cap."""
        self.run = Run(plan, shelf / new_run_id(), cache, self._send)
        self._hass = hass
        self._portfolio = portfolio
        self._asking: asyncio.Timeout | None = None

    async def async_work(self) -> Json:
        """Return the result. Even when it is cancelled, it waits for the thread to finish."""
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

    def _work(self) -> Json:
        make_room(self.run.folder.parent)
        return asyncio.run(self.run.complete(self._give_way))

    def _give_way(self) -> None:
        time.sleep(REST)
        while self._portfolio.cycle.deciding and not self.run.cancelled:
            time.sleep(LOOK_EVERY)

    async def _send(self, model: Model, question: Question, wait: float) -> Answer:
        asked = self._async_ask(model, question, wait)
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asked, self._hass.loop))

    async def _async_ask(self, model: Model, question: Question, wait: float) -> Answer:
        if self.run.cancelled:
            return _CANCELLED
        try:
            async with asyncio.timeout(None) as self._asking:
                await asyncio.sleep(wait)
                await async_between_turns(self._portfolio)
                answer = await model.ask(question)
        except TimeoutError:
            return _CANCELLED
        finally:
            self._asking = None
        # The portfolio keeps what the calls cost, but is not filled with their texts.
        if bills := [replace(attempt, system="", user="", reply="") for attempt in answer.attempts]:
            # The journal has reported it, and the answer has been paid for.
            with suppress(JournalError):
                await self._portfolio.journal.write(
                    Transcript(PORTFOLIO, bills, purpose="backtest")
                )
        return answer
