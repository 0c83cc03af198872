"""One trader's verdict, grades, round trips and lessons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

from ..accounting.trader import PROFILE, Trader
from ..adapters.sqlite.database import Database
from ..adapters.sqlite.performance import latest_notes
from ..model.json import Encoder, Json, Moment, flattened, percent
from ..model.outcomes import Cause
from ..model.state import StateKey, StateStore
from ..strategies.lessons import LESSONS
from ..trading.promotions import stints
from .evidence import PROMISING_AT, Verdict, skill_at
from .grades import BAND_EDGES, NO_CONFIDENCE, Count, GradedCall, Grades
from .performance import RECORD, PerformanceTracker
from .track_record import TrackRecord
from .trades import ClosedTrades, TradeTotals

SHOWN_VERSIONS = 24


@dataclass(frozen=True, slots=True)
class LastReview:
    """How a trader's latest review ended, at its `tries`th attempt of the month."""

    time: int
    cause: Cause | None
    message: str
    model: str
    tries: int


LAST_REVIEW = StateKey("last_review", LastReview)


@dataclass(frozen=True, slots=True)
class ReviewView:
    """How a review ended."""

    time: Moment
    ok: bool
    cause: Cause | None
    message: str
    model: str


@dataclass(frozen=True, slots=True)
class EvidenceView:
    """The e-value, its highest so far, and the values at which the verdict changes."""

    value: float
    best: float
    promising_at: int
    skill_at: int
    steps: int
    since: Moment


@dataclass(frozen=True, slots=True)
class HitRate:
    """How many calls were right, and how many would have been by chance."""

    count: int
    hits: int
    hit_rate_pct: float | None
    base_rate_pct: float | None

    @classmethod
    def of(cls, counts: Sequence[Count]) -> Self:
        """Add up counts."""
        calls, hits = sum(count.calls for count in counts), sum(count.hits for count in counts)
        rated = [(count.calls, count.base_rate) for count in counts if count.base_rate is not None]
        expected = sum(number * rate for number, rate in rated)
        return cls(calls, hits, _share(hits, calls), _share(expected, sum(n for n, _ in rated)))


@dataclass(frozen=True, slots=True)
class GradesView:
    """The grades of all of a trader's calls."""

    rate: HitRate
    brier: float | None
    overlapping: int
    ungraded: int

    def __post_serialize__(self, written: Json) -> Json:
        return flattened(written, "rate")


@dataclass(frozen=True, slots=True)
class Band:
    """The calls made with a confidence in one range, or with none."""

    low: float | None
    high: float | None
    rate: HitRate

    def __post_serialize__(self, written: Json) -> Json:
        return flattened(written, "rate")


@dataclass(frozen=True, slots=True)
class Score:
    """The part of a scorecard that the portfolio's state shows too."""

    verdict: Verdict
    evidence: EvidenceView
    grades: GradesView
    last_review: ReviewView | None


@dataclass(frozen=True, slots=True)
class LessonsVersion:
    """A trader's lessons as one review left them."""

    time: Moment
    text: str
    model: str


@dataclass(frozen=True, slots=True)
class EndedRecord:
    """How a trader stood when a change of its model, strategy or prompt ended its record."""

    until: Moment
    verdict: Verdict
    evidence: EvidenceView
    grades: GradesView


@dataclass(frozen=True, slots=True)
class Scorecard:
    """All that is known of how a trader has done. Its dated lists are newest first."""

    trader: str
    trader_id: str
    score: Score
    bands: list[Band]
    recent: list[GradedCall]
    round_trips: TradeTotals
    takes_lessons: bool
    lessons: str | None
    versions: list[LessonsVersion]
    earlier_records: list[EndedRecord]

    def as_json(self) -> Json:
        """Return the response of `magpie.get_scorecard`."""
        written = flattened(_SCORECARD.encode(self), "score")
        written["grades"] |= {key: written.pop(key) for key in ("bands", "recent")}
        return written


_SCORECARD = Encoder(Scorecard)


class Scorecards:
    """Describes how each trader has done."""

    def __init__(
        self,
        traders: Sequence[Trader],
        performance: PerformanceTracker,
        trades: ClosedTrades,
        database: Database,
        state: StateStore,
    ) -> None:
        self._with_prompts = {trader.id for trader in traders if trader.asks_model}
        self._performance = performance
        self._trades = trades
        self._database = database
        self._state = state

    def score(self, trader: str) -> Score:
        """Return what the state says of a trader, from memory."""
        review = self._state.of(trader).get(LAST_REVIEW)
        return Score(
            *self._judged(self._performance.records[trader]),
            ReviewView(review.time, not review.cause, review.cause, review.message, review.model)
            if review
            else None,
        )

    def _judged(self, record: TrackRecord) -> tuple[Verdict, EvidenceView, GradesView]:
        evidence, grades, entered = record.evidence, record.grades, self._performance.entered
        return (
            evidence.verdict(entered),
            EvidenceView(
                value=float(f"{evidence.value:.5g}"),
                best=float(f"{evidence.best:.5g}"),
                promising_at=PROMISING_AT,
                skill_at=skill_at(entered),
                steps=evidence.steps,
                since=record.evidence_since,
            ),
            GradesView(
                rate=HitRate.of(list(grades.counted())),
                brier=None if grades.brier is None else round(grades.brier, 4),
                overlapping=grades.overlapping,
                ungraded=grades.ungraded,
            ),
        )

    async def of(self, trader: str) -> Scorecard:
        """Return a trader's scorecard."""
        notes = await self._notes(LESSONS.name, trader)
        ended = await self._notes(RECORD.name, trader)
        totals = await self._trades.totals(trader)
        record, memory = self._performance.records[trader], self._state.of(trader)
        return Scorecard(
            trader=memory[PROFILE].name,
            trader_id=trader,
            score=self.score(trader),
            bands=_bands(record.grades),
            recent=sorted(record.grades.recent, key=lambda call: call.id, reverse=True),
            round_trips=totals,
            takes_lessons=trader in self._with_prompts,
            lessons=memory.get(LESSONS),
            versions=[LessonsVersion(time, note["text"], note["model"]) for time, note in notes],
            earlier_records=[
                EndedRecord(time, *self._judged(RECORD.decode(data))) for time, data in ended
            ],
        )

    async def _notes(self, kind: str, trader: str) -> list[tuple[int, Mapping[str, Any]]]:
        """Return a trader's latest notes, also from books that it had before a promotion."""
        notes: list[tuple[int, Mapping[str, Any]]] = []
        for start, end, books, _ in reversed(stints(self._state, trader)):
            wanted = kind, books, SHOWN_VERSIONS - len(notes), start, end
            notes += await self._database.read(latest_notes, *wanted)
        return notes


def _bands(grades: Grades) -> list[Band]:
    counts = list(grades.counted())
    edges = {**dict(enumerate(pairwise(BAND_EDGES))), NO_CONFIDENCE: (None, None)}
    return [
        Band(low, high, HitRate.of(within))
        for band, (low, high) in edges.items()
        if (within := [count for count in counts if count.band == band])
    ]


def _share(part: float, whole: int) -> float | None:
    return percent(part / whole) if whole else None
