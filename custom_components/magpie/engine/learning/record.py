"""Everything that is kept about how one trader has done. Its size does not grow with time."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from ..books.round_trips import OpenLots, TripTotals
from ..core.ledger import Entry
from ..core.market import Pair
from ..core.records import Valuation
from .evidence import Evidence
from .grades import Grades
from .grading import Bookmark
from .tally import Tally


@dataclass(slots=True)
class Anchor:
    """The moment that the next step of the evidence is measured from."""

    step: int
    mids: dict[Pair, float]
    weights: dict[Pair, float]


@dataclass(slots=True)
class TrackRecord:
    """A trader's `number`th record, which began at `since`.

    `tallies` has one for each start of a window that it may be ranked over. Round trips belong
    to the books, so they carry over into the next record.
    """

    fingerprint: str
    since: int
    number: int = 1
    anchor: Anchor | None = None
    evidence: Evidence = field(default_factory=Evidence)
    grades: Grades = field(default_factory=Grades)
    bookmarks: dict[str, Bookmark] = field(default_factory=dict)
    tallies: dict[int, Tally] = field(default_factory=dict)
    lots: OpenLots = field(default_factory=OpenLots)
    trips: TripTotals = field(default_factory=TripTotals)

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        """Read back what `stored` returned."""
        return cls(
            stored["fingerprint"],
            stored["since"],
            stored["number"],
            stored["anchor"] and Anchor(**stored["anchor"]),
            Evidence(**stored["evidence"]),
            Grades(**stored["grades"]),
            {name: Bookmark(**mark) for name, mark in stored["bookmarks"].items()},
            {int(start): Tally.restored(tally) for start, tally in stored["tallies"].items()},
            OpenLots(stored["lots"]),
            TripTotals.restored(stored["trips"]),
        )

    def stored(self) -> dict[str, Any]:
        """Return a copy that the journal can store."""
        return asdict(replace(self, tallies={}, lots=OpenLots())) | {
            "tallies": {str(start): asdict(tally) for start, tally in self.tallies.items()},
            "lots": self.lots.stored(),
        }

    def successor(self, fingerprint: str, now: int) -> TrackRecord:
        """Return the record that starts when the trader has been changed."""
        bookmarks = {
            name: Bookmark(mark.horizon, mark.tallied, mark.tallied)
            for name, mark in self.bookmarks.items()
        }
        return TrackRecord(
            fingerprint, now, self.number + 1, bookmarks=bookmarks, lots=self.lots, trips=self.trips
        )

    def tallies_at(self, time: int) -> Iterator[Tally]:
        """Return the tallies whose window holds a moment."""
        return (tally for start, tally in self.tallies.items() if start <= time)

    def book(self, entry: Entry) -> None:
        """Take in a ledger entry."""
        for trip in self.lots.apply(entry):
            self.trips.add(trip)
        for tally in self.tallies_at(entry.time):
            tally.book(entry)

    def value(self, trader: str, valuation: Valuation, step: int) -> None:
        """Take in a valuation. The first of each step is the one that the evidence uses."""
        standing = valuation.standings.get(trader)
        if standing is None or valuation.time < self.since:
            return
        for tally in self.tallies_at(valuation.time):
            tally.value(standing.growth)
        if (anchor := self.anchor) and anchor.step == step:
            return
        mids = {pair: float(mid) for pair, mid in valuation.mids.items()}
        if anchor:
            returns = {
                pair: mids[pair] / mid - 1 for pair, mid in anchor.mids.items() if pair in mids
            }
            self.evidence.step(anchor.weights, returns)
        self.anchor = Anchor(step, mids, dict(standing.weights))
