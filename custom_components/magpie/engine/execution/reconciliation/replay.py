"""Plans how to bring old books up to date with the account, in the order of events."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import accumulate
from typing import NamedTuple

from ...accounting.books import Books
from ...accounting.entries import Shares, cost_of, fill_entry, skim_due, skim_postings, top_up_entry
from ...accounting.funding import Moment, withdrawal_of
from ...accounting.trader import Trader
from ...model.account import Asset, Movement, VenueOrder
from ...model.errors import RefusalError
from ...model.ledger import Entry, EntryKind, Posting
from ...model.market import Pair, coin_of
from ...model.money import ONE, ZERO
from ...model.orders import NO_FILL, Order, OrderType, Side
from ...model.outcomes import Origin
from ..booking import own_part
from ..events import REPLAYED
from ..gateway import tag
from .auditor import Audit
from .comparison import holdings_of
from .statement import ONE_ACT, OVERLAP, Amounts, OwnerBalances, added


class Step(NamedTuple):
    """An order, and the entries that book it. The last of them is its fill."""

    order: Order
    entries: Sequence[Entry]


class CashFlow(NamedTuple):
    """Cash that came into the books or, if negative, left them, and the coins that left.

    It is booked after `steps_before` steps, with the `owner`'s balances as they then stood.
    """

    time: int
    steps_before: int
    cash: Decimal
    coins: Mapping[Pair, Decimal]
    shares: Shares | None
    owner: OwnerBalances


class ReplayPlan(NamedTuple):
    """`holdings` and `owner` are how it ends. Only a rebuild has a `start`, the portfolio's.

    `booked` are the orders that the books knew, such as a stop, and so took in out of order.
    """

    steps: Sequence[Step]
    flows: Sequence[CashFlow]
    transferred: Decimal
    holdings: Amounts
    owner: OwnerBalances
    start: int | None
    booked: Sequence[VenueOrder]

    @property
    def topped_up(self) -> Decimal:
        """The cash that comes from what is unassigned."""
        return sum((flow.cash for flow in self.flows if flow.cash > 0), ZERO)

    def withdrawn(self, currency: str) -> Amounts:
        """Return what leaves the books because the owner took it."""
        coins = [(coin_of(pair), size) for flow in self.flows for pair, size in flow.coins.items()]
        return added({}, [*((currency, -min(ZERO, flow.cash)) for flow in self.flows), *coins])

    def most(self, asset: Asset, currency: str) -> Decimal:
        """Return the most that the owner can confirm. Coins are Magpie's only by its own buys."""
        spare = max(ZERO, self.owner.of(asset)) if asset == currency else ZERO
        return self.holdings.get(asset, ZERO) + spare


def plan_replay(
    brain: Trader, currency: str, audit: Audit, stored: OwnerBalances, *, sole: bool, transfer: bool
) -> ReplayPlan:
    """Book the unknown orders, and what the owner did between them, on a copy of the books.

    The venue knows nothing of skims or top-ups, so a sleeve may lack the cash for its own buy.
    With `transfer` the other sleeves give it, as far as they can. The rest is a top-up.
    """
    lines = [
        line
        for line in audit.statement.foreign
        if line.id not in stored.seen and line.time >= stored.since - OVERLAP
    ]
    start = None
    if stored.unassigned is None:
        start = int(stored.since + OVERLAP)
        earlier = [line for line in lines if line.time < start]
        lines = [line for line in lines if line.time >= start]
        opening = _unassigned_before(lines, audit, holdings_of(brain, currency))
        stored = replace(stored.past(earlier, 0), unassigned=opening)
    orders = [_as_order(brain, unknown_order) for unknown_order in audit.unknown_orders]
    orders.sort(key=lambda order: (not order.final, _time(order)))
    draft = _Draft(brain, currency, stored, orders, sole=sole, transfer=transfer)
    for order in orders:
        ended = (order.closed_at or order.placed_at) if order.final else float("inf")
        due = sum(line.time < ended for line in lines)
        draft.follow_owner(lines[:due])
        draft.book(order)
        lines = lines[due:]
    draft.follow_owner(lines)
    coins = ((coin_of(pair), volume) for pair, volume in draft.books.volumes.items())
    holdings = {currency: draft.books.cash, **dict(coins)}
    known = (
        order for order in audit.statement.orders.values() if order not in audit.unknown_orders
    )
    booked = [order for order in known if order.report.closed and order.report.fill.volume]
    return ReplayPlan(
        draft.steps, draft.flows, draft.transferred, holdings, draft.owner, start, booked
    )


def _unassigned_before(lines: Sequence[Movement], audit: Audit, books: Amounts) -> Amounts:
    """Work back from the balances to what was the owner's before these lines of theirs."""
    own = audit.statement.own
    unbooked = [
        line for order in audit.unknown_orders for line in own.get(order.client_id or "", ())
    ]
    since = [(line.asset, -line.change) for line in (*lines, *unbooked)]
    return added(audit.statement.balances, [*since, *((a, -held) for a, held in books.items())])


