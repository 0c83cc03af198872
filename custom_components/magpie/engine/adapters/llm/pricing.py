"""List prices, what calls have cost, and what more would. Unknown is never zero."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
import re
from typing import NamedTuple

from ...model.llm import Attempt, Model, Price
from ...model.money import ZERO
from ...model.outcomes import Cause
from .providers import PROVIDERS, Access, Choice, identity

PRICES_DATED = "2027-01-02"
MAX_PRICES = 200
# Assumed where no size is known: a review's prompt, and an answer with a little thinking before it.
USUAL_INPUT_TOKENS = 1_500
USUAL_OUTPUT_TOKENS = 400
EFFORT_GUESS = "if the effort makes answers two to four times as long, which is a guess"
# A provider that turns a request away does not charge for it. One that ran out of time may.
UNBILLED = (
    *(Cause.BAD_KEY, Cause.NO_CREDIT, Cause.RATE_LIMITED),
    *(Cause.MODEL_RETIRED, Cause.UNAVAILABLE, Cause.REQUEST_REJECTED),
)
# Transcripts with these purposes count for the portfolio, but against no trader's return.
LAB_PURPOSES = ("check", "probe", "backtest", "audition")
_LINE = re.compile(r"([^\s@]+)@(\S{1,200})" + 2 * r"\s+([0-9]{1,4}(?:\.[0-9]{1,6})?)")


FREE = Price(ZERO, ZERO)


def read_prices(text: str) -> dict[Choice, Price]:
    """Read lines of `provider@model input output`. Raises ValueError with the line at fault."""
    prices: dict[Choice, Price] = {}
    for line in filter(None, map(str.strip, text.splitlines())):
        if not (match := _LINE.fullmatch(line)) or len(prices) == MAX_PRICES:
            raise ValueError(line[:80])
        prices[Choice(match[1], match[2])] = Price(Decimal(match[3]), Decimal(match[4]))
    return prices


def write_prices(prices: Mapping[Choice, Price]) -> str:
    """Write what `read_prices` reads."""
    return "\n".join(f"{choice} {price.input} {price.output}" for choice, price in prices.items())


LIST_PRICES = read_prices("""
    gemini@gemini-flash-lite-latest 0.30 2.50
    gemini@gemini-flash-latest 1.50 7.50
    gemini@gemini-pro-latest 2 12
    gemini@gemini-3.1-flash-lite 0.25 1.50
    gemini@gemini-3.5-flash-lite 0.30 2.50
    gemini@gemini-3.8-flash 1.50 7.50
    gemini@gemini-4-hydrogen 1.50 7.50
    gemini@gemini-4-carbon 4 20
    openai@gpt-6-luna 0.10 0.50
    openai@gpt-6.1-terra 1 5
    openai@gpt-6.2-sol 2 10
    anthropic@claude-haiku-5-5 0.10 0.50
    anthropic@claude-sonnet-5-6 2 10
    anthropic@claude-opus-5-6 4 20
    perplexity@perplexity/sonar 0.25 2.50
    grok@grok-4.3 1.25 2.50
    grok@grok-4.7 2 6
    deepseek@deepseek-flash 0.30 1.20
    deepseek@deepseek-v4-pro 1.32 3.96
    openrouter@~openai/gpt-luna-latest 0.10 0.50
    openrouter@~anthropic/claude-sonnet-latest 2 10
    groq@openai/gpt-oss-20b 0.17 0.36
    groq@openai/gpt-oss-120b 0.33 0.71
    cerebras@gpt-oss-120b 0.35 0.75
    cerebras@qwen-3.8-27b 0.99 1.49
""")


def _by_identity(prices: Mapping[Choice, Price]) -> dict[tuple[str, str], Price]:
    return {(provider, identity(model)): price for (provider, model), price in prices.items()}


_LISTED = _by_identity(LIST_PRICES)
_ANYWHERE = {name: price for (_, name), price in _LISTED.items()}


class CallSize(NamedTuple):
    """The tokens of a call's prompt, and those assumed of its answer."""

    input: int
    output: int = USUAL_OUTPUT_TOKENS


class PriceTable:
    """The list prices, under the user's own."""

    def __init__(self, own: str = "") -> None:
        self.prices = LIST_PRICES | (changed := read_prices(own))
        self._own = _by_identity(changed)

    def price(self, access: Access, *models: str) -> Price | None:
        """Return the price of the first of a model's names that has one.

        A hosted gateway is taken to charge what the maker does, and the user's own server nothing.
        """
        names = list(map(identity, models))
        keys = [(provider, name) for name in names for provider in (access.name, access.provider)]
        found = [table.get(key) for table in (self._own, _LISTED) for key in keys]
        if PROVIDERS[access.provider].base_url:
            found += map(_ANYWHERE.get, names)
        elif access.runs_at_home(*models):
            found.append(FREE)
        return next(filter(None, found), None)


@dataclass(frozen=True, slots=True)
class Cost:
    """The cost of some calls. `known` is in USD, and leaves out the `unknown_calls`.

    `unknown_failures` are those of them that failed, such as a call that a restart cut short.
    With `effort_guessed`, an estimate takes answers to grow with the effort as their cap does.
    """

    known: Decimal = ZERO
    calls: int = 0
    unknown_calls: int = 0
    estimated: bool = False
    unknown_failures: int = 0
    effort_guessed: bool = False

    @classmethod
    def of(cls, attempt: Attempt) -> Cost:
        """Return the cost of one attempt."""
        if attempt.cost_usd is not None:
            return cls(attempt.cost_usd, 1, 0, attempt.cost_estimated)
        if attempt.cause in UNBILLED:
            return cls()
        return cls(ZERO, 1, 1, unknown_failures=int(attempt.cause is not None))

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
            self.unknown_failures + other.unknown_failures,
            self.effort_guessed or other.effort_guessed,
        )


def estimate_cost(
    model: Model,
    calls: int,
    input_tokens: int = USUAL_INPUT_TOKENS,
    output_tokens: int = USUAL_OUTPUT_TOKENS,
) -> Cost:
    """Return what a number of calls to a model should cost."""
    if price := model.spec.price:
        return Cost(calls * price.of(input_tokens, output_tokens), calls, estimated=True)
    return Cost(ZERO, calls, calls)
