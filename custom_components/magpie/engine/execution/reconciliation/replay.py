"""Brings books that are older than the account up to date, in the order of events."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import accumulate
from typing import NamedTuple

from ...accounting.books import Books
from ...accounting.entries import Shares, cost_of, fill_entry, top_up_entry
from ...accounting.funding import Funding, Moment, withdrawal_of
from ...accounting.journal import JournalWriter, Transaction
from ...accounting.trader import Role, Trader
from ...accounting.valuation import Valuer
from ...data.market import Market
from ...data.universe import Universe
from ...model.account import Asset, Movement, VenueOrder
from ...model.errors import RefusalError
from ...model.ledger import Entry, EntryKind, Posting
from ...model.market import Mids, Pair, coin_of
from ...model.money import CENT, ONE, ZERO, plain, round_down
from ...model.orders import NO_FILL, Fill, Order, OrderType, Side
from ...model.outcomes import Origin
from ...model.time import Clock
from ...risk.exits import ExitPlan
from ..booking import as_funding, own_part
from ..events import REPLAYED, OrderDiary, OrderReplayed
from ..exit_plans import ExitPlans, Position, home_of
from ..gateway import tag
from ..stops import StopBook
from .auditor import Audit
from .comparison import holdings_of
from .past_prices import PastPrices
from .statement import ONE_ACT, OVERLAP, Amounts, OwnerBalances, added


class Step(NamedTuple):
    """An order, and the entries that book it. The last of them is its fill."""

    order: Order
    entries: Sequence[Entry]


class CashFlow(NamedTuple):
    """Cash that came into the books or, if negative, left them, and the coins that left.

    It is booked after `steps_before` steps, together with the `tally` as it then stood.
    """

    time: int
    steps_before: int
    cash: Decimal
    coins: Mapping[Pair, Decimal]
    shares: Shares | None
    tally: OwnerBalances


class ReplayPlan(NamedTuple):
    """`holdings` and `tally` are how it ends. Only a rebuild has a `start`, the portfolio's.

    `booked` are the orders that the books knew, such as a stop, and so took in out of turn.
    """

    steps: Sequence[Step]
    flows: Sequence[CashFlow]
    transferred: Decimal
    holdings: Amounts
    tally: OwnerBalances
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
        spare = max(ZERO, self.tally.of(asset)) if asset == currency else ZERO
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
        draft.steps, draft.flows, draft.transferred, holdings, draft.tally, start, booked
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
    """A copy of the books and the tally, and what has been booked on them so far."""

    def __init__(
        self,
        brain: Trader,
        currency: str,
        tally: OwnerBalances,
        orders: Sequence[Order],
        *,
        sole: bool,
        transfer: bool,
    ) -> None:
        self.books = brain.books.draft()
        self.tally = tally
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
        tally = self.tally.following(lines, currency, 0).past(lines, 0)
        cash = min(tally.owed(currency), books.cash)
        coins = {
            pair: volume
            for pair in books.volumes
            if (volume := min(tally.owed(coin_of(pair)), self._never_sold(pair))) > 0
        }
        released = [(currency, cash), *((coin_of(pair), size) for pair, size in coins.items())]
        self.tally = replace(tally.moved(released), taken={}, withdrawn=ZERO)
        if cash or coins:
            entry, _ = withdrawal_of(books, self._shares, cash, coins, self._any_prices(time))
            books.apply(entry)
            self.flows.append(CashFlow(time, len(self.steps), -cash, coins, None, self.tally))
        self.tally = replace(self.tally, deposited=ZERO)
        if self._sole and (given := min(tally.deposited, self.tally.of(currency))) > 0:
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
        self.tally = self.tally.moved([(self._currency, -cash)])
        self.flows.append(CashFlow(time, len(self.steps), cash, {}, shares, self.tally))

    @property
    def _shares(self) -> Shares:
        return self._brain.strategy.shares

    def _any_prices(self, time: int) -> Moment:
        """Prices only value a flow, and the draft needs no more than its postings."""
        return Moment(time, dict.fromkeys(self.books.volumes, ONE))


def _gained_since(time: int, orders: Sequence[VenueOrder], mids: Mids) -> Decimal:
    """Return what the fills after a time add to the equity, at the prices of that time."""
    gained = ZERO
    for order in orders:
        volume, cost, fee = order.report.fill
        if int(order.report.closed_at or 0) > time and (mid := mids.get(order.pair or "")):
            over = cost - volume * mid
            gained += (over if order.side is Side.SELL else -over) - fee
    return gained


class ReplayBooker:
    """Books a replay's plan."""

    def __init__(
        self,
        traders: Sequence[Trader],
        currency: str,
        funding: Funding,
        valuer: Valuer,
        plans: ExitPlans,
        stops: StopBook,
        diary: OrderDiary,
        universe: Universe,
        market: Market,
        journal: JournalWriter,
        clock: Clock,
    ) -> None:
        """Take the traders, the brain first."""
        self._traders = traders
        self._currency = currency
        self._funding = funding
        self._valuer = valuer
        self._plans = plans
        self._stops = stops
        self._diary = diary
        self._universe = universe
        self._market = market
        self._journal = journal
        self._clock = clock
        self._brain = traders[0]

    async def book(self, plan: ReplayPlan, confirmed: Amounts) -> None:
        """Book a plan. Cut short anywhere, it leaves books from which a new plan finishes it."""
        currency, journal, funding = self._currency, self._journal, self._funding
        for asset, amount in confirmed.items():
            if not 0 <= amount <= (most := plan.most(asset, currency)):
                raise RefusalError("more_than_possible", asset=asset, most=plain(most))
        past = PastPrices()
        if times := [*filter(None, [plan.start]), *(flow.time for flow in plan.flows)]:
            past = await PastPrices.read(
                self._market, (step.order for step in plan.steps), min(times), self._clock.now()
            )
        if plan.start:
            await self._invest_hodler(Moment(plan.start, past.at(plan.start)))
        booked = 0
        for flow in plan.flows:
            await self._book_steps(plan.steps[booked : flow.steps_before])
            booked, mids = flow.steps_before, past.at(flow.time)
            then = Moment(flow.time, mids, _gained_since(flow.time, plan.booked, mids))
            if flow.cash > 0:
                await funding.pay_in(flow.cash, [flow.tally.record], flow.shares, then)
                await self._invest_hodler(then)
            else:
                await funding.pay_out(-flow.cash, flow.coins, [flow.tally.record], then)
        await self._book_steps(plan.steps[booked:])
        if plan.start:
            await self._valuer.restart_arms(self._market.mids)
        await journal.write(plan.tally.record)
        await self._book_corrections(plan, confirmed)

    async def _book_corrections(self, plan: ReplayPlan, confirmed: Amounts) -> None:
        """Book the releases and top-ups of which only the owner knows."""
        currency, tally = self._currency, plan.tally
        changes = {
            asset: amount - plan.holdings.get(asset, 0) for asset, amount in confirmed.items()
        }
        if less := {asset: -change for asset, change in changes.items() if change < 0}:
            tally, cash = tally.moved(less.items()), less.pop(currency, ZERO)
            coins = {f"{coin}/{currency}": volume for coin, volume in less.items()}
            await self._funding.pay_out(cash, coins, [tally.record])
        if (more := changes.get(currency, ZERO)) > 0:
            await self._funding.pay_in(more, [tally.moved([(currency, -more)]).record])

    async def _invest_hodler(self, then: Moment) -> None:
        """Have the hodler spend its cash when it got it, or it would lag the brain unfairly."""
        fee = self._market.prices.fees.taker
        hodler = next(t for t in self._traders if t.config.role is Role.HODLER)
        books, (sleeve,) = hodler.books, hodler.strategy.shares
        pairs = [pair for pair in self._universe.pairs_of(hodler) if pair in then.mids]
        async with self._journal.transaction() as transaction:
            if hodler.parent_orders or books.cash < CENT or not pairs:
                return
            cost, first = round_down(books.cash / len(pairs) / (1 + fee)), not books.volumes
            for pair in pairs:
                price = then.mids[pair]
                fill = Fill(round_down(cost / price), cost, round_down(cost * fee))
                terms = (
                    hodler.id,
                    sleeve,
                    pair,
                    Side.BUY,
                    OrderType.MARKET,
                    fill.volume,
                    price,
                    then.time,
                )
                order = Order("", *terms, fill=fill)
                entry = fill_entry(books, order, then.time, REPLAYED)._replace(ref=None)
                row = self._diary.row_for(OrderReplayed(order, then.time, books.funded_at))
                entry = entry if first else as_funding(books, entry, then.mids)
                await transaction.post((books, entry), also=(row,))
                self._diary.note(row)

    async def _book_steps(self, steps: Sequence[Step]) -> None:
        async with self._journal.transaction() as transaction:
            for order, entries in steps:
                await self._book_step(transaction, order, entries)

    async def _book_step(
        self, transaction: Transaction, order: Order, entries: Sequence[Entry]
    ) -> None:
        journal, brain, plans = self._journal, self._brain, self._plans
        for cover in entries[:-1]:
            await transaction.post((brain.books, cover))
        changed = self._exits_after(order) if entries or not order.final else {}
        exits = plans.record(brain, changed)
        if entries:
            row = self._diary.row_for(OrderReplayed(order, entries[-1].time))
            booked = order._replace(row_id=row.id)
            await transaction.post((brain.books, entries[-1]), also=(booked, row, *exits))
            self._diary.note(row)
            self._universe.apply()
        else:
            await journal.write(order, *exits)
        plans.of(brain).update(changed)
        if not order.final:
            self._stops.adopt(brain, order)

    def _exits_after(self, order: Order) -> dict[Position, ExitPlan]:
        """Bring a position's exits along, or the backup's would sell what was bought since."""
        brain, plans = self._brain, self._plans
        position = home_of(brain, order.sleeve, order.pair)
        exits = plans.of(brain).get(position, ExitPlan())
        if not order.final:
            return {position: exits._replace(level=order.price, cancelled=False)}
        if order.side is Side.BUY:
            listing = self._market.listings.get(order.pair)
            return {Position(order.sleeve, order.pair): plans.carried_over(brain, order, listing)}
        # The venue does not know why it was sold. A gain may have been the partial take-profit.
        holding = brain.books[order.sleeve].holdings[order.pair]
        gained = order.fill.price * holding.volume > holding.cost
        return {position: exits._replace(profit_taken=True)} if gained else {}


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
