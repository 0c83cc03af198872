"""Closed trades: pairs sales with the buys before them, first in, first out, within each sleeve."""

from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from operator import attrgetter
from typing import NamedTuple

from ..model.ledger import Entry, EntryKind, Posting, RoundTrip
from ..model.market import Pair
from ..model.money import ZERO, round_down, split
from ..model.outcomes import Origin
from ..model.records import DiaryRow
from ..model.status import OpenBuy, SleeveResults

# Of each sleeve's round trips, this many stay in memory.
LATEST_TRIPS = 10
# Where a sale's row keeps its profit.
PROFIT = "profit"


class Lot(NamedTuple):
    """Coins that were bought together. `paid` includes `fee`."""

    time: int
    volume: Decimal
    paid: Decimal
    fee: Decimal = ZERO
    reason: str = ""

    def part(self, volume: Decimal) -> Lot:
        """Return up to `volume` of the lot."""
        if volume >= self.volume:
            return self
        paid, fee = (round_down(whole * volume / self.volume) for whole in (self.paid, self.fee))
        return Lot(self.time, volume, paid, fee, self.reason)

    def without(self, part: Lot) -> Lot:
        """Return what is left when a part has gone."""
        left = self.volume - part.volume, self.paid - part.paid, self.fee - part.fee
        return Lot(self.time, *left, self.reason)


@dataclass(slots=True)
class TripTotals:
    """Sums over round trips. One that only breaks even is not a win."""

    count: int = 0
    wins: int = 0
    won: Decimal = ZERO
    lost: Decimal = ZERO
    fees: Decimal = ZERO
    won_share: float = 0
    lost_share: float = 0
    seconds: int = 0

    def __add__(self, other: TripTotals) -> TripTotals:
        return TripTotals(*(getattr(self, name) + getattr(other, name) for name in self.__slots__))

    @property
    def profit(self) -> Decimal:
        """What they made after all fees."""
        return self.won + self.lost

    def add(self, trip: RoundTrip) -> None:
        """Count a round trip."""
        profit, share = trip.profit, trip.gain or 0
        self.count += 1
        self.fees += trip.fees
        self.seconds += trip.closed - trip.opened
        if profit > 0:
            self.wins += 1
            self.won += profit
            self.won_share += share
        else:
            self.lost += profit
            self.lost_share += share


class TripGroup(NamedTuple):
    """The round trips of one coin in one sleeve that ended in the same way."""

    sleeve: str
    pair: Pair
    origin: Origin
    totals: TripTotals


