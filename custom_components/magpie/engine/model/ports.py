"""The ports to venues and to storage. Clock, Model and Decider stand beside their values."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from .candles import Candle
from .ledger import Entry
from .market import Fees, Listing, Mids, OrderBook, Pair, Quote
from .orders import Order, OrderStatusReport
from .records import DiaryRow, Note, Record, Valuation

# Raises VenueRefusalError if an order must no longer be sent.
type LastCheck = Callable[[], None]


def no_check() -> None:
    """Let any order through."""


class Prices(Protocol):
    """A venue's public side. It cannot trade. Every call may raise VenueError."""

    fees: Fees

    @property
    def timeframes(self) -> Collection[int]:
        """The candle sizes that it serves, in seconds."""

    async def listings(self) -> Mapping[Pair, Listing]:
        """Return every pair that trades in the portfolio's currency."""

    async def quotes(self, pairs: Collection[Pair]) -> Mapping[Pair, Quote]:
        """Return current quotes, leaving out pairs that have none."""

    async def candles(self, pair: Pair, timeframe: int, since: int) -> Sequence[Candle]:
        """Return the finished candles that opened at or after `since`, as far as it has them."""

    async def order_book(self, pair: Pair) -> OrderBook:
        """Return the current book."""

    async def close(self) -> None:
        """Let go of connections."""


class Venue(Protocol):
    """Where orders go. VenueRefusalError means no; any other VenueError means unknown."""

    async def place(self, order: Order, check: LastCheck = no_check) -> OrderStatusReport:
        """Send an order, once. After any wait, and just before it leaves, call `check`."""

    async def look_up(self, order: Order) -> OrderStatusReport | None:
        """Return an order's state, or None only if it is certain that the order is not there."""

    async def cancel(self, order: Order) -> None:
        """Ask for a cancel. Only a later look-up tells what became of the order."""

    async def amend(self, order: Order) -> None:
        """Move a resting stop's trigger to `order.price`. Doing so twice is no error."""

    async def close(self) -> None:
        """Let go of connections."""


class Marks(Protocol):
    """The prices at which holdings are valued. Those of `stale` pairs are the last known."""

    @property
    def mids(self) -> Mids:
        """The last known price of each tracked pair."""

    @property
    def stale(self) -> Collection[Pair]:
        """The pairs that the last refresh left with an old price."""

    async def fresh_mids(self) -> Mids:
        """Fetch the prices again, and return them. If no pair has a fresh one, return none."""


@dataclass(frozen=True, slots=True)
class Saved:
    """What a portfolio needs from its journal to carry on.

    `entries` are those that a trader's checkpoint in `state` does not cover. `rows` holds each
    sleeve's latest rows, its latest row for a slot, and every row with an order in `orders`,
    which are those not yet final. All are oldest first.
    """

    entries: Sequence[Entry] = ()
    orders: Sequence[Order] = ()
    rows: Sequence[DiaryRow] = ()
    state: dict[str, dict[str, Any]] = field(default_factory=dict)
    valuation: Valuation | None = None
    last_row_id: int = 0


class Journal(Protocol):
    """Where the pipeline's records go. Every call may raise JournalError."""

    async def write(self, records: Sequence[Record]) -> None:
        """Store all of the records or none."""

    async def free_bytes(self) -> float:
        """Return how much room is left for records."""

    async def load(self) -> Saved:
        """Return what is needed to carry on."""

    async def candles(self, pair: Pair, timeframe: int, since: int) -> Sequence[Candle]:
        """Return archived candles that opened at or after `since`."""

    async def notes(self, kind: str, subject: str | None = None, since: int = 0) -> Sequence[Note]:
        """Return notes of one kind, oldest first."""

    async def orders(self, client_ids: Collection[str]) -> Mapping[str, Order]:
        """Return those of the named orders that are stored."""

    async def decisions_after(self, trader: str, sleeve: str, row_id: int) -> Sequence[DiaryRow]:
        """Return a page of a sleeve's decisions that follow a row, oldest first."""

    async def decisions_until(
        self, trader: str, sleeve: str, row_id: int, limit: int
    ) -> Sequence[DiaryRow]:
        """Return a sleeve's last decisions up to a row, oldest first."""
