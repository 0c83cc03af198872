"""Stands between a backtest or an audition and its models: asks the cache, stops at the cap."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
import sqlite3
from typing import Any

from ...adapters.llm.client import ModelSet
from ...adapters.llm.pricing import Cost, estimate_cost
from ...model.json import Json, amount
from ...model.llm import (
    Answer,
    Check,
    Model,
    Models,
    ModelSpec,
    Question,
    accept,
)
from ...model.outcomes import PASSING_CAUSES, Cause
from ...model.retry import RetryPolicy
from ...model.time import HOUR, MINUTE
from ..caps import Cap
from .answers import AnswerCache

# Real seconds before each further try. A replay's clock stands still meanwhile.
RETRY = RetryPolicy((5, 20, 60), max_tries=4)
# For a run that waits out every rate limit, a daily one too.
RATE_LIMIT_RETRY = RetryPolicy((1, 5, 20, MINUTE, 5 * MINUTE, 15 * MINUTE))
# The model did answer. Any other failure says nothing about it.
ANSWERED = (None, Cause.REFUSED, Cause.TRUNCATED, Cause.MALFORMED)
_NOTHING = Cost()
_CANCELLED = Answer((), cause=Cause.CANCELLED, message="The run was cancelled.")

# Asks a model after waiting some seconds.
type Send = Callable[[Model, Question, float], Awaitable[Answer]]


async def send_directly(model: Model, question: Question, wait: float) -> Answer:
    """Ask a model that lives on the run's own event loop."""
    await asyncio.sleep(wait)
    return await model.ask(question)


class CancellableSend:
    """Sends questions until `cancel` breaks off every call and wait. It lives on one event loop."""

    def __init__(self, send: Send = send_directly) -> None:
        self._send = send
        self._asking: set[asyncio.Timeout] = set()
        self._cancelled = False

    def cancel(self) -> None:
        """Give every question, now and later, the answer that it was cancelled."""
        if not self._cancelled:
            self._cancelled = True
            for asking in self._asking:
                asking.reschedule(0)

    async def __call__(self, model: Model, question: Question, wait: float) -> Answer:
        """Ask."""
        if self._cancelled:
            return _CANCELLED
        self._asking.add(asking := asyncio.timeout(None))
        try:
            async with asking:
                return await self._send(model, question, wait)
        except TimeoutError:
            return _CANCELLED
        finally:
            self._asking.remove(asking)


