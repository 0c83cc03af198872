"""What calls have cost, and what more of them would. Unknown is never zero."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Protocol, runtime_checkable

from ..core.model import Attempt, Model
from ..core.money import ZERO
from ..core.outcomes import Cause
from .prices import Price

# A briefing on a few coins, and an answer with a little thinking before it.
USUAL_INPUT_TOKENS = 1_500
USUAL_OUTPUT_TOKENS = 400
# A provider that turns a request away does not charge for it. One that ran out of time may.
UNBILLED = (
    *(Cause.BAD_KEY, Cause.NO_CREDIT, Cause.RATE_LIMITED),
    *(Cause.MODEL_RETIRED, Cause.UNAVAILABLE, Cause.REQUEST_REJECTED),
)
# Transcripts with these purposes count for the portfolio, but against no trader's return.
LAB_PURPOSES = ("probe", "backtest")


@dataclass(frozen=True, slots=True)
class Cost:
    """The cost of some calls. `known` is in USD, and leaves out the `unknown_calls`."""

    known: Decimal = ZERO
    calls: int = 0
    unknown_calls: int = 0
    estimated: bool = False

    @classmethod
    def of(cls, attempt: Attempt) -> Cost:
        """Return the cost of one attempt."""
        if attempt.cost_usd is not None:
            return cls(attempt.cost_usd, 1, 0, attempt.cost_estimated)
        return cls() if attempt.cause in UNBILLED else cls(ZERO, 1, 1)

    @property
    def usd(self) -> Decimal | None:
        """The amount to show, which is None where a zero would hide unknown calls."""
        return None if self.unknown_calls and not self.known else self.known

    def __add__(self, other: Cost) -> Cost:
        return Cost(
            self.known + other.known,
            self.calls + other.calls,
            self.unknown_calls + other.unknown_calls,
            self.estimated or other.estimated,
        )


@runtime_checkable
class Priced(Protocol):
    """A model that can look up its price."""

    @property
    def price(self) -> Price | None:
        """Its price, if the table has one."""


def estimate_cost(
    model: Model,
    calls: int,
    input_tokens: int = USUAL_INPUT_TOKENS,
    output_tokens: int = USUAL_OUTPUT_TOKENS,
) -> Cost:
    """Return what a number of calls to a model should cost."""
    if price := model.price if isinstance(model, Priced) else None:
        return Cost(calls * price.of(input_tokens, output_tokens), calls, estimated=True)
    return Cost(ZERO, calls, calls)
