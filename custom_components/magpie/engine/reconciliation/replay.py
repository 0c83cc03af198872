"""Takes orders of ours that the database does not know into the books."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from ..books.books import Books
from ..books.trades import cost_of, fill_entry
from ..core.account import VenueOrder
from ..core.errors import RefusalError
from ..core.ledger import Entry, EntryKind, Posting
from ..core.money import ZERO, round_down
from ..core.orders import NO_FILL, Kind, Order, Side
from ..core.outcomes import Origin, Outcome
from ..core.records import Row
from ..risk.plan import Plan as ExitPlan
from ..trading.execution.booking import own_part
from ..trading.execution.broker import tag
from ..trading.execution.plans import Position, home_of
from ..trading.portfolio import Portfolio
from ..trading.state.trader import Trader
from .tally import Tally

REPLAYED = "Replayed from the venue's records."


class Step(NamedTuple):
    """An order, and the entries that book it. The last of them is its fill."""

    order: Order
    entries: Sequence[Entry]


class Plan(NamedTuple):
    """`top_ups` is by sleeve, and is booked before the steps."""

    steps: Sequence[Step]
    top_ups: dict[str, Decimal]
    transferred: Decimal

    @property
    def topped_up(self) -> Decimal:
        """The cash that comes from what is unassigned."""
        return sum(self.top_ups.values(), ZERO)


def plan_replay(brain: Trader, strangers: Sequence[VenueOrder], *, transfer: bool) -> Plan:
    """Book the orders on a copy of the books, in the order in which they ended.

    The venue knows nothing of skims or top-ups, so a sleeve may lack the cash for its own buy.
    With `transfer` the other sleeves give it, as far as they can. The rest is a top-up.
    """
    books = Books(brain.id)
    books.sleeves = brain.books.sleeves
    steps, top_ups, transferred = [], dict[str, Decimal](), ZERO
    orders = [_as_order(brain, stranger) for stranger in strangers]
    for order in sorted(orders, key=lambda order: (not order.final, _time(order))):
        entries, fill = [], order.fill if order.final else NO_FILL
        if fill.volume and order.side is Side.SELL:
            entries = _gather_coins(books, order)
            # Two copies may have sold the same coins. The next comparison shows the rest.
            fill, _ = own_part(order, books[order.sleeve].volume(order.pair))
        elif fill.volume:
            entries = _gather_cash(books, brain, order) if transfer else []
            transferred += sum(entry.postings[1].cash for entry in entries)
            if short := _shortfall(books, order):
                top_ups[order.sleeve] = top_ups.get(order.sleeve, ZERO) + short
                _post(books, order, EntryKind.TOP_UP, Posting(order.sleeve, short, short))
        if fill.volume:
            entries.append(fill_entry(books, order._replace(fill=fill), _time(order), REPLAYED))
            books.sleeves = books.after(entries[-1])
        steps.append(Step(order, entries))
    return Plan(steps, top_ups, transferred)


async def book_replay(portfolio: Portfolio, plan: Plan, tally: Tally) -> None:
    """Carry out a plan. Cut short anywhere, it leaves books from which a new plan finishes it."""
    if cash := plan.topped_up:
        # It may have been a deposit, which must then not be topped up a second time.
        tally = replace(tally, deposited=tally.deposited - cash)
        tally = tally.moved([(portfolio.setup.currency, -cash)])
        await portfolio.funding.pay_in(cash, [tally.record], plan.top_ups)
    async with portfolio.keeper.lock:
        for order, entries in plan.steps:
            await _book_step(portfolio, order, entries)


async def _book_step(portfolio: Portfolio, order: Order, entries: Sequence[Entry]) -> None:
    keeper, brain, plans = portfolio.keeper, portfolio.brain, portfolio.stops.plans
    for cover in entries[:-1]:
        await keeper.post((brain.books, cover))
    changed = _exits_after(portfolio, order) if entries or not order.final else {}
    exits = plans.record(brain, changed)
    if entries:
        row = _told(keeper.new_row(brain.id, order.sleeve, entries[-1].time), order)
        booked = order._replace(row_id=row.id)
        await keeper.post((brain.books, entries[-1]), also=(booked, row, *exits))
        brain.note(row)
        portfolio.universe.apply()
    else:
        await keeper.write(order, *exits)
    plans.of(brain).update(changed)
    if not order.final:
        portfolio.stops.adopt(brain, order)


def _exits_after(portfolio: Portfolio, order: Order) -> dict[Position, ExitPlan]:
    """Bring a position's exits along, or those of the backup would sell what was bought since."""
    brain, plans = portfolio.brain, portfolio.stops.plans
    position = home_of(brain, order.sleeve, order.pair)
    exits = plans.of(brain).get(position, ExitPlan())
    if not order.final:
        return {position: exits._replace(level=order.price, cancelled=False)}
    if order.side is Side.BUY:
        listing = portfolio.market.listings.get(order.pair)
        return {Position(order.sleeve, order.pair): plans.carried_over(brain, order, listing)}
    # The venue does not know why it was sold. At a gain it may have been the partial take-profit.
    holding = brain.books[order.sleeve].holdings[order.pair]
    gained = order.fill.price * holding.volume > holding.cost
    return {position: exits._replace(profit_taken=True)} if gained else {}


