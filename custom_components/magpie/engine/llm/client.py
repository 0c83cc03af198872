"""Asks a provider's models: in turn, within a deadline, and keeping every attempt."""

import asyncio
from dataclasses import dataclass

from ..core.errors import RefusalError
from ..core.model import Answer, Attempt, Model, Question
from ..core.outcomes import Cause
from ..core.time import Clock
from .failures import ModelError
from .providers import PROVIDERS, Access
from .wire import Completion, Dialect

SECOND_TRY_AFTER = 2
MAX_MESSAGE = 300


class Connection:
    """One provider, shared by every trader that uses it."""

    def __init__(self, access: Access, dialect: Dialect, clock: Clock) -> None:
        self.access = access
        self._dialect = dialect
        self._clock = clock
        self._provider = PROVIDERS[access.provider]
        self._turns = asyncio.Semaphore(access.max_parallel or self._provider.max_parallel)

    async def ask(self, model: str, question: Question) -> Answer:
        """Ask, and once more if the connection dropped or the server stumbled."""
        async with self._turns:
            deadline = asyncio.get_running_loop().time() + self._provider.deadline
            first = await self._attempt(model, question, deadline)
            if first.cause is not Cause.UNAVAILABLE:
                return first
            await self._clock.sleep(SECOND_TRY_AFTER)
            last = await self._attempt(model, question, deadline)
        attempts = first.attempts + last.attempts
        return Answer(attempts, last.text, last.cause, last.message, last.retry_after)

    async def _attempt(self, model: str, question: Question, deadline: float) -> Answer:
        started = self._clock.now()
        retry_after = None
        try:
            async with asyncio.timeout_at(deadline):
                done = await self._dialect.complete(model, question)
        except TimeoutError:
            message = f"No answer within {self._provider.deadline} seconds."
            done = Completion("", "", None, Cause.TIMEOUT, message)
        except ModelError as error:
            done = Completion(error.raw, "", None, error.cause, str(error))
            retry_after = error.retry_after
        attempt = Attempt(
            time=int(started),
            seconds=round(self._clock.now() - started, 3),
            provider=self.access.provider,
            model=self._without_key(str(done.model or model)),
            system=question.system,
            user=question.user,
            reply=self._without_key(done.raw),
            cause=done.cause,
            input_tokens=done.input_tokens,
            output_tokens=done.output_tokens,
            cost_usd=done.cost_usd,
        )
        message = self._without_key(done.message)[:MAX_MESSAGE] if done.cause else ""
        return Answer((attempt,), self._without_key(done.text), done.cause, message, retry_after)

    def _without_key(self, text: str) -> str:
        """Hide the key, which providers quote back. A short one is a local placeholder."""
        key = self.access.api_key
        return text.replace(key, "[key]") if len(key) >= 8 else text


@dataclass(frozen=True, slots=True)
class ProviderModel:
    """One model on a connection."""

    connection: Connection
    label: str

    async def ask(self, question: Question) -> Answer:
        """Ask it."""
        return await self.connection.ask(self.label, question)


@dataclass(frozen=True, slots=True)
class ModelSet:
    """A trader's fast and deep models."""

    fast: ProviderModel
    deep: ProviderModel

    def named(self, model: str, provider: str | None = None) -> Model:
        """Return another model of the same provider."""
        connection = self.fast.connection
        if provider not in (None, connection.access.provider):
            raise RefusalError("provider_missing", provider=str(provider))
        return ProviderModel(connection, model)
