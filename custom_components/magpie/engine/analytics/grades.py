"""Grades each buy and sale one horizon later, and counts how often they were right."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from sqlite3 import Connection
from typing import Annotated, NamedTuple, Self

from mashumaro.types import Alias

from ..adapters.sqlite.performance import archived_until, closes_at, decisions_after, superseded
from ..model.decisions import is_right
from ..model.market import Pair
from ..model.orders import Side
from ..model.outcomes import Outcome
from ..model.records import DiaryRow
from ..model.time import DAY, MINUTE, iso, misdated

BAND_EDGES = (0, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
NO_CONFIDENCE = -1
RECENT_CALLS = 30
_GRADED = (Outcome.TRADED, Outcome.OBSERVED)
_SAMPLES_A_HORIZON = 12

# `closes_at`, or the same behind a cache.
type Closes = Callable[[Connection, frozenset[Pair], int, int], Mapping[Pair, float]]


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
        """Whether the price went the way that was called."""
        return is_right(self.side, self.move)


@dataclass(frozen=True, slots=True)
class GradedCall:
    """A call as the scorecard lists it. `time` is in ISO form."""

    id: int
    time: str
    sleeve: str
    action: Side
    pair: Pair
    confidence: float | None
    move_pct: float
    right: bool
    counted: bool

    @classmethod
    def of(cls, call: Call, *, counted: bool) -> Self:
        """Describe a call."""
        key, time, sleeve, side, pair, confidence, move = call
        move_pct = round(100 * move, 4)
        return cls(key, iso(time), sleeve, side, pair, confidence, move_pct, call.right, counted)


class Count(NamedTuple):
    """Calls of one kind. `base_rate` is how often the coin went their way over any horizon."""

    band: int
    calls: int
    hits: int
    base_rate: float | None


@dataclass(slots=True)
class Grades:
    """Running counts of a trader's calls.

    `counts` has calls and hits by sleeve, pair, side and band. `moves` has, by sleeve and pair,
    how many horizons were sampled and in how many of them a buy and a sell would have been right.
    """

    counts: dict[str, dict[Pair, dict[str, dict[str, list[int]]]]] = field(default_factory=dict)
    moves: dict[str, dict[Pair, dict[str, int]]] = field(default_factory=dict)
    forecasts: int = 0
    squared_error: float = 0
    overlapping: int = 0
    ungraded: int = 0
    recent: list[GradedCall] = field(default_factory=list)

    @property
    def brier(self) -> float | None:
        """The mean squared gap between confidence and result."""
        return self.squared_error / self.forecasts if self.forecasts else None

    def add_page(self, sleeve: str, page: Page) -> None:
        """Take in a sleeve's next grades."""
        for moves in page.samples:
            self.sample(sleeve, moves)
        for graded in page.calls:
            if graded:
                self.add(graded[0], independent=graded[1])
            else:
                self.ungraded += 1

    def sample(self, sleeve: str, moves: Mapping[Pair, float]) -> None:
        """Note what the coins did over one horizon, whatever the trader made of it."""
        for pair, move in moves.items():
            seen = self.moves.setdefault(sleeve, {}).setdefault(
                pair, {"all": 0, "buy": 0, "sell": 0}
            )
            seen["all"] += 1
            seen["buy"] += is_right(Side.BUY, move)
            seen["sell"] += is_right(Side.SELL, move)

    def add(self, call: Call, *, independent: bool) -> None:
        """Grade a call. Only an independent one counts."""
        self.recent = [GradedCall.of(call, counted=independent), *self.recent[: RECENT_CALLS - 1]]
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


@dataclass(frozen=True, slots=True)
class Bookmark:
    """How far a sleeve's diary has been read.

    `counted` is the id of the last row in the window totals, and `graded` of the last one graded.
    `due` is when the next row can be graded, if there is one.
    A call before `free_at` overlaps the last one that counted.
    """

    horizon: int
    counted: Annotated[int, Alias("tallied")] = 0
    graded: int = 0
    due: int = 0
    free_at: int = 0
    sample_at: int = 0


class Page(NamedTuple):
    """What came of some rows, and the bookmark after them. None is a call without a price."""

    bookmark: Bookmark
    calls: list[tuple[Call, bool] | None]
    samples: list[dict[Pair, float]]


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
    calls: list[tuple[Call, bool] | None] = []
    samples = []
    horizon, graded, waits_until = bookmark.horizon, bookmark.graded, 0
    free_at, sample_at = bookmark.free_at, bookmark.sample_at
    complete_until = archived_until(connection, pairs)
    for row in decisions_after(connection, *schedule, graded):
        called = [row.pair] if row.pair and row.outcome in _GRADED else []
        if superseded(connection, row, now):
            # Its true time is unknown, and waiting for its date would hold up all later grades.
            calls.extend(None for _ in called)
        elif row.time >= since:
            due = row.time + horizon
            if misdated(max(free_at, sample_at) - horizon, row.time):
                free_at = sample_at = 0
            sampled = pairs if row.time >= sample_at else ()
            wanted = frozenset((*called, *sampled))
            ends = closes(connection, wanted, due, horizon)
            if due > now or (ends.keys() != wanted and complete_until < due + DAY):
                waits_until = due
                break
            if called:
                call = _call(row, ends.get(called[0]))
                # Coins move together, so a call on another coin overlaps too.
                independent = row.time >= free_at
                calls.append((call, independent) if call else None)
                if call and independent:
                    free_at = _after(row, horizon)
            if sampled:
                starts = closes(connection, frozenset(ends), row.time, horizon)
                samples.append({pair: ends[pair] / starts[pair] - 1 for pair in starts})
                sample_at = _after(row, horizon // _SAMPLES_A_HORIZON)
        graded = row.id
    mark = replace(bookmark, graded=graded, due=waits_until, free_at=free_at, sample_at=sample_at)
    return Page(mark, calls, samples)


def _call(row: DiaryRow, end: float | None) -> Call | None:
    if not (end and row.price and row.side and row.pair):
        return None
    move = end / float(row.price) - 1
    return Call(row.id, row.time, row.sleeve, row.side, row.pair, row.confidence, move)


def _after(row: DiaryRow, seconds: int) -> int:
    """Return when so much time has passed since a row, give or take how late slots run."""
    return row.time + seconds - min(MINUTE, seconds // 20)