class CappedModels:
    """Once `stopped` has a reason, no new call is made.

    `limited` has the provider's words while a rate limit is being waited out. `earlier` was spent
    under the same cap, and the budget has already counted it.
    """

    def __init__(
        self,
        cap: Cap,
        spare: Decimal | None,
        cache: AnswerCache,
        send: Send,
        masked: Callable[[Question], Question] = lambda question: question,
        earlier: Cost = _NOTHING,
    ) -> None:
        self._earlier = earlier
        self.spent = Cost()
        self.cached = 0
        # The calls that are under way or were broken off, and so are not in `spent`.
        self.unfinished = 0
        self.stopped: Answer | None = None
        self.ended = False
        self.limited: str | None = None
        # The provider's words, while a failure that may pass is being tried again.
        self.outage: str | None = None
        self._cap = cap
        self._spare = spare
        self._cache = cache
        self._send = send
        self._masked = masked
        self._turn = asyncio.Lock()
        # The most that each call under way can cost.
        self._reserved: list[Cost] = []
        self._settled = asyncio.Event()
        self._admitting = asyncio.Lock()
        self._checking_alias = asyncio.Lock()
        self._rate_limit = asyncio.Lock()
        self._retrying: set[asyncio.Task[Any]] = set()

    def view(self) -> Json:
        """Describe what has been spent."""
        return {"calls": self.spent.calls, "cached": self.cached, "usd": amount(self.spent.usd)}

    def models(self, models: Models) -> Models:
        """Return models that ask through this allowance, one question at a time."""
        return ModelSet(
            _CappedModel(models.fast, self._ask_in_turn),
            _CappedModel(models.deep, self._ask_in_turn),
            lambda name, provider: _CappedModel(models.named(name, provider), self._ask_in_turn),
        )

    def patient(self, model: Model) -> Model:
        """Return a model that takes many questions at once, and waits out every rate limit."""
        return _CappedModel(model, partial(self._ask, send=self._send_patiently))

    def end(self) -> None:
        """Make no new call, and cancel those that wait to be tried again. The others finish."""
        self.ended = True
        self._stop(_CANCELLED)
        for retry in self._retrying:
            retry.cancel()

    async def _ask_in_turn(self, model: Model, question: Question, check: Check) -> Answer:
        """Answer one question at a time, so that a rerun trades in the same order as the first."""
        async with self._turn:
            # A cached answer must also let the slot's other sleeves see the books as they were.
            await asyncio.sleep(0)
            return self.stopped or await self._ask(model, question, check, self._send)

    async def _ask(self, model: Model, question: Question, check: Check, send: Send) -> Answer:
        question = self._masked(question)
        try:
            # One reply tells whether the cache still holds for all the others.
            if self._cache.is_in_doubt(model, question):
                async with self._checking_alias:
                    if self._cache.is_in_doubt(model, question):
                        return await self._answer(model, question, check, send)
            return await self._answer(model, question, check, send)
        except sqlite3.Error as error:
            message = f"The cache of answers cannot be used: {error}."
            return self._stop(Answer((), cause=Cause.STORAGE, message=message))

    async def _answer(self, model: Model, question: Question, check: Check, send: Send) -> Answer:
        if answer := self._cached(model, question, check):
            self.cached += 1
            return answer
        answer = await self._pay(model, question, 0, send)
        for pause in RETRY.schedule[1:]:
            if answer.cause in PASSING_CAUSES:
                wait = min(max(pause, answer.retry_after or 0), max(RETRY.pauses))
                self.outage = answer.message or str(answer.cause)
                answer = await self._retry(self._pay(model, question, wait, send))
                self.outage = None
        if answer.cause not in ANSWERED:
            return self._stop(answer)
        self._cache.follow(model, answer)
        # An alias that has not moved keeps its answer, on which the later prompts depend.
        if earlier := self._cached(model, question, check):
            return replace(earlier, attempts=answer.attempts)
        self._cache.keep(model, question, answer := check(answer))
        return answer

    def _cached(self, model: Model, question: Question, check: Check) -> Answer | None:
        answer = self._cache.find(model, question)
        return answer if answer and (answer.cause or not check(answer).cause) else None

    async def _pay(self, model: Model, question: Question, wait: float, send: Send) -> Answer:
        dearest = estimate_cost(
            model, 1, question.most_tokens, question.output_cap(model.spec.max_output_tokens)
        )
        if refusal := await self._reserve(dearest):
            return refusal
        self.unfinished += 1
        try:
            answer = await send(model, question, wait)
            self.spent += sum(map(Cost.of, answer.attempts), Cost())
            self.unfinished -= answer.cause is not Cause.CANCELLED
        finally:
            self._reserved.remove(dearest)
            self._settled.set()
        return answer

    async def _reserve(self, dearest: Cost) -> Answer | None:
        """Make room for a call, or say why there is none.

        Calls go in order, and only the real cost of those before can refuse one. So the cap stops
        a run at the same question, in whatever order the answers come.
        """
        async with self._admitting:
            while (objection := self._objection(dearest)) and self._reserved:
                self._settled.clear()
                await self._settled.wait()
            if objection:
                self._stop(Answer((), cause=Cause.CAP_REACHED, message=objection))
            if not self.stopped:
                self._reserved.append(dearest)
            return self.stopped

    def _objection(self, dearest: Cost) -> str | None:
        max_cost, max_calls = self._cap
        spent = sum(self._reserved, self.spent)
        if max_calls is not None and self._earlier.calls + spent.calls >= max_calls:
            return f"The cap of {max_calls} calls has been reached."
        # Calls whose reply gave no count of tokens are taken to have cost as much.
        at_most = spent.known + dearest.known * (1 + spent.unknown_calls)
        if max_cost is not None and self._earlier.known + at_most > max_cost:
            return f"One more call could pass the cap of {max_cost} USD."
        if self._spare is not None and dearest.known and at_most > self._spare:
            return "The rest of this month's AI budget is kept for the brain and the arms."
        return None

    async def _send_patiently(self, model: Model, question: Question, wait: float) -> Answer:
        if self._rate_limit.locked():
            await self._retry(self._rate_limit_lifted())
        answer = await self._send(model, question, wait)
        if answer.cause is not Cause.RATE_LIMITED:
            return answer
        return await self._retry(self._wait_out(model, question, answer))

    async def _rate_limit_lifted(self) -> None:
        async with self._rate_limit:
            pass

    async def _wait_out(self, model: Model, question: Question, answer: Answer) -> Answer:
        """Try until the provider takes the question. Only one question tries at a time."""
        # One that queued behind another has done its waiting, and tries at once.
        failures, attempts = int(not self._rate_limit.locked()), answer.attempts
        async with self._rate_limit:
            while answer.cause is Cause.RATE_LIMITED:
                self.limited, pause = answer.message, RATE_LIMIT_RETRY.pause(failures)
                wait = min(max(pause, answer.retry_after or 0), HOUR) if pause else 0
                answer = await self._send(model, question, wait)
                failures, attempts = failures + 1, attempts + answer.attempts
            self.limited = None
        return replace(answer, attempts=attempts)

    async def _retry[T](self, asking: Coroutine[Any, Any, T]) -> T:
        """Run a further try, or the wait for one, which `end` may cancel."""
        self._retrying.add(retry := asyncio.create_task(asking))
        if self.ended:
            retry.cancel()
        try:
            return await retry
        finally:
            self._retrying.remove(retry)

    def _stop(self, failure: Answer) -> Answer:
        self.stopped = self.stopped or Answer((), cause=failure.cause, message=failure.message)
        return failure


@dataclass(frozen=True, slots=True)
class _CappedModel:
    model: Model
    through: Callable[[Model, Question, Check], Awaitable[Answer]]

    @property
    def label(self) -> str:
        return self.model.label

    @property
    def spec(self) -> ModelSpec:
        return self.model.spec

    async def ask(self, question: Question, check: Check = accept) -> Answer:
        return await self.through(self.model, question, check)
