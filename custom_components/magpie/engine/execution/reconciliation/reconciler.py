"""Brings the books in line with the account: deposits, withdrawals, differences and replays."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ...accounting.funding import Funding
from ...accounting.journal import JournalWriter
from ...accounting.trader import Trader
from ...model.errors import RefusalError, VenueError
from ...model.events import EventBus, OrdersReplayed
from ...model.market import coin_of
from ...model.money import ZERO
from ...model.time import DAY
from ...risk.halt import RestoreCheck
from ..engine import ExecutionEngine
from ..exit_plans import home_of
from ..monitor import PositionMonitor
from ..stops import StopManager
from .comparison import Difference
from .guard import AccountGuard
from .replay import ReplayPlan, plan_replay
from .replay_booker import ReplayBooker
from .statement import Amounts, OwnerBalances

TRUST_AT_WATCH = DAY


class Reconciler:
    """Books what the guard has found. With `sole`, deposits become top-ups."""

    def __init__(
        self,
        guard: AccountGuard,
        booker: ReplayBooker,
        funding: Funding,
        execution: ExecutionEngine,
        stops: StopManager,
        monitor: PositionMonitor,
        restore: RestoreCheck,
        brain: Trader,
        currency: str,
        journal: JournalWriter,
        events: EventBus,
        *,
        sole: bool,
    ) -> None:
        self._guard = guard
        self._booker = booker
        self._funding = funding
        self._execution = execution
        self._stops = stops
        self._monitor = monitor
        self._restore = restore
        self._brain = brain
        self._currency = currency
        self._journal = journal
        self._events = events
        self._sole = sole
        self.findings = guard.findings

    async def reconcile(self) -> None:
        """Book our own fills, check the key, and read everything. Raises VenueError."""
        await self._book_fills()
        async with self._guard.lock:
            self._guard.forget_key()
            await self._guard.read(0)
            await self._follow_cash()
        await self._lift_stops_on_owners_coins()
        await self._monitor.protect()

    async def accept(self, shown: Sequence[Difference], *, make_good: bool = False) -> None:
        """Make the books agree with the venue, if the differences are still those `shown`.

        With `make_good`, what is unassigned replaces what the owner took, as far as it goes.
        """
        await self._book_fills()
        async with self._guard.lock:
            await self._guard.read(0)
            audit = self.findings.sound_audit()
            if audit.pending or self._brain.parent_orders:
                raise RefusalError("orders_working")
            if not audit.differences:
                return
            if tuple(audit.differences) != tuple(shown):
                raise RefusalError("account_changed")
            differences = [each.made_good() if make_good else each for each in shown]
            await self._book_differences(audit.owner, differences)
            await self._read_again()
        await self._monitor.protect()

    async def plan_replay(self, *, transfer: bool) -> ReplayPlan:
        """Say what `replay` would book."""
        await self._book_fills()
        async with self._guard.lock:
            await self._guard.read(0)
            return self._plan(transfer=transfer)

    async def replay(
        self, shown: ReplayPlan, confirmed: Amounts | None = None, *, transfer: bool
    ) -> None:
        """Bring the books up to date as `shown`, and let the user resume.

        `confirmed` has the owner's word on each asset of which Magpie has another amount.
        """
        await self._book_fills()
        async with self._guard.lock:
            await self._guard.read(0)
            if self._brain.parent_orders:
                raise RefusalError("orders_working")
            plan = self._plan(transfer=transfer)
            if plan != shown:
                raise RefusalError("account_changed")
            await self._booker.book(plan, confirmed or {})
            await self._restore.confirm()
            if plan.steps:
                self._events.emit(OrdersReplayed(len(plan.steps)))
            await self._read_again()
        await self._monitor.protect()

    def _plan(self, *, transfer: bool) -> ReplayPlan:
        if (audit := self.findings.audit) is None:
            raise RefusalError("unreconciled")
        owner = self._guard.owner
        return plan_replay(
            self._brain, self._currency, audit, owner, sole=self._sole, transfer=transfer
        )

    async def watch(self) -> None:
        """Read the account if it has changed, and book deposits and withdrawals."""
        with suppress(VenueError):
            async with self._guard.lock:
                await self._guard.read(TRUST_AT_WATCH)
                await self._follow_cash()
        await self._lift_stops_on_owners_coins()

    async def _lift_stops_on_owners_coins(self) -> None:
        """Cancel the stops on a coin that is short, if they could sell the owner's in its place."""
        brain, stops = self._brain, self._stops
        at_risk = {
            each.asset
            for each in self.findings.differences
            if each.taken and each.missing and each.owners
        }
        for stop in stops.of(brain):
            if coin_of(stop.pair) in at_risk:
                await stops.cancel_for_sale(brain, home_of(brain, stop.sleeve, stop.pair))

    async def _read_again(self) -> None:
        """Read the account after a repair. If that fails the repair is still done."""
        self.findings.set_audit(None)
        with suppress(VenueError):
            await self._guard.read(0)
            await self._follow_cash()

    async def _follow_cash(self) -> None:
        audit = self.findings.audit
        if audit is None or not audit.compared or audit.differences or audit.pending:
            return
        # Orders in flight or missing prices only put it off until the next watch.
        with suppress(RefusalError):
            await self._book_cash_flows(self._guard.owner)
            self.findings.set_audit(audit._replace(owner=self._guard.owner))

    async def _book_fills(self) -> None:
        await self._execution.recover(self._brain)
        await self._stops.refresh(self._brain)

    async def _book_cash_flows(self, owner: OwnerBalances) -> None:
        """Book the withdrawals that reached into the books, and with `sole` the deposits."""
        currency = self._currency
        spare, followed = owner.of(currency), replace(owner, deposited=ZERO, withdrawn=ZERO)
        taken = min(owner.withdrawn, owner.owed(currency), self._brain.books.cash)
        given = min(owner.deposited, spare) if self._sole else ZERO
        if taken > 0:
            # A deposit that came after it is booked at the next watch.
            followed = replace(followed.released(currency, taken), deposited=owner.deposited)
            await self._funding.pay_out(taken, {}, [followed.record])
        elif given > 0:
            await self._funding.pay_in(given, [followed.moved([(currency, -given)]).record])
        elif followed != owner:
            await self._journal.write(followed.record)

    async def _book_differences(
        self, owner: OwnerBalances, differences: Sequence[Difference]
    ) -> None:
        """Take the venue's word. What is missing leaves the books, and a surplus is the owner's."""
        currency = self._currency
        owner = owner.moved(
            (each.asset, each.venue - (each.books - each.missing) - each.unassigned)
            for each in differences
        )
        for each in differences:
            owner = owner.forgiven(each.asset)
        missing = {each.asset: each.missing for each in differences if each.missing}
        if not missing:
            await self._journal.write(owner.record)
            return
        cash = missing.pop(currency, ZERO)
        coins = {f"{coin}/{currency}": volume for coin, volume in missing.items()}
        await self._funding.pay_out(cash, coins, [owner.record])
