"""Takes one order through its states. It sends once, and from then on only asks."""

from contextlib import suppress
import logging
from secrets import token_hex
from zlib import crc32

from ..accounting.journal import JournalWriter
from ..model.errors import JournalError, VenueError, VenueRefusalError
from ..model.orders import Order, OrderStatus
from ..model.outcomes import Cause
from ..model.ports import Venue
from ..risk.engine import Halt

_LOGGER = logging.getLogger(__name__)

# The key under which a portfolio stores the tag that begins its client order ids.
TAG = "tag"
# Seconds between look-ups of an order that should be about to settle.
CONFIRM_PAUSES = (0, 1, 2, 4, 8, 15, 30)


def tag(name: str) -> str:
    """Return the eight hex digits that stand for a name in a client order id."""
    return f"{crc32(name.encode()):08x}"


class OrderGateway:
    """Sends, follows and cancels orders. Its methods return the order as now known."""

    def __init__(self, journal: JournalWriter, halt: Halt, portfolio_tag: str) -> None:
        self.portfolio_tag = portfolio_tag
        self.closing = False
        self._journal = journal
        self._halt = halt

    def new_client_id(self, sleeve: str) -> str:
        """Return an id from which the venue alone can tell the portfolio and the sleeve."""
        return self.portfolio_tag + tag(sleeve) + token_hex(8)

    async def send(self, venue: Venue, order: Order) -> Order:
        """Place an order whose intent is already on disk."""

        def check_halt() -> None:
            if not self._halt.permits(order):
                raise VenueRefusalError("", Cause.HALTED)

        try:
            check_halt()
            order = order.reported(await venue.place(order, check_halt))
        except VenueRefusalError as refusal:
            return order.moved(OrderStatus.VOID, str(refusal), refusal.cause)
        except VenueError as error:
            order = order.moved(OrderStatus.UNKNOWN, str(error))
        if not order.final:
            # The intent is enough to find it again, so a failed write loses nothing.
            with suppress(JournalError):
                await self._journal.write(order)
        return order

    async def refresh(self, venue: Venue, order: Order) -> Order:
        """Ask the venue once. With no usable reply the order stays as it was."""
        try:
            return await _looked_up(venue, order)
        except VenueError as error:
            _LOGGER.debug("Order %s could not be looked up: %s", order.client_id, error)
            return order

    async def confirm(self, venue: Venue, order: Order, *, cancel: bool = False) -> Order:
        """Ask for up to a minute until the order is final, cancelling it if told to.

        If it is still not final, its remark says what stood in the way.
        """
        trouble: VenueError | None = None
        for pause in CONFIRM_PAUSES:
            if order.final or (pause > 1 and self.closing) or (trouble and trouble.bad_key):
                break
            if pause:
                await self._journal.clock.sleep(pause)
            trouble = await self._cancel(venue, order) if cancel else None
            try:
                order = await _looked_up(venue, order)
            except VenueError as error:
                trouble = trouble or error
        if trouble and not order.final and (trouble.bad_key or not order.remark):
            return order._replace(remark=str(trouble))
        return order

    async def _cancel(self, venue: Venue, order: Order) -> VenueError | None:
        try:
            if not self._halt.locked:
                await venue.cancel(order)
        except VenueError as error:
            return error
        return None


async def _looked_up(venue: Venue, order: Order) -> Order:
    if order.final:
        return order
    if report := await venue.look_up(order):
        return order.reported(report)
    cause = Cause.INTERRUPTED if order.status is OrderStatus.OPEN else Cause.ORDER_LOST
    return order.moved(OrderStatus.VOID, order.remark, cause)
