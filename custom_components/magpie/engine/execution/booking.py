"""Books a fill, also one that came out larger than its sleeve."""

from decimal import Decimal

from ..accounting.books import Books
from ..accounting.entries import fill_entry, flow
from ..accounting.journal import JournalWriter
from ..accounting.trader import Role, Trader
from ..model.ledger import Entry, EntryKind, Posting
from ..model.market import Mids
from ..model.money import ZERO, plain, round_down
from ..model.orders import Fill, Order, Side
from ..model.outcomes import Cause
from ..model.records import DiaryRow, Record


async def book_fill(
    journal: JournalWriter, trader: Trader, order: Order, row: DiaryRow, mids: Mids, *also: Record
) -> None:
    """Store a final order, its entry and its row together. Hold the journal's lock."""
    books, time = trader.books, int(order.closed_at or journal.clock.now())
    fill, remark = own_part(order, books[order.sleeve].volume(order.pair))
    if not fill.volume:
        await journal.write(order, *also)
        return
    own = order if fill is order.fill else order._replace(fill=fill)
    entry = fill_entry(books, own, time, row.reason)
    if trader.config.role is Role.HODLER and _topped_up(books):
        entry = as_funding(books, entry, mids)
    if (short := -books[order.sleeve].cash - entry.postings[0].cash) > 0:
        cover = _cover(trader, order.sleeve, short, mids, time)
        remark = cover.note
        await journal.post((books, cover))
    filled = row.copy()
    filled.fill = row.fill.plus(fill) if row.fill else fill
    filled.detail = {**(row.detail or {}), "overrun": remark} if remark else row.detail
    # A row that said the order was unknown has no outcome again, so that a crash before its last
    # word leaves it to be finished.
    filled.outcome = None if row.cause is Cause.ORDER_UNKNOWN else row.outcome
    filled.message = with_overrun(filled)
    await journal.post((books, entry), also=(order, filled, *also))
    row.fill, row.detail, row.message = filled.fill, filled.detail, filled.message


def as_funding(books: Books, buy: Entry, mids: Mids) -> Entry:
    """Charge what it costs to invest a top-up to that top-up, so that the return stays as it is.

    The money before it has paid for its own purchase, and would otherwise pay a second time.
    """
    (posting,) = buy.postings
    if (mid := mids.get(posting.pair or "")) is None or books.equity(mids) is None:
        return buy
    return buy._replace(flow=flow(books, posting.cash + posting.volume * mid, mids))


def _topped_up(books: Books) -> bool:
    held = (holding for book in books.sleeves.values() for holding in book.holdings.values())
    return any(holding.since < books.funded_at for holding in held)


def with_overrun(row: DiaryRow) -> str:
    """Return a row's message, with what there is to say about a fill that did not fit."""
    remark = row.detail.get("overrun", "") if row.detail else ""
    return row.message if remark in row.message else f"{row.message} {remark}".strip()


def own_part(order: Order, held: Decimal) -> tuple[Fill, str]:
    """Leave out of a sale the coins that were not the sleeve's, with what they fetched."""
    volume, cost, fee = order.fill
    if order.side is Side.BUY or volume <= held:
        return order.fill, ""
    own = Fill(held, round_down(cost * held / volume), round_down(fee * held / volume))
    return own, f"The venue sold {plain(volume - held)} more than the sleeve held."


def _cover(trader: Trader, sleeve: str, short: Decimal, mids: Mids, time: int) -> Entry:
    """Bring cash from the other sleeves, the vault last. The rest was the owner's, paid in."""
    books, shares = trader.books, trader.strategy.shares
    postings, sources, left = [Posting(sleeve, short, short)], [], short
    for name in sorted(books.sleeves, key=lambda name: not shares.get(name)):
        if name != sleeve and (part := min(left, books[name].cash)):
            postings.append(Posting(name, -part, -part))
            sources.append(name)
            left -= part
    inflow = None
    if left:
        sources.append("the account's other cash")
        inflow = None if books.equity(mids) is None else flow(books, left, mids)
    note = (
        f"The venue settled {plain(short)} more than the sleeve had, "
        f"which came from {' and '.join(sources)}."
    )
    return Entry(books.trader, time, EntryKind.DRIFT, tuple(postings), ZERO, inflow, note=note)
