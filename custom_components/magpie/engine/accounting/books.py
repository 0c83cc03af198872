"""One trader's balances, as they follow from its ledger, and their checkpoint."""

from collections import deque
from collections.abc import Iterable, Mapping
from copy import deepcopy
from decimal import Decimal
from typing import Any

from ..model.ledger import Entry, EntryKind, Holding, Posting, SleeveBook
from ..model.market import Mids, Pair
from ..model.money import ONE, ZERO
from ..model.ports import Saved
from ..model.records import State
from ..model.time import DAY

EMPTY = SleeveBook()


class OverdraftError(ValueError):
    """An entry would take more cash or coins from a sleeve than it has."""


class Books:
    """Balances and running totals. They change only through `apply`."""

    def __init__(self, trader: str, entries: Iterable[Entry] = ()) -> None:
        self.trader = trader
        self.entries = 0
        self.sleeves: dict[str, SleeveBook] = {}
        self.fees = ZERO
        self.skimmed: dict[str, Decimal] = {}
        self.buys = 0
        self.sells = 0
        self.funded = ZERO
        # Rises with every top-up, also with two in one second.
        self.funded_at = 0
        self.last_sale: dict[Pair, int] = {}
        # Time and cash spent, for the buys up to two days before the last.
        self.recent_buys: deque[tuple[int, Decimal]] = deque()
        # Cash flows buy and sell units, as in a fund, so a unit's value is time-weighted.
        self.units = ZERO
        self.growth_at_last_flow = ONE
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

    def after(self, entry: Entry) -> dict[str, SleeveBook]:
        """Return the sleeves as an entry would leave them, or raise OverdraftError."""
        sleeves = self.sleeves.copy()
        for posting in entry.postings:
            sleeves[posting.sleeve] = _posted(sleeves.get(posting.sleeve, EMPTY), posting, entry)
        return sleeves

    def apply(self, entry: Entry) -> None:
        """Take in an entry that the journal has accepted."""
        self.sleeves = self.after(entry)
        self.entries += 1
        self.fees += entry.fee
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

    def draft(self) -> Books:
        """Return a copy on which entries can be tried."""
        # The sleeves are replaced and never changed, so they can be shared.
        return deepcopy(self, {id(self.sleeves): self.sleeves})


def _posted(book: SleeveBook, posting: Posting, entry: Entry) -> SleeveBook:
    cash = book.cash + posting.cash
    if cash < 0:
        raise OverdraftError(f"{posting.sleeve} would be left with {cash} in cash")
    if (pair := posting.pair) is None:
        return SleeveBook(cash, book.mark + posting.mark, book.holdings)
    holdings = dict(book.holdings)
    old = holdings.get(pair) or Holding(ZERO, ZERO, entry.time, entry.note)
    volume = old.volume + posting.volume
    if volume < 0:
        raise OverdraftError(f"{posting.sleeve} would be left with {volume} {pair}")
    if volume:
        reason = entry.note if entry.kind is EntryKind.BUY else old.reason
        holdings[pair] = Holding(volume, old.cost + posting.cost, old.since, reason)
    else:
        holdings.pop(pair, None)
    return SleeveBook(cash, book.mark + posting.mark, holdings)


CHECKPOINT = "books_1"
CHECKPOINT_EVERY = 100

_AMOUNTS = ("fees", "funded", "units", "growth_at_last_flow")
_WHOLE = ("entries", "buys", "sells", "funded_at")


def checkpoint(books: Books) -> State:
    """Return the record of the books as they stand."""
    value = {
        **{name: getattr(books, name) for name in (*_AMOUNTS, *_WHOLE)},
        "sleeves": {
            name: (cash, mark, dict(holdings))
            for name, (cash, mark, holdings) in books.sleeves.items()
        },
        "skimmed": dict(books.skimmed),
        "last_sale": dict(books.last_sale),
        "recent_buys": list(books.recent_buys),
    }
    return State(books.trader, CHECKPOINT, value)


def entries_covered(state: Mapping[str, Any]) -> int:
    """Return how many of a trader's entries are in the checkpoint among its stored state."""
    return int(state[CHECKPOINT]["entries"]) if CHECKPOINT in state else 0


def saved_books(trader: str, saved: Saved) -> Books:
    """Return a trader's books: its checkpoint, and the entries since."""
    books = Books(trader)
    if stored := saved.state.get(trader, {}).get(CHECKPOINT):
        _restore(books, stored)
    for entry in saved.entries:
        if entry.trader == trader:
            books.apply(entry)
    return books


def _restore(books: Books, stored: Mapping[str, Any]) -> None:
    for name in _AMOUNTS:
        setattr(books, name, Decimal(stored[name]))
    for name in _WHOLE:
        setattr(books, name, stored[name])
    books.sleeves = {name: _sleeve(*book) for name, book in stored["sleeves"].items()}
    books.skimmed = {name: Decimal(amount) for name, amount in stored["skimmed"].items()}
    books.last_sale = dict(stored["last_sale"])
    books.recent_buys = deque((time, Decimal(spent)) for time, spent in stored["recent_buys"])


def _sleeve(cash: str, mark: str, holdings: Mapping[str, Any]) -> SleeveBook:
    held = {
        pair: Holding(Decimal(volume), Decimal(cost), since, reason)
        for pair, (volume, cost, since, reason) in holdings.items()
    }
    return SleeveBook(Decimal(cash), Decimal(mark), held)
