"""Forecasts, and how those of several sources become one."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...core.market import Pair

MODEL = "model"
MOMENTUM = "momentum"
SOURCES = (MODEL, MOMENTUM)
BLEND = "blend"


class Forecast(NamedTuple):
    """An expected return, as a fraction, and a confidence from 0 to 1."""

    expected: float
    confidence: float
    reason: str = ""

    def as_json(self) -> dict[str, Any]:
        """Describe it for the diary and the state."""
        figures = {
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

    def as_json(self) -> dict[str, Any]:
        """Describe it for the diary and the state."""
        sources = [
            {"source": source, **forecast.as_json(), "weight": round(self.weights[source], 3)}
            for source, forecast in self.sources.items()
        ]
        about = {"pair": self.pair, **self.blended.as_json()}
        return {**about, "probation": self.probation, "sources": sources}


def blend(sources: Mapping[str, Forecast], weights: Mapping[str, float]) -> Forecast:
    """Average the returns by weight times confidence, and the confidences by weight."""
    total = belief = expected = 0.0
    for source, forecast in sources.items():
        total += weights[source]
        belief += weights[source] * forecast.confidence
        expected += weights[source] * forecast.confidence * forecast.expected
    # Rounded, or a forecast of exactly 3% could come out a hair under a bar of 3%.
    return Forecast(round(expected / belief, 10) if belief else 0.0, round(belief / total, 10))
