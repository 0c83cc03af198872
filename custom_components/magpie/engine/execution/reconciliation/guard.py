"""Reads a real account before each order, and says what may be sent and what needs the user."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from decimal import Decimal

from ...accounting.trader import ParentOrder, Trader
from ...data.market import Market
from ...model.account import Account, Asset, Balance, Key, VenueOrder
from ...model.errors import RefusalError, VenueError
from ...model.events import Problem, Problems
from ...model.market import Pair, coin_of
from ...model.money import ZERO, plain, round_down
from ...model.orders import Side
from ...model.outcomes import Cause, Denial, Origin
from ...model.records import Record
from ...model.time import MINUTE, Clock, within
from ...risk.engine import RiskEngine, TradingState
from ...risk.halt import RESTORED, Halt, RestoreCheck
from .auditor import Audit, Auditor
from .comparison import ROUNDING, Difference
from .preflight import expiry_problems, key_faults
from .statement import OwnerBalances

# How long balances that are as expected are enough. A second copy's orders may not move them.
TRUST_BEFORE_ORDERS = MINUTE
# Long enough that the stop for what a sale left does not wait for a second full reading.
TRUST_BEFORE_STOPS = 4 * MINUTE


class Findings:
    """`audit` is the latest full reading, and `error` why there has been no reading since."""

    def __init__(
        self,
        brain: Trader,
        currency: str,
        risk: RiskEngine,
        restore: RestoreCheck,
        problems: Problems,
        clock: Clock,
    ) -> None:
        self._brain = brain
        self._currency = currency
        self._risk = risk
        self._restore = restore
        self._problems = problems
        self._clock = clock
        self.audit: Audit | None = None
        self.error: VenueError | None = None
        self.key_faults: dict[str, str] = {}
        self.checked_at: float | None = None
        self._bad_key: str | None = None

    @property
    def unknown_orders(self) -> Sequence[VenueOrder]:
        """The orders of ours that the database does not know."""
        return self.audit.unknown_orders if self.audit else ()

    @property
    def differences(self) -> Sequence[Difference]:
        """The assets on which the books and the venue disagree."""
        return self.audit.differences if self.audit else ()

    @property
    def agreed(self) -> bool:
        """Whether the account has been read, and nothing in it needed the user."""
        return bool(self.audit and self.audit.compared and not self.differences)

    def sound_audit(self) -> Audit:
        """Return the audit, or refuse while there are unknown orders to replay first."""
        if self.audit is None or self._risk.state is TradingState.LOCKED:
            raise RefusalError("unreconciled")
        return self.audit

    def set_audit(self, audit: Audit | None) -> None:
        """Replace the latest full reading."""
        self.audit = audit

    def set_key(self, key: Key) -> None:
        """Note what is wrong with the key, and warn if it will expire."""
        self.key_faults = key_faults(key)
        self._problems.report("key_expiry", *expiry_problems(key, self._clock.now()))

    def move_unassigned(self, asset: Asset, change: Decimal) -> None:
        """Follow a change to what is unassigned."""
        if self.audit:
            self.audit = self.audit._replace(owner=self.audit.owner.moved([(asset, change)]))

    def denial(self, side: Side, pair: Pair, origin: Origin | None) -> Denial | None:
        """Say why a trade, or without an origin a resting stop, must not be sent."""
        if self._bad_key is not None:
            return Cause.VENUE_BAD_KEY, self._bad_key
        if self._risk.state is TradingState.LOCKED:
            return Cause.HALTED, "The books must first be brought up to date, in a repair."
        if self.key_faults and origin is Origin.DECISION:
            return Cause.UNRECONCILED, "The exchange key is not fit to be used."
        buying = side is Side.BUY
        # Its cash may have been released since. A halted copy may be beside its original,
        # which would take the copy's stops for unknown orders.
        if not self._restore.confirmed and (buying or (origin is None and self._risk.halted)):
            return Cause.UNRECONCILED, "The cash and coins must first be confirmed, in a repair."
        # Books that have not been checked since the start may be those of an old backup.
        if self.audit is None or (buying and self.error):
            return Cause.UNRECONCILED, f"The account could not be read. {self.error or ''}".strip()
        for each in self.differences:
            if buying or (each.asset == coin_of(pair) and each.missing):
                return Cause.UNRECONCILED, f"The books and the exchange disagree on {each.asset}."
        if buying and self.audit.owner.owed(self._currency) > ROUNDING:
            return Cause.UNRECONCILED, "A withdrawal has not been booked yet."
        return None

    def expected_denial(self, side: Side, pair: Pair) -> Denial | None:
        """Say why a decider's order would be blocked, unless that may be over in a moment."""
        denial = self.denial(side, pair, Origin.DECISION)
        return denial if denial and denial[0] is Cause.UNRECONCILED and not self._may_pass else None

    def report(self, error: VenueError | None, bad_key: str | None) -> None:
        """Take in how a reading ended, and keep the portfolio's problems in step."""
        # One lost request is not worth telling the user about.
        lasting = error if self.error or self.audit is None else None
        self.error, self._bad_key = error, bad_key
        if error is None:
            self.checked_at = self._clock.now()
        self._problems.report("account", *self._current_problems(lasting))

    def _current_problems(self, error: VenueError | None) -> Iterator[Problem]:
        if self._bad_key is not None:
            yield Problem("exchange_bad_key", {"error": self._bad_key}, repair=True)
        elif error:
            yield Problem("account_unreadable", {"error": str(error)})
        for fault, detail in self.key_faults.items():
            yield Problem(f"key_{fault}", {"detail": detail}, repair=True)
        locked = self._risk.state is TradingState.LOCKED
        # The replay of unknown orders ends in the same confirmation.
        if self.unknown_orders:
            yield Problem("unknown_orders", repair=True)
        elif self.audit and (locked or not self._restore.confirmed):
            yield Problem("confirm_books", repair=True)
        if self.differences and not (locked or self._may_pass):
            yield Problem("books_differ", {"sides": both_sides(self.differences)}, repair=True)

    @property
    def _may_pass(self) -> bool:
        """Whether a new difference could be no more than an order that is filling right now."""
        return (
            bool(self.audit and self.audit.unsure)
            and any(parent.running and parent.order for parent in self._brain.parent_orders)
            and all(problem.kind != "books_differ" for problem in self._problems.current)
        )


