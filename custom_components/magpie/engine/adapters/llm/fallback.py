"""The brain's chain of models: on a rate limit or an outage, the next one is asked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...model.llm import Answer, Attempt, Check, Fallback, ModelSpec, Question, accept, answering
from ...model.outcomes import PASSING_CAUSES, Cause
from ...model.time import MINUTE, Clock
from .client import ProviderModel

# Shorter than the wait before a slot is tried again, so that a retry starts at the top.
COOLDOWN = 5 * MINUTE


class Cooldown(NamedTuple):
    """A model's last passing failure, and until when it is left alone."""

    failure: Answer
    until: float


@dataclass(frozen=True, slots=True)
class Chain:
    """Its first model, with the others standing by. Chains may share their `cooldowns`."""

    models: Sequence[ProviderModel]
    clock: Clock
    cooldowns: dict[ProviderModel, Cooldown]

    @property
    def label(self) -> str:
        """The first model. Each attempt names the one that really answered."""
        return self.models[0].label

    @property
    def spec(self) -> ModelSpec:
        """What is known of the first model."""
        return self.models[0].spec

    async def ask(self, question: Question, check: Check = accept) -> Answer:
        """Return the first usable answer, or else the first model's failure with the others'.

        A fault of the first model that will not pass, such as a refused key, is never covered up.
        """
        attempts: tuple[Attempt, ...] = ()
        failures: dict[ProviderModel, Answer] = {}
        own = self.models[0]
        for model in sorted(self.models, key=self._is_cooling):
            # Read before the wait, in which another sleeve may find the model well again.
            cooldown = self.cooldowns.get(own)
            answer = check(await self._ask(model, question))
            attempts += answer.attempts
            if model is own and answer.cause not in PASSING_CAUSES:
                return replace(answer, attempts=attempts, model=answering(own, answer))
            if not answer.cause:
                why = failures.get(own) or (cooldown.failure if cooldown else Answer(()))
                cause = why.cause or Cause.UNAVAILABLE
                fallback = Fallback(answering(model, answer), own.label, cause, why.message)
                return replace(answer, attempts=attempts, fallback=fallback)
            failures[model] = answer
        first = failures.pop(own)
        others = ", ".join(
            f"{model.label} ({failure.cause})" for model, failure in failures.items()
        )
        waits = [
            f.retry_after or 0 for f in (first, *failures.values()) if f.cause in PASSING_CAUSES
        ]
        message = f"{first.message} No fallback answered: {others}."
        cause = first.cause or Cause.UNAVAILABLE
        return Answer(attempts, "", cause, message, min(waits), answering(own, first))

    def _is_cooling(self, model: ProviderModel) -> bool:
        return model in self.cooldowns and self.clock.now() < self.cooldowns[model].until

    async def _ask(self, model: ProviderModel, question: Question) -> Answer:
        """Ask, even a cooling model as the last resort, unless its provider said to wait."""
        if self._is_cooling(model) and (cooldown := self.cooldowns[model]).failure.retry_after:
            wait = cooldown.until - self.clock.now()
            return replace(cooldown.failure, attempts=(), retry_after=wait)
        answer = await model.ask(question)
        if answer.cause in PASSING_CAUSES:
            until = self.clock.now() + (answer.retry_after or COOLDOWN)
            self.cooldowns[model] = Cooldown(answer, until)
        else:
            self.cooldowns.pop(model, None)
        return answer
