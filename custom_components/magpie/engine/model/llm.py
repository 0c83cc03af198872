"""The port to language models."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

from .outcomes import Cause


class Effort(StrEnum):
    """How long a reasoning model may think."""

    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


# Thinking spends the output cap.
OUTPUT_MULTIPLES = {None: 1, Effort.LOW: 1, Effort.MEDIUM: 2, Effort.HIGH: 4}


@dataclass(frozen=True, slots=True)
class Question:
    """A prompt, the JSON Schema that its answer should fit, and the effort that its owner chose."""

    system: str
    user: str
    schema: Mapping[str, Any]
    effort: Effort | None = None

    @property
    def most_tokens(self) -> int:
        """Its size, on the high side: figures take a token for every two or three characters."""
        return len(self.system + self.user) // 2

    def output_cap(self, usual: int) -> int:
        """Return the most tokens that its answer may take, given a provider's usual cap."""
        return usual * OUTPUT_MULTIPLES[self.effort]


@dataclass(frozen=True, slots=True)
class Attempt:
    """One request to a provider, kept whole. Counts and cost are None when unknown."""

    time: int
    seconds: float
    provider: str
    model: str
    system: str
    user: str
    reply: str
    cause: Cause | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: Decimal | None = None
    cost_estimated: bool = False


class Fallback(NamedTuple):
    """A `model` answered in place of the one that was asked first, which failed with `cause`."""

    model: str
    instead_of: str
    cause: str
    message: str


@dataclass(frozen=True, slots=True)
class Answer:
    """A model's text, or the cause of there being none.

    `model` is given where the model to name is not that of the last attempt.
    """

    attempts: tuple[Attempt, ...]
    text: str = ""
    cause: Cause | None = None
    message: str = ""
    retry_after: float | None = None
    model: str | None = None
    fallback: Fallback | None = None

    def unusable(self, cause: Cause, message: str) -> Answer:
        """Return the answer as a failure, for text that turned out not to fit."""
        attempts = (*self.attempts[:-1], *(replace(a, cause=cause) for a in self.attempts[-1:]))
        return replace(self, attempts=attempts, cause=cause, message=message)


class Price(NamedTuple):
    """USD for a million tokens."""

    input: Decimal
    output: Decimal

    def of(self, input_tokens: int, output_tokens: int) -> Decimal:
        """Return the cost in USD, with no discount for cached tokens or quiet hours."""
        return (self.input * input_tokens + self.output * output_tokens).scaleb(-6)


class ModelSpec(NamedTuple):
    """Where a model is served, what it costs if that is known, and its longest answer in tokens.

    `connection` is the portfolio's name for the provider, and `base_url` one that the user gave.
    """

    connection: str
    provider: str
    base_url: str
    price: Price | None
    max_output_tokens: int


# Returns an answer as it is, or with a cause if it turns out unusable.
type Check = Callable[[Answer], Answer]


def accept(answer: Answer) -> Answer:
    """Find nothing wrong with an answer."""
    return answer


class Model(Protocol):
    """One model at one provider."""

    @property
    def label(self) -> str:
        """The name that users see."""

    @property
    def spec(self) -> ModelSpec:
        """What is known of the model that is asked first."""

    async def ask(self, question: Question, check: Check = accept) -> Answer:
        """Ask within a deadline, and pass what comes back through `check`.

        A failure is an answer with a cause, never an exception.
        """


class Models(Protocol):
    """The models that one trader may use."""

    @property
    def fast(self) -> Model:
        """The model for frequent decisions."""

    @property
    def deep(self) -> Model:
        """The model for rare decisions and reviews."""

    def named(self, model: str, provider: str | None = None) -> Model:
        """Return a model by name, on the trader's own provider unless another is given.

        Raises RefusalError if that provider has not been set up.
        """


def answering(model: Model, answer: Answer) -> str:
    """Name the model that really answered, or whose failure this is."""
    return answer.model or (answer.attempts[-1].model if answer.attempts else model.label)
