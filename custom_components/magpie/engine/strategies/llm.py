"""One model makes one call, and answers with up to three orders."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any

from ..adapters.llm.answers import ask_for, choice_in, number_in, object_schema, text_in
from ..adapters.llm.pricing import CallSize
from ..model.decisions import (
    Decider,
    Decision,
    DecisionContext,
    Proposal,
    Sleeve,
    answered,
    hold,
    propose,
    unanswered,
)
from ..model.llm import Models, Question
from ..model.market import Pair, pair_named
from ..model.orders import Side
from ..model.policy import FARTHEST_STOP, FARTHEST_TARGET, NEAREST_STOP, NEAREST_TARGET
from ..model.strategy import Strategy
from ..model.text import FRACTION, QUOTES_ARE_DATA, paragraphs, shortened
from .base import DeciderKind, required
from .briefing import (
    HISTORY_TOKENS,
    MARKET_KEYS,
    SLEEVE_TOKENS,
    USUAL_PROMPT,
    WORDING_KEYS,
    PromptOptions,
    briefing,
    feed_tokens,
    policy_tokens,
    rules_section,
    text_tokens,
    tradable_pairs,
)

MAX_ORDERS = 3
MAX_EXIT_PLAN = 200
INSTRUCTIONS = f"""\
You manage one sleeve of a small, long-only spot crypto portfolio. Follow the mandate, and trade \
only where you expect a move larger than the fees.
{QUOTES_ARE_DATA}

Answer with one JSON object and nothing else:
- reason: one short sentence for the owner.
- orders: a list of at most {MAX_ORDERS}, each for another pair. An empty list is a hold. \
Sales go first. If one is malformed, none is sent.
Each order has:
- action: buy or sell.
- pair: the pair to trade.
- fraction: from 0 to 1. For a sale, the share of the holding. For a buy, the share of the idle \
cash plus what this answer's sales bring, fee included. The buys' fractions add up to 1 at most.
- confidence: from 0 to 1, the chance that it turns out right at the horizon.
- reason: one short sentence."""
_STOP = f"""
- stop_pct: for a buy, how many percent under its price a stop-loss rests, from \
{NEAREST_STOP * 100:.0f} to {FARTHEST_STOP * 100:.0f}, or 0 for the usual one."""
_EXITS = f"""
- target_pct: for a buy, how many percent over its price the whole holding is sold for you, from \
{NEAREST_TARGET * 100:.0f} to {FARTHEST_TARGET * 100:.0f}, or 0 for no new target.
- exit_plan: for a buy, what would make you sell. It is only a note for later prompts."""


def decision_question(briefed: str, pairs: Sequence[Pair], *, stop: bool = False) -> Question:
    """Return the question that asks for orders, and with `stop` for each stop's distance."""
    order = object_schema(
        action={"type": "string", "enum": list(map(str, Side))},
        pair={"type": "string", "enum": list(pairs)},
        fraction=FRACTION,
        confidence=FRACTION,
        reason={"type": "string"},
        **({"stop_pct": {"type": "number"}} if stop else {}),
        target_pct={"type": "number"},
        exit_plan={"type": "string"},
    )
    listed = {"type": "array", "items": order, "maxItems": MAX_ORDERS}
    schema = object_schema(reason={"type": "string"}, orders=listed)
    return Question(INSTRUCTIONS + (_STOP if stop else "") + _EXITS, briefed, schema)


def read_decision(found: Mapping[str, Any], currency: str) -> Decision:
    """Turn an answer's object into a decision, sales first. One bad order raises ValueError."""
    orders, reason = found.get("orders"), text_in(found, "reason")
    if not isinstance(orders, list) or not all(isinstance(order, dict) for order in orders):
        raise ValueError("orders must be a list of objects.")
    if len(orders) > MAX_ORDERS:
        raise ValueError(f"There may be {MAX_ORDERS} orders, not {len(orders)}.")
    proposals = [_read_order(order, currency, reason) for order in orders]
    proposals.sort(key=lambda proposal: proposal.side is Side.BUY)
    return propose(*proposals) if proposals else hold(reason)


def _read_order(order: Mapping[str, Any], currency: str, overall: str) -> Proposal:
    plan = order.get("exit_plan")
    return Proposal(
        Side(choice_in(order, "action", tuple(Side))),
        pair_named(text_in(order, "pair", limit=30), currency),
        number_in(order, "fraction", 0, 1),
        text_in(order, "reason") or overall,
        float(number_in(order, "confidence", 0, 1)),
        stop=_distance(order.get("stop_pct")),
        target=_distance(order.get("target_pct")),
        exit_plan=shortened(plan, MAX_EXIT_PLAN) if isinstance(plan, str) else "",
    )


def _distance(percent: object) -> Decimal | None:
    """Read an exit's distance. Anything but a usable number leaves the policy's own exits."""
    if type(percent) is Decimal and percent > 0:
        return min(percent, 100 * FARTHEST_TARGET) / 100
    return None


def orders_question(context: DecisionContext, briefed: str, pairs: Sequence[Pair]) -> Question:
    """Return the question that asks for orders under a context's rules."""
    question = decision_question(briefed, pairs, stop=context.risk.stop_loss is not None)
    return replace(question, system=paragraphs(question.system, rules_section(context)))


@dataclass(frozen=True, slots=True)
class Llm(Decider):
    """Asks the fast model, or the deep one for a sleeve that wants it."""

    writes_orders = True
    models: Models
    prompt: PromptOptions = USUAL_PROMPT

    @property
    def label(self) -> str:
        """The fast model, which makes most of the calls."""
        return self.models.fast.label

    @property
    def timeframes(self) -> tuple[int, ...]:
        """The candle sizes in its prompt."""
        return self.prompt.sizes

    async def decide(self, context: DecisionContext) -> Decision:
        """Ask."""
        model = context.sleeve.model_in(self.models)
        briefed = await briefing(context, self.prompt)
        question = orders_question(context, briefed, tradable_pairs(context))
        read = partial(read_decision, currency=context.currency)
        decision, answer = await ask_for(model, self.prompt.applied_to(question), read)
        return answered(decision, answer) if decision else unanswered(answer)


def question_tokens(strategy: Strategy, sleeve: Sleeve, coins: int) -> int:
    """Return about how many tokens a question for orders takes without a market or a history."""
    own = decision_question("", (), stop=strategy.risk.stop_loss is not None).system
    words = text_tokens(own, sleeve.mandate, PromptOptions.of(strategy.options).instructions)
    return words + policy_tokens(strategy.risk) + SLEEVE_TOKENS + feed_tokens(strategy.feeds, coins)


def _call_size(strategy: Strategy, sleeve: Sleeve, coins: int) -> CallSize:
    market = PromptOptions.of(strategy.options).market_tokens(coins)
    return CallSize(question_tokens(strategy, sleeve, coins) + market + HISTORY_TOKENS)


KIND = DeciderKind(
    lambda options, models: Llm(required(models), PromptOptions.of(options)),
    WORDING_KEYS | MARKET_KEYS,
    needs_model=True,
    call_size=_call_size,
    picks_stops=True,
)
