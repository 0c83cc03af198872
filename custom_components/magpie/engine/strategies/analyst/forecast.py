"""Forecasts: how several become one, when that is worth a trade, and how large a trade."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple, NotRequired, TypedDict

import probatio

from ...model import validators
from ...model.decisions import Decision, DecisionContext, Proposal, hold, propose
from ...model.market import Pair
from ...model.money import ONE, exact
from ...model.orders import Side
from ...model.policy import Policy
from ...model.time import MINUTE

MODEL = "model"
MOMENTUM = "momentum"
SOURCES = (MODEL, MOMENTUM)
BLEND = "blend"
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


class ForecastJson(TypedDict):
    """A forecast as the diary and the state hold it."""

    return_pct: float
    confidence: float
    reason: NotRequired[str]


class SourceJson(ForecastJson):
    """One source's forecast, with its weight in the blend."""

    source: str
    weight: float


class OutlookJson(ForecastJson):
    """A pair's blended forecast, with its sources."""

    pair: Pair
    probation: bool
    sources: list[SourceJson]


class Forecast(NamedTuple):
    """An expected return, as a fraction, and a confidence from 0 to 1."""

    expected: float
    confidence: float
    reason: str = ""

    def as_json(self) -> ForecastJson:
        """Describe it for the diary and the state."""
        figures: ForecastJson = {
            "return_pct": round(100 * self.expected, 2),
            "confidence": round(self.confidence, 3),
        }
        return {**figures, "reason": self.reason} if self.reason else figures


class Outlook(NamedTuple):
    """All that is expected of one pair. `weights` are by source, and include its trust."""

    pair: Pair
    blended: Forecast
    sources: Mapping[str, Forecast]
    weights: Mapping[str, float]
    probation: bool = False

    @property
    def score(self) -> float:
        """What pairs are ranked by."""
        return self.blended.expected * self.blended.confidence

    def as_json(self) -> OutlookJson:
        """Describe it for the diary and the state."""
        sources: list[SourceJson] = [
            {"source": source, **forecast.as_json(), "weight": round(self.weights[source], 3)}
            for source, forecast in self.sources.items()
        ]
        blended = self.blended.as_json()
        return {"pair": self.pair, **blended, "probation": self.probation, "sources": sources}


def blend(sources: Mapping[str, Forecast], weights: Mapping[str, float]) -> Forecast:
    """Average the returns by weight times confidence, and the confidences by weight."""
    total = belief = expected = 0.0
    for source, forecast in sources.items():
        total += weights[source]
        belief += weights[source] * forecast.confidence
        expected += weights[source] * forecast.confidence * forecast.expected
    # Rounded, or a forecast of exactly 3% could come out a hair under a bar of 3%.
    return Forecast(round(expected / belief, 10) if belief else 0.0, round(belief / total, 10))


@dataclass(frozen=True, slots=True)
class TradeRules:
    """The keys that `momentum` and `blend` share."""

    timeframe: int = 15 * MINUTE
    min_return_pct: float = 3.0
    exit_return_pct: float = -1.0
    min_confidence: float = 0.55
    size_pct: Decimal = Decimal(15)

    def decide(self, context: DecisionContext, outlooks: Iterable[Outlook], bar: float) -> Decision:
        """Leave what is confidently expected to fall, and enter the best of what is to rise."""
        ranked = sorted(outlooks, key=lambda outlook: -outlook.score)
        confident = [outlook for outlook in ranked if outlook.blended.confidence >= bar]
        trades = [
            *((o, Side.SELL, ONE) for o in confident if self._leaves(context, o)),
            *((o, Side.BUY, self._size(context, o)) for o in confident if self._enters(context, o)),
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

    def _leaves(self, context: DecisionContext, outlook: Outlook) -> bool:
        expected = outlook.blended.expected
        falling = expected < 0 and expected <= self.exit_return_pct / 100
        return falling and bool(context.position(outlook.pair))

    def _enters(self, context: DecisionContext, outlook: Outlook) -> bool:
        if outlook.blended.expected < self.min_return_pct / 100:
            return False
        held = context.risk.one_position_per_coin and context.position(outlook.pair)
        return outlook.pair in context.pairs and not held

    def _size(self, context: DecisionContext, outlook: Outlook) -> Decimal:
        share = self.size_pct / 100 * exact(outlook.blended.confidence)
        funds = context.priced_equity() * share * (PROBATION_SIZE if outlook.probation else ONE)
        return context.share_of_cash(funds)

    def _proposal(self, outlook: Outlook, side: Side, fraction: Decimal, bar: float) -> Proposal:
        if model := outlook.sources.get(MODEL):
            reason = f"The blend expects {_figures(outlook)}. {model.reason}".strip()
        else:
            reason = f"Momentum alone expects {_figures(outlook)}."
        confidence, detail = outlook.blended.confidence, self.detail([outlook], bar)
        return Proposal(side, outlook.pair, fraction, reason, confidence, detail=detail)


def least_buy(options: Mapping[str, Any], risk: Policy, sleeve: Decimal, pairs: int) -> Decimal:
    """Return the share of equity that a buy takes at the confidence bar, or at full with no bar."""
    terms = TradeRules(
        **{key: options[key] for key in ("size_pct", "min_confidence") if key in options}
    )
    return terms.size_pct / 100 * exact(terms.min_confidence or 1.0)


def _figures(outlook: Outlook) -> str:
    expected, confidence, _ = outlook.blended
    return f"{outlook.pair} at {expected:+.1%}, with confidence {confidence:.2f}"
