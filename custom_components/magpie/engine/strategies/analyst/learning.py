"""Grades forecasts after a day, and tunes the confidence bar and the weights by the grades."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...model.decisions import DecisionContext, is_right
from ...model.market import Pair, Snapshot
from ...model.records import Note, State
from ...model.state import Memory, StateKey
from ...model.time import DAY, MINUTE
from ..lessons import ADJUSTMENT
from .forecast import BLEND, MODEL, MOMENTUM, Outlook

# The kind of the notes that keep the grades.
GRADED = "forecast_grades"
HORIZON = DAY
MIN_SAMPLES = 20
GOOD_HIT_RATE = 0.6
POOR_HIT_RATE = 0.45
# The score of a pair that is no longer followed.
FORGET_AFTER = 30 * DAY
# So that a forecast made some seconds into a slot is graded in the same slot a day later.
_SLACK = 5 * MINUTE


class OpenForecast(NamedTuple):
    """A forecast that awaits its grade, and the price when it was made."""

    time: int
    price: float
    expected: float
    confidence: float | None = None


class GradedForecast(NamedTuple):
    """The return that a source expected, and the one that came."""

    pair: Pair
    source: str
    expected: float
    move: float


class HitCount(NamedTuple):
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


class Dial(NamedTuple):
    """A number with its range, and the `step` that it takes on a good record."""

    title: str
    evidence: str
    step: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class DialSetting:
    """A dial's value, the file's value that it came from, and the score at its last step."""

    start: float
    value: float
    used: HitCount


# By the source whose record is the evidence.
DIALS = {
    BLEND: Dial("The confidence bar", "confident blends", -0.02, 0.50, 0.70),
    MODEL: Dial("The model's weight", "the model", 0.25, 0.5, 3.0),
    MOMENTUM: Dial("Momentum's weight", "momentum", 0.25, 0.5, 3.0),
}
# By pair and then by source.
OPEN = StateKey("open_forecasts", dict[Pair, dict[str, OpenForecast]])
SCORES = StateKey("forecast_scores", dict[Pair, dict[str, HitCount]])
# By source.
TOTALS = StateKey("forecast_totals", dict[str, HitCount])
# The model's forecasts, by the tenth in which their confidence fell: 6 is from 0.6 to 0.7.
CALIBRATION = StateKey("forecast_calibration", dict[str, HitCount])
TUNING = StateKey("tuning", dict[str, DialSetting])


def score_of(memory: Memory, pair: Pair, source: str) -> HitCount:
    """Return a source's score on one pair."""
    return (memory.get(SCORES) or {}).get(pair, {}).get(source, HitCount())


def total_of(memory: Memory, source: str) -> HitCount:
    """Return a source's score on all pairs."""
    return (memory.get(TOTALS) or {}).get(source, HitCount())


def grade(
    context: DecisionContext, outlooks: Iterable[Outlook], timeframe: int, bar: float
) -> list[State | Note]:
    """Return the records that grade what is a day old, and put a new forecast in its place.

    One forecast at a time is open for each pair and source, so no two samples overlap. Of the
    blend, only those count that clear the confidence bar, since they are the evidence on it.
    """
    snapshot, stored = context.snapshot, context.memory.get(OPEN) or {}
    still_open: dict[Pair, dict[str, OpenForecast]] = {}
    grades, stated = [], []
    for pair, by_source in stored.items():
        for source, made in by_source.items():
            if snapshot.time < made.time + HORIZON:
                still_open.setdefault(pair, {})[source] = made
            elif later := _price_at(snapshot, pair, made.time + HORIZON, timeframe):
                move = round(later / made.price - 1, 6)
                grades.append(GradedForecast(pair, source, made.expected, move))
                if source == MODEL and made.confidence is not None:
                    stated.append((made.confidence, is_right(made.expected, move)))
    for outlook in outlooks:
        price = float(snapshot.quotes[outlook.pair].mid)
        confident = {BLEND: outlook.blended} if outlook.blended.confidence >= bar else {}
        for source, forecast in {**outlook.sources, **confident}.items():
            if expected := round(forecast.expected, 6):
                time = snapshot.time - snapshot.time % _SLACK
                made = OpenForecast(time, price, expected, round(forecast.confidence, 4))
                still_open.setdefault(outlook.pair, {}).setdefault(source, made)
    records = _scored(context, grades) if grades else []
    if stated:
        records.append(_calibrated(context, stated))
    return records if still_open == stored else [*records, OPEN.record(still_open, context.trader)]


