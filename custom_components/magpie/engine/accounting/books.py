"""One trader's balances, as they follow from its ledger, and their checkpoint."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from ..model.ledger import Entry, EntryKind, Holding, Posting, RoundTrip, SleeveBook
from ..model.market import Mids, Pair
from ..model.money import ONE, ZERO
from ..model.ports import Saved
from ..model.state import Memory, StateKey
from ..model.time import DAY, HOUR, misdated
from .round_trips import TradeBook

EMPTY = SleeveBook()
CHECKPOINT_EVERY = 100
_MANY_LOTS = 500
# The period of a fee budget, and of the present pace of fees.
FEE_PERIOD = 30 * DAY


class OverdraftError(ValueError):
    """An entry would take more cash or coins from a sleeve than it has."""


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """The books after their first `entries` entries. It is only a cache of the ledger."""

    entries: int
    sleeves: dict[str, SleeveBook]
    fees: Decimal
    skimmed: dict[str, Decimal]
    buys: int
    sells: int
    funded: Decimal
    funded_at: int
    last_sale: dict[Pair, int]
    recent_buys: list[tuple[int, Decimal]]
    hourly_fees: list[tuple[int, Decimal]]
    units: Decimal
    growth_at_last_flow: Decimal
    trades: TradeBook


# A new field needs a new name, so that the books are rebuilt from the ledger.
CHECKPOINT = StateKey("books_3", Checkpoint)
_UNFUNDED = Checkpoint(0, {}, ZERO, {}, 0, 0, ZERO, 0, {}, [], [], ZERO, ONE, TradeBook())


@dataclass(slots=True)
class Effect:
    """What an entry does to the books: the sleeves after it, and the trades that it closes."""

    entry: Entry
    sleeves: dict[str, SleeveBook]
    closed: list[RoundTrip]


class Books:
    """Balances and running totals. They change only through `commit`."""

    def __init__(
        self, trader: str, entries: Iterable[Entry] = (), start: Checkpoint = _UNFUNDED
    ) -> None:
        self.trader = trader
        self.entries = start.entries
        self.sleeves = dict(start.sleeves)
        self.fees = start.fees
        self.skimmed = dict(start.skimmed)
        self.buys = start.buys
        self.sells = start.sells
        self.funded = start.funded
        # Rises with every top-up, also with two in one second.
        self.funded_at = start.funded_at
        self.last_sale = dict(start.last_sale)
        # Time and cash spent, for the buys up to two days before the last.
        self.recent_buys = deque(start.recent_buys)
        # The time of each hour's last fee, and that hour's fees. They are dropped by count, so
        # that a trade under a wrong clock does not make the real ones look old.
        self._hourly_fees = deque(start.hourly_fees, (FEE_PERIOD + DAY) // HOUR)
        # Cash flows buy and sell units, as in a fund, so a unit's value is time-weighted.
        self.units = start.units
        self.growth_at_last_flow = start.growth_at_last_flow
        self.trades = start.trades.copy()
        for entry in entries:
            self.apply(entry)

    def __getitem__(self, sleeve: str) -> SleeveBook:
        return self.sleeves.get(sleeve, EMPTY)

    @property
    def cash(self) -> Decimal:
        """The cash in all sleeves."""
        return sum((book.cash for book in self.sleeves.values()), ZERO)

    @property
    def volumes(self) -> dict[Pair, Decimal]:
        """The coins in all sleeves."""
        total: dict[Pair, Decimal] = {}
        for book in self.sleeves.values():
            for pair, holding in book.holdings.items():
                total[pair] = total.get(pair, ZERO) + holding.volume
        return total

    @property
    def checkpoint_due(self) -> bool:
        """Whether to store a checkpoint now. One holds every open lot, so many make it rarer."""
        if self.entries % CHECKPOINT_EVERY:
            return False
        doublings = (self.trades.open_lots // _MANY_LOTS).bit_length()
        return self.entries % (CHECKPOINT_EVERY << doublings) == 0

    def equity(self, mids: Mids) -> Decimal | None:
        """Return the market value of all sleeves, or None if a holding has no price."""
        total = ZERO
        for book in self.sleeves.values():
            if (value := book.value(mids)) is None:
                return None
            total += value
        return total

    def growth(self, equity: Decimal) -> Decimal:
        """Return what 1 invested at the start is worth, whatever was paid in or out since."""
        return equity / self.units if self.units else self.growth_at_last_flow

    def recent_fees(self, now: float) -> list[tuple[int, Decimal]]:
        """Return the times and amounts of the fees that were paid within FEE_PERIOD."""
        return [
            (time, fee)
            for time, fee in self._hourly_fees
            if time > now - FEE_PERIOD and not misdated(time, now)
        ]

    def monthly_fees(self, now: float) -> Decimal:
        """Return the sum of the fees that were paid within FEE_PERIOD."""
        return sum((fee for _, fee in self.recent_fees(now)), ZERO)

    def effect(self, entry: Entry) -> Effect:
        """Return what an entry would do to the books as they are now, or raise OverdraftError."""
        sleeves = self.sleeves.copy()
        for posting in entry.postings:
            sleeves[posting.sleeve] = _posted(sleeves.get(posting.sleeve, EMPTY), posting, entry)
        return Effect(entry, sleeves, self.trades.closed_by(entry))

    def apply(self, entry: Entry) -> list[RoundTrip]:
        """Take in an entry, and return the trades that it closed."""
        self.commit(effect := self.effect(entry))
        return effect.closed

    def commit(self, effect: Effect) -> None:
        """Take in an entry's effect. No other entry may have come since it was worked out."""
        entry, self.sleeves = effect.entry, effect.sleeves
        self.trades.apply(entry, effect.closed)
        self.entries += 1
        if entry.fee:
            self._add_fee(entry.time, entry.fee)
        first = entry.postings[0]
        if entry.kind is EntryKind.BUY:
            self.buys += 1
            self.recent_buys.append((entry.time, -first.cash))
            while self.recent_buys[0][0] < entry.time - 2 * DAY:
                self.recent_buys.popleft()
        elif entry.kind is EntryKind.SELL and first.pair:
            self.sells += 1
            self.last_sale[first.pair] = entry.time
        elif entry.kind is EntryKind.SKIM:
            self.skimmed[first.sleeve] = self.skimmed.get(first.sleeve, ZERO) - first.cash
        elif entry.kind is EntryKind.TOP_UP:
            self.funded_at = max(entry.time, self.funded_at + 1)
        if entry.flow:
            # A buy's flow is only the cost of investing a top-up, which stays paid in.
            if entry.kind is not EntryKind.BUY:
                self.funded += entry.flow.amount
            self.growth_at_last_flow = entry.flow.growth
            emptied = not any(book.cash or book.holdings for book in self.sleeves.values())
            self.units = ZERO if emptied else self.units + entry.flow.amount / entry.flow.growth

    def _add_fee(self, time: int, fee: Decimal) -> None:
        self.fees += fee
        if self._hourly_fees and self._hourly_fees[-1][0] // HOUR == time // HOUR:
            fee += self._hourly_fees.pop()[1]
        self._hourly_fees.append((time, fee))

    def draft(self) -> Books:
        """Return a copy on which entries can be tried."""
        return Books(self.trader, start=self.checkpoint())

    def checkpoint(self) -> Checkpoint:
        """Return the books as they stand."""
        return Checkpoint(
            entries=self.entries,
            sleeves=dict(self.sleeves),
            fees=self.fees,
            skimmed=dict(self.skimmed),
            buys=self.buys,
            sells=self.sells,
            funded=self.funded,
            funded_at=self.funded_at,
            last_sale=dict(self.last_sale),
            recent_buys=list(self.recent_buys),
            hourly_fees=list(self._hourly_fees),
            units=self.units,
            growth_at_last_flow=self.growth_at_last_flow,
            trades=self.trades.copy(),
        )


