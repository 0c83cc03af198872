"""Pairs sales with the buys before them, first in, first out, within each sleeve."""

from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from ..model.ledger import Entry, EntryKind, Posting
from ..model.market import Pair
from ..model.money import ZERO, round_down, split


class Lot(NamedTuple):
    """Coins that were bought together, and what was paid for them, fee included."""

    time: int
    volume: Decimal
    paid: Decimal

    def divide(self, volume: Decimal) -> tuple[Lot, Lot]:
        """Return `volume` of the lot, and the rest."""
        if volume >= self.volume:
            return self, Lot(self.time, ZERO, ZERO)
        paid = round_down(self.paid * volume / self.volume)
        return Lot(self.time, volume, paid), Lot(self.time, self.volume - volume, self.paid - paid)


class RoundTrip(NamedTuple):
    """Coins from one buy that left in one sale. Both amounts are after their fee."""

    sleeve: str
    pair: Pair
    opened: int
    closed: int
    volume: Decimal
    paid: Decimal
    received: Decimal

    @property
    def profit(self) -> Decimal:
        """What it made after both fees."""
        return self.received - self.paid


# Oldest first, by sleeve and pair.
type Lots = dict[str, dict[Pair, list[Lot]]]


class OpenLots:
    """What one trader has bought and not yet sold. Feed it the ledger in order."""

    def __init__(self, lots: Lots | None = None) -> None:
        """Start empty, or from `lots`, which it then keeps up to date."""
        self._lots = {} if lots is None else lots

    def apply(self, entry: Entry) -> list[RoundTrip]:
        """Take in an entry, and return the round trips that it closes. Only a sale closes any."""
        trips: list[RoundTrip] = []
        moving: list[Lot] = []
        for posting in entry.postings:
            if posting.pair is None or not posting.volume:
                continue
            lots = self._lots.setdefault(posting.sleeve, {}).setdefault(posting.pair, [])
            if posting.volume > 0:
                lots += moving or [Lot(entry.time, posting.volume, posting.cost + entry.fee)]
                lots.sort(key=lambda lot: lot.time)
                moving = []
            elif entry.kind is EntryKind.SELL:
                trips += _closed(_take(lots, -posting.volume), posting, posting.pair, entry.time)
            elif entry.kind is EntryKind.TRANSFER:
                moving = _take(lots, -posting.volume)
            else:
                _shrink(lots, -posting.volume)
        return trips


@dataclass(slots=True)
class TripTotals:
    """Sums over round trips. One that only breaks even is not a win."""

    count: int = 0
    wins: int = 0
    won: Decimal = ZERO
    lost: Decimal = ZERO
    won_share: float = 0
    lost_share: float = 0
    seconds: int = 0

    def add(self, trip: RoundTrip) -> None:
        """Count a round trip."""
        share = float(trip.profit / trip.paid) if trip.paid else 0
        self.count += 1
        self.seconds += trip.closed - trip.opened
        if trip.profit > 0:
            self.wins += 1
            self.won += trip.profit
            self.won_share += share
        else:
            self.lost += trip.profit
            self.lost_share += share


def _take(lots: list[Lot], volume: Decimal) -> list[Lot]:
    taken = []
    while lots and volume > 0:
        part, rest = lots[0].divide(volume)
        lots[:1] = [rest] if rest.volume else []
        taken.append(part)
        volume -= part.volume
    return taken


def _shrink(lots: list[Lot], volume: Decimal) -> None:
    """Take coins that left without a sale from all lots alike."""
    parts = split(volume, {place: lot.volume for place, lot in enumerate(lots)})
    rests = [lot.divide(parts[place])[1] for place, lot in enumerate(lots)]
    lots[:] = [rest for rest in rests if rest.volume]


def _closed(lots: list[Lot], sale: Posting, pair: Pair, time: int) -> list[RoundTrip]:
    received = split(sale.cash, {place: lot.volume for place, lot in enumerate(lots)})
    return [
        RoundTrip(sale.sleeve, pair, lot.time, time, lot.volume, lot.paid, received[place])
        for place, lot in enumerate(lots)
    ]
