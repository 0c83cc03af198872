"""Reads what has happened since a moment."""

from dataclasses import dataclass
from sqlite3 import Connection
from typing import NamedTuple

from ..engine.adapters.sqlite.diary import DiaryFilter, diary_rows
from ..engine.adapters.sqlite.reads import notes
from ..engine.model.outcomes import Cause, Outcome
from ..engine.model.records import DiaryRow, Note
from ..engine.model.time import DAY
from ..engine.strategies.lessons import ADJUSTMENT, LESSONS

MAX_TRADES = 20

# Slots that were noted as missed before a decision of an earlier day come from a wrong clock.
_TALLIES = """
SELECT outcome, cause, sum(count), min(coalesce(since, time)) FROM diary
WHERE trader = :brain AND time >= :start AND time < :end AND outcome IS NOT NULL
    AND (outcome != 'missed' OR id > coalesce((
        SELECT id FROM diary INDEXED BY diary_by_time
        WHERE trader = :brain AND time < :earlier AND origin = 'decision' AND outcome != 'missed'
        ORDER BY time DESC LIMIT 1
    ), 0))
GROUP BY outcome, cause
"""


class OutcomeCounts(NamedTuple):
    """How often one thing came of a slot. `first` is when the earliest of them was due."""

    outcome: Outcome
    cause: Cause | None
    number: int
    first: int


@dataclass(frozen=True, slots=True)
class DigestPeriod:
    """The brain's diary in sum, its latest trades, and what any trader learned. Oldest first."""

    tallies: list[OutcomeCounts]
    trades: list[DiaryRow]
    learned: list[Note]

    def count(self, outcome: Outcome) -> int:
        """Return how often an outcome occurred."""
        return sum(tally.number for tally in self.tallies if tally.outcome is outcome)


def period_since(connection: Connection, brain: str, start: int, end: int) -> DigestPeriod:
    """Return the period from `start` until before `end`."""
    found = connection.execute(
        _TALLIES, {"brain": brain, "start": start, "end": end, "earlier": start - DAY}
    )
    tallies = [
        OutcomeCounts(Outcome(outcome), cause and Cause(cause), number, first)
        for outcome, cause, number, first in found
    ]
    wanted = DiaryFilter(
        trader=brain, outcome=Outcome.TRADED, start=start, end=end, limit=MAX_TRADES
    )
    adjustments, lessons = (
        [note for note in notes(connection, kind, None, start) if note.time < end]
        for kind in (ADJUSTMENT, LESSONS.name)
    )
    learned = [*adjustments, *{note.subject: note for note in lessons}.values()]
    return DigestPeriod(tallies, diary_rows(connection, wanted)[::-1], learned)
