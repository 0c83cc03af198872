"""Routes each order to its trader's venue. It sends once, and from then on only asks."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from decimal import Decimal
import logging
import math
from os import urandom
from typing import NamedTuple, Protocol
from zlib import crc32

from ..accounting.journal import JournalWriter
from ..accounting.trader import ParentOrder
from ..model.errors import JournalError, VenueError, VenueRefusalError
from ..model.market import Pair
from ..model.orders import Order, OrderStatus, Side
from ..model.outcomes import Cause, Denial
from ..model.ports import Venue
from ..model.records import Record
from ..model.retry import RetryPolicy
from ..model.time import Clock
from ..risk.engine import RiskEngine

_LOGGER = logging.getLogger(__name__)

# For an order that should be about to settle. The look-ups take a minute in all.
CONFIRM_RETRY = RetryPolicy((1, 2, 4, 8, 15, 30), max_tries=7)
# Resting limits are looked up at multiples of this on the clock, so that they can share a reply.
POLL_EVERY = 4
_TIMER_SLACK = 0.05


def tag(name: str) -> str:
    """Return the eight hex digits that stand for a name in a client order id."""
    return f"{crc32(name.encode()):08x}"


class Guard(Protocol):
    """Has the last word on what is sent to a venue."""

    async def denial(self, parent: ParentOrder | None, pair: Pair) -> Denial | None:
        """Say why a parent order, or with None a stop, must not be sent."""

    def known_denial(self, pair: Pair) -> Denial | None:
        """Say why a stop must not be sent, going by the last reading of the account."""

    async def recheck(self) -> None:
        """Read the account again, if the last reading stands in a decider's way."""

    def expected_denial(self, side: Side, pair: Pair) -> Denial | None:
        """Say why a decider's order would be blocked, going by the last reading."""


class NoAccount:
    """The guard of a venue that has no account: pretend money comes from nowhere."""

    async def denial(self, parent: ParentOrder | None, pair: Pair) -> Denial | None:
        """Allow everything."""
        return None

    def known_denial(self, pair: Pair) -> Denial | None:
        """Allow everything."""
        return None

    async def recheck(self) -> None:
        """Read nothing."""

    def expected_denial(self, side: Side, pair: Pair) -> Denial | None:
        """Allow everything."""
        return None

    def cash_flow(self, amount: Decimal) -> AbstractAsyncContextManager[Sequence[Record]]:
        """Allow any amount."""
        return nullcontext(())


class Route(NamedTuple):
    """Where a trader's orders go. There is no venue without a guard."""

    venue: Venue
    guard: Guard