class AccountGuard:
    """The guard of a venue with real money. Whoever calls `read` holds `lock`."""

    def __init__(
        self,
        account: Account,
        auditor: Auditor,
        findings: Findings,
        brain: Trader,
        currency: str,
        risk: RiskEngine,
        halt: Halt,
        market: Market,
        clock: Clock,
    ) -> None:
        self._account = account
        self._auditor = auditor
        self._brain = brain
        self._currency = currency
        self._risk = risk
        self._halt = halt
        self._market = market
        self._clock = clock
        self.findings = findings
        self.lock = asyncio.Lock()
        self._readings = 0
        self._audited_at = 0.0
        self._key: Key | None = None

    @property
    def owner(self) -> OwnerBalances:
        """The owner's side of the account, as it is on disk."""
        return self._auditor.owner

    def forget_key(self) -> None:
        """Have the next reading check the key again."""
        self._key = None

    async def denial(self, parent: ParentOrder | None, pair: Pair) -> Denial | None:
        """Say what stands in the way of a parent order, or with None of a stop."""
        if parent is None:
            await self._refresh(TRUST_BEFORE_STOPS)
            return self.known_denial(pair)
        await self._refresh(TRUST_BEFORE_ORDERS)
        return self.findings.denial(parent.side, pair, parent.row.origin)

    async def recheck(self) -> None:
        """Read the account if the last reading blocks buys, so that no old one costs a slot."""
        if self.expected_denial(Side.BUY, ""):
            await self._refresh(TRUST_BEFORE_ORDERS)

    def expected_denial(self, side: Side, pair: Pair) -> Denial | None:
        """Say why a decider's order would be blocked, going by the last reading."""
        return self.findings.expected_denial(side, pair)

    async def _refresh(self, trust: float) -> None:
        readings = self._readings
        async with self.lock:
            # Sleeves that decide together share one reading.
            if readings == self._readings and self._risk.state is not TradingState.LOCKED:
                with suppress(VenueError):
                    await self.read(trust)

    def known_denial(self, pair: Pair) -> Denial | None:
        """Say what stands in the way of a stop, going by the last reading."""
        return self.findings.denial(Side.SELL, pair, None)

    @asynccontextmanager
    async def cash_flow(self, amount: Decimal) -> AsyncIterator[Sequence[Record]]:
        """Refuse a top-up beyond the account's spare cash, or give the record that assigns it."""
        async with self.lock:
            await self.read(0)
            audit, currency = self.findings.sound_audit(), self._currency
            held = (await self._account.balances()).get(currency, Balance()).held
            ours = sum((parent.funds for parent in self._brain.parent_orders), ZERO)
            owner = _assigned(self._auditor.owner, audit, currency, amount, held - ours)
            yield [owner.record]
            self.findings.move_unassigned(currency, -amount)

    async def read(self, trust: float) -> None:
        """Bring the findings up to date, or raise VenueError.

        For `trust` seconds after a full reading, balances that are as expected are enough.
        """
        findings = self.findings
        try:
            if self._key is None or key_faults(self._key):
                await self._check_key()
            now = self._clock.now()
            trusting = findings.agreed and within(trust, self._audited_at, now)
            if audit := await self._auditor.audit(findings.audit, trusting=trusting):
                self._audited_at = now
                findings.set_audit(audit)
                if not (audit.compared or self._risk.state is TradingState.LOCKED):
                    reason = "unknown_orders" if audit.unknown_orders else RESTORED
                    await self._halt.engage(reason, locked=True)
        except VenueError as error:
            findings.report(error, self._account.bad_key)
            raise
        finally:
            self._readings += 1
        findings.report(None, self._account.bad_key)

    async def _check_key(self) -> None:
        self._key = await self._account.key()
        self.findings.set_key(self._key)
        if self._key.can_withdraw and not self._risk.halted:
            await self._halt.engage("key_can_withdraw")
        if self._key.missing:
            # A call that is denied would have the key given up for good.
            raise VenueError("The key lacks a permission.")
        # Until they are known the highest rates stand, which reserve enough.
        with suppress(VenueError):
            await self._account.fees(self._market.pairs)