def stored_checkpoint(state: Mapping[str, Any]) -> Checkpoint:
    """Return the checkpoint among a trader's stored state, or that of empty books."""
    return Memory(state).get(CHECKPOINT) or _UNFUNDED


def checkpointed_entries(state: Mapping[str, Any]) -> int:
    """Return how many entries that checkpoint covers, without decoding its many lots."""
    return int(state.get(CHECKPOINT.name, {}).get("entries", 0))


def saved_books(trader: str, saved: Saved) -> Books:
    """Return a trader's books: its checkpoint, and the entries since."""
    entries = (entry for entry in saved.entries if entry.trader == trader)
    return Books(trader, entries, stored_checkpoint(saved.state.get(trader, {})))


def _posted(book: SleeveBook, posting: Posting, entry: Entry) -> SleeveBook:
    cash = book.cash + posting.cash
    if cash < ZERO:
        raise OverdraftError(f"{posting.sleeve} would be left with {cash} in cash")
    if (pair := posting.pair) is None:
        return SleeveBook(cash, book.mark + posting.mark, book.holdings)
    holdings = dict(book.holdings)
    old = holdings.get(pair) or Holding(ZERO, ZERO, entry.time, entry.note)
    volume = old.volume + posting.volume
    if volume < ZERO:
        raise OverdraftError(f"{posting.sleeve} would be left with {volume} {pair}")
    if volume:
        reason = entry.note if entry.kind is EntryKind.BUY else old.reason
        holdings[pair] = Holding(volume, old.cost + posting.cost, old.since, reason)
    else:
        holdings.pop(pair, None)
    return SleeveBook(cash, book.mark + posting.mark, holdings)
