"""What the ranking tests say of a trader, in the one sentence that is shown everywhere."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple

from ..accounting.trader import Trader
from ..model.json import Json, Moment, flattened
from ..model.market import Pair
from ..model.outcomes import Cause
from ..model.state import Memory
from ..risk.engine import RiskEngine
from ..strategies.ranking import prompt_id
from .auditions import AUDITIONS, AuditionResult, AuditionStatus, Candidate, audition_of
from .daily_ranking import DailyRankings
from .edge import LEAST_ANSWERED, Edge, Finding

NOT_TESTED = "Not tested yet"
NO_MODEL = "No model to test"
# By whether it beats chance, and whether it pays its fees.
_VERDICTS: dict[tuple[str, str], str] = {
    (Finding.YES, Finding.YES): "Good enough to pay its fees",
    (Finding.UNDECIDED, Finding.YES): "Good enough to pay its fees",
    (Finding.YES, Finding.NO): "Better than chance, but too weak to pay its fees",
    (Finding.UNDECIDED, Finding.NO): "Too weak to pay its fees",
    (Finding.YES, Finding.UNDECIDED): "Better than chance, not yet shown to pay its fees",
}


class RankingStatus(StrEnum):
    """How a trader's daily ranking stands."""

    NO_MODEL = "no_model"
    OFF = "off"
    PAUSED = "paused"
    WAITING = "waiting"
    ANSWERED = "answered"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class EdgeSummary:
    """A result with its sentence."""

    figures: Edge
    sentence: str

    def __post_serialize__(self, written: Json) -> Json:
        return flattened(written, "figures")


@dataclass(frozen=True, slots=True)
class EdgeView(EdgeSummary):
    """A trader's daily rankings. `time` is that of its latest, which is `ranking` or a failure."""

    status: RankingStatus
    time: Moment | None
    next_time: Moment | None
    ranking: list[Pair]
    reason: str
    cause: Cause | None
    message: str
    unscored: int
    controls: dict[str, EdgeSummary]


@dataclass(frozen=True, slots=True)
class AuditionView(EdgeSummary):
    """An audition that has ended, with the controls on the same days."""

    provider: str
    model: str
    strategy: str
    time: Moment
    status: AuditionStatus
    message: str
    controls: dict[str, EdgeSummary]


@dataclass(frozen=True, slots=True)
class SkillView:
    """What both tests say of the brain. `sentence` is that of the `source` which says the most.

    `audition` is that of its present model and prompt, and `auditions` are all, newest first.
    """

    sentence: str
    source: Literal["live", "audition"] | None
    provider: str | None
    model: str | None
    audition: AuditionView | None
    auditions: list[AuditionView]


class Sentences(NamedTuple):
    """What each test says of a model and its prompt."""

    audition: str = NOT_TESTED
    live: str = NOT_TESTED


def verdict_sentence(beats_chance: str, pays_fees: str) -> str | None:
    """Word the findings, if there are any."""
    return _VERDICTS.get((beats_chance, pays_fees))


def sentence(edge: Edge, unit: Literal["days", "questions"]) -> str:
    """Word a result, without a full stop."""
    if verdict := verdict_sentence(edge.beats_chance, edge.pays_fees):
        return verdict
    if not edge.asked:
        return NOT_TESTED
    if edge.answered < LEAST_ANSWERED * edge.asked:
        return f"No verdict: it answered only {edge.answered} of {edge.asked} {unit}"
    return _cannot_tell(edge, unit)