def _assigned(
    stored: OwnerBalances, audit: Audit, currency: str, amount: Decimal, held: Decimal
) -> OwnerBalances:
    """Return the owner's balances after a top-up, or a release if negative, or refuse it.

    `held` is the cash that the owner's own open orders have reserved.
    """
    if audit.unknown_orders or audit.differences or stored.unassigned is None:
        raise RefusalError("unreconciled")
    spare = max(ZERO, audit.owner.of(currency) - max(ZERO, held))
    if amount > spare:
        raise RefusalError("not_enough_unassigned", cash=plain(round_down(spare, ROUNDING)))
    # A deposit that is topped up by hand must not be topped up again by itself.
    claimed = max(ZERO, min(amount, audit.owner.deposited))
    owner = stored.moved([(currency, -amount)]).forgiven(currency, max(ZERO, -amount))
    return replace(owner, deposited=stored.deposited - claimed)


def both_sides(differences: Sequence[Difference]) -> str:
    """Write a line for each difference."""
    lines = []
    for each in differences:
        line = f"- {each.asset}: the books hold {plain(each.books)}"
        if each.owners > 0:
            line += f" and {plain(each.owners)} is yours"
        line += f", but the exchange holds {plain(each.venue)}."
        if each.taken:
            line += f" Your own trades or withdrawals took {plain(each.taken)}."
        if each.unexplained:
            line += f" Its ledger does not explain {plain(abs(each.unexplained))}."
        lines.append(line)
    return "\n".join(lines)
