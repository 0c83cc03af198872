"""Finds what a decider would ask, by letting it decide with models that send nothing."""

from dataclasses import dataclass
from typing import NamedTuple

from ..adapters.llm.client import ModelSet
from ..adapters.llm.providers import PROVIDERS
from ..model.decisions import DecisionContext
from ..model.llm import Answer, Check, Model, Models, ModelSpec, Question, accept
from ..model.outcomes import Cause
from ..model.strategy import Strategy
from .catalog import build_decider


class Asked(NamedTuple):
    """A question as a model would get it."""

    model: str
    question: Question


@dataclass(frozen=True, slots=True)
class _Unsent:
    model: Model
    asked: list[Asked]

    @property
    def label(self) -> str:
        return self.model.label

    @property
    def spec(self) -> ModelSpec:
        return self.model.spec

    async def ask(self, question: Question, check: Check = accept) -> Answer:
        sent = PROVIDERS[self.spec.provider].as_sent(self.label, question)
        self.asked.append(Asked(self.label, sent))
        return Answer((), cause=Cause.CANCELLED)


async def questions_for(
    strategy: Strategy, models: Models, context: DecisionContext
) -> list[Asked]:
    """Return the questions of one slot, apart from those that depend on an answer."""
    asked: list[Asked] = []
    unsent = ModelSet[Model](
        _Unsent(models.fast, asked),
        _Unsent(models.deep, asked),
        lambda name, provider: _Unsent(models.named(name, provider), asked),
    )
    await build_decider(strategy, unsent).decide(context)
    return asked
