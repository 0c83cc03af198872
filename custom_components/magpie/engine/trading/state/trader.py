"""One set of books, run by one strategy."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import tzinfo
from decimal import Decimal
from enum import StrEnum

from ...books.books import Books
from ...core.decisions import FALLBACK, Decider, Sleeve
from ...core.market import Pair
from ...core.model import Fallback, Model, Models
from ...core.money import ONE, ZERO
from ...core.outcomes import MODEL_CAUSES, PASSING_CAUSES, Cause, Obstacle, Origin, Outcome
from ...core.ports import Venue
from ...core.records import Row
from ...core.time import DAY
from ...deciders.fault import Fault
from ...llm.fallback import connection_of
from ...market.feeds.catalog import feed_named
from ...strategies.strategy import Strategy
from .desk import Desk, FundedDesk, TimedDesk
from .order_books import BookReader
from .ticket import Ticket

_UNASKED = (None, Outcome.MISSED, Outcome.BLOCKED)
# Failures that are usually of a whole provider or key, so that any of its models shows their end.
_PROVIDER_CAUSES = MODEL_CAUSES & (PASSING_CAUSES | {Cause.BAD_KEY, Cause.NO_CREDIT, Cause.BUDGET})


class Role(StrEnum):
    """Only the brain trades on the portfolio's venue."""

    BRAIN = "brain"
    ARM = "arm"
    HODLER = "hodler"


@dataclass(frozen=True, slots=True)
class Entrant:
    """A trader as configured. `id` is for life; with `stands_aside`, the reason, it sits out.

    A `fault` takes the place of its decider. `own_rules` marks an arm with its own strategy.
    """

    id: str
    name: str
    role: Role
    strategy: Strategy
    models: Models | None = None
    stands_aside: str | None = None
    fault: Fault | None = None
    own_rules: bool = False


HODLER = Entrant(
    Role.HODLER,
    "Hodler",
    Role.HODLER,
    Strategy("Hodl", "hodl", (Sleeve("all", ONE, None, 365 * DAY),)),
)


