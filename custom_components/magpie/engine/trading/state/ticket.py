"""A trade from the moment it is allowed until its last order has settled."""

from dataclasses import dataclass
from decimal import Decimal

from ...core.market import Pair
from ...core.money import ZERO
from ...core.orders import Kind, Order, Side, Status, Style
from ...core.outcomes import Cause, Obstacle, Outcome
from ...core.records import Row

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
class Ticket:
    """What is left to trade is reserved: `funds` for a buy, `volume` for a sale.

    `order` is the latest order, and `booked` the latest one in the books. A ticket that has
    `started` never sends a first order again.
    """

    row: Row
    side: Side
    pair: Pair
    style: Style
    funds: Decimal = ZERO
    volume: Decimal = ZERO
    order: Order | None = None
    booked: Order | None = None
    started: bool = False
    running: bool = False


def ending(ticket: Ticket, obstacle: Obstacle | None) -> tuple[Outcome, Cause | None, str]:
    """Say what came of a ticket, from its fills, its last order and what stood in the way."""
    order, traded = ticket.order, ticket.row.fill is not None
    if order and order is not ticket.booked:
        return Outcome.TRADED if traded else Outcome.FAILED, Cause.ORDER_UNKNOWN, order.remark
    if order and order.cause:
        obstacle = order.cause, order.remark
    cause, message = obstacle or (Cause.NOT_REACHED, order.remark if order else "")
    if traded:
        quiet = (order and _filled_in_full(order)) or cause is Cause.BELOW_MINIMUM
        return (Outcome.TRADED, None, "") if quiet else (Outcome.TRADED, cause, message)
    if cause not in _NOT_FAILURES:
        return Outcome.FAILED, cause, message
    placed = order and (order.status is Status.CLOSED or order.venue_id)
    return Outcome.UNFILLED if placed else _NOT_FAILURES[cause], cause, message


def _filled_in_full(order: Order) -> bool:
    # A market buy's volume is an estimate, so only the venue's remark shows that it was cut.
    if order.kind is Kind.MARKET and order.side is Side.BUY:
        return bool(order.fill.volume) and not order.remark
    return order.fill.volume >= order.volume