class OrderGateway:
    """Sends, follows and cancels orders. Its methods return the order as now known."""

    def __init__(
        self,
        routes: Mapping[str, Route],
        risk: RiskEngine,
        journal: JournalWriter,
        clock: Clock,
        portfolio_tag: str,
    ) -> None:
        """Take a route for each trader, by id."""
        self._routes = routes
        self._risk = risk
        self._journal = journal
        self._clock = clock
        self._portfolio_tag = portfolio_tag
        self._assumed: set[str] = set()

    def new_client_id(self, sleeve: str) -> str:
        """Return an id from which the venue alone can tell the portfolio and the sleeve."""
        return self._portfolio_tag + tag(sleeve) + urandom(8).hex()

    async def denial(self, trader: str, parent: ParentOrder | None, pair: Pair) -> Denial | None:
        """Ask a trader's guard why a parent order, or with None a stop, must not be sent."""
        return await self._routes[trader].guard.denial(parent, pair)

    def known_denial(self, trader: str, pair: Pair) -> Denial | None:
        """Ask a trader's guard about a stop, without having it read the account again."""
        return self._routes[trader].guard.known_denial(pair)

    def guard_of(self, trader: str) -> Guard:
        """Return what has the last word on a trader's orders."""
        return self._routes[trader].guard

    def is_assumed(self, order: Order) -> bool:
        """Say whether the venue has accepted an order, but not yet said that it rests."""
        return order.client_id in self._assumed

    async def amend(self, order: Order) -> None:
        """Move a resting stop's trigger to `order.price`. Raises VenueError."""
        await self._venue(order).amend(order)

    async def send(self, order: Order) -> Order:
        """Place an order whose intent is already on disk."""

        def check() -> None:
            if denial := self._risk.order_denial(order):
                raise VenueRefusalError("", denial[0])

        try:
            check()
            order = order.reported(report := await self._venue(order).place(order, check))
            if report.assumed:
                self._assumed.add(order.client_id)
        except VenueRefusalError as refusal:
            return order.moved(OrderStatus.VOID, str(refusal), refusal.cause)
        except VenueError as error:
            order = order.moved(OrderStatus.UNKNOWN, str(error))
        if not order.final:
            # The intent is enough to find it again, so a failed write loses nothing.
            with suppress(JournalError):
                await self._journal.write(order)
        return order

    async def refresh(self, order: Order) -> Order:
        """Ask the venue once. With no usable reply the order stays as it was."""
        return (await self._poll(order, (0,), lambda *_: False))[0]

    async def locate(self, order: Order) -> Order:
        """Ask once, and for up to a minute while it is in doubt whether the venue has the order."""
        order = await self.refresh(order)

        def is_done(order: Order, *_: object) -> bool:
            return order.status is OrderStatus.OPEN or self._risk.closing

        return (await self._poll(order, CONFIRM_RETRY.schedule[1:], is_done))[0]

    async def wait_for_fill(self, order: Order, seconds: int) -> Order:
        """Follow a limit until it is final, is `seconds` old, or may no longer rest."""

        def is_done(order: Order, *_: object) -> bool:
            over = self._clock.now() >= order.placed_at + seconds
            return over or bool(self._risk.order_denial(order))

        return (await self._poll(order, self._shared_pauses(seconds), is_done, step=1))[0]

    async def confirm(self, order: Order, *, cancel: bool = False) -> Order:
        """Ask for up to a minute until the order is final, cancelling it if told to.

        If it is still not final, its remark says what stood in the way.
        """
        if order.final:
            return order

        def is_done(_: Order, pause: float, trouble: VenueError | None) -> bool:
            return (pause > 1 and self._risk.closing) or bool(trouble and trouble.bad_key)

        order, trouble = await self._poll(order, CONFIRM_RETRY.schedule, is_done, cancel=cancel)
        if trouble and not order.final and (trouble.bad_key or not order.remark):
            return order._replace(remark=str(trouble))
        return order

    async def _poll(
        self,
        order: Order,
        pauses: Iterable[float],
        is_done: Callable[[Order, float, VenueError | None], bool],
        *,
        step: float = math.inf,
        cancel: bool = False,
    ) -> tuple[Order, VenueError | None]:
        """Look an order up after each pause until it is final. Return it and the last error.

        `is_done` is asked before each pause, and again every `step` seconds of it.
        """
        trouble: VenueError | None = None
        for pause in pauses:
            left = pause
            while True:
                if order.final or is_done(order, pause, trouble):
                    return order, trouble
                if left:
                    await self._clock.sleep(min(left, step))
                if (left := left - step) <= 0:
                    break
            trouble = await self._cancel(order) if cancel else None
            try:
                order = await self._looked_up(order)
            except VenueError as error:
                _LOGGER.debug("Order %s could not be looked up: %s", order.client_id, error)
                trouble = trouble or error
        return order, trouble

    def _shared_pauses(self, seconds: int) -> Iterator[float]:
        # Soon at first, because a post-only order that would cross is cancelled at once.
        yield 1
        # Counted, so that a clock set back cannot stretch the wait.
        for _ in range(seconds // POLL_EVERY + 2):
            pause = POLL_EVERY - self._clock.now() % POLL_EVERY
            # A timer may fire a moment early.
            yield pause if pause > _TIMER_SLACK else pause + POLL_EVERY

    async def _cancel(self, order: Order) -> VenueError | None:
        try:
            if self._risk.may_manage_orders:
                await self._venue(order).cancel(order)
        except VenueError as error:
            return error
        return None

    async def _looked_up(self, order: Order) -> Order:
        self._assumed.discard(order.client_id)
        if report := await self._venue(order).look_up(order):
            return order.reported(report)
        cause = Cause.INTERRUPTED if order.status is OrderStatus.OPEN else Cause.ORDER_LOST
        return order.moved(OrderStatus.VOID, order.remark, cause)

    def _venue(self, order: Order) -> Venue:
        return self._routes[order.trader].venue
