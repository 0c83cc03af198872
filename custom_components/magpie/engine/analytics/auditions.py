"""The stored results of auditions: the ranking test on past days."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

from ..model.json import Codec, Json
from ..model.market import Pair
from ..model.state import Memory, StateKey
from ..model.time import iso
from .edge import Edge


class AuditionStatus(StrEnum):
    """How an audition ended. It is stopped by its cap, or by a model that cannot be asked."""

    DONE = "done"
    CANCELLED = "cancelled"
    STOPPED = "stopped"


class Candidate(NamedTuple):
    """A model, the portfolio's name for its provider, and the `prompt_id` of its question."""

    provider: str
    model: str
    prompt: str


@dataclass(frozen=True, slots=True)
class AuditionResult:
    """One candidate's audition, which ended at `time`. The days lie from `start` to `end`.

    `tried` counts the candidates up to then, this one included, which raised its bar.
    The `controls` sat every day that it could have been asked.
    `message` says why it was stopped, or else what was wrong with the last unusable answer.
    """

    provider: str
    model: str
    prompt: str
    strategy: str
    time: int
    status: AuditionStatus
    message: str
    edge: Edge
    controls: dict[str, Edge]
    tried: int
    pairs: list[Pair]
    start: int
    end: int
    calls: int
    cached: int
    usd: Decimal | None

    @property
    def candidate(self) -> Candidate:
        """Who sat it."""
        return Candidate(self.provider, self.model, self.prompt)

    def as_json(self) -> Json:
        """Return it for a response, with the figures of `edge` at the top."""
        written: Json = _RESULT.encode(self)
        times = {name: iso(written[name]) for name in ("time", "start", "end")}
        edge: Json = written.pop("edge")
        return edge | written | times


_RESULT = Codec(AuditionResult)
# Newest first. A candidate has more than one only if a later audition was cut short.
AUDITIONS = StateKey("auditions", list[AuditionResult])


def audition_of(memory: Memory, candidate: Candidate) -> AuditionResult | None:
    """Return a candidate's fullest result, from the portfolio's stored values."""
    own = (each for each in memory.get(AUDITIONS) or () if each.candidate == candidate)
    return max(own, key=_fullness, default=None)


def with_result(memory: Memory, new: AuditionResult) -> list[AuditionResult]:
    """Return the results with one more. One that was cut short replaces none that got further."""
    done = new.status is AuditionStatus.DONE
    kept = (
        each
        for each in memory.get(AUDITIONS) or ()
        if each.candidate != new.candidate or (not done and _fullness(each) > _fullness(new))
    )
    return [new, *kept]


def count_tried(memory: Memory, entering: Iterable[Candidate] = ()) -> int:
    """Count the models and prompts that have given an answer, with those that are about to."""
    sat = (each.candidate for each in memory.get(AUDITIONS) or () if each.edge.answered)
    return len({*sat, *entering})


def _fullness(result: AuditionResult) -> tuple[bool, int]:
    return result.status is AuditionStatus.DONE, result.edge.answered
