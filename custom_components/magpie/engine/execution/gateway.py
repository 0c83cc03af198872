"""Routes each order to its trader's venue. It sends once, and from then on only asks."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from decimal import Decimal
import logging
from secrets import token_hex
from typing import NamedTuple, Protocol
from zlib import crc32

from ..accounting.journal import JournalWriter
from ..accounting.trader import ParentOrder
from ..model.errors import JournalError, VenueError, VenueRefusalError
from ..model.market import Pair
from ..model.orders import Order, OrderStatus
from ..model.outcomes import Cause, Denial
from ..model.ports import Venue
from ..model.records import Record
from ..model.time import Clock
from ..risk.engine import RiskEngine

_LOGGER = logging.getLogger(__name__)

# Seconds between look-ups of an order that should be about to settle.
CONFIRM_PAUSES = (0, 1, 2, 4, 8, 15, 30)


def tag(name: str) -> str:
    """Return the eight hex digits that stand for a name in a client order id."""
    return f"{crc32(name.encode()):08x}"


class Guard(Protocol):
    """Has the last word on what is sent to a venue."""

    async def denial(self, parent: ParentOrder | None, pair: Pair) -> Denial | None:
        """Say why a parent order, or with None a stop, must not be sent."""


class NoAccount:
    """The guard of a venue that has no account: pretend money comes from nowhere."""

    async def denial(self, parent: ParentOrder | None, pair: Pair) -> Denial | None:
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

    def new_client_id(self, sleeve: str) -> str:
        """Return an id from which the venue alone can tell the portfolio and the sleeve."""
        return self._portfolio_tag + tag(sleeve) + token_hex(8)

    async def denial(self, trader: str, parent: ParentOrder | None, pair: Pair) -> Denial | None:
        """Ask a trader's guard why a parent order, or with None a stop, must not be sent."""
        return await self._routes[trader].guard.denial(parent, pair)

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
            order = order.reported(await self._venue(order).place(order, check))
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
        try:
            return await self._looked_up(order)
        except VenueError as error:
            _LOGGER.debug("Order %s could not be looked up: %s", order.client_id, error)
            return order

    async def confirm(self, order: Order, *, cancel: bool = False) -> Order:
        """Ask for up to a minute until the order is final, cancelling it if told to.

        If it is still not final, its remark says what stood in the way.
        """
        trouble: VenueError | None = None
        for pause in CONFIRM_PAUSES:
            if order.final or (pause > 1 and self._risk.closing) or (trouble and trouble.bad_key):
                break
            if pause:
                await self._clock.sleep(pause)
            trouble = await self._cancel(order) if cancel else None
            try:
                order = await self._looked_up(order)
            except VenueError as error:
                trouble = trouble or error
        if trouble and not order.final and (trouble.bad_key or not order.remark):
            return order._replace(remark=str(trouble))
        return order

    async def _cancel(self, order: Order) -> VenueError | None:
        try:
            if self._risk.may_manage_orders:
                await self._venue(order).cancel(order)
        except VenueError as error:
            return error
        return None

    async def _looked_up(self, order: Order) -> Order:
        if order.final:
            return order
        if report := await self._venue(order).look_up(order):
            return order.reported(report)
        cause = Cause.INTERRUPTED if order.status is OrderStatus.OPEN else Cause.ORDER_LOST
        return order.moved(OrderStatus.VOID, order.remark, cause)

    def _venue(self, order: Order) -> Venue:
        return self._routes[order.trader].venue