@dataclass(slots=True)
class TradeBook:
    """What one trader has bought and not yet sold, and what it has closed.

    `lots` and `latest` are by sleeve, and oldest first. Feed it the ledger in order.
    """

    lots: dict[str, dict[Pair, list[Lot]]] = field(default_factory=dict)
    latest: dict[str, list[RoundTrip]] = field(default_factory=dict)
    groups: list[TripGroup] = field(default_factory=list)

    def copy(self) -> TradeBook:
        """Return a book that later entries to this one leave as it is."""
        return TradeBook(
            {
                sleeve: {pair: lots.copy() for pair, lots in held.items()}
                for sleeve, held in self.lots.items()
            },
            self.latest.copy(),
            [group._replace(totals=group.totals + TripTotals()) for group in self.groups],
        )

    @property
    def open_lots(self) -> int:
        """How many buys are not yet sold in full."""
        return sum(len(lots) for held in self.lots.values() for lots in held.values())

    @property
    def totals(self) -> TripTotals:
        """The sums over all round trips."""
        return sum((group.totals for group in self.groups), TripTotals())

    def totals_by(self, key: Callable[[TripGroup], str]) -> dict[str, TripTotals]:
        """Return the sums for each value of a key, the most profitable first."""
        sums = defaultdict[str, TripTotals](TripTotals)
        for group in self.groups:
            sums[key(group)] += group.totals
        return dict(sorted(sums.items(), key=lambda item: (-item[1].profit, item[0])))

    def results(self, sleeve: str) -> SleeveResults:
        """Return what one sleeve has made and paid in fees, and what it has open."""
        own = (group.totals for group in self.groups if group.sleeve == sleeve)
        totals, held = sum(own, TripTotals()), self.lots.get(sleeve, {})
        fees = sum((lot.fee for lots in held.values() for lot in lots), totals.fees)
        buys = {
            pair: [OpenBuy(lot.time, lot.paid, lot.reason) for lot in lots]
            for pair, lots in held.items()
        }
        return SleeveResults(fees, totals.profit, self.latest.get(sleeve, ()), buys)

    def closed_by(self, entry: Entry) -> list[RoundTrip]:
        """Return the round trips that an entry would close. Only a sale closes any."""
        sale = entry.postings[0]
        if entry.kind is not EntryKind.SELL or not (pair := sale.pair):
            return []
        sold = _oldest(self._lots(sale.sleeve, pair), -sale.volume)
        if len(sold) == 1:
            return [_trip(entry, pair, sold[0], sale.cash, entry.fee)]
        volumes = {place: lot.volume for place, lot in enumerate(sold)}
        received, fees = split(sale.cash, volumes), split(entry.fee, volumes)
        return [_trip(entry, pair, lot, received[at], fees[at]) for at, lot in enumerate(sold)]

    def profit_of(self, sale: Entry) -> Decimal:
        """Return the profit of the round trips that a sale would close."""
        sleeve, cash, _, pair, volume, _ = sale.postings[0]
        for lot in _oldest(self._lots(sleeve, pair or ""), -volume):
            cash -= lot.paid
        return cash

    def apply(self, entry: Entry, closed: list[RoundTrip]) -> None:
        """Take in an entry, with the round trips that it closes."""
        if closed:
            self._count(closed)
        moving: list[Lot] = []
        for posting in entry.postings:
            if posting.pair is None or not posting.volume:
                continue
            lots = self._lots(posting.sleeve, posting.pair)
            if posting.volume > 0:
                _add(lots, moving, entry, posting)
                moving = []
            elif entry.kind in (EntryKind.SELL, EntryKind.TRANSFER):
                moving = _take(lots, -posting.volume)
            else:
                _shrink(lots, -posting.volume)

    def _lots(self, sleeve: str, pair: Pair) -> list[Lot]:
        return self.lots.setdefault(sleeve, {}).setdefault(pair, [])

    def _count(self, trips: list[RoundTrip]) -> None:
        key = sleeve, _, _ = trips[0].sleeve, trips[0].pair, trips[0].origin
        for group in self.groups:
            if group[:3] == key:
                break
        else:
            self.groups.append(group := TripGroup(*key, TripTotals()))
        for trip in trips:
            group.totals.add(trip)
        self.latest[sleeve] = [*self.latest.get(sleeve, ()), *trips][-LATEST_TRIPS:]


def sale_profit(row: DiaryRow) -> Decimal | None:
    """Return what a row's sale made after the fees of its buys and its own, if the row says."""
    profit = row.detail.get(PROFIT) if row.detail else None
    return None if profit is None else Decimal(profit)


def _oldest(lots: Iterable[Lot], volume: Decimal) -> list[Lot]:
    parts = []
    for lot in lots:
        parts.append(lot.part(volume))
        if (volume := volume - lot.volume) <= ZERO:
            break
    return parts


def _take(lots: list[Lot], volume: Decimal) -> list[Lot]:
    if taken := _oldest(lots, volume):
        last = lots[len(taken) - 1]
        lots[: len(taken)] = [] if last is taken[-1] else [last.without(taken[-1])]
    return taken


def _add(lots: list[Lot], moving: list[Lot], entry: Entry, posting: Posting) -> None:
    if entry.kind is EntryKind.DRIFT and lots:
        # The venue's rounding is no trade of its own.
        last = lots[-1]
        lots[-1] = last._replace(volume=last.volume + posting.volume, paid=last.paid + posting.cost)
        return
    paid = posting.cost + entry.fee
    for lot in moving or [Lot(entry.time, posting.volume, paid, entry.fee, entry.note)]:
        insort(lots, lot, key=_BOUGHT_AT)


def _shrink(lots: list[Lot], volume: Decimal) -> None:
    """Take coins that left without a sale from all lots alike."""
    parts = split(volume, {place: lot.volume for place, lot in enumerate(lots)})
    rests = [lot.without(lot.part(parts[place])) for place, lot in enumerate(lots)]
    lots[:] = [rest for rest in rests if rest.volume]


def _trip(sale: Entry, pair: Pair, lot: Lot, received: Decimal, fee: Decimal) -> RoundTrip:
    return RoundTrip(
        sale.trader,
        sale.postings[0].sleeve,
        pair,
        lot.time,
        sale.time,
        lot.volume,
        lot.paid,
        received,
        lot.fee,
        fee,
        sale.origin,
        lot.reason,
        sale.note,
        sale.ref,
    )


_BOUGHT_AT = attrgetter("time")
