"""Stands between a backtest or an audition and its models: estimates, caches, stops at the cap."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from functools import partial
from hashlib import sha256
from pathlib import Path
import sqlite3
import time
from typing import Any

from ...adapters.llm.client import ModelSet
from ...adapters.llm.pricing import EFFORT_GUESS, Cost, estimate_cost
from ...adapters.sqlite.codec import to_json
from ...model.errors import RefusalError
from ...model.json import Json, amount
from ...model.llm import (
    Answer,
    Attempt,
    Check,
    Model,
    Models,
    ModelSpec,
    Question,
    accept,
    answering,
)
from ...model.money import ZERO
from ...model.outcomes import PASSING_CAUSES, Cause
from ...model.retry import RetryPolicy
from ...model.time import DAY, HOUR, MINUTE
from ..caps import Cap

_SET_UP = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, text TEXT NOT NULL, cause TEXT, message TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS aliases (
    name TEXT PRIMARY KEY, model TEXT NOT NULL, seen REAL NOT NULL
) STRICT, WITHOUT ROWID;
"""


class AnswerCache:
    """Answers by model and prompt, in a file that runs share. Each is stored as it comes.

    An unusable answer is kept only for the run that got it, if that has a `run_id` to carry on
    under. Any other run asks again, since the owner may have put the cause right.

    An alias such as `gemini-flash-latest` moves on to newer models. It gets only the answers of
    the model that a reply of the past day has named, so without such a reply it is asked.
    """

    def __init__(self, path: Path, run_id: str = "") -> None:
        self._run_id = run_id
        path.parent.mkdir(parents=True, exist_ok=True)
        # It is used by one thread, which need not be the one that made it.
        self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._ready = False

    def find(self, model: Model, question: Question) -> Answer | None:
        """Return what the model said to this question before. May raise sqlite3.Error."""
        if not self._ready:
            self._connection.executescript(_SET_UP)
            self._ready = True
        sql = """
            SELECT model, text, cause, message FROM answers
            WHERE key = ?1 AND cause IS NULL OR key = ?2 ORDER BY cause IS NULL
        """
        key = _key(model, question)
        if (found := self._connection.execute(sql, (key, self._own(key))).fetchone()) is None:
            return None
        answered, text, cause, message = found
        if (alias := _alias(model)) and not cause and answered != self._behind(alias):
            return None
        attempt = Attempt(0, 0, "", answered, question.system, question.user, text, cost_usd=ZERO)
        return Answer((attempt,), text, Cause(cause) if cause else None, message)

    def keep(self, model: Model, question: Question, answer: Answer) -> None:
        """Store what a model said."""
        shared = _key(model, question)
        if key := self._own(shared) if answer.cause else shared:
            columns = key, answering(model, answer), answer.text, answer.cause, answer.message
            self._connection.execute("REPLACE INTO answers VALUES (?,?,?,?,?)", columns)

    def follow(self, model: Model, answer: Answer) -> None:
        """Note which model an alias stands for now."""
        if alias := _alias(model):
            columns = alias, answering(model, answer), time.time()
            self._connection.execute("REPLACE INTO aliases VALUES (?,?,?)", columns)

    def close(self) -> None:
        """Close the file."""
        self._connection.close()

    def _behind(self, alias: str) -> str | None:
        sql = "SELECT model FROM aliases WHERE name = ? AND abs(seen - ?) < ?"
        found = self._connection.execute(sql, (alias, time.time(), DAY)).fetchone()
        return found[0] if found else None

    def _own(self, key: bytes) -> bytes | None:
        return key + self._run_id.encode() if self._run_id else None


def _alias(model: Model) -> str | None:
    spec = model.spec
    return to_json([spec.provider, spec.base_url, model.label]) if "latest" in model.label else None


def _key(model: Model, question: Question) -> bytes:
    where = model.spec.provider, model.spec.base_url
    # Without an effort, the key is the one under which 0.1.0 kept the answer.
    asked = {name: part for name, part in asdict(question).items() if part is not None}
    return sha256(to_json([*where, model.label, asked]).encode()).digest()


_CENT = Decimal("0.01")


@dataclass(frozen=True, slots=True)
class Estimate:
    """What a run would cost at most, its cap, and what the budget can spare."""

    cost: Cost
    cap: Cap
    spare: Decimal | None

    def view(self) -> Json:
        """Describe it. `needs` names the caps that the run must be given."""
        cost = self.cost
        needs = {"max_cost": cost.known, "max_calls": cost.unknown_calls}
        return {
            "calls": cost.calls,
            "usd": amount(cost.usd),
            "needs": [cap for cap, needed in needs.items() if needed],
        }

    def check_cap(self) -> Cap:
        """Return the cap to keep to. Raise RefusalError if it sets no limit, or passes the budget.

        A free model needs none, and is stopped if it comes to cost anything.
        """
        cost, cap = self.cost, self.cap
        if cost.known and cap.max_cost is None:
            usd = f"{max(cost.known, _CENT):.2f}"
            raise RefusalError("backtest_max_cost", calls=str(cost.calls), usd=usd)
        if cost.unknown_calls and cap.max_calls is None:
            raise RefusalError("backtest_max_calls", calls=str(cost.calls))
        if (spare := self._short_budget) is not None and (cap.max_cost or ZERO) > spare:
            raise RefusalError("backtest_over_budget", spare=f"{spare:.2f} USD", cap="max_cost")
        is_free = cost.calls and not cost.unknown_calls and cap.max_cost is None
        return cap._replace(max_cost=ZERO) if is_free else cap

    def warnings(self) -> list[str]:
        """Say so if the cost rests on a guess, and if the budget may run out."""
        notes = [f"The cost holds {EFFORT_GUESS}."] if self.cost.effort_guessed else []
        if (spare := self._short_budget) is not None:
            words = f"{spare:.2f} USD, which may not reach to the end"
            notes.append(f"This month's AI budget can spare only {words}.")
        return notes

    @property
    def _short_budget(self) -> Decimal | None:
        """What is spare, if the run needs more."""
        return self.spare if self.spare is not None and self.cost.known > self.spare else None


# Real seconds before each further try. A replay's clock stands still meanwhile.
RETRY = RetryPolicy((5, 20, 60), max_tries=4)
# For a run that waits out every rate limit, a daily one too.
RATE_LIMIT_RETRY = RetryPolicy((1, 5, 20, MINUTE, 5 * MINUTE, 15 * MINUTE))
# Prompts are mostly figures, which take many tokens.
_CHARACTERS_A_TOKEN = 2
# The model did answer. Any other failure says nothing about it.
ANSWERED = (None, Cause.REFUSED, Cause.TRUNCATED, Cause.MALFORMED)
_NOTHING = Cost()
_CANCELLED = Answer((), cause=Cause.CANCELLED, message="The run was cancelled.")

# Asks a model after waiting some seconds.
type Send = Callable[[Model, Question, float], Awaitable[Answer]]


def prompt_tokens(question: Question) -> int:
    """Return about how many tokens a question takes, erring on the high side."""
    return len(question.system + question.user) // _CHARACTERS_A_TOKEN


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
        try:
            return await self._answer(model, self._masked(question), check, send)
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
            model, 1, prompt_tokens(question), question.output_cap(model.spec.max_output_tokens)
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
