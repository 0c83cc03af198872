"""The analyst: a model's forecasts and momentum's, weighed by how right each has been."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...model.decisions import Decider, Decision, DecisionContext, answered, unanswered
from ...model.json import Json
from ...model.llm import Answer, Models
from ...model.market import Pair
from ...model.records import Note, State
from ...model.state import Memory
from ...model.time import iso
from ..briefing import TIMEFRAMES, tradable_pairs
from .forecast import (
    BLEND,
    MODEL,
    MOMENTUM,
    SOURCES,
    Forecast,
    Outlook,
    TradeRules,
    blend,
)
from .learning import grade, score_of, tuned
from .momentum import momentum_forecast
from .questions import ask_forecasts

# Keys of a trader's state. FORECASTS is also the kind of the notes that journal them all.
FORECASTS = "forecasts"
DISCOVERED = "discovered"
PROBATION = "probation"
_FORECAST = ("return_pct", "confidence")


@dataclass(frozen=True, slots=True)
class Blend(Decider):
    """Asks once for all pairs, and carries on with momentum if there is no answer."""

    asks_model = True
    models: Models
    terms: TradeRules
    model_weight: float = 2.0
    momentum_weight: float = 1.0
    learning: bool = True
    discovery: bool = False
    nominate: bool = False
    volume_floor_usd: float = 5_000_000

    @property
    def label(self) -> str:
        """Both of its sources."""
        return f"{self.models.fast.label} + momentum"

    @property
    def timeframes(self) -> tuple[int, ...]:
        """Momentum's candles, and those that the model is shown."""
        return (self.terms.timeframe, *TIMEFRAMES)

    @property
    def dials(self) -> dict[str, float]:
        """The confidence bar and the weights, before any learning."""
        bar = self.terms.min_confidence
        return {BLEND: bar, MODEL: self.model_weight, MOMENTUM: self.momentum_weight}

    def trust(self, memory: Mapping[str, Any], pair: Pair, source: str) -> float:
        """Return what a source's weight on a pair is multiplied by."""
        return score_of(memory, pair, source).trust if self.learning else 1

    async def decide(self, context: DecisionContext) -> Decision:
        """Ask, blend, and trade on the result."""
        model = context.sleeve.model_in(self.models)
        pairs = tradable_pairs(context)
        forecasts, answer = await ask_forecasts(model, context, pairs)
        dials = tuned(self.dials, context.memory.raw) if self.learning else self.dials
        found = (self._outlook(context, p, (forecasts or {}).get(p), dials) for p in pairs)
        if not (outlooks := [outlook for outlook in found if outlook]):
            return unanswered(answer)
        decision = self.terms.decide(context, outlooks, dials[BLEND])
        if forecasts is None:
            decision = _without_model(decision, answer)
        elif left_out := [pair for pair in pairs if pair not in forecasts]:
            decision = decision._replace(message=f"The model left out {', '.join(left_out)}.")
        graded = grade(context, outlooks, self.terms.timeframe, dials[BLEND])
        records = (*_journalled(context, outlooks), *graded)
        return answered(decision._replace(records=records), answer)

    def forecast_view(self, memory: Memory, pair: Pair) -> Json:
        """Return its latest forecast for a pair, and the record of each source."""
        latest = memory.raw.get(FORECASTS, {})
        outlook = latest.get("pairs", {}).get(pair, {})
        given = {each["source"]: each for each in outlook.get("sources", ())}
        sources = [
            {
                "source": source,
                **{key: given.get(source, {}).get(key) for key in (*_FORECAST, "reason")},
                "trust": round(self.trust(memory.raw, pair, source), 3),
                "samples": (score := score_of(memory.raw, pair, source)).samples,
                "hits": score.hits,
            }
            for source in SOURCES
        ]
        return {
            "time": iso(latest["time"]) if outlook else None,
            **{key: outlook.get(key) for key in _FORECAST},
            "status": memory.raw.get(DISCOVERED, {}).get(pair, {}).get("status", "regular"),
            "sources": sources,
        }

    def _outlook(
        self,
        context: DecisionContext,
        pair: Pair,
        asked: Forecast | None,
        dials: Mapping[str, float],
    ) -> Outlook | None:
        momentum = momentum_forecast(context.snapshot, pair, self.terms.timeframe)
        given = {MODEL: asked, MOMENTUM: momentum}
        if not (sources := {source: each for source, each in given.items() if each}):
            return None
        memory = context.memory.raw
        weights = {source: dials[source] * self.trust(memory, pair, source) for source in sources}
        probation = memory.get(DISCOVERED, {}).get(pair, {}).get("status") == PROBATION
        return Outlook(pair, blend(sources, weights), sources, weights, probation)


def _without_model(decision: Decision, answer: Answer) -> Decision:
    """Record the model's failure, also beside momentum's trades, and never as a hold."""
    failure = unanswered(answer)

    def marked(detail: Mapping[str, Any] | None) -> dict[str, Any] | None:
        return {"blend": {**detail["blend"], "without_model": failure.cause}} if detail else None

    return failure._replace(
        proposals=[each._replace(detail=marked(each.detail)) for each in decision.proposals],
        message=f"{answer.message} The analyst carries on with momentum alone.".strip(),
        reason=decision.reason and f"Momentum alone: {decision.reason}",
        detail=marked(decision.detail),
    )


def _journalled(context: DecisionContext, outlooks: Sequence[Outlook]) -> tuple[State, Note]:
    """Keep the latest forecasts whole, and only the figures of all. The reply has the reasons."""
    trader, now = context.trader, context.snapshot.time
    latest = {outlook.pair: outlook.as_json() for outlook in outlooks}
    figures = {
        pair: {each["source"]: [each["return_pct"], each["confidence"]] for each in seen["sources"]}
        for pair, seen in latest.items()
    }
    state = State(trader, FORECASTS, {"time": now, "pairs": latest})
    return state, Note(FORECASTS, trader, now, figures)