def _told(row: Row, order: Order) -> Row:
    row.outcome, row.origin, row.message = Outcome.TRADED, order.origin, REPLAYED
    row.side, row.pair, row.fill = order.side, order.pair, order.fill
    return row


def _as_order(brain: Trader, found: VenueOrder) -> Order:
    client_id, pair, side, kind, volume, price, placed_at, report = found
    if not (client_id and pair and kind):
        raise RefusalError("cannot_replay", order=report.venue_id)
    if not report.closed and kind is not Kind.STOP:
        raise RefusalError("orders_working")
    shares = brain.strategy.shares
    named = (name for name in (*shares, *brain.books.sleeves) if client_id[8:16] == tag(name))
    sleeve = next(named, max(shares, key=shares.__getitem__))
    origin = Origin.STOP if kind is Kind.STOP else Origin.DECISION
    order = Order(
        client_id, brain.id, sleeve, pair, side, kind, volume, price, placed_at, origin=origin
    )
    return order.reported(report)


def _time(order: Order) -> int:
    return int(order.closed_at or order.placed_at)


def _shortfall(books: Books, order: Order) -> Decimal:
    return max(ZERO, order.fill.cost + order.fill.fee - books[order.sleeve].cash)


def _post(books: Books, order: Order, kind: EntryKind, *postings: Posting) -> Entry:
    entry = Entry(books.trader, _time(order), kind, postings, note=REPLAYED)
    books.sleeves = books.after(entry)
    return entry


def _gather_cash(books: Books, brain: Trader, order: Order) -> list[Entry]:
    """Take a buy's shortfall from the other sleeves: first as the skims that they owe."""
    vault, share, entries = brain.strategy.vault, brain.strategy.skim, []
    donors = [name for name in books.sleeves if name not in (order.sleeve, vault)]
    for name in donors if order.sleeve == vault and share else ():
        owed = round_down(share * (books[name].banked - books[name].mark))
        if (part := min(_shortfall(books, order), books[name].cash, owed)) > 0:
            given = Posting(name, -part, round_down(part / share) - part)
            taken = Posting(order.sleeve, part, part)
            entries.append(_post(books, order, EntryKind.SKIM, given, taken))
    for name in sorted(donors, key=lambda name: -books[name].cash):
        if part := min(_shortfall(books, order), books[name].cash):
            given, taken = Posting(name, -part, -part), Posting(order.sleeve, part, part)
            entries.append(_post(books, order, EntryKind.TRANSFER, given, taken))
    return entries


def _gather_coins(books: Books, order: Order) -> list[Entry]:
    """Take what a sale needs from the other sleeves, where it was before they were changed."""
    pair, entries = order.pair, []
    for name, book in books.sleeves.items():
        lacking = order.fill.volume - books[order.sleeve].volume(pair)
        if name != order.sleeve and (part := min(lacking, book.volume(pair))) > 0:
            cost = cost_of(book.holdings[pair], part)
            given = Posting(name, ZERO, -cost, pair, -part, -cost)
            taken = Posting(order.sleeve, ZERO, cost, pair, part, cost)
            entries.append(_post(books, order, EntryKind.TRANSFER, given, taken))
    return entries