class SkillViews:
    """Describes the ranking tests from what is in memory."""

    def __init__(self, rankings: DailyRankings, risk: RiskEngine, memory: Memory) -> None:
        self._rankings = rankings
        self._risk = risk
        self._memory = memory

    def live(self, key: str, trader: Trader | None = None) -> EdgeView:
        """Describe a trader's daily rankings, by its id alone if it has retired."""
        rankings, (edge, controls) = self._rankings.of(key), self._rankings.result(key)
        last, status = rankings.last, self._status(key, trader)
        asking = status in (RankingStatus.WAITING, RankingStatus.ANSWERED, RankingStatus.FAILED)
        words = sentence(edge, "days")
        if not edge.asked and rankings.open:
            words = _cannot_tell(edge, "days")
        return EdgeView(
            figures=edge,
            sentence=NO_MODEL if status is RankingStatus.NO_MODEL else words,
            status=status,
            time=last.time if last else None,
            next_time=self._rankings.next_time(key) if asking else None,
            ranking=last.pairs if last else [],
            reason=last.reason if last else "",
            cause=last.cause if last else None,
            message=last.message if last else "",
            unscored=rankings.unscored,
            controls={name: EdgeSummary(e, sentence(e, "days")) for name, e in controls.items()},
        )

    def summary(self, trader: Trader) -> SkillView:
        """Describe both tests. Live days count first, since no model can have seen them."""
        live = self.live(trader.id, trader)
        auditions = list(map(_audition_view, self._memory.get(AUDITIONS) or ()))
        if not (candidate := _candidate(trader)):
            return SkillView(live.sentence, None, None, None, None, auditions)
        provider, model, _ = candidate
        sat = audition_of(self._memory, candidate)
        own = _audition_view(sat) if sat else None
        if own and _weight(own) > _weight(live):
            return SkillView(own.sentence, "audition", provider, model, own, auditions)
        source: Literal["live"] | None = "live" if _weight(live) else None
        return SkillView(live.sentence, source, provider, model, own, auditions)

    def sentences(self, candidate: Candidate, traders: Iterable[Trader]) -> Sentences:
        """Word a candidate's audition, and the longest ranking of the traders that run it."""
        sat = audition_of(self._memory, candidate)
        views = (self.live(each.id, each) for each in traders if _candidate(each) == candidate)
        live = max(views, key=lambda view: view.figures.asked, default=None)
        return Sentences(
            _audition_view(sat).sentence if sat else NOT_TESTED,
            live.sentence if live else NOT_TESTED,
        )

    def _status(self, key: str, trader: Trader | None) -> RankingStatus:
        last = self._rankings.of(key).last
        if not (last or (trader and (trader.asks_model or trader.config.fault))):
            return RankingStatus.NO_MODEL
        if trader and (trader.config.fault or trader.config.stands_aside):
            return RankingStatus.PAUSED
        if not (trader and trader.config.ranks_with):
            return RankingStatus.OFF
        if not self._risk.may_run_jobs:
            return RankingStatus.PAUSED
        if last is None:
            return RankingStatus.WAITING
        return RankingStatus.FAILED if last.cause else RankingStatus.ANSWERED


def _candidate(trader: Trader) -> Candidate | None:
    if not (trader.asks_model and (models := trader.config.models)):
        return None
    return Candidate(models.fast.spec.connection, models.fast.label, prompt_id(trader.strategy))


def _audition_view(result: AuditionResult) -> AuditionView:
    return AuditionView(
        figures=result.edge,
        sentence=sentence(result.edge, "questions"),
        provider=result.provider,
        model=result.model,
        strategy=result.strategy,
        time=result.time,
        status=result.status,
        message=result.message,
        controls={
            name: EdgeSummary(e, sentence(e, "questions")) for name, e in result.controls.items()
        },
    )


def _cannot_tell(edge: Edge, unit: str) -> str:
    more = edge.more_if_none
    return (
        f"Cannot tell yet: about {more} more {unit} if it has no edge"
        if more
        else "Cannot tell yet"
    )


def _weight(result: EdgeSummary) -> int:
    """Return how much a result says: from nothing, to whether it pays its fees."""
    edge = result.figures
    if edge.pays_fees is not Finding.UNDECIDED:
        return 3
    return 2 if edge.beats_chance is Finding.YES else int(result.sentence != NOT_TESTED)
