"""Checks the account at each watch and before each order, and says what may be sent."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from decimal import Decimal

from ...accounting.trader import ParentOrder
from ...adapters.sqlite.database import Database
from ...adapters.sqlite.files import RESTORED_AT
from ...model.account import Account, Balance, Key
from ...model.errors import RefusalError, VenueError
from ...model.events import Activity
from ...model.market import Pair, coin_of
from ...model.money import ZERO, plain, round_down
from ...model.outcomes import Denial
from ...model.records import PORTFOLIO, Record, State
from ...model.time import DAY, MINUTE, within
from ...trading.loop import Portfolio
from ..exit_plans import home_of
from .auditor import Audit, Auditor
from .comparison import ROUNDING, Difference
from .guard import CONFIRMED, Findings
from .preflight import expiry_problems, key_faults
from .replay import ReplayPlan, book_replay, plan_replay
from .statement import Amounts, OwnerBalances


def assigned(
    stored: OwnerBalances, audit: Audit, currency: str, amount: Decimal, held: Decimal
) -> OwnerBalances:
    """Return the tally after a top-up, or a release if `amount` is negative, or refuse it.

    `held` is the cash that the owner's own open orders have reserved.
    """
    if audit.unknown_orders or audit.differences or stored.unassigned is None:
        raise RefusalError("unreconciled")
    spare = max(ZERO, audit.tally.of(currency) - max(ZERO, held))
    if amount > spare:
        raise RefusalError("not_enough_unassigned", cash=plain(round_down(spare, ROUNDING)))
    # A deposit that is topped up by hand must not be topped up again by itself.
    claimed = max(ZERO, min(amount, audit.tally.deposited))
    tally = stored.moved([(currency, -amount)]).forgiven(currency, max(ZERO, -amount))
    return replace(tally, deposited=stored.deposited - claimed)


async def follow_cash(portfolio: Portfolio, tally: OwnerBalances, *, sole: bool) -> None:
    """Book the withdrawals that reached into the books, and with `sole` the deposits."""
    currency = portfolio.setup.currency
    spare, followed = tally.of(currency), replace(tally, deposited=ZERO, withdrawn=ZERO)
    taken = min(tally.withdrawn, tally.owed(currency), portfolio.brain.books.cash)
    given = min(tally.deposited, spare) if sole else ZERO
    if taken > 0:
        # A deposit that came after it is booked at the next watch.
        followed = replace(followed.released(currency, taken), deposited=tally.deposited)
        await portfolio.funding.pay_out(taken, {}, [followed.record])
    elif given > 0:
        await portfolio.funding.pay_in(given, [followed.moved([(currency, -given)]).record])
    elif followed != tally:
        await portfolio.journal.write(followed.record)


async def accept(
    portfolio: Portfolio, tally: OwnerBalances, differences: Sequence[Difference]
) -> None:
    """Take the venue's word. What is missing leaves the books, and a surplus is the owner's."""
    currency = portfolio.setup.currency
    tally = tally.moved(
        (each.asset, each.venue - (each.books - each.missing) - each.unassigned)
        for each in differences
    )
    for each in differences:
        tally = tally.forgiven(each.asset)
    missing = {each.asset: each.missing for each in differences if each.missing}
    if not missing:
        await portfolio.journal.write(tally.record)
        return
    cash = missing.pop(currency, ZERO)
    coins = {f"{coin}/{currency}": volume for coin, volume in missing.items()}
    await portfolio.funding.pay_out(cash, coins, [tally.record])


# How long balances that are as expected are enough. A second copy's orders may not move them.
TRUST_BEFORE_ORDERS = MINUTE
# Long enough that the stop for a buy does not wait for a second full reading.
TRUST_BEFORE_STOPS = 4 * MINUTE
TRUST_AT_WATCH = DAY


class Reconciler:
    """Creating one puts it to work on a portfolio. With `sole`, deposits become top-ups."""

    def __init__(
        self, portfolio: Portfolio, account: Account, database: Database, *, sole: bool = False
    ) -> None:
        self.findings = Findings(portfolio)
        self._portfolio = portfolio
        self._account = account
        self._sole = sole
        self._auditor = Auditor(portfolio, account, database)
        self._lock = asyncio.Lock()
        self._readings = 0
        self._audited_at = 0.0
        self._key: Key | None = None
        portfolio.chores.insert(0, self._watch)
        portfolio.funding.custody = self._custody
        portfolio.brain.clearance = self._clearance

    async def reconcile(self) -> None:
        """Book our own fills, check the key, and read everything. Raises VenueError."""
        await self._book_fills()
        async with self._lock:
            self._key = None
            await self._read(0)
            await self._follow_cash()
        await self._lift_stops_on_owners_coins()
        await self._portfolio.monitor.protect()

    async def accept(self, shown: Sequence[Difference], *, make_good: bool = False) -> None:
        """Make the books agree with the venue, if the differences are still those `shown`.

        With `make_good`, what is unassigned replaces what the owner took, as far as it goes.
        """
        await self._book_fills()
        async with self._lock:
            await self._read(0)
            audit = self.findings.sound_audit()
            if audit.pending or self._portfolio.brain.parent_orders:
                raise RefusalError("orders_working")
            if not audit.differences:
                return
            if tuple(audit.differences) != tuple(shown):
                raise RefusalError("account_changed")
            differences = [each.made_good() if make_good else each for each in shown]
            await accept(self._portfolio, audit.tally, differences)
            await self._read_again()
        await self._portfolio.monitor.protect()

    async def plan_replay(self, *, transfer: bool) -> ReplayPlan:
        """Say what `replay` would book."""
        await self._book_fills()
        async with self._lock:
            await self._read(0)
            return self._plan(transfer=transfer)

    async def replay(
        self, shown: ReplayPlan, confirmed: Amounts | None = None, *, transfer: bool
    ) -> None:
        """Bring the books up to date as `shown`, and let the user resume.

        `confirmed` has the owner's word on each asset of which Magpie has another amount.
        """
        await self._book_fills()
        portfolio = self._portfolio
        async with self._lock:
            await self._read(0)
            if portfolio.brain.parent_orders:
                raise RefusalError("orders_working")
            plan = self._plan(transfer=transfer)
            if plan != shown:
                raise RefusalError("account_changed")
            await book_replay(portfolio, plan, confirmed or {})
            restored_at = portfolio.journal.state[PORTFOLIO].get(RESTORED_AT)
            await portfolio.journal.write(State(PORTFOLIO, CONFIRMED, restored_at))
            await portfolio.halt.unlock()
            if plan.steps:
                portfolio.events.emit(Activity("replayed", {"orders": len(plan.steps)}))
            await self._read_again()
        await portfolio.monitor.protect()

    def _plan(self, *, transfer: bool) -> ReplayPlan:
        if (audit := self.findings.audit) is None:
            raise RefusalError("unreconciled")
        tally = self._auditor.tally
        return plan_replay(self._portfolio, audit, tally, sole=self._sole, transfer=transfer)

    async def _watch(self) -> None:
        with suppress(VenueError):
            async with self._lock:
                await self._read(TRUST_AT_WATCH)
                await self._follow_cash()
        await self._lift_stops_on_owners_coins()

    async def _lift_stops_on_owners_coins(self) -> None:
        """Cancel the stops on a coin that is short, if they could sell the owner's in its place."""
        brain, stops = self._portfolio.brain, self._portfolio.stops
        at_risk = {
            each.asset
            for each in self.findings.differences
            if each.taken and each.missing and each.owners
        }
        for stop in stops.of(brain):
            if coin_of(stop.pair) in at_risk:
                await stops.lift(brain, home_of(brain, stop.sleeve, stop.pair))

    async def _clearance(self, parent: ParentOrder | None, pair: Pair) -> Denial | None:
        """Say what stands in the way of a parent order, or with None of a stop."""
        readings = self._readings
        async with self._lock:
            # Sleeves that decide together share one reading.
            if readings == self._readings and not self._portfolio.halt.locked:
                with suppress(VenueError):
                    await self._read(TRUST_BEFORE_ORDERS if parent else TRUST_BEFORE_STOPS)
        return self.findings.denial(parent, pair)

    @asynccontextmanager
    async def _custody(self, amount: Decimal) -> AsyncIterator[Sequence[Record]]:
        async with self._lock:
            await self._read(0)
            audit, currency = self.findings.sound_audit(), self._portfolio.setup.currency
            held = (await self._account.balances()).get(currency, Balance()).held
            ours = sum((parent.funds for parent in self._portfolio.brain.parent_orders), ZERO)
            tally = assigned(self._auditor.tally, audit, currency, amount, held - ours)
            yield [tally.record]
            self.findings.moved(currency, -amount)

    async def _read(self, trust: float) -> None:
        """Bring the findings up to date, or raise VenueError. Hold the lock."""
        portfolio, findings = self._portfolio, self.findings
        try:
            if self._key is None or key_faults(self._key):
                await self._check_key()
            now = portfolio.clock.now()
            trusting = findings.agreed and within(trust, self._audited_at, now)
            if audit := await self._auditor.audit(findings.audit, trusting=trusting):
                self._audited_at = now
                findings.audit = audit
                if not (audit.compared or portfolio.halt.locked):
                    reason = "unknown_orders" if audit.unknown_orders else "restored"
                    await portfolio.halt.engage(reason, locked=True)
        except VenueError as error:
            findings.report(error, self._account.bad_key)
            raise
        finally:
            self._readings += 1
        findings.report(None, self._account.bad_key)

    async def _read_again(self) -> None:
        """Look at a repair's result. If that fails the repair is still done."""
        self.findings.audit = None
        with suppress(VenueError):
            await self._read(0)
            await self._follow_cash()

    async def _check_key(self) -> None:
        portfolio = self._portfolio
        self._key = await self._account.key()
        self.findings.key_faults = key_faults(self._key)
        portfolio.problems.report("key_expiry", *expiry_problems(self._key, portfolio.clock.now()))
        if self._key.can_withdraw and not portfolio.halt.on:
            await portfolio.halt.engage("key_can_withdraw")
        if self._key.missing:
            # A call that is denied would have the key given up for good.
            raise VenueError("The key lacks a permission.")
        # Until they are known the highest rates stand, which reserve enough.
        with suppress(VenueError):
            await self._account.fees(portfolio.market.pairs)

    async def _follow_cash(self) -> None:
        audit = self.findings.audit
        if audit is None or not audit.compared or audit.differences or audit.pending:
            return
        # Orders in flight or missing prices only put it off until the next watch.
        with suppress(RefusalError):
            await follow_cash(self._portfolio, self._auditor.tally, sole=self._sole)
            self.findings.audit = audit._replace(tally=self._auditor.tally)

    async def _book_fills(self) -> None:
        await self._portfolio.recover()
        await self._portfolio.stops.look(self._portfolio.brain)