def tuned(start: Mapping[str, float], memory: Memory) -> dict[str, float]:
    """Return each dial's value. One that the file has changed since starts again from there."""
    stored = memory.get(TUNING) or {}
    return {
        source: setting.value if (setting := stored.get(source)) and setting.start == old else old
        for source, old in start.items()
    }


def adjust(trader: str, start: Mapping[str, float], memory: Memory, now: int) -> list[State | Note]:
    """Return the records that move each dial by at most a step. No sample moves one twice."""
    settings, notes = dict(memory.get(TUNING) or {}), []
    for source, old in tuned(start, memory).items():
        dial, total = DIALS[source], total_of(memory, source)
        used = settings[source].used if source in settings else HitCount()
        fresh = HitCount(total.samples - used.samples, total.hits - used.hits)
        if (new := _stepped(dial, old, fresh)) != old:
            settings[source] = DialSetting(start[source], new, total)
            text = f"{dial.title} went from {old:.2f} to {new:.2f}: {dial.evidence} had {fresh}."
            evidence = {"source": source, "samples": fresh.samples, "hits": fresh.hits}
            change = {"text": text, "from": old, "to": new, **evidence}
            notes.append(Note(ADJUSTMENT, trader, now, change))
    return [TUNING.record(settings, trader), *notes] if notes else []


def _price_at(snapshot: Snapshot, pair: Pair, moment: int, timeframe: int) -> float | None:
    """Look a price up, so that a forecast which is graded late is still graded on its day."""
    if (quote := snapshot.quotes.get(pair)) is None:
        return None
    if snapshot.time < moment + timeframe:
        return float(quote.mid)
    return snapshot.candles(pair, timeframe).close_at(moment)


def _scored(context: DecisionContext, grades: Sequence[GradedForecast]) -> list[State | Note]:
    memory, trader, now = context.memory, context.trader, context.snapshot.time
    totals = dict(memory.get(TOTALS) or {})
    scores = {
        pair: dict(by_source)
        for pair, by_source in (memory.get(SCORES) or {}).items()
        if pair in context.pairs
        or any(now < score.time + FORGET_AFTER for score in by_source.values())
    }
    for pair, source, expected, move in grades:
        for table in (totals, scores.setdefault(pair, {})):
            samples, hits, _ = table.get(source, HitCount())
            table[source] = HitCount(samples + 1, hits + is_right(expected, move), now)
    return [
        SCORES.record(scores, trader),
        TOTALS.record(totals, trader),
        Note(GRADED, trader, now, list(map(list, grades))),
    ]


def _calibrated(context: DecisionContext, stated: Iterable[tuple[float, bool]]) -> State:
    bands = dict(context.memory.get(CALIBRATION) or {})
    for confidence, right in stated:
        band = str(min(9, int(confidence * 10)))
        samples, hits, _ = bands.get(band, HitCount())
        bands[band] = HitCount(samples + 1, hits + right, context.snapshot.time)
    return CALIBRATION.record(bands, context.trader)


def _stepped(dial: Dial, value: float, score: HitCount) -> float:
    # A value that the user put outside the range is theirs to keep.
    if score.samples < MIN_SAMPLES or not dial.low <= value <= dial.high:
        return value
    rate = score.hits / score.samples
    steps = (rate >= GOOD_HIT_RATE) - (rate <= POOR_HIT_RATE)
    return min(dial.high, max(dial.low, round(value + steps * dial.step, 6))) if steps else value
