"""Asks a provider's models through a queue and within a deadline, and records every attempt."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from math import log2
import re

from ...model.events import EventBus, KeyChecked
from ...model.llm import Answer, Attempt, Check, Model, ModelSpec, Question, accept
from ...model.outcomes import Cause
from ...model.records import PORTFOLIO
from ...model.retry import RetryPolicy
from ...model.text import one_line
from ...model.time import Clock
from ...model.web import without_keys
from .budget import Budget
from .pricing import FREE, UNBILLED, Cost, PriceTable
from .providers import PROVIDERS, Access, Api
from .wire import Completion, Dialect, ModelError

RETRY = RetryPolicy((2,), max_tries=2)
MAX_INTERRUPTIONS = 3
MAX_MESSAGE = 300
MAX_MODEL_NAME = 200
_SMALLEST_CONTEXT = 512
# No tokenizer joins two of these: a word, up to three digits, or marks that lead into no word.
_PIECE = re.compile(r"[^\W\d_]+|\d{1,3}|[^\w\s]+(?![^\W\d])")
# A count that fills no usual context proves a cut only when it is this many times too low.
_FAR_TOO_FEW = 3
_BROKEN_OFF = Completion("", "", None, Cause.INTERRUPTED)

# Is told of each request as it ends, also if its caller has been cancelled.
type NoteCall = Callable[[Attempt], None]


class GaveWayError(Exception):
    """A call was broken off, because the brain needed its place."""


@dataclass(slots=True, eq=False)
class _Call:
    urgent: bool
    cut_off: asyncio.Timeout
    granted: asyncio.Event = field(default_factory=asyncio.Event)
    giving_way: bool = False

    def give_way(self) -> None:
        if not self.giving_way:
            self.giving_way = True
            self.cut_off.reschedule(0)


class CallQueue:
    """A semaphore whose urgent callers go first, and push out others if every place is taken."""

    def __init__(self, places: int) -> None:
        self._places = places
        self._running: list[_Call] = []
        self._waiting: list[_Call] = []

    @asynccontextmanager
    async def take(self, *, urgent: bool) -> AsyncIterator[None]:
        """Hold a place for the block, which may end with GaveWayError unless it is urgent."""
        call = _Call(urgent, asyncio.timeout(None))
        self._waiting.append(call)
        try:
            async with call.cut_off:
                self._grant_places()
                await call.granted.wait()
                yield
        except TimeoutError:
            if call.cut_off.expired():
                raise GaveWayError from None
            raise
        finally:
            (self._running if call.granted.is_set() else self._waiting).remove(call)
            self._grant_places()

    def _grant_places(self) -> None:
        self._waiting.sort(key=lambda call: not call.urgent)
        while self._waiting and len(self._running) < self._places:
            self._running.append(call := self._waiting.pop(0))
            call.granted.set()
        needed = sum(call.urgent for call in self._waiting)
        # The newest calls lose the least work.
        for call in [call for call in reversed(self._running) if not call.urgent][:needed]:
            call.give_way()


class Connection:
    """One provider, shared by every trader that uses it."""

    def __init__(
        self, access: Access, dialect: Dialect, clock: Clock, prices: PriceTable, events: EventBus
    ) -> None:
        self.access = access
        self.prices = prices
        self._events = events
        self._dialect = dialect
        self._clock = clock
        self._provider = PROVIDERS[access.provider]
        self._queue = CallQueue(access.calls_at_once)
        self._last_cost_known: dict[str, bool] = {}

    def knows_cost(self, model: str) -> bool:
        """Say whether a model's last billed call had a cost, or before that, if it has a price."""
        priced = self.prices.price(self.access, model) is not None
        return self._last_cost_known.get(model, priced)

    async def ask(
        self, model: str, question: Question, note: NoteCall, *, urgent: bool = False
    ) -> Answer:
        """Ask, and once more if the connection dropped or the server stumbled."""
        question = self._provider.as_sent(model, question)
        answer = await self._queued(model, question, note, self._provider.deadline, urgent)
        for pause in RETRY.schedule[1:]:
            if answer.cause is not Cause.UNAVAILABLE:
                break
            await self._clock.sleep(pause)
            left = self._provider.deadline - answer.attempts[-1].seconds
            last = await self._queued(model, question, note, left, urgent)
            answer = replace(last, attempts=answer.attempts + last.attempts)
        for attempt in answer.attempts:
            if attempt.cause is not Cause.INTERRUPTED and (cost := Cost.of(attempt)).calls:
                self._last_cost_known[model] = not cost.unknown_calls
        # An AI task has no key here: its own integration asks for a new one.
        if answer.cause in (Cause.BAD_KEY, None) and self.access.speaks is not Api.AI_TASK:
            provider = self.access.name or self.access.provider
            self._events.emit(KeyChecked(provider, model, accepted=answer.cause is None))
        return answer

    async def _queued(
        self, model: str, question: Question, note: NoteCall, seconds: float, urgent: bool
    ) -> Answer:
        broken_off: tuple[Attempt, ...] = ()
        for _ in range(MAX_INTERRUPTIONS):
            with suppress(GaveWayError):
                async with self._queue.take(urgent=urgent):
                    started = self._clock.now()
                    try:
                        answer = await self._request(model, question, seconds)
                    except asyncio.CancelledError:
                        broken_off += (self._attempt(model, question, _BROKEN_OFF, started),)
                        note(broken_off[-1])
                        raise
                    note(answer.attempts[0])
                    return replace(answer, attempts=broken_off + answer.attempts)
        return Answer(broken_off, "", Cause.TIMEOUT, "The brain kept needing this provider.")

    async def _request(self, model: str, question: Question, seconds: float) -> Answer:
        started = self._clock.now()
        retry_after = None
        try:
            async with asyncio.timeout(seconds):
                done = await self._dialect.complete(model, question)
        except TimeoutError:
            message = f"No answer within {self._provider.deadline} seconds."
            done = Completion("", "", None, Cause.TIMEOUT, message)
        except ModelError as error:
            done = Completion(error.raw, "", None, error.cause, str(error))
            retry_after = error.retry_after
        if self._provider.cuts_prompts and _was_cut(question, done.input_tokens):
            message = (
                f"The model read only {done.input_tokens:,} tokens of the prompt."
                " Give it a longer context, of at least 8,192 tokens."
            )
            done = replace(done, cause=Cause.REQUEST_REJECTED, message=message)
        attempt = self._attempt(model, question, done, started)
        message = self._without_key(done.message)[:MAX_MESSAGE] if done.cause else ""
        return Answer((attempt,), self._without_key(done.text), done.cause, message, retry_after)

    def _attempt(self, model: str, question: Question, done: Completion, started: float) -> Attempt:
        answered = one_line(self._without_key(str(done.model or model)), MAX_MODEL_NAME)
        # A provider may send a retired name on to another model, and charge for that one.
        price = self.prices.price(self.access, answered, model)
        cost = done.cost_usd
        if cost is None and price and done.input_tokens and done.output_tokens is not None:
            cost = price.of(done.input_tokens, done.output_tokens)
        elif cost is None and price == FREE and done.cause not in UNBILLED:
            cost = FREE.of(0, 0)
        elif cost is None and price and done.cause not in (None, Cause.INTERRUPTED, *UNBILLED):
            # The provider may have written a whole answer. The budget must end a loop of these.
            cost = price.of(question.most_tokens, question.output_cap(self._provider.cap))
        return Attempt(
            time=int(started),
            seconds=round(self._clock.now() - started, 3),
            provider=self.access.name or self.access.provider,
            model=answered,
            system=question.system,
            user=question.user,
            reply=self._without_key(done.raw),
            cause=done.cause,
            input_tokens=done.input_tokens,
            output_tokens=done.output_tokens,
            cost_usd=cost,
            cost_estimated=cost is not None and done.cost_usd is None,
        )

    def _without_key(self, text: str) -> str:
        return without_keys(text, self.access.api_key)


