"""Grades forecasts after a day, and tunes the confidence bar and the weights by the grades."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ...model.decisions import DecisionContext
from ...model.market import Pair, Snapshot
from ...model.records import Note, State
from ...model.time import DAY, MINUTE
from .forecast import BLEND, MODEL, MOMENTUM, Outlook

# Keys of a trader's state. OPEN and SCORES are by pair and then by source, TOTALS by source.
OPEN = "open_forecasts"
SCORES = "forecast_scores"
TOTALS = "forecast_totals"
GRADED = "forecast_grades"
HORIZON = DAY
MIN_SAMPLES = 20
# The score of a pair that is no longer followed.
FORGET_AFTER = 30 * DAY
# So that a forecast made some seconds into a slot is graded in the same slot a day later.
_SLACK = 5 * MINUTE


class Score(NamedTuple):
    """How many forecasts were graded, how many had the right sign, and when the last one was."""

    samples: int = 0
    hits: int = 0
    time: int = 0

    @property
    def trust(self) -> float:
        """What a source's weight is multiplied by."""
        return 1 if self.samples < MIN_SAMPLES else 0.5 + (self.hits + 5) / (self.samples + 10)

    def __str__(self) -> str:
        return f"{self.hits} of {self.samples} right"


def score_of(memory: Mapping[str, Any], pair: Pair, source: str) -> Score:
    """Return a source's score on one pair."""
    return Score(*memory.get(SCORES, {}).get(pair, {}).get(source, ()))


def total_of(memory: Mapping[str, Any], source: str) -> Score:
    """Return a source's score on all pairs."""
    return Score(*memory.get(TOTALS, {}).get(source, ()))


def grade(
    context: DecisionContext, outlooks: Iterable[Outlook], timeframe: int, bar: float
) -> list[State | Note]:
    """Return the records that grade what is a day old, and put a new forecast in its place.

    One forecast at a time is open for each pair and source, so no two samples overlap. Of the
    blend, only those count that clear the confidence bar, since they are the evidence on it.
    """
    snapshot, stored = context.snapshot, context.memory.raw.get(OPEN, {})
    still_open: dict[Pair, dict[str, Any]] = {}
    grades = []
    for pair, by_source in stored.items():
        for source, (time, price, expected) in by_source.items():
            if snapshot.time < time + HORIZON:
                still_open.setdefault(pair, {})[source] = [time, price, expected]
            elif later := _price_at(snapshot, pair, time + HORIZON, timeframe):
                grades.append([pair, source, expected, round(later / price - 1, 6)])
    for outlook in outlooks:
        price = float(snapshot.quotes[outlook.pair].mid)
        confident = {BLEND: outlook.blended} if outlook.blended.confidence >= bar else {}
        for source, forecast in {**outlook.sources, **confident}.items():
            if expected := round(forecast.expected, 6):
                opened = [snapshot.time - snapshot.time % _SLACK, price, expected]
                still_open.setdefault(outlook.pair, {}).setdefault(source, opened)
    records = _scored(context, grades) if grades else []
    return records if still_open == stored else [*records, State(context.trader, OPEN, still_open)]


def _price_at(snapshot: Snapshot, pair: Pair, moment: int, timeframe: int) -> float | None:
    """Look a price up, so that a forecast which is graded late is still graded on its day."""
    if (quote := snapshot.quotes.get(pair)) is None:
        return None
    if snapshot.time < moment + timeframe:
        return float(quote.mid)
    return snapshot.candles(pair, timeframe).close_at(moment)


def _scored(context: DecisionContext, grades: list[list[Any]]) -> list[State | Note]:
    memory, trader, now = context.memory.raw, context.trader, context.snapshot.time
    totals = dict(memory.get(TOTALS, {}))
    scores = {
        pair: dict(by_source)
        for pair, by_source in memory.get(SCORES, {}).items()
        if pair in context.pairs
        or any(now < Score(*score).time + FORGET_AFTER for score in by_source.values())
    }
    for pair, source, expected, moved in grades:
        for table in (totals, scores.setdefault(pair, {})):
            samples, hits, _ = Score(*table.get(source, ()))
            table[source] = [samples + 1, hits + (expected * moved > 0), now]
    return [
        State(trader, SCORES, scores),
        State(trader, TOTALS, totals),
        Note(GRADED, trader, now, grades),
    ]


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
