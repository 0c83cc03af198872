"""The analyst: a model's forecasts and momentum's, weighed by how right each has been."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...model.decisions import Decider, Decision, DecisionContext, answered, unanswered
from ...model.json import Json
from ...model.llm import Answer, Models
from ...model.market import Pair
from ...model.records import Note, State
from ...model.state import Memory, StateKey
from ...model.time import iso
from ..briefing import TIMEFRAMES, tradable_pairs
from .forecast import (
    BLEND,
    MODEL,
    MOMENTUM,
    SOURCES,
    Forecast,
    Outlook,
    OutlookJson,
    TradeRules,
    blend,
)
from .learning import grade, score_of, tuned
from .momentum import momentum_forecast
from .questions import ask_forecasts

PROBATION = "probation"
GRADUATED = "graduated"
_FIGURES = ("return_pct", "confidence")


@dataclass(frozen=True, slots=True)
class LatestForecasts:
    """What the last slot expected of each pair."""

    time: int
    pairs: dict[Pair, OutlookJson]


@dataclass(frozen=True, slots=True)
class DiscoveredPair:
    """A pair that the analyst found by itself: on PROBATION or GRADUATED, and when it entered."""

    status: str
    since: int


# Its name is also the kind of the notes that keep the figures of every slot.
FORECASTS = StateKey("forecasts", LatestForecasts)
DISCOVERED = StateKey("discovered", dict[Pair, DiscoveredPair])


@dataclass(frozen=True, slots=True)
class Blend(Decider):
    """Asks once for all pairs, and carries on with momentum if there is no answer."""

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

    def trust(self, memory: Memory, pair: Pair, source: str) -> float:
        """Return what a source's weight on a pair is multiplied by."""
        return score_of(memory, pair, source).trust if self.learning else 1

    async def decide(self, context: DecisionContext) -> Decision:
        """Ask, blend, and trade on the result."""
        model = context.sleeve.model_in(self.models)
        pairs = tradable_pairs(context)
        forecasts, answer = await ask_forecasts(model, context, pairs)
        dials = tuned(self.dials, context.memory) if self.learning else self.dials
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
        latest = memory.get(FORECASTS)
        outlook = latest.pairs.get(pair) if latest else None
        given = {each["source"]: each for each in outlook["sources"]} if outlook else {}
        sources = [
            {
                "source": source,
                **_picked(given.get(source), *_FIGURES, "reason"),
                "trust": round(self.trust(memory, pair, source), 3),
                "samples": (score := score_of(memory, pair, source)).samples,
                "hits": score.hits,
            }
            for source in SOURCES
        ]
        return {
            "time": iso(latest.time) if latest and outlook else None,
            **_picked(outlook, *_FIGURES),
            "status": _status(memory, pair),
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
        memory = context.memory
        weights = {source: dials[source] * self.trust(memory, pair, source) for source in sources}
        probation = _status(memory, pair) == PROBATION
        return Outlook(pair, blend(sources, weights), sources, weights, probation)


def _status(memory: Memory, pair: Pair) -> str:
    found = (memory.get(DISCOVERED) or {}).get(pair)
    return found.status if found else "regular"


def _picked(forecast: Mapping[str, object] | None, *keys: str) -> Json:
    return {key: forecast.get(key) if forecast else None for key in keys}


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
    state = FORECASTS.record(LatestForecasts(now, latest), trader)
    return state, Note(FORECASTS.name, trader, now, figures)
