"""Reads the account, holds the books against it, and books what needs nobody's consent."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...accounting.journal import JournalWriter, Transaction
from ...accounting.trader import PROFILE, Trader
from ...data.market import Market
from ...model.account import Account, VenueOrder
from ...model.errors import VenueError
from ...model.events import DriftBooked, EventBus
from ...model.ledger import Entry, EntryKind
from ...model.orders import Order, OrderType
from ...model.ports import Journal
from ...model.state import StateStore
from ...model.time import Clock
from ...risk.exits import NO_PLAN
from ...risk.halt import RESTORED_AT, STOPS_CHECKED
from ..exit_plans import ExitPlans, home_of
from ..stops import StopBook
from .comparison import Comparison, Difference, changes_of, compare, holdings_of
from .statement import (
    OVERLAP,
    OWNER_BALANCES,
    Amounts,
    OwnerBalances,
    Statement,
    added,
    read_balances,
)

# Seconds before each reading. A venue's ledger can be a moment behind its balances.
PAUSES = (0, 1, 3)


class Audit(NamedTuple):
    """What one reading found; see Comparison. Books that need a replay are not `compared`."""

    owner: OwnerBalances
    statement: Statement
    unknown_orders: Sequence[VenueOrder] = ()
    differences: Sequence[Difference] = ()
    pending: bool = False
    unsure: bool = False
    compared: bool = True


class Auditor:
    """Call it from one task at a time. Each method may raise VenueError and JournalError."""

    def __init__(
        self,
        account: Account,
        brain: Trader,
        currency: str,
        tag: str,
        stops: StopBook,
        plans: ExitPlans,
        market: Market,
        history: Journal,
        journal: JournalWriter,
        state: StateStore,
        events: EventBus,
        clock: Clock,
    ) -> None:
        self._account = account
        self._brain = brain
        self._currency = currency
        self._tag = tag
        self._stops = stops
        self._plans = plans
        self._market = market
        self._history = history
        self._journal = journal
        self._state = state
        self._events = events
        self._clock = clock

    @property
    def owner(self) -> OwnerBalances:
        """The owner's balances that are on disk."""
        if stored := self._state.of().get(OWNER_BALANCES):
            return stored
        return OwnerBalances(self._state.of(self._brain.id)[PROFILE].joined - OVERLAP)

    async def audit(self, last: Audit | None, *, trusting: bool) -> Audit | None:
        """Read the account. When `trusting`, stop with None at balances that are as expected."""
        before: Comparison | None = None
        for pause in PAUSES:
            if pause:
                await self._clock.sleep(pause)
            sleeves, owner = self._brain.books.sleeves, self.owner
            balances = await read_balances(self._account)
            if trusting and not pause and balances == self._expected(owner):
                return None
            statement = await Statement.read(self._account, balances, owner, self._tag)
            async with self._journal.transaction() as transaction:
                known = await self._history.orders({*statement.orders, *statement.own})
                if (unknown_orders := statement.unknown_orders(known)) or self._rebuilding:
                    return Audit(owner, statement, unknown_orders, compared=False)
                self._follow_raised_stops(statement)
                await self._follow_cancelled_stops(statement, known)
                # Something was booked meanwhile, which the statement may or may not have.
                if self._brain.books.sleeves is not sleeves:
                    continue
                mids, followed = self._market.mids, self._followed(owner, statement)
                found = compare(self._brain, self._currency, mids, followed, statement, known)
                seen_before = last and found.differences and found.differences == last.differences
                # A fill between two calls tears a statement, but not two in the same way.
                # A tear by a small line of the owner's would pass for rounding.
                doubtful = found.unsure or (found.drift and statement.foreign)
                if not doubtful or seen_before or (pause == PAUSES[-1] and found == before):
                    return await self._conclude(transaction, found, owner, statement)
                before = found
        raise VenueError("The balances kept changing while they were being read.")

    @property
    def _rebuilding(self) -> bool:
        """Whether the books know nothing yet but from when to read the venue's records."""
        return OWNER_BALANCES in self._state.of() and self.owner.unassigned is None

    def _followed(self, owner: OwnerBalances, statement: Statement) -> OwnerBalances:
        restored_at = self._state.of().get(RESTORED_AT) or 0
        owner = owner.following(statement.foreign, self._currency, restored_at)
        # The first balances already hold every earlier line, also one that shows up late.
        owner = replace(owner, since=max(owner.since, statement.opened_at))
        return owner.past(statement.lines, statement.latest)

    def _follow_raised_stops(self, statement: Statement) -> None:
        """Take over levels that were raised after a backup, so that none is lowered again."""
        stops = self._stops
        for stop in stops.of(self._brain):
            if (found := statement.orders.get(stop.client_id)) and found.price > stop.price:
                stops.adopt(self._brain, stop._replace(price=found.price))

    async def _follow_cancelled_stops(
        self, statement: Statement, known: Mapping[str, Order]
    ) -> None:
        """After a restore, keep a stop cancelled if that is the last that its position saw."""
        state, brain = self._state.of(), self._brain
        if state.get(STOPS_CHECKED) == (restored_at := state.get(RESTORED_AT)):
            return
        latest = {
            home_of(brain, known[key].sleeve, known[key].pair): order
            for key, order in sorted(statement.orders.items(), key=lambda item: _ending(item[1]))
            if order.kind is OrderType.STOP or order.report.fill.volume
        }
        plans = self._plans
        changed = {
            at: plans.of(brain).get(at, NO_PLAN)._replace(level=order.price, cancelled=True)
            for at, order in latest.items()
            if order.report.closed and not order.report.fill.volume
            if brain.books[at.sleeve].volume(at.pair)
        }
        checked = STOPS_CHECKED.record(restored_at)
        await self._journal.write(checked, *plans.record(brain, changed))
        plans.of(brain).update(changed)

    def _expected(self, owner: OwnerBalances) -> Amounts:
        return added(holdings_of(self._brain, self._currency), (owner.unassigned or {}).items())

    async def _conclude(
        self,
        transaction: Transaction,
        found: Comparison,
        before: OwnerBalances,
        statement: Statement,
    ) -> Audit:
        """Store the owner's balances, unless the new lines will be needed to explain something."""
        audit = Audit(found.owner, statement, (), found.differences, found.pending, found.unsure)
        if found.pending or found.differences or found.owner == before:
            return audit._replace(owner=replace(found.owner, drift=before.drift))
        books, now = self._brain.books, int(self._clock.now())
        if found.drift:
            entry = Entry(books.trader, now, EntryKind.DRIFT, found.drift, note="As settled.")
            await transaction.post((books, entry), also=(found.owner.record,))
            amounts = added({}, changes_of(found.drift, self._currency))
            self._events.emit(DriftBooked(amounts))
        else:
            await self._journal.write(found.owner.record)
        return audit


def _ending(order: VenueOrder) -> tuple[bool, float, bool]:
    """Sort by when it ended, those that rest last. A stop follows the buy that it protects."""
    return not order.report.closed, order.report.closed_at or 0, order.kind is OrderType.STOP
