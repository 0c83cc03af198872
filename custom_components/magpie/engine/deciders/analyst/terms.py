"""When a forecast is worth a trade, and how large that trade is."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import probatio

from ...core import validators
from ...core.decisions import Decision, Proposal, Situation, hold, propose
from ...core.money import ONE, exact
from ...core.orders import Side
from ...core.policy import Policy
from ...core.time import MINUTE
from .forecast import MODEL, Outlook

PROBATION_SIZE = Decimal("0.25")
# A row without a trade keeps only the best pairs, since there may be 96 such rows a day.
SHOWN_PAIRS = 2

OPTIONS: dict[Any, Any] = {
    probatio.Optional("timeframe"): validators.timeframe,
    probatio.Optional("min_return_pct"): validators.real(0.1, 100),
    probatio.Optional("exit_return_pct"): validators.real(-100, 0),
    probatio.Optional("min_confidence"): validators.real(0, 1),
    probatio.Optional("size_pct"): validators.number(1, 100),
}


@dataclass(frozen=True, slots=True)
class Terms:
    """The keys that `momentum` and `blend` share."""

    timeframe: int = 15 * MINUTE
    min_return_pct: float = 3.0
    exit_return_pct: float = -1.0
    min_confidence: float = 0.55
    size_pct: Decimal = Decimal(15)

    def decide(self, situation: Situation, outlooks: Iterable[Outlook], bar: float) -> Decision:
        """Leave what is confidently expected to fall, and enter the best of what is to rise."""
        ranked = sorted(outlooks, key=lambda outlook: -outlook.score)
        confident = [outlook for outlook in ranked if outlook.blended.confidence >= bar]
        trades = [
            *((o, Side.SELL, ONE) for o in confident if self._leaves(situation, o)),
            *(
                (o, Side.BUY, self._size(situation, o))
                for o in confident
                if self._enters(situation, o)
            ),
        ]
        if trades:
            return propose(*(self._proposal(*trade, bar) for trade in trades))
        reason = (
            f"Nothing to enter at {self.min_return_pct:+g}% and {bar:.2f}, and nothing to leave. "
            f"The best is {_figures(ranked[0])}."
        )
        return hold(reason)._replace(detail=self.detail(ranked[:SHOWN_PAIRS], bar))

    def detail(self, outlooks: Sequence[Outlook], bar: float) -> dict[str, Any]:
        """Describe the forecasts behind a diary row."""
        pairs = [outlook.as_json() for outlook in outlooks]
        terms = {"bar": bar, "min_return_pct": self.min_return_pct}
        return {"blend": {**terms, "without_model": None, "pairs": pairs}}

    def _leaves(self, situation: Situation, outlook: Outlook) -> bool:
        expected = outlook.blended.expected
        falling = expected < 0 and expected <= self.exit_return_pct / 100
        return falling and bool(situation.position(outlook.pair))

    def _enters(self, situation: Situation, outlook: Outlook) -> bool:
        if outlook.blended.expected < self.min_return_pct / 100:
            return False
        held = situation.risk.one_position_per_coin and situation.position(outlook.pair)
        return outlook.pair in situation.pairs and not held

    def _size(self, situation: Situation, outlook: Outlook) -> Decimal:
        share = self.size_pct / 100 * exact(outlook.blended.confidence)
        funds = situation.priced_equity() * share * (PROBATION_SIZE if outlook.probation else ONE)
        return situation.share_of_cash(funds)

    def _proposal(self, outlook: Outlook, side: Side, fraction: Decimal, bar: float) -> Proposal:
        if model := outlook.sources.get(MODEL):
            reason = f"The blend expects {_figures(outlook)}. {model.reason}".strip()
        else:
            reason = f"Momentum alone expects {_figures(outlook)}."
        confidence, detail = outlook.blended.confidence, self.detail([outlook], bar)
        return Proposal(side, outlook.pair, fraction, reason, confidence, detail=detail)


def least_buy(options: Mapping[str, Any], risk: Policy, sleeve: Decimal, pairs: int) -> Decimal:
    """Return the share of equity that a buy takes at the confidence bar, or at full with no bar."""
    terms = Terms(**{key: options[key] for key in ("size_pct", "min_confidence") if key in options})
    return terms.size_pct / 100 * exact(terms.min_confidence or 1.0)


def _figures(outlook: Outlook) -> str:
    expected, confidence, _ = outlook.blended
    return f"{outlook.pair} at {expected:+.1%}, with confidence {confidence:.2f}"