class Trader:
    """An entrant at work."""

    def __init__(
        self, entrant: Entrant, venue: Venue, books: Books, zone: tzinfo, now: float
    ) -> None:
        self.entrant = entrant
        self.id = entrant.id
        self.strategy = entrant.strategy
        self.decider: Decider = entrant.fault or entrant.strategy.build_decider(entrant.models)
        self.book_reader = self.decider if isinstance(self.decider, BookReader) else None
        self.timeframes = {*self.decider.timeframes, *self.strategy.risk.timeframes}
        self.zone = zone
        self.venue = venue
        self.books = books
        self.pairs: tuple[Pair, ...] = ()
        # A rule reads no feed, but a gate may count its headlines.
        self.feeds = tuple(
            name
            for name in self.strategy.feeds
            if self.strategy.needs_model or feed_named(name).headlines
        )
        self.desks: dict[str, Desk] = {
            sleeve.name: TimedDesk(sleeve, sleeve.cadence, zone, now)
            if sleeve.cadence
            else FundedDesk(sleeve, self.books)
            for sleeve in self.strategy.sleeves
        }
        self.tickets: list[Ticket] = []
        # A real account's say before an order, or with no ticket before a stop, is sent.
        self.clearance: Callable[[Ticket | None, Pair], Awaitable[Obstacle | None]] | None = None
        # By sleeve. Held while a trade is checked and executed, never while a model thinks.
        self.trading: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        # By sleeve, the failures that nothing since has shown to be over.
        self.failures: dict[str, Row] = {}
        # By sleeve, the decisions of fallbacks for a model that has not answered since.
        self.fallbacks: dict[str, Row] = {}
        # Sleeves that were asked again because their provider works. A failure then is their own.
        self._asked_again: set[str] = set()

    @property
    def is_arm(self) -> bool:
        """Whether it only races, as all but the brain do."""
        return self.entrant.role is not Role.BRAIN

    def model_of(self, sleeve: str) -> Model | None:
        """Return the model that a sleeve asks."""
        models = self.entrant.models
        return self.desks[sleeve].sleeve.model_in(models) if models else None

    def free_cash(self, sleeve: str) -> Decimal:
        """Return a sleeve's cash, less what its buys in flight have reserved."""
        reserved = (ticket.funds for ticket in self.tickets if ticket.row.sleeve == sleeve)
        return self.books[sleeve].cash - sum(reserved, ZERO)

    def free_volume(self, sleeve: str, pair: Pair) -> Decimal:
        """Return a sleeve's holding, less what its sales in flight have reserved."""
        reserved = (t.volume for t in self.tickets if (t.row.sleeve, t.pair) == (sleeve, pair))
        return self.books[sleeve].volume(pair) - sum(reserved, ZERO)

    def working(self, sleeve: str) -> bool:
        """Say whether a sleeve has a trade that is not finished."""
        return any(ticket.row.sleeve == sleeve for ticket in self.tickets)

    def unsettled(self, sleeve: str) -> bool:
        """Say whether a sleeve has an order whose fate is not in the books yet."""
        return any(t.row.sleeve == sleeve and t.started and not t.running for t in self.tickets)

    def note(self, row: Row) -> None:
        """Take in a row that has been stored."""
        if (desk := self.desks.get(row.sleeve)) is None:
            return
        desk.note(row)
        if row.origin is not Origin.DECISION:
            return
        if row.outcome is Outcome.FAILED and row.cause is not Cause.ORDER_UNKNOWN:
            self.failures[row.sleeve] = row
            self.fallbacks.pop(row.sleeve, None)
        elif (self.failures or row.model) and (row.outcome not in _UNASKED or row.side):
            self._follow_fallbacks(row)
            if row.model:
                self._asked_again.discard(row.sleeve)
            for failure in list(self.failures.values()):
                if self._disproves(row, failure):
                    self._clear(failure, row)

    def _follow_fallbacks(self, answered: Row) -> None:
        if not (answered.model and (model := self.model_of(answered.sleeve))):
            return
        fallback, models = fallback_in(answered), self.entrant.models
        # After a change of model, the rows from before say nothing about the new one.
        if fallback and models and fallback.instead_of in (models.fast.label, models.deep.label):
            self.fallbacks[answered.sleeve] = answered
        elif self.fallbacks:
            self.fallbacks = {
                sleeve: row
                for sleeve, row in self.fallbacks.items()
                if sleeve != answered.sleeve
                and not (self.model_of(sleeve) == model and answered.time > row.time)
            }

    def _disproves(self, answered: Row, failure: Row) -> bool:
        if answered.sleeve == failure.sleeve:
            return answered.decision is None or answered.decision != failure.decision
        if answered.time <= failure.time:
            return False
        if failure.cause not in MODEL_CAUSES and failure.cause is not Cause.NO_QUORUM:
            return True
        working, failing = self.model_of(answered.sleeve), self.model_of(failure.sleeve)
        if not (answered.model and working and failing) or fallback_in(answered):
            return False
        if failure.sleeve in self._asked_again or self.desks[failure.sleeve].retry:
            return working == failing
        return working == failing or (
            failure.cause in _PROVIDER_CAUSES and connection_of(working) is connection_of(failing)
        )

    def _clear(self, failure: Row, answered: Row) -> None:
        """Drop a failure. If another sleeve showed its end, its own has yet to decide."""
        del self.failures[failure.sleeve]
        desk = self.desks[failure.sleeve]
        # A forced turn that met an outage is never tried again.
        owed = failure.slot is not None or failure.cause not in PASSING_CAUSES
        elsewhere = answered.sleeve != failure.sleeve
        if owed and elsewhere and failure.cause in _PROVIDER_CAUSES and isinstance(desk, TimedDesk):
            self._asked_again.add(failure.sleeve)
            desk.ask_again(failure, answered.time)


def fallback_in(row: Row) -> Fallback | None:
    """Return the fallback that made a row's decision, if one did."""
    return Fallback(**row.detail[FALLBACK]) if row.detail and FALLBACK in row.detail else None
