"""A trader: its configuration, its books, and its orders in flight."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import tzinfo
from decimal import Decimal
from enum import StrEnum

from ..adapters.llm.fallback import connection_of
from ..data.feeds.catalog import feed_named
from ..model.decisions import FALLBACK, Decider, Sleeve
from ..model.llm import Fallback, Model, Models
from ..model.market import Pair
from ..model.money import ONE, ZERO
from ..model.orders import Order, OrderStatus, OrderStyle, OrderType, Side
from ..model.outcomes import MODEL_CAUSES, PASSING_CAUSES, Cause, Denial, Origin, Outcome
from ..model.ports import Venue
from ..model.records import DiaryRow
from ..model.strategy import Strategy
from ..model.time import DAY
from ..strategies.base import Fault
from ..trading.runner import BookReader
from ..trading.schedule import FundedSchedule, SleeveSchedule, TimedSchedule
from .books import Books

# The outcome when no order was placed. Once one was, these all leave it unfilled.
_NOT_FAILURES = {
    Cause.HALTED: Outcome.BLOCKED,
    Cause.PRICE_MOVED: Outcome.BLOCKED,
    Cause.UNRECONCILED: Outcome.BLOCKED,
    Cause.BELOW_MINIMUM: Outcome.REJECTED,
    Cause.NOTHING_TO_SELL: Outcome.REJECTED,
    Cause.INTERRUPTED: Outcome.FAILED,
    Cause.NOT_REACHED: Outcome.UNFILLED,
}


@dataclass(slots=True, eq=False)
class ParentOrder:
    """What is left to trade is reserved: `funds` for a buy, `volume` for a sale.

    `order` is the latest order, and `booked` the latest one in the books. A parent order that has
    `started` never sends a first order again.
    """

    row: DiaryRow
    side: Side
    pair: Pair
    style: OrderStyle
    funds: Decimal = ZERO
    volume: Decimal = ZERO
    order: Order | None = None
    booked: Order | None = None
    started: bool = False
    running: bool = False


def ending(parent: ParentOrder, denial: Denial | None) -> tuple[Outcome, Cause | None, str]:
    """Say what came of a parent order, from its fills, its last order and what stood in the way."""
    order, traded = parent.order, parent.row.fill is not None
    if order and order is not parent.booked:
        return Outcome.TRADED if traded else Outcome.FAILED, Cause.ORDER_UNKNOWN, order.remark
    if order and order.cause:
        denial = order.cause, order.remark
    cause, message = denial or (Cause.NOT_REACHED, order.remark if order else "")
    if traded:
        quiet = (order and _filled_in_full(order)) or cause is Cause.BELOW_MINIMUM
        return (Outcome.TRADED, None, "") if quiet else (Outcome.TRADED, cause, message)
    if cause not in _NOT_FAILURES:
        return Outcome.FAILED, cause, message
    placed = order and (order.status is OrderStatus.CLOSED or order.venue_id)
    return Outcome.UNFILLED if placed else _NOT_FAILURES[cause], cause, message


def _filled_in_full(order: Order) -> bool:
    # A market buy's volume is an estimate, so only the venue's remark shows that it was cut.
    if order.kind is OrderType.MARKET and order.side is Side.BUY:
        return bool(order.fill.volume) and not order.remark
    return order.fill.volume >= order.volume


_UNASKED = (None, Outcome.MISSED, Outcome.BLOCKED)
# Failures that are usually of a whole provider or key, so that any of its models shows their end.
_PROVIDER_CAUSES = MODEL_CAUSES & (PASSING_CAUSES | {Cause.BAD_KEY, Cause.NO_CREDIT, Cause.BUDGET})


class Role(StrEnum):
    """Only the brain trades on the portfolio's venue."""

    BRAIN = "brain"
    ARM = "arm"
    HODLER = "hodler"


@dataclass(frozen=True, slots=True)
class TraderConfig:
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


HODLER = TraderConfig(
    Role.HODLER,
    "Hodler",
    Role.HODLER,
    Strategy("Hodl", "hodl", (Sleeve("all", ONE, None, 365 * DAY),)),
)


