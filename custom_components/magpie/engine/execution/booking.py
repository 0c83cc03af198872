"""Books a fill, also one that came out larger than its sleeve."""

from decimal import Decimal

from ..accounting.books import Books
from ..accounting.entries import fill_entry, flow
from ..accounting.journal import Transaction
from ..accounting.trader import Role, Trader
from ..data.market import Market
from ..model.ledger import Entry, EntryKind, Posting
from ..model.market import Mids
from ..model.money import ZERO, plain, round_down
from ..model.orders import Fill, Order, Side
from ..model.records import DiaryRow, Record
from ..model.time import Clock
from .events import OrderDiary, OrderSettled


class FillBooker:
    """The only place where a fill becomes a ledger entry."""

    def __init__(self, diary: OrderDiary, market: Market, clock: Clock) -> None:
        self._diary = diary
        self._market = market
        self._clock = clock

    async def book(
        self, transaction: Transaction, trader: Trader, order: Order, row: DiaryRow, *also: Record
    ) -> DiaryRow:
        """Store a final order, its entry and its row together, and return the row."""
        books, time = trader.books, int(order.closed_at or self._clock.now())
        fill, overrun = own_part(order, books[order.sleeve].volume(order.pair))
        if not fill.volume:
            await transaction.post(also=(order, *also))
            return row
        own = order if fill is order.fill else order._replace(fill=fill)
        entry = fill_entry(books, own, time, row.reason)
        if trader.config.role is Role.HODLER and _topped_up(books):
            entry = as_funding(books, entry, self._market.mids)
        if (short := -books[order.sleeve].cash - entry.postings[0].cash) > 0:
            cover = _cover(trader, order.sleeve, short, self._market.mids, time)
            overrun = cover.note
            await transaction.post((books, cover))
        profit = books.trades.profit_of(entry) if order.side is Side.SELL else None
        row = self._diary.row_for(OrderSettled(row, fill, overrun, profit))
        await transaction.post((books, entry), also=(order, row, *also))
        return row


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
