"""Grades each buy and sale one horizon later, and counts how often they were right."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, reduce
from itertools import chain
from math import inf
from operator import or_
from sqlite3 import Connection
from typing import Annotated, NamedTuple, Self

from mashumaro.types import Alias

from ..adapters.sqlite.archive import ArchivedCloses, archived_until
from ..adapters.sqlite.performance import PAGE, carried_on, decided_after
from ..model.decisions import is_right
from ..model.market import Pair
from ..model.orders import Side
from ..model.time import DAY, MINUTE, iso, misdated

BAND_EDGES = (0, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
NO_CONFIDENCE = -1
RECENT_CALLS = 30
_SAMPLES_A_HORIZON = 12
_SIDES = {side.value: side for side in Side}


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


class _Sample(NamedTuple):
    """The pairs whose move over one horizon is known, those right to buy, and those unmoved.

    The rest were right to sell.
    """

    all: frozenset[Pair]
    buy: tuple[Pair, ...]
    flat: tuple[Pair, ...]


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
        self._sample(sleeve, page.samples)
        graded = list(filter(None, page.calls))
        self.ungraded += len(page.calls) - len(graded)
        latest = (GradedCall.of(call, counted=own) for call, own in graded[::-1][:RECENT_CALLS])
        self.recent = [*latest, *self.recent][:RECENT_CALLS]
        for call, independent in graded:
            if independent:
                self._count(call)
            else:
                self.overlapping += 1

    def _sample(self, sleeve: str, samples: Sequence[_Sample]) -> None:
        """Note what the coins did over some horizons, whatever the trader made of it."""
        buys = Counter(chain.from_iterable(sample.buy for sample in samples))
        flats = Counter(chain.from_iterable(sample.flat for sample in samples))
        for pairs, count in Counter(sample.all for sample in samples).items():
            for pair in sorted(pairs):
                seen = self.moves.setdefault(sleeve, {}).setdefault(
                    pair, {"all": 0, "buy": 0, "sell": 0}
                )
                rose = buys.pop(pair, 0)
                seen["all"] += count
                seen["buy"] += rose
                seen["sell"] += count - rose - flats.pop(pair, 0)

    def _count(self, call: Call) -> None:
        band, right = NO_CONFIDENCE, call.right
        if call.confidence is not None:
            band = bisect_right(BAND_EDGES[1:-1], call.confidence)
            self.forecasts += 1
            self.squared_error += (call.confidence - right) ** 2
        sides = self.counts.setdefault(call.sleeve, {}).setdefault(call.pair, {})
        count = sides.setdefault(str(call.side), {}).setdefault(str(band), [0, 0])
        count[0] += 1
        count[1] += right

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

    def can_grade(self, now: float) -> bool:
        """Say whether a counted row may be ready for its grade."""
        due = self.due <= now or misdated(self.due - self.horizon, now)
        return due and self.graded < self.counted


class Page(NamedTuple):
    """What came of some rows, and the bookmark after them. None is a call without a price."""

    bookmark: Bookmark
    calls: list[tuple[Call, bool] | None]
    samples: list[_Sample]


class Grader:
    """Grades decisions against the archive. It remembers the prices of up to `kept` moments."""

    def __init__(
        self, connection: Connection, pairs: Collection[Pair], now: float, kept: int = PAGE
    ) -> None:
        self._connection = connection
        self._pairs = frozenset(pairs)
        self._now = now
        self._complete_until = archived_until(connection, pairs)
        self._closes = ArchivedCloses(connection, pairs, kept)
        self._closes_of = cache(lambda pair: ArchivedCloses(connection, [pair]))
        # Traders share their slots, so each would work out the same.
        self._over = lru_cache(kept)(self._horizon_from)

    def page(
        self,
        schedule: tuple[str, str],
        bookmark: Bookmark,
        since: int,
        rows: int = PAGE,
        last: float = inf,
    ) -> Page:
        """Grade a sleeve's next rows, up to the `last` or one whose horizon has no price yet."""
        calls: list[tuple[Call, bool] | None] = []
        samples, pairs, now = [], self._pairs, self._now
        horizon, graded, waits_until = bookmark.horizon, bookmark.graded, 0
        free_at, sample_at = bookmark.free_at, bookmark.sample_at
        call_gap, sample_gap = _nearly(horizon), _nearly(horizon // _SAMPLES_A_HORIZON)
        decided = decided_after(self._connection, *schedule, graded, rows)
        for number, time, pair, side, confidence, price in decided:
            if number > last:
                break
            if misdated(time, now) and carried_on(self._connection, *schedule, number, now):
                # Its true time is unknown, and waiting for its date would hold up all later grades.
                calls += [None] if pair else []
            elif time >= since:
                due = time + horizon
                if misdated(max(free_at, sample_at) - horizon, time):
                    free_at = sample_at = 0
                sampled = time >= sample_at
                ends, sample = self._over(time, horizon)
                end = ends.get(pair) if pair else None
                if pair and pair not in pairs:
                    ends, sample = self._over(time, horizon, pair)
                    end = ends.get(pair)
                lacks = (pair and end is None) or (sampled and not ends.keys() >= pairs)
                if due > now or (lacks and self._complete_until < due + DAY):
                    waits_until = due
                    break
                if pair:
                    call = None
                    if end and side and (paid := float(price or 0)):
                        move = end / paid - 1
                        call = Call(number, time, schedule[1], _SIDES[side], pair, confidence, move)
                    # Coins move together, so a call on another coin overlaps too.
                    independent = time >= free_at
                    calls.append((call, independent) if call else None)
                    if call and independent:
                        free_at = time + call_gap
                if sampled:
                    samples.append(sample)
                    sample_at = time + sample_gap
            graded = number
        mark = replace(
            bookmark, graded=graded, due=waits_until, free_at=free_at, sample_at=sample_at
        )
        return Page(mark, calls, samples)

    def _horizon_from(
        self, time: int, horizon: int, former: Pair | None = None
    ) -> tuple[Mapping[Pair, float], _Sample]:
        """Return the closes one horizon later, and the moves, also of a pair that has left."""
        sources = [self._closes, self._closes_of(former)] if former else [self._closes]
        starts, ends = (
            reduce(or_, (source.at(moment, horizon) for source in sources))
            for moment in (time, time + horizon)
        )
        moves = {pair: ends[pair] / starts[pair] - 1 for pair in starts if pair in ends}
        known = self._pairs if moves.keys() == self._pairs else frozenset(moves)
        buy = tuple([pair for pair, move in moves.items() if is_right(Side.BUY, move)])
        flat = tuple([pair for pair, move in moves.items() if not move])
        return ends, _Sample(known, buy, flat)


def grade_page(
    connection: Connection,
    schedule: tuple[str, str],
    bookmark: Bookmark,
    pairs: Collection[Pair],
    since: int,
    now: float,
) -> Page:
    """Grade one short page of the rows that have been counted, with the archive as it is now."""
    return Grader(connection, pairs, now).page(schedule, bookmark, since, last=bookmark.counted)


def _nearly(seconds: int) -> int:
    """Return a length of time, less how late slots may run."""
    return seconds - min(MINUTE, seconds // 20)
