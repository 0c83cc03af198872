"""One model makes one call: buy, sell or hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

from ..adapters.llm.answers import ask_for, choice_in, number_in, object_schema, text_in
from ..model.decisions import (
    Decider,
    Decision,
    DecisionContext,
    Proposal,
    answered,
    hold,
    propose,
    unanswered,
)
from ..model.llm import Models, Question
from ..model.market import Pair, pair_named
from ..model.orders import Side
from ..model.policy import FARTHEST_STOP, NEAREST_STOP
from ..model.text import FRACTION, QUOTES_ARE_DATA
from .base import DeciderKind, required
from .briefing import TIMEFRAMES, briefing, tradable_pairs

ACTIONS = ("buy", "sell", "hold")
INSTRUCTIONS = f"""\
You manage one sleeve of a small spot crypto portfolio. It is long only, with no leverage.
Follow the mandate, and trade only where you expect the move to be larger than the fees.
{QUOTES_ARE_DATA}

Answer with one JSON object and nothing else:
- action: buy, sell or hold.
- pair: the pair to trade, or none for a hold.
- fraction: from 0 to 1. For a buy, the share of the idle cash to spend. For a sell, the share \
of the holding to sell. For a hold, 0.
- confidence: from 0 to 1. The chance that this call turns out right at the horizon.
- reason: one or two short sentences for the owner."""
STOP_INSTRUCTION = f"""
- stop_pct: for a buy, how many percent under its price a stop-loss should rest, from \
{NEAREST_STOP * 100:.0f} to {FARTHEST_STOP * 100:.0f}. Leave room for the usual swings. \
Otherwise 0."""


def decision_question(briefed: str, pairs: Sequence[Pair], *, stop: bool = False) -> Question:
    """Return the question that asks for one decision, and with `stop` for a stop's distance."""
    schema = object_schema(
        action={"type": "string", "enum": list(ACTIONS)},
        pair={"type": "string", "enum": [*pairs, "none"]},
        fraction=FRACTION,
        confidence=FRACTION,
        reason={"type": "string"},
        **({"stop_pct": {"type": "number"}} if stop else {}),
    )
    return Question(INSTRUCTIONS + STOP_INSTRUCTION if stop else INSTRUCTIONS, briefed, schema)


def read_decision(found: Mapping[str, Any], currency: str) -> Decision:
    """Turn an answer's object into a decision, or raise ValueError."""
    action = choice_in(found, "action", ACTIONS)
    confidence = float(number_in(found, "confidence", 0, 1))
    reason = text_in(found, "reason")
    if action == "hold":
        return hold(reason, confidence)
    pair = pair_named(text_in(found, "pair", limit=30), currency)
    fraction = number_in(found, "fraction", 0, 1)
    # Anything but a usable number leaves the stop at its default distance.
    distance = found.get("stop_pct")
    stop = min(distance, Decimal(100)) / 100 if type(distance) is Decimal and distance > 0 else None
    return propose(Proposal(Side(action), pair, fraction, reason, confidence, stop))


@dataclass(frozen=True, slots=True)
class Llm(Decider):
    """Asks the fast model, or the deep one for a sleeve that wants it."""

    models: Models
    timeframes = tuple(TIMEFRAMES)

    @property
    def label(self) -> str:
        """The fast model, which makes most of the calls."""
        return self.models.fast.label

    async def decide(self, context: DecisionContext) -> Decision:
        """Ask."""
        model = context.sleeve.model_in(self.models)
        stop = context.risk.asks_for_stop
        question = decision_question(briefing(context), tradable_pairs(context), stop=stop)
        read = partial(read_decision, currency=context.currency)
        decision, answer = await ask_for(model, question, read, optional=["stop_pct"])
        return answered(decision, answer) if decision else unanswered(answer)


KIND = DeciderKind(lambda _, models: Llm(required(models)), needs_model=True, picks_stops=True)
