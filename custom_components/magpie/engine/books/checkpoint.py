"""A copy of the books, so that a start need not replay the whole ledger.

It is only a cache: without it, the ledger gives the same books. If what `Books` keeps or how it
counts ever changes, so must the key.
"""

from collections import deque
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from ..core.ledger import Holding, SleeveBook
from ..core.ports import Saved
from ..core.records import State
from .books import Books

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
