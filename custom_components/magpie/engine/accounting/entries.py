"""Pure functions that make ledger entries: fills, skims, and cash that enters or leaves."""

from collections.abc import Mapping
from decimal import Decimal

from ..model.errors import RefusalError
from ..model.ledger import Entry, EntryKind, Flow, Holding, Posting, SleeveBook
from ..model.market import Mids
from ..model.money import ONE, ZERO, plain, round_down, split
from ..model.orders import Order, Side
from ..model.outcomes import Origin
from .books import Books, OverdraftError

SMALLEST_SKIM = Decimal("0.50")

# By sleeve. The vault is the one with a share of 0.
type Shares = Mapping[str, Decimal]


def cost_of(holding: Holding, volume: Decimal) -> Decimal:
    """Return the part of a holding's cost that goes with `volume` of it."""
    if volume == holding.volume:
        return holding.cost
    return round_down(holding.cost * volume / holding.volume)


def fill_entry(books: Books, order: Order, time: int, reason: str = "") -> Entry:
    """Book what the venue settled for an order. Its id lets it be booked only once."""
    volume, cost, fee = order.fill
    if order.side is Side.BUY:
        kind, origin = EntryKind.BUY, Origin.DECISION
        posting = Posting(order.sleeve, -cost - fee, ZERO, order.pair, volume, cost)
    else:
        if (holding := books[order.sleeve].holdings.get(order.pair)) is None:
            raise OverdraftError(f"{order.sleeve} holds no {order.pair}")
        kind, origin = EntryKind.SELL, order.origin
        basis = cost_of(holding, volume)
        posting = Posting(order.sleeve, cost - fee, ZERO, order.pair, -volume, -basis)
    return Entry(books.trader, time, kind, (posting,), fee, None, order.client_id, reason, origin)


def skim_entry(
    books: Books, sleeve: str, vault: str, share: Decimal, mids: Mids, time: int
) -> Entry | None:
    """Move a share of a sleeve's banked profit to the vault, if there is enough of it."""
    book = books[sleeve]
    if sleeve == vault or (value := book.value(mids)) is None:
        return None
    if (skim := skim_due(book, share, value)) < SMALLEST_SKIM:
        return None
    return Entry(books.trader, time, EntryKind.SKIM, skim_postings(sleeve, vault, share, skim))


def skim_due(book: SleeveBook, share: Decimal, value: Decimal) -> Decimal:
    """Return the share of a sleeve's banked profit that its value and its cash can cover."""
    return round_down(min(share * (min(book.banked, value) - book.mark), book.cash))


def skim_postings(sleeve: str, vault: str, share: Decimal, skim: Decimal) -> tuple[Posting, ...]:
    """Move a skim to the vault, and raise the sleeve's mark by the profit that stays in it."""
    return Posting(sleeve, -skim, round_down(skim / share) - skim), Posting(vault, skim, skim)


def top_up_entry(books: Books, amount: Decimal, shares: Shares, mids: Mids, time: int) -> Entry:
    """Split new cash by the sleeves' shares. Each mark rises by what its sleeve gets."""
    postings = tuple(Posting(name, part, part) for name, part in split(amount, shares).items())
    return Entry(books.trader, time, EntryKind.TOP_UP, postings, flow=flow(books, amount, mids))


def withdrawal_entry(books: Books, amount: Decimal, shares: Shares, mids: Mids, time: int) -> Entry:
    """Take cash from the sleeves pro rata, and from the vault last."""
    if amount > books.cash:
        raise RefusalError("not_enough_cash", cash=plain(books.cash))
    cash = {name: book.cash for name, book in books.sleeves.items()}
    working = {name: held for name, held in cash.items() if shares.get(name)}
    vaults = {name: held for name, held in cash.items() if name not in working}
    from_working = min(amount, sum(working.values(), ZERO))
    parts = split(from_working, working) | split(amount - from_working, vaults)
    postings = tuple(Posting(name, -part, -part) for name, part in parts.items() if part)
    outflow = flow(books, -amount, mids)
    return Entry(books.trader, time, EntryKind.WITHDRAWAL, postings, flow=outflow)


def shrink_entry(books: Books, share: Decimal, mids: Mids, time: int) -> Entry:
    """Take the same share of an arm's cash, coins, costs and marks, with no fee."""

    def part_of(amount: Decimal) -> Decimal:
        return amount if share == ONE else round_down(amount * share)

    postings = []
    for name, book in books.sleeves.items():
        postings.append(Posting(name, -part_of(book.cash), -part_of(book.mark)))
        for pair, holding in book.holdings.items():
            volume = part_of(holding.volume)
            postings.append(Posting(name, ZERO, ZERO, pair, -volume, -cost_of(holding, volume)))
    growth = flow(books, ZERO, mids).growth
    value = sum((p.cash + (p.volume * mids[p.pair] if p.pair else 0) for p in postings), ZERO)
    outflow = Flow(value, growth)
    return Entry(books.trader, time, EntryKind.WITHDRAWAL, tuple(postings), flow=outflow)


def regroup_entry(books: Books, shares: Shares, time: int) -> Entry:
    """Fit the books to a new set of sleeves, so that nothing is stranded in one that has gone.

    Cash outside the vault is split anew by the shares. Coins of a sleeve that has gone move to
    the largest one. Marks move with both, so no profit appears or disappears.
    """
    heir = max(shares, key=shares.__getitem__)
    postings = []
    pooled = ZERO
    for name, book in books.sleeves.items():
        if shares.get(name) == 0:
            continue
        pooled += book.cash
        postings.append(Posting(name, -book.cash, -book.cash))
        if name not in shares:
            rest = book.mark - book.cash
            postings += Posting(name, ZERO, -rest), Posting(heir, ZERO, rest)
            for pair, (volume, cost, _, _) in book.holdings.items():
                postings.append(Posting(name, ZERO, ZERO, pair, -volume, -cost))
                postings.append(Posting(heir, ZERO, ZERO, pair, volume, cost))
    postings += (Posting(name, part, part) for name, part in split(pooled, shares).items())
    note = "Moved here when the sleeves changed."
    return Entry(books.trader, time, EntryKind.TRANSFER, tuple(postings), note=note)


def flow(books: Books, amount: Decimal, mids: Mids) -> Flow:
    """Price a cash flow, so that it leaves the time-weighted return as it is."""
    if (equity := books.equity(mids)) is None:
        raise RefusalError("no_prices")
    return Flow(amount, books.growth(equity))
