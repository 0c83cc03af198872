"""Orders, what a venue reports about them, and the states they move through."""

from decimal import Context, Decimal
from enum import StrEnum
from typing import NamedTuple, Self

from .market import Fees, Pair
from .money import ZERO
from .outcomes import Cause, Origin


class Side(StrEnum):
    """The direction of a trade."""

    BUY = "buy"
    SELL = "sell"


class OrderStyle(StrEnum):
    """How a strategy gets its orders filled."""

    MAKER_THEN_MARKET = "maker_then_market"
    MAKER_ONLY = "maker_only"
    MARKET = "market"

    def worst_fee(self, fees: Fees) -> Decimal:
        """Return the highest rate that an order in this style could pay."""
        return fees.maker if self is OrderStyle.MAKER_ONLY else max(fees)


class OrderType(StrEnum):
    """The type of an order. A limit is always post-only."""

    LIMIT = "limit"
    MARKET = "market"
    STOP = "stop"


class OrderStatus(StrEnum):
    """How much is known of an order's fate."""

    INTENDED = "intended"  # On disk. The request may or may not have left.
    UNKNOWN = "unknown"  # Sent, with no usable reply.
    OPEN = "open"  # The venue has it.
    CLOSED = "closed"  # The venue has finished with it, and `fill` is final.
    VOID = "void"  # The venue never had it.


_MOVES = {
    OrderStatus.INTENDED: {
        OrderStatus.UNKNOWN,
        OrderStatus.OPEN,
        OrderStatus.CLOSED,
        OrderStatus.VOID,
    },
    OrderStatus.UNKNOWN: {OrderStatus.OPEN, OrderStatus.CLOSED, OrderStatus.VOID},
    # A paper venue forgets its working orders in a restart.
    OrderStatus.OPEN: {OrderStatus.OPEN, OrderStatus.CLOSED, OrderStatus.VOID},
    OrderStatus.CLOSED: set(),
    OrderStatus.VOID: set(),
}


class Fill(NamedTuple):
    """What a venue settled. The fee is in the portfolio's currency, on top of the cost."""

    volume: Decimal = ZERO
    cost: Decimal = ZERO
    fee: Decimal = ZERO

    @property
    def price(self) -> Decimal:
        """The average price."""
        return self.cost / self.volume

    @property
    def rounded_price(self) -> Decimal:
        """The average price to show. Costs are rounded, so further digits are noise."""
        return Context(prec=7).plus(self.price)

    def plus(self, other: Fill) -> Fill:
        """Return both fills as one."""
        return Fill(self.volume + other.volume, self.cost + other.cost, self.fee + other.fee)


NO_FILL = Fill()


class OrderStatusReport(NamedTuple):
    """A venue's word on an order. With `assumed`, it has said only that it accepted it."""

    venue_id: str
    closed: bool
    fill: Fill = NO_FILL
    remark: str = ""
    closed_at: float | None = None
    assumed: bool = False


class Order(NamedTuple):
    """One request to a venue.

    `price` is the limit, the stop's trigger, or the quote that a market order was sized on.
    A buy never takes more than `funds`, fee included. At market it is `funds` that counts,
    and `volume` is an estimate. `moved_at` is when a stop's trigger was last raised.
    """

    client_id: str
    trader: str
    sleeve: str
    pair: Pair
    side: Side
    kind: OrderType
    volume: Decimal
    price: Decimal
    placed_at: float
    funds: Decimal = ZERO
    style: OrderStyle = OrderStyle.MARKET
    origin: Origin = Origin.DECISION
    expires_at: float | None = None
    row_id: int | None = None
    status: OrderStatus = OrderStatus.INTENDED
    venue_id: str | None = None
    fill: Fill = NO_FILL
    closed_at: float | None = None
    cause: Cause | None = None
    remark: str = ""
    moved_at: float | None = None
    experiment: str | None = None

    @property
    def final(self) -> bool:
        """Whether nothing more can happen to it."""
        return not _MOVES[self.status]

    def moved(self, status: OrderStatus, remark: str = "", cause: Cause | None = None) -> Self:
        """Return the order in another status. A move that the table lacks is a bug."""
        return self._replace(status=self._next(status), remark=remark, cause=cause)

    def reported(self, report: OrderStatusReport) -> Self:
        """Return the order as the venue describes it."""
        return self._replace(
            status=self._next(OrderStatus.CLOSED if report.closed else OrderStatus.OPEN),
            remark=report.remark,
            cause=None,
            venue_id=report.venue_id,
            fill=report.fill,
            closed_at=report.closed_at,
        )

    def _next(self, status: OrderStatus) -> OrderStatus:
        if status not in _MOVES[self.status]:
            raise ValueError(f"An order cannot go from {self.status} to {status}")
        return status