class _Draft:
    """A copy of the books and the owner's balances, and what has been booked on them so far."""

    def __init__(
        self,
        brain: Trader,
        currency: str,
        owner: OwnerBalances,
        orders: Sequence[Order],
        *,
        sole: bool,
        transfer: bool,
    ) -> None:
        self.books = brain.books.draft()
        self.owner = owner
        self.steps: list[Step] = []
        self.flows: list[CashFlow] = []
        self.transferred = ZERO
        self._brain = brain
        self._currency = currency
        self._orders = orders
        self._sole = sole
        self._transfer = transfer

    def book(self, order: Order) -> None:
        """Book the next order."""
        books, entries, fill = self.books, [], order.fill if order.final else NO_FILL
        if fill.volume and order.side is Side.SELL:
            entries = _gather_coins(books, order)
            # Two copies may have sold the same coins. The next comparison shows the rest.
            fill, _ = own_part(order, books[order.sleeve].volume(order.pair))
        elif fill.volume:
            entries = _gather_cash(books, self._brain, order) if self._transfer else []
            self.transferred += sum(entry.postings[1].cash for entry in entries)
            if short := _shortfall(books, order):
                self._pay_in(_time(order), short, {order.sleeve: ONE})
        if fill.volume:
            entries.append(fill_entry(books, order._replace(fill=fill), _time(order), REPLAYED))
            books.apply(entries[-1])
        self.steps.append(Step(order, entries))

    def follow_owner(self, lines: Sequence[Movement]) -> None:
        """Book what the owner's ledger lines meant for the books, one act at a time."""
        act: list[Movement] = []
        for line in lines:
            if act and line.time > act[0].time + ONE_ACT:
                self._follow_act(act)
                act = []
            act.append(line)
        if act:
            self._follow_act(act)

    def _follow_act(self, lines: Sequence[Movement]) -> None:
        currency, books, time = self._currency, self.books, int(lines[-1].time)
        owner = self.owner.following(lines, currency, 0).past(lines, 0)
        cash = min(owner.owed(currency), books.cash)
        coins = {
            pair: volume
            for pair in books.volumes
            if (volume := min(owner.owed(coin_of(pair)), self._never_sold(pair))) > 0
        }
        released = [(currency, cash), *((coin_of(pair), size) for pair, size in coins.items())]
        self.owner = replace(owner.moved(released), taken={}, withdrawn=ZERO)
        if cash or coins:
            entry, _ = withdrawal_of(books, self._shares, cash, coins, self._any_prices(time))
            books.apply(entry)
            self.flows.append(CashFlow(time, len(self.steps), -cash, coins, None, self.owner))
        self.owner = replace(self.owner, deposited=ZERO)
        if self._sole and (given := min(owner.deposited, self.owner.of(currency))) > 0:
            self._pay_in(time, given, self._shares)

    def _never_sold(self, pair: Pair) -> Decimal:
        """Return how much of a holding no later sale needs. What one does need was put back."""
        changes = (
            order.fill.volume if order.side is Side.BUY else -order.fill.volume
            for order in self._orders[len(self.steps) :]
            if order.final and order.pair == pair
        )
        return min(accumulate(changes, initial=self.books.volumes[pair]))

    def _pay_in(self, time: int, cash: Decimal, shares: Shares) -> None:
        books, mids = self.books, self._any_prices(time).mids
        books.apply(top_up_entry(books, cash, shares, mids, time))
        self.owner = self.owner.moved([(self._currency, -cash)])
        self.flows.append(CashFlow(time, len(self.steps), cash, {}, shares, self.owner))

    @property
    def _shares(self) -> Shares:
        return self._brain.strategy.shares

    def _any_prices(self, time: int) -> Moment:
        """Prices only value a flow, and the draft needs no more than its postings."""
        return Moment(time, dict.fromkeys(self.books.volumes, ONE))


def _as_order(brain: Trader, found: VenueOrder) -> Order:
    client_id, pair, side, kind, volume, price, placed_at, report = found
    if not (client_id and pair and kind):
        raise RefusalError("cannot_replay", order=report.venue_id)
    if not report.closed and kind is not OrderType.STOP:
        raise RefusalError("orders_working")
    shares = brain.strategy.shares
    named = (name for name in (*shares, *brain.books.sleeves) if client_id[8:16] == tag(name))
    sleeve = next(named, max(shares, key=shares.__getitem__))
    origin = Origin.STOP if kind is OrderType.STOP else Origin.DECISION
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
    books.apply(entry)
    return entry


def _gather_cash(books: Books, brain: Trader, order: Order) -> list[Entry]:
    """Take a buy's shortfall from the other sleeves: first as the skims that they owe."""
    vault, share, entries = brain.strategy.vault, brain.strategy.skim, []
    donors = [name for name in books.sleeves if name not in (order.sleeve, vault)]
    for name in donors if order.sleeve == vault and share else ():
        # Past prices are not known here, so a sleeve counts as worth what it has banked.
        due = skim_due(books[name], share, books[name].banked)
        if (part := min(_shortfall(books, order), due)) > 0:
            postings = skim_postings(name, order.sleeve, share, part)
            entries.append(_post(books, order, EntryKind.SKIM, *postings))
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
