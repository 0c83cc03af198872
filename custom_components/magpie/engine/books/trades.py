"""Entries for fills, and for the skim that follows a banked profit."""

from decimal import Decimal

from ..core.ledger import Entry, EntryKind, Holding, Posting
from ..core.market import Mids
from ..core.money import ZERO, round_down
from ..core.orders import Order, Side
from .books import Books, OverdraftError

SMALLEST_SKIM = Decimal("0.50")


def cost_of(holding: Holding, volume: Decimal) -> Decimal:
    """Return the part of a holding's cost that goes with `volume` of it."""
    if volume == holding.volume:
        return holding.cost
    return round_down(holding.cost * volume / holding.volume)


def fill_entry(books: Books, order: Order, time: int, reason: str = "") -> Entry:
    """Book what the venue settled for an order. Its id lets it be booked only once."""
    volume, cost, fee = order.fill
    if order.side is Side.BUY:
        kind = EntryKind.BUY
        posting = Posting(order.sleeve, -cost - fee, ZERO, order.pair, volume, cost)
    else:
        if (holding := books[order.sleeve].holdings.get(order.pair)) is None:
            raise OverdraftError(f"{order.sleeve} holds no {order.pair}")
        kind, reason = EntryKind.SELL, ""
        basis = cost_of(holding, volume)
        posting = Posting(order.sleeve, cost - fee, ZERO, order.pair, -volume, -basis)
    return Entry(books.trader, time, kind, (posting,), fee, ref=order.client_id, note=reason)


def skim_entry(
    books: Books, sleeve: str, vault: str, share: Decimal, mids: Mids, time: int
) -> Entry | None:
    """Move a share of a sleeve's banked profit to the vault, if there is enough of it."""
    book = books[sleeve]
    if sleeve == vault or (value := book.value(mids)) is None:
        return None
    profit = min(book.banked, value) - book.mark
    skim = round_down(min(share * profit, book.cash))
    if skim < SMALLEST_SKIM:
        return None
    postings = Posting(sleeve, -skim, round_down(skim / share) - skim), Posting(vault, skim, skim)
    return Entry(books.trader, time, EntryKind.SKIM, postings)
