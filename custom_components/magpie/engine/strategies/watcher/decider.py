"""One model reads the last minutes of a market, and how easily it trades."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

import probatio

from ...adapters.llm.answers import ask_for, object_schema
from ...adapters.llm.pricing import CallSize
from ...model import validators
from ...model.decisions import Decider, Decision, DecisionContext, Sleeve, answered, unanswered
from ...model.llm import Model, Models, Question
from ...model.market import OrderBook, Pair
from ...model.money import plain
from ...model.records import Note
from ...model.strategy import Strategy
from ...model.text import one_line, paragraphs
from ...model.time import HOUR, MINUTE
from ..base import DeciderKind, required, sleeve_subject
from ..briefing import (
    SLEEVE_TOKENS,
    USUAL_PROMPT,
    WORDING_KEYS,
    PromptOptions,
    context_section,
    figure,
    headlines_section,
    lessons_section,
    limits_section,
    sleeve_section,
    text_tokens,
    tradable_pairs,
)
from ..llm import orders_question, question_tokens, read_decision
from .liquidity import LEVELS, VOLUME_CANDLES, Liquidity, liquidity
from .markout import WATCH, Markout

# The kind of the notes that keep the order books.
ORDER_BOOKS = "order_books"
# Each book is a request, and a venue takes about one a second.
MAX_WATCHED = 3
SHOWN_CANDLES = 10
CHANGE_MINUTES = (1, 5, 15, 60)
MIN_REFLECTION_GAP = 5 * MINUTE
_PAIR_TOKENS = 280
STANCE = """\
You watch a market minute by minute. Act only when price, volume and the order book all point \
the same way. A mixed or trap-like setup is a hold: for example a small rise on thin volume, \
with a widening spread or heavy asks above it.
"""
NOTES = """

