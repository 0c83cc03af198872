"""Walks a sleeve's diary one horizon behind the present, and grades what it passes."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from sqlite3 import Connection
from typing import NamedTuple

from ..core.market import Pair
from ..core.outcomes import Outcome
from ..core.records import Row
from ..core.time import DAY, MINUTE, misdated
from ..store.learning import archived_until, closes_at, decisions_after, superseded
from .grades import Call, Grades

_GRADED = (Outcome.TRADED, Outcome.OBSERVED)
_SAMPLES_A_HORIZON = 12

# `closes_at`, or the same behind a cache.
type Closes = Callable[[Connection, frozenset[Pair], int, int], Mapping[Pair, float]]


@dataclass(slots=True)
class Bookmark:
    """How far a sleeve's diary has been read.

    `tallied` and `graded` are row ids. `due` is when the next row can be graded, if there is one.
    A call before `free_at` overlaps the last one that counted.
    """

    horizon: int
    tallied: int = 0
    graded: int = 0
    due: int = 0
    free_at: int = 0
    sample_at: int = 0


class Page(NamedTuple):
    """What came of some rows, and the bookmark after them. None is a call without a price."""

    bookmark: Bookmark
    calls: list[tuple[Call, bool] | None]
    samples: list[dict[Pair, float]]

    def enter(self, grades: Grades, sleeve: str) -> None:
        """Add it to a trader's grades."""
        for moves in self.samples:
            grades.sample(sleeve, moves)
        for graded in self.calls:
            if graded:
                grades.add(graded[0], independent=graded[1])
            else:
                grades.ungraded += 1


def grade_page(
    connection: Connection,
    desk: tuple[str, str],
    bookmark: Bookmark,
    pairs: Collection[Pair],
    since: int,
    now: float,
    closes: Closes = closes_at,
) -> Page:
    """Grade the next rows of a trader's sleeve, up to one whose horizon has no price yet."""
    page = Page(mark := replace(bookmark, due=0), [], [])
    complete_until = archived_until(connection, pairs)
    for row in decisions_after(connection, *desk, mark.graded):
        called = [row.pair] if row.pair and row.outcome in _GRADED else []
        if superseded(connection, row, now):
            # Its true time is unknown, and waiting for its date would hold up all later grades.
            page.calls.extend(None for _ in called)
        elif row.time >= since:
            due = row.time + mark.horizon
            if misdated(max(mark.free_at, mark.sample_at) - mark.horizon, row.time):
                mark.free_at = mark.sample_at = 0
            sampled = pairs if row.time >= mark.sample_at else ()
            wanted = frozenset((*called, *sampled))
            ends = closes(connection, wanted, due, mark.horizon)
            if due > now or (ends.keys() != wanted and complete_until < due + DAY):
                mark.due = due
                break
            if called:
                page.calls.append(_graded(row, ends.get(called[0]), mark))
            if sampled:
                starts = closes(connection, frozenset(ends), row.time, mark.horizon)
                page.samples.append({pair: ends[pair] / starts[pair] - 1 for pair in starts})
                mark.sample_at = _after(row, mark.horizon // _SAMPLES_A_HORIZON)
        mark.graded = row.id
    return page


def _graded(row: Row, end: float | None, mark: Bookmark) -> tuple[Call, bool] | None:
    if not (end and row.price and row.side and row.pair):
        return None
    # Coins move together, so a call on another coin overlaps too.
    if independent := row.time >= mark.free_at:
        mark.free_at = _after(row, mark.horizon)
    move = end / float(row.price) - 1
    return Call(row.id, row.time, row.sleeve, row.side, row.pair, row.confidence, move), independent


def _after(row: Row, seconds: int) -> int:
    """Return when so much time has passed since a row, give or take how late slots run."""
    return row.time + seconds - min(MINUTE, seconds // 20)
