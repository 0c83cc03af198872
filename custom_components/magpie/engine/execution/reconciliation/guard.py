"""What the latest reading of the account means: for orders, and for the user."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from ...accounting.trader import ParentOrder
from ...adapters.sqlite.files import RESTORED_AT
from ...model.account import Asset, VenueOrder
from ...model.errors import RefusalError, VenueError
from ...model.events import Activity, Event, Problem
from ...model.market import Pair, coin_of
from ...model.money import plain
from ...model.orders import Side
from ...model.outcomes import Cause, Denial, Origin
from ...model.records import PORTFOLIO
from ...trading.loop import Portfolio
from .auditor import Audit
from .comparison import ROUNDING, Difference

# The time of the restore after which the owner last confirmed the books.
CONFIRMED = "confirmed_restore"


class Findings:
    """`audit` is the latest full reading, and `error` why there has been no reading since."""

    def __init__(self, portfolio: Portfolio) -> None:
        self.audit: Audit | None = None
        self.error: VenueError | None = None
        self.key_faults: dict[str, str] = {}
        self.checked_at: float | None = None
        self._portfolio = portfolio
        self._bad_key: str | None = None
        portfolio.events.listen(self._follow_halt)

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
        if self.audit is None or self._portfolio.halt.locked:
            raise RefusalError("unreconciled")
        return self.audit

    def moved(self, asset: Asset, change: Decimal) -> None:
        """Follow a change to what is unassigned."""
        if self.audit:
            self.audit = self.audit._replace(tally=self.audit.tally.moved([(asset, change)]))

    def denial(self, parent: ParentOrder | None, pair: Pair) -> Denial | None:
        """Say why a parent order, or with None a stop, must not be sent."""
        if self._bad_key is not None:
            return Cause.VENUE_BAD_KEY, self._bad_key
        if self._portfolio.halt.locked:
            return Cause.HALTED, "The books must first be brought up to date, in a repair."
        if self.key_faults and parent and parent.row.origin is Origin.DECISION:
            return Cause.UNRECONCILED, "The exchange key is not fit to be used."
        buying = parent is not None and parent.side is Side.BUY
        # Books that have not been checked since the start may be those of an old backup.
        if self.audit is None or (buying and self.error):
            return Cause.UNRECONCILED, f"The account could not be read. {self.error or ''}".strip()
        for each in self.differences:
            if buying or (each.asset == coin_of(pair) and each.missing):
                return Cause.UNRECONCILED, f"The books and the exchange disagree on {each.asset}."
        if buying and self.audit.tally.owed(self._portfolio.setup.currency) > ROUNDING:
            return Cause.UNRECONCILED, "A withdrawal has not been booked yet."
        return None

    def report(self, error: VenueError | None, bad_key: str | None) -> None:
        """Take in how a reading ended, and keep the portfolio's problems in step."""
        # One lost request is not worth telling the user about.
        lasting = error if self.error or self.audit is None else None
        self.error, self._bad_key = error, bad_key
        if error is None:
            self.checked_at = self._portfolio.clock.now()
        self._portfolio.problems.report("account", *self._problems(lasting))
        self._report_unconfirmed()

    def _follow_halt(self, event: Event) -> None:
        if isinstance(event, Activity) and event.kind == "resumed":
            self._report_unconfirmed()

    def _report_unconfirmed(self) -> None:
        """Ask about the cash of books that came back, where no replay of orders will ask."""
        halt, state = self._portfolio.halt, self._portfolio.journal.state[PORTFOLIO]
        unconfirmed = halt.locked or state.get(CONFIRMED) != state.get(RESTORED_AT)
        came_back = halt.reason in ("restored", "copied")
        asked = came_back and unconfirmed and self.audit and not self.unknown_orders
        problems = [Problem("confirm_books", repair=True)] if asked else []
        self._portfolio.problems.report("confirmation", *problems)

    def _problems(self, error: VenueError | None) -> Iterator[Problem]:
        if self._bad_key is not None:
            yield Problem("exchange_bad_key", {"error": self._bad_key}, repair=True)
        elif error:
            yield Problem("account_unreadable", {"error": str(error)})
        for fault, detail in self.key_faults.items():
            yield Problem(f"key_{fault}", {"detail": detail}, repair=True)
        if (halt := self._portfolio.halt).locked:
            if self.unknown_orders or halt.reason != "restored":
                yield Problem("unknown_orders", repair=True)
        elif self.differences and not self._may_pass:
            yield Problem("books_differ", {"sides": both_sides(self.differences)}, repair=True)

    @property
    def _may_pass(self) -> bool:
        """Whether a new difference could be no more than an order that is filling right now."""
        portfolio = self._portfolio
        return (
            bool(self.audit and self.audit.unsure)
            and any(parent.running and parent.order for parent in portfolio.brain.parent_orders)
            and all(problem.kind != "books_differ" for problem in portfolio.problems.current)
        )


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