class Trader:
    """A trader at work."""

    def __init__(
        self, config: TraderConfig, venue: Venue, books: Books, zone: tzinfo, now: float
    ) -> None:
        self.config = config
        self.id = config.id
        self.strategy = config.strategy
        self.decider: Decider = config.fault or config.strategy.build_decider(config.models)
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
        self.schedules: dict[str, SleeveSchedule] = {
            sleeve.name: TimedSchedule(sleeve, sleeve.cadence, zone, now)
            if sleeve.cadence
            else FundedSchedule(sleeve, self.books)
            for sleeve in self.strategy.sleeves
        }
        self.parent_orders: list[ParentOrder] = []
        # A real account's say before an order, or with no parent order before a stop, is sent.
        self.clearance: Callable[[ParentOrder | None, Pair], Awaitable[Denial | None]] | None = None
        # By sleeve. Held while a trade is checked and executed, never while a model thinks.
        self.trading: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        # By sleeve, the failures that nothing since has shown to be over.
        self.failures: dict[str, DiaryRow] = {}
        # By sleeve, the decisions of fallbacks for a model that has not answered since.
        self.fallbacks: dict[str, DiaryRow] = {}
        # Sleeves that were asked again because their provider works. A failure then is their own.
        self._asked_again: set[str] = set()

    @property
    def is_arm(self) -> bool:
        """Whether it only races, as all but the brain do."""
        return self.config.role is not Role.BRAIN

    def model_of(self, sleeve: str) -> Model | None:
        """Return the model that a sleeve asks."""
        models = self.config.models
        return self.schedules[sleeve].sleeve.model_in(models) if models else None

    def free_cash(self, sleeve: str) -> Decimal:
        """Return a sleeve's cash, less what its buys in flight have reserved."""
        reserved = (parent.funds for parent in self.parent_orders if parent.row.sleeve == sleeve)
        return self.books[sleeve].cash - sum(reserved, ZERO)

    def free_volume(self, sleeve: str, pair: Pair) -> Decimal:
        """Return a sleeve's holding, less what its sales in flight have reserved."""
        reserved = (
            t.volume for t in self.parent_orders if (t.row.sleeve, t.pair) == (sleeve, pair)
        )
        return self.books[sleeve].volume(pair) - sum(reserved, ZERO)

    def working(self, sleeve: str) -> bool:
        """Say whether a sleeve has a trade that is not finished."""
        return any(parent.row.sleeve == sleeve for parent in self.parent_orders)

    def unsettled(self, sleeve: str) -> bool:
        """Say whether a sleeve has an order whose fate is not in the books yet."""
        return any(
            t.row.sleeve == sleeve and t.started and not t.running for t in self.parent_orders
        )

    def note(self, row: DiaryRow) -> None:
        """Take in a row that has been stored."""
        if (schedule := self.schedules.get(row.sleeve)) is None:
            return
        schedule.note(row)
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

    def _follow_fallbacks(self, answered: DiaryRow) -> None:
        if not (answered.model and (model := self.model_of(answered.sleeve))):
            return
        fallback, models = fallback_in(answered), self.config.models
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

    def _disproves(self, answered: DiaryRow, failure: DiaryRow) -> bool:
        if answered.sleeve == failure.sleeve:
            return answered.decision is None or answered.decision != failure.decision
        if answered.time <= failure.time:
            return False
        if failure.cause not in MODEL_CAUSES and failure.cause is not Cause.NO_QUORUM:
            return True
        working, failing = self.model_of(answered.sleeve), self.model_of(failure.sleeve)
        if not (answered.model and working and failing) or fallback_in(answered):
            return False
        if failure.sleeve in self._asked_again or self.schedules[failure.sleeve].retry:
            return working == failing
        return working == failing or (
            failure.cause in _PROVIDER_CAUSES and connection_of(working) is connection_of(failing)
        )

    def _clear(self, failure: DiaryRow, answered: DiaryRow) -> None:
        """Drop a failure. If another sleeve showed its end, its own has yet to decide."""
        del self.failures[failure.sleeve]
        schedule = self.schedules[failure.sleeve]
        # A forced turn that met an outage is never tried again.
        owed = failure.slot is not None or failure.cause not in PASSING_CAUSES
        elsewhere = answered.sleeve != failure.sleeve
        if (
            owed
            and elsewhere
            and failure.cause in _PROVIDER_CAUSES
            and isinstance(schedule, TimedSchedule)
        ):
            self._asked_again.add(failure.sleeve)
            schedule.ask_again(failure, answered.time)


def fallback_in(row: DiaryRow) -> Fallback | None:
    """Return the fallback that made a row's decision, if one did."""
    return Fallback(**row.detail[FALLBACK]) if row.detail and FALLBACK in row.detail else None