def _was_cut(question: Question, tokens: int | None) -> bool:
    """Say whether a server read fewer tokens than the whole prompt can have."""
    if not tokens:
        return False
    fewest = len(_PIECE.findall(f"{question.system} {question.user}"))
    context = 2 ** round(log2(tokens))
    if context >= _SMALLEST_CONTEXT and abs(tokens - context) <= 8:
        return tokens < fewest
    return tokens * _FAR_TOO_FEW < fewest


@dataclass(frozen=True, slots=True)
class ProviderModel:
    """One model on a connection. The brain's calls go first, and may spend the whole budget."""

    connection: Connection
    label: str
    budget: Budget | None = None
    brain: bool = False
    # Who pays for a call that is cut short before anybody has stored it.
    trader: str = field(default=PORTFOLIO, compare=False)
    # Whoever asks limits the number of calls, so the month's cap on those of unknown cost does not.
    capped: bool = False

    @property
    def spec(self) -> ModelSpec:
        """Its provider, its price and its longest answer."""
        access = self.connection.access
        price, cap = (
            self.connection.prices.price(access, self.label),
            PROVIDERS[access.provider].cap,
        )
        return ModelSpec(
            access.name or access.provider, access.provider, access.base_url, price, cap
        )

    async def ask(self, question: Question, check: Check = accept) -> Answer:
        """Ask it, unless that would cost money which the budget does not have."""
        if self.budget and self.spec.price != FREE:
            known = self.capped or self.connection.knows_cost(self.label)
            if objection := self.budget.objection(brain=self.brain, cost_known=known):
                return check(Answer((), cause=Cause.BUDGET, message=objection))
        return check(await self.connection.ask(self.label, question, self._note, urgent=self.brain))

    def _note(self, attempt: Attempt) -> None:
        if self.budget:
            self.budget.note_call(self.trader, attempt)


@dataclass(frozen=True, slots=True)
class ModelSet[M: Model = Model]:
    """A trader's fast and deep models. `find` takes a model's name and its provider's, if any."""

    fast: M
    deep: M
    find: Callable[[str, str | None], M]

    def named(self, model: str, provider: str | None = None) -> M:
        """Return a model by name, on the trader's own provider unless another is given."""
        return self.find(model, provider)
