"""Grades each buy and sale one horizon later, and counts how often they were right."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from sqlite3 import Connection
from typing import Any, NamedTuple

from ..adapters.sqlite.performance import archived_until, closes_at, decisions_after, superseded
from ..model.market import Pair
from ..model.orders import Side
from ..model.outcomes import Outcome
from ..model.records import DiaryRow
from ..model.time import DAY, MINUTE, iso, misdated

BAND_EDGES = (0, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
NO_CONFIDENCE = -1
RECENT_CALLS = 30


class Call(NamedTuple):
    """A buy or a sell, and the coin's move over the sleeve's horizon, before fees."""

    id: int
    time: int
    sleeve: str
    side: Side
    pair: Pair
    confidence: float | None
    move: float

    @property
    def right(self) -> bool:
        """Whether the price went the way that was called. Standing still is not right."""
        return self.move > 0 if self.side is Side.BUY else self.move < 0


class Count(NamedTuple):
    """Calls of one kind. `base_rate` is how often the coin went their way over any horizon."""

    band: int
    calls: int
    hits: int
    base_rate: float | None


@dataclass(slots=True)
class Grades:
    """Running counts, as JSON.

    `counts` has calls and hits by sleeve, pair, side and band. `moves` has, by sleeve and pair,
    how many horizons were sampled and in how many of them a buy and a sell would have been right.
    """

    counts: dict[str, dict[Pair, dict[str, dict[str, list[int]]]]] = field(default_factory=dict)
    moves: dict[str, dict[Pair, dict[str, int]]] = field(default_factory=dict)
    forecasts: int = 0
    squared_error: float = 0
    overlapping: int = 0
    ungraded: int = 0
    recent: list[dict[str, Any]] = field(default_factory=list)

    @property
    def brier(self) -> float | None:
        """The mean squared gap between confidence and result."""
        return self.squared_error / self.forecasts if self.forecasts else None

    def sample(self, sleeve: str, moves: Mapping[Pair, float]) -> None:
        """Note what the coins did over one horizon, whatever the trader made of it."""
        for pair, move in moves.items():
            seen = self.moves.setdefault(sleeve, {}).setdefault(
                pair, {"all": 0, "buy": 0, "sell": 0}
            )
            seen["all"] += 1
            seen["buy"] += move > 0
            seen["sell"] += move < 0

    def add(self, call: Call, *, independent: bool) -> None:
        """Grade a call. Only an independent one counts."""
        self.recent = [_call_view(call, independent), *self.recent[: RECENT_CALLS - 1]]
        if not independent:
            self.overlapping += 1
            return
        band = NO_CONFIDENCE
        if call.confidence is not None:
            band = bisect_right(BAND_EDGES[1:-1], call.confidence)
            self.forecasts += 1
            self.squared_error += (call.confidence - call.right) ** 2
        sides = self.counts.setdefault(call.sleeve, {}).setdefault(call.pair, {})
        count = sides.setdefault(str(call.side), {}).setdefault(str(band), [0, 0])
        count[0] += 1
        count[1] += call.right

    def counted(self) -> Iterator[Count]:
        """Return the counts of each kind of call."""
        for sleeve, pairs in self.counts.items():
            for pair, sides in pairs.items():
                seen = self.moves.get(sleeve, {}).get(pair)
                for side, bands in sides.items():
                    rate = seen[side] / seen["all"] if seen else None
                    for band, (calls, hits) in bands.items():
                        yield Count(int(band), calls, hits, rate)


def _call_view(call: Call, counted: bool) -> dict[str, Any]:
    return {
        "id": call.id,
        "time": iso(call.time),
        "sleeve": call.sleeve,
        "action": str(call.side),
        "pair": call.pair,
        "confidence": call.confidence,
        "move_pct": round(100 * call.move, 4),
        "right": call.right,
        "counted": counted,
    }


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
    schedule: tuple[str, str],
    bookmark: Bookmark,
    pairs: Collection[Pair],
    since: int,
    now: float,
    closes: Closes = closes_at,
) -> Page:
    """Grade the next rows of a trader's sleeve, up to one whose horizon has no price yet."""
    page = Page(mark := replace(bookmark, due=0), [], [])
    complete_until = archived_until(connection, pairs)
    for row in decisions_after(connection, *schedule, mark.graded):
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


def _graded(row: DiaryRow, end: float | None, mark: Bookmark) -> tuple[Call, bool] | None:
    if not (end and row.price and row.side and row.pair):
        return None
    # Coins move together, so a call on another coin overlaps too.
    if independent := row.time >= mark.free_at:
        mark.free_at = _after(row, mark.horizon)
    move = end / float(row.price) - 1
    return Call(row.id, row.time, row.sleeve, row.side, row.pair, row.confidence, move), independent


def _after(row: DiaryRow, seconds: int) -> int:
    """Return when so much time has passed since a row, give or take how late slots run."""
    return row.time + seconds - min(MINUTE, seconds // 20)