Beside reason and orders, the answer has:
- notes: anything else that you noticed, or nothing. It is for the record, and changes nothing."""


@dataclass(frozen=True, slots=True)
class Watcher(Decider):
    """`reflector` looks back on its decisions, at most once in `reflect_every` seconds."""

    reads_order_books = True
    writes_orders = True
    models: Models
    reflector: Model
    reflect_every: int | None
    prompt: PromptOptions = USUAL_PROMPT
    timeframes = (MINUTE,)

    @property
    def label(self) -> str:
        """The fast model."""
        return self.models.fast.label

    def order_books(self, context: DecisionContext) -> list[Pair]:
        """Return the pairs whose books it reads: what it could sell, and then the first listed."""
        pairs = sorted(tradable_pairs(context), key=lambda pair: not context.position(pair))
        return pairs[:MAX_WATCHED]

    async def decide(self, context: DecisionContext) -> Decision:
        """Ask, and keep what was seen with the answer."""
        snapshot, pairs = context.snapshot, self.order_books(context)
        books = {pair: book for pair in pairs if (book := snapshot.books.get(pair))}
        amount = max(context.book.value(context.mids) or context.book.cash, Decimal(1))
        measured = {
            pair: liquidity(book, snapshot.candles(pair, MINUTE), amount)
            for pair, book in books.items()
        }
        model = context.sleeve.model_in(self.models)
        question = self.prompt.applied_to(_question(context, pairs, measured))
        read = partial(_read, currency=context.currency)
        found, answer = await ask_for(model, question, read, optional=["notes"])
        if found is None:
            return unanswered(answer)
        decision, notes = found
        seen = {
            "prices": {pair: plain(snapshot.quotes[pair].mid) for pair in pairs},
            "liquidity": {pair: _rounded(figures) for pair, figures in measured.items()},
            "held": [pair for pair in pairs if context.position(pair)],
            "notes": notes,
        }
        tops = {pair: _top_of(book) for pair, book in books.items()}
        subject = sleeve_subject(context.trader, context.sleeve.name)
        records = [Note(ORDER_BOOKS, subject, snapshot.time, tops)] if tops else []
        return answered(decision._replace(detail={WATCH: seen}, records=records), answer)


def _question(
    context: DecisionContext, pairs: list[Pair], measured: Mapping[Pair, Liquidity]
) -> Question:
    briefed = paragraphs(
        f"Amounts are in {context.currency}.",
        sleeve_section(context),
        limits_section(context),
        *(_pair_section(context, pair, measured.get(pair)) for pair in pairs),
        context_section(context, context.feeds),
        headlines_section(context, context.feeds),
        lessons_section(context),
    )
    usual = orders_question(context, briefed, pairs)
    schema = object_schema(**usual.schema["properties"], notes={"type": "string"})
    return Question(STANCE + usual.system + NOTES, briefed, schema)


def _pair_section(context: DecisionContext, pair: Pair, measured: Liquidity | None) -> str:
    snapshot = context.snapshot
    price, candles = float(snapshot.quotes[pair].mid), snapshot.candles(pair, MINUTE)
    shown = candles.last(SHOWN_CANDLES)
    changes = (
        f"{minutes} min {price / before - 1:+.2%}"
        for minutes in CHANGE_MINUTES
        if (before := candles.close(minutes))
    )
    lines = (
        f"{pair} at {figure(price)}",
        f"Change: {', '.join(changes) or 'unknown'}",
        f"One-minute closes, oldest first: {' '.join(figure(c.close) for c in shown) or 'unknown'}",
        f"Their volumes: {' '.join(f'{candle.volume:.3g}' for candle in shown) or 'unknown'}",
        *(_liquidity_lines(measured) if measured else ["Order book: unknown"]),
    )
    return "\n".join(lines)


def _liquidity_lines(measured: Liquidity) -> list[str]:
    spread, imbalance, volume, *slippages = measured
    buying, selling = ("beyond the book" if s is None else f"{s:.3%}" for s in slippages)
    usual = "unknown" if volume is None else f"{volume:.1f} times"
    return [
        f"Last volume against the median of {VOLUME_CANDLES} minutes: {usual}",
        f"Spread: {spread:.3%}",
        f"Depth imbalance, from -1 (only asks) to +1 (only bids): {imbalance:+.2f}",
        f"Expected slippage for the whole sleeve: buying {buying}, selling {selling}",
    ]


def _read(found: Mapping[str, Any], currency: str) -> tuple[Decision, str]:
    notes = found.get("notes")
    return read_decision(found, currency), one_line(notes) if isinstance(notes, str) else ""


def _rounded(measured: Liquidity) -> dict[str, float | None]:
    return {name: value and round(value, 6) for name, value in measured._asdict().items()}


def _top_of(book: OrderBook) -> dict[str, list[list[str]]]:
    return {
        side: [list(map(plain, level)) for level in levels[:LEVELS]]
        for side, levels in book._asdict().items()
    }


def _reflection_gap(value: object) -> int | None:
    if value == "never":
        return None
    if (seconds := validators.duration(value)) < MIN_REFLECTION_GAP:
        raise probatio.Invalid(f"expected never, or 5m or more, not {value!r}")
    return seconds


def _build(options: Mapping[str, Any], models: Models | None) -> Watcher:
    models, name = required(models), options.get("reflection_model")
    reflector = models.named(name) if name else models.fast
    return Watcher(models, reflector, options.get("reflect_every", HOUR), PromptOptions.of(options))


def _reflections(options: Mapping[str, Any], models: Models) -> list[tuple[Model, float]]:
    watcher = _build(options, models)
    return [(watcher.reflector, 24 * HOUR / gap)] if (gap := watcher.reflect_every) else []


def _call_size(strategy: Strategy, sleeve: Sleeve, coins: int) -> CallSize:
    own = text_tokens(STANCE, NOTES) + min(coins, MAX_WATCHED) * _PAIR_TOKENS
    # One that only observes has no holding to be told of.
    spared = SLEEVE_TOKENS // 2 if strategy.observe_only else 0
    return CallSize(question_tokens(strategy, sleeve, coins) + own - spared)


KIND = DeciderKind(
    _build,
    {
        **WORDING_KEYS,
        probatio.Optional("reflect_every"): _reflection_gap,
        probatio.Optional("reflection_model"): probatio.All(str, probatio.Length(1, 200)),
    },
    needs_model=True,
    call_size=_call_size,
    jobs=lambda watcher, context: [Markout(watcher.reflector, watcher.reflect_every, context)],
    bulky_notes=(ORDER_BOOKS,),
    verdict=f"$.{WATCH}.review.right",
    reflection=f"$.{WATCH}.reflection.text",
    picks_stops=True,
    asks_daily=_reflections,
)
