"""What the analyst asks its model, and how it reads the answers."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ...adapters.llm.answers import ask_for, number_in, object_schema, text_in
from ...adapters.llm.pricing import USUAL_OUTPUT_TOKENS, CallSize
from ...model.decisions import DecisionContext, Sleeve
from ...model.llm import Answer, Model, Question
from ...model.market import Pair, pair_named
from ...model.strategy import Strategy
from ...model.text import FRACTION, QUOTES_ARE_DATA, paragraphs
from ..briefing import (
    USUAL_PROMPT,
    coin_headlines,
    context_section,
    feed_tokens,
    lessons_section,
    market_section,
    text_tokens,
    time_line,
)
from .forecast import Forecast

MAX_REASON = 160
_FORECAST_TOKENS = 50
FORECAST = f"""\
You are a crypto market analyst. Forecast the return of each listed pair over the next 1 to 3 days.
Most such returns are small, so forecast a large one only on evidence. Each forecast is graded.
{QUOTES_ARE_DATA}

Answer with one JSON object and nothing else:
- forecasts: a list with one object for each pair, which has
  - pair: its name.
  - return_pct: the expected return in percent, such as 2.5 or -1.
  - confidence: from 0 to 1. The chance that the price moves in that direction.
  - reason: one short line."""
NOMINATE = """\
You are a crypto market analyst. Choose at most {most} of the listed pairs to follow from today: \
liquid coins whose moves over 1 to 3 days you expect to be able to forecast. You may choose none.

Answer with one JSON object and nothing else:
- pairs: a list of the chosen pairs, best first."""


async def ask_forecasts(
    model: Model, context: DecisionContext, pairs: Sequence[Pair]
) -> tuple[dict[Pair, Forecast] | None, Answer]:
    """Ask for all the pairs in one call."""
    briefed = paragraphs(
        f"{time_line(context)} Prices are in {context.currency}.",
        market_section(context, pairs),
        context_section(context, context.feeds),
        *(coin_headlines(context, pair, context.feeds) for pair in pairs),
        lessons_section(context),
    )
    forecast = object_schema(
        pair={"type": "string", "enum": list(pairs)},
        return_pct={"type": "number"},
        confidence=FRACTION,
        reason={"type": "string"},
    )
    schema = object_schema(forecasts={"type": "array", "items": forecast})
    question = Question(FORECAST, briefed, schema)
    read = partial(_read_forecasts, pairs=pairs, currency=context.currency)
    return await ask_for(model, question, read)


def forecasts_size(strategy: Strategy, sleeve: Sleeve, coins: int) -> CallSize:
    """Return the usual size of the call that `ask_forecasts` makes. Each pair gets an answer."""
    shown = USUAL_PROMPT.market_tokens(coins) + feed_tokens(strategy.feeds, coins)
    answer = USUAL_OUTPUT_TOKENS + max(0, coins - 2) * _FORECAST_TOKENS
    return CallSize(text_tokens(FORECAST) + shown, answer)


async def ask_nominees(
    model: Model, volumes: Mapping[Pair, float], most: int
) -> tuple[list[Pair] | None, Answer]:
    """Have the model pick from candidates, given with their daily volumes. It can add none."""

    def read(found: Mapping[str, Any]) -> list[Pair]:
        named = (name for name in _list_in(found, "pairs") if isinstance(name, str))
        return [pair for pair in dict.fromkeys(map(str.upper, named)) if pair in volumes][:most]

    lines = (f"{pair}: {volume / 1e6:.1f} million USD a day" for pair, volume in volumes.items())
    name = {"type": "string", "enum": list(volumes)}
    schema = object_schema(pairs={"type": "array", "items": name})
    return await ask_for(
        model, Question(NOMINATE.format(most=most), "\n".join(lines), schema), read
    )


def _read_forecasts(
    found: Mapping[str, Any], pairs: Sequence[Pair], currency: str
) -> dict[Pair, Forecast]:
    forecasts = {}
    for item in _list_in(found, "forecasts"):
        if not isinstance(item, dict):
            raise ValueError("Each forecast must be an object.")
        pair = pair_named(text_in(item, "pair", limit=30), currency)
        if pair in forecasts:
            raise ValueError(f"The answer holds two forecasts for {pair}.")
        if pair in pairs:
            forecasts[pair] = Forecast(
                float(number_in(item, "return_pct", -100, 100) / 100),
                float(number_in(item, "confidence", 0, 1)),
                text_in(item, "reason", MAX_REASON),
            )
    if not forecasts:
        raise ValueError("The answer holds no forecast for a listed pair.")
    return forecasts


def _list_in(found: Mapping[str, Any], key: str) -> list[Any]:
    if not isinstance(items := found[key], list):
        raise ValueError(f"{key} must be a list.")
    return items
