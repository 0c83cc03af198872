"""The three numbers that the analyst may learn: its confidence bar and two weights.

They are all that learning can store, and only the blend reads them. No risk rule is among them.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...core.records import Note, State
from .forecast import BLEND, MODEL, MOMENTUM
from .grades import MIN_SAMPLES, Score, total_of

TUNING = "tuning"
ADJUSTMENT = "adjustment"
GOOD_HIT_RATE = 0.6
POOR_HIT_RATE = 0.45


class Dial(NamedTuple):
    """A number with its range, and the `step` that it takes on a good record."""

    title: str
    evidence: str
    step: float
    low: float
    high: float


# By the source whose record is the evidence.
DIALS = {
    BLEND: Dial("The confidence bar", "confident blends", -0.02, 0.50, 0.70),
    MODEL: Dial("The model's weight", "the model", 0.25, 0.5, 3.0),
    MOMENTUM: Dial("Momentum's weight", "momentum", 0.25, 0.5, 3.0),
}


def tuned(start: Mapping[str, float], memory: Mapping[str, Any]) -> dict[str, float]:
    """Return each dial's value. One that the file has changed since starts again from there."""
    stored = memory.get(TUNING, {})
    return {
        source: stored[source]["value"] if stored.get(source, {}).get("start") == value else value
        for source, value in start.items()
    }


def adjust(
    trader: str, start: Mapping[str, float], memory: Mapping[str, Any], now: int
) -> list[State | Note]:
    """Return the records that move each dial by at most a step. No sample moves one twice."""
    stored, notes = memory.get(TUNING, {}), []
    for source, old in tuned(start, memory).items():
        dial, total = DIALS[source], total_of(memory, source)
        used = Score(*stored.get(source, {}).get("used", ()))
        fresh = Score(total.samples - used.samples, total.hits - used.hits)
        if (new := _turned(dial, old, fresh)) != old:
            stored = {**stored, source: {"start": start[source], "value": new, "used": [*total]}}
            text = f"{dial.title} went from {old:.2f} to {new:.2f}: {dial.evidence} had {fresh}."
            evidence = {"source": source, "samples": fresh.samples, "hits": fresh.hits}
            change = {"text": text, "from": old, "to": new, **evidence}
            notes.append(Note(ADJUSTMENT, trader, now, change))
    return [State(trader, TUNING, stored), *notes] if notes else []


def _turned(dial: Dial, value: float, score: Score) -> float:
    # A value that the user put outside the range is theirs to keep.
    if score.samples < MIN_SAMPLES or not dial.low <= value <= dial.high:
        return value
    rate = score.hits / score.samples
    steps = (rate >= GOOD_HIT_RATE) - (rate <= POOR_HIT_RATE)
    return min(dial.high, max(dial.low, round(value + steps * dial.step, 6))) if steps else value
