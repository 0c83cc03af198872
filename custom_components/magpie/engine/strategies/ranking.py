"""The ranking test's question, the reader of its answer, and the two controls that need no model.

The audition asks it of a masked snapshot, and the daily ranking of the real one.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, replace
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple

from ..adapters.llm.answers import ask_for, object_schema, text_in
from ..adapters.llm.pricing import CallSize
from ..model.decisions import DecisionContext, Sleeve
from ..model.ledger import SleeveBook
from ..model.llm import Answer, Model, Question
from ..model.market import Pair, Snapshot, coin_of, currency_of, pair_named
from ..model.money import ONE
from ..model.orders import OrderStyle
from ..model.state import Memory
from ..model.strategy import Strategy
from ..model.text import QUOTES_ARE_DATA, paragraphs
from ..model.time import DAY
from .briefing import (
    PromptOptions,
    context_section,
    feed_tokens,
    headlines_section,
    market_section,
    text_tokens,
)

MOMENTUM_DAYS = 30
INSTRUCTIONS = f"""\
Rank the coins shown by the return that you expect of each over the next 24 hours, best first.
Only the order counts, so it does not matter whether the market as a whole rises or falls.
{QUOTES_ARE_DATA}

Answer with one JSON object and nothing else:
- ranking: a list of all the coins shown, each exactly once, best first.
- reason: one short sentence."""
_LONGEST_REASON = 200
_SLEEVE = Sleeve("ranking", ONE, None, DAY)


class CoinRanking(NamedTuple):
    """The pairs that were shown, best first."""

    pairs: list[Pair]
    reason: str


def ranking_question(
    snapshot: Snapshot, pairs: Sequence[Pair], strategy: Strategy, feeds: Sequence[str] = ()
) -> Question:
    """Return the question on some pairs, each of which has a quote and a listing."""
    context, coins = _context(snapshot, pairs, feeds), list(map(coin_of, pairs))
    options = PromptOptions.of(strategy.options)
    # An audition has only daily candles, which then stand in for the sizes that are missing.
    present = tuple(size for size in options.trends if (pairs[0], size) in snapshot.series)
    if len(present) < len(options.trends):
        options = replace(options, timeframes=present or (DAY,))
    shown = paragraphs(
        market_section(context, pairs, options),
        context_section(context, feeds),
        headlines_section(context, feeds),
        f"Rank these {len(coins)} coins: {', '.join(coins)}.",
    )
    ranking = {"type": "array", "items": {"type": "string", "enum": coins}, "maxItems": len(coins)}
    schema = object_schema(ranking=ranking, reason={"type": "string", "maxLength": _LONGEST_REASON})
    return options.applied_to(Question(INSTRUCTIONS, shown, schema))


def ranking_size(strategy: Strategy, coins: int) -> CallSize:
    """Return the usual size of the question on a number of coins, with the strategy's feeds."""
    options = PromptOptions.of(strategy.options)
    shown = options.market_tokens(coins) + feed_tokens(strategy.feeds, coins)
    return CallSize(text_tokens(INSTRUCTIONS, options.instructions) + shown)


def prompt_id(strategy: Strategy) -> str:
    """Return a name that two strategies share only if they put the same question."""
    return sha256(
        f"{INSTRUCTIONS}{astuple(PromptOptions.of(strategy.options))}".encode()
    ).hexdigest()[:12]


def read_ranking(found: Mapping[str, Any], pairs: Sequence[Pair]) -> CoinRanking:
    """Turn an answer's object into a ranking of exactly these pairs, or raise ValueError."""
    names = found.get("ranking")
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError("ranking must be a list of coins.")
    ranked = [pair_named(name, currency_of(pairs[0])) for name in names]
    if sorted(ranked) != sorted(pairs):
        raise ValueError(f"ranking must hold each of the {len(pairs)} coins shown exactly once.")
    return CoinRanking(ranked, text_in(found, "reason") if "reason" in found else "")


async def ask_ranking(
    model: Model, question: Question, pairs: Sequence[Pair]
) -> tuple[CoinRanking | None, Answer]:
    """Ask. Without a ranking, the answer's cause says why."""
    return await ask_for(model, question, partial(read_ranking, pairs=pairs), optional=["reason"])


def by_chance(snapshot: Snapshot, pairs: Sequence[Pair]) -> list[Pair]:
    """Rank at random: anew each day, and the same whenever that day is asked."""
    return shuffled(pairs, f"random {snapshot.time // DAY}")


def by_momentum(snapshot: Snapshot, pairs: Sequence[Pair]) -> list[Pair] | None:
    """Rank by the 30-day return, or return None if a pair's daily candles do not reach so far."""
    growth = {}
    for pair in pairs:
        before = snapshot.candles(pair, DAY).close_at(snapshot.time - MOMENTUM_DAYS * DAY)
        if not before:
            return None
        growth[pair] = float(snapshot.quotes[pair].mid) / before
    return sorted(pairs, key=lambda pair: (-growth[pair], pair))


CONTROLS: Mapping[str, Callable[[Snapshot, Sequence[Pair]], list[Pair] | None]] = {
    "random": by_chance,
    "momentum": by_momentum,
}


def shuffled[T](items: Sequence[T], seed: str) -> list[T]:
    """Return a seeded order, in which two items keep their places whatever others there are."""
    return sorted(items, key=lambda item: sha256(f"{seed} {item}".encode()).digest())


def _context(snapshot: Snapshot, pairs: Sequence[Pair], feeds: Sequence[str]) -> DecisionContext:
    """Return a context with no holdings and no past, since a ranking goes by the market alone."""
    return DecisionContext(
        trader="",
        slot=snapshot.time,
        snapshot=snapshot,
        sleeve=_SLEEVE,
        book=SleeveBook(),
        books={},
        mids={pair: snapshot.quotes[pair].mid for pair in pairs},
        pairs=pairs,
        currency=currency_of(pairs[0]),
        style=OrderStyle.MARKET,
        feeds=feeds,
        recent=(),
        memory=Memory(),
    )
