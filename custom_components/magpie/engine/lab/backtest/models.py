"""Stands between a backtest and its models: masks, caches, and stops at the cap."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path
import sqlite3

from ...adapters.llm.client import ModelSet
from ...adapters.llm.pricing import Cost, estimate_cost
from ...adapters.sqlite.codec import to_json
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
from .job import Cap

_SET_UP = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, text TEXT NOT NULL, cause TEXT, message TEXT NOT NULL
) STRICT, WITHOUT ROWID;
"""


class AnswerCache:
    """Answers by model and prompt, in a file that runs share. Each is stored as it comes."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._connection = sqlite3.connect(path, isolation_level=None)
        self._ready = False

    def find(self, model: Model, question: Question) -> Answer | None:
        """Return what the model said to this question before. May raise sqlite3.Error."""
        if not self._ready:
            self._connection.executescript(_SET_UP)
            self._ready = True
        sql = "SELECT model, text FROM answers WHERE key = ? AND cause IS NULL"
        if (found := self._connection.execute(sql, (_key(model, question),)).fetchone()) is None:
            return None
        answered, text = found
        attempt = Attempt(0, 0, "", answered, question.system, question.user, text, cost_usd=ZERO)
        return Answer((attempt,), text)

    def keep(self, model: Model, question: Question, answer: Answer) -> None:
        """Store a usable answer."""
        answered = answering(model, answer)
        columns = _key(model, question), answered, answer.text, answer.cause, answer.message
        self._connection.execute("REPLACE INTO answers VALUES (?,?,?,?,?)", columns)

    def close(self) -> None:
        """Close the file."""
        self._connection.close()


def _key(model: Model, question: Question) -> bytes:
    where = model.spec.provider, model.spec.base_url
    return sha256(to_json([*where, model.label, asdict(question)]).encode()).digest()


# Real seconds before each further try. The replay's clock stands still meanwhile.
RETRY = RetryPolicy((5, 20, 60), max_tries=4)
# Prompts are mostly figures, which take many tokens.
_CHARACTERS_A_TOKEN = 2
# The model did answer. Any other failure says nothing about the strategy.
_ANSWERED = (None, Cause.REFUSED, Cause.TRUNCATED, Cause.MALFORMED)

# Asks a model after waiting some seconds.
type Send = Callable[[Model, Question, float], Awaitable[Answer]]


async def send_directly(model: Model, question: Question, wait: float) -> Answer:
    """Ask a model that lives on the backtest's own event loop."""
    await asyncio.sleep(wait)
    return await model.ask(question)


class CappedModels:
    """Once `stopped` has a reason, no model is asked again."""

    def __init__(
        self,
        cap: Cap,
        spare: Cap,
        cache: AnswerCache,
        send: Send,
        masked: Callable[[Question], Question],
    ) -> None:
        self.spent = Cost()
        self.cached = 0
        self.stopped: Answer | None = None
        self._cap = cap
        self._spare = spare
        self._cache = cache
        self._send = send
        self._masked = masked
        self._turn = asyncio.Lock()

    def view(self) -> Json:
        """Describe what has been spent."""
        return {"calls": self.spent.calls, "cached": self.cached, "usd": amount(self.spent.usd)}

    def models(self, models: Models) -> Models:
        """Return models that ask through this allowance."""
        return ModelSet(
            _CappedModel(models.fast, self),
            _CappedModel(models.deep, self),
            lambda name, provider: _CappedModel(models.named(name, provider), self),
        )

    async def ask(self, model: Model, question: Question, check: Check) -> Answer:
        """Answer one question at a time, so that a rerun trades in the same order as the first."""
        question = self._masked(question)
        async with self._turn:
            # A cached answer must also let the slot's other sleeves see the books as they were.
            await asyncio.sleep(0)
            try:
                return self.stopped or await self._answer(model, question, check)
            except sqlite3.Error as error:
                message = f"The cache of answers cannot be used: {error}."
                return self._stop(Answer((), cause=Cause.STORAGE, message=message))

    async def _answer(self, model: Model, question: Question, check: Check) -> Answer:
        if (answer := self._cache.find(model, question)) and not check(answer).cause:
            self.cached += 1
            return answer
        answer = await self._pay(model, question, 0)
        for pause in RETRY.schedule[1:]:
            if answer.cause in PASSING_CAUSES:
                wait = min(max(pause, answer.retry_after or 0), max(RETRY.pauses))
                answer = await self._pay(model, question, wait)
        if answer.cause not in _ANSWERED:
            return self._stop(answer)
        if not (answer := check(answer)).cause:
            self._cache.keep(model, question, answer)
        return answer

    async def _pay(self, model: Model, question: Question, wait: float) -> Answer:
        if objection := self._objection(model, question):
            return Answer((), cause=Cause.CAP_REACHED, message=objection)
        answer = await self._send(model, question, wait)
        for attempt in answer.attempts:
            self.spent += Cost.of(attempt)
        return answer

    def _objection(self, model: Model, question: Question) -> str | None:
        max_cost, max_calls = self._cap
        if max_calls is not None and self.spent.calls >= max_calls:
            return f"The cap of {max_calls} calls has been reached."
        tokens = len(question.system + question.user) // _CHARACTERS_A_TOKEN
        dearest = estimate_cost(model, 1, tokens, model.spec.max_output_tokens)
        # Calls whose reply gave no count of tokens are taken to have cost as much.
        at_most = self.spent.known + dearest.known * (1 + self.spent.unknown_calls)
        if max_cost is not None and at_most > max_cost:
            return f"One more call could pass the cap of {max_cost} USD."
        usd, calls = self._spare
        too_dear = usd is not None and dearest.known and at_most > usd
        if too_dear or (
            calls is not None and self.spent.unknown_calls + dearest.unknown_calls > calls
        ):
            return "The rest of this month's AI budget is kept for the brain and the arms."
        return None

    def _stop(self, failure: Answer) -> Answer:
        self.stopped = Answer((), cause=failure.cause, message=failure.message)
        return failure


@dataclass(frozen=True, slots=True)
class _CappedModel:
    model: Model
    allowance: CappedModels

    @property
    def label(self) -> str:
        return self.model.label

    @property
    def spec(self) -> ModelSpec:
        return self.model.spec

    async def ask(self, question: Question, check: Check = accept) -> Answer:
        return await self.allowance.ask(self.model, question, check)
