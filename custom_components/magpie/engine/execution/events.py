"""What happens to orders, as the execution engine tells it to the diary."""

from decimal import Decimal
from typing import NamedTuple, Protocol

from ..accounting.trader import ParentOrder
from ..model.market import Pair
from ..model.money import plain
from ..model.orders import NO_FILL, Fill, Order
from ..model.outcomes import Denial, Origin
from ..model.records import DiaryRow
from ..risk.checks import RiskResult


class SaleChecked(NamedTuple):
    """A sale that no decider asked for has been allowed or denied. It has no row yet."""

    trader: str
    sleeve: str
    pair: Pair
    origin: Origin
    reason: str
    price: Decimal | None
    result: RiskResult


class OrderSettled(NamedTuple):
    """One of a row's orders is final. `fill` is the sleeve's part, `overrun` the rest."""

    row: DiaryRow
    fill: Fill = NO_FILL
    overrun: str = ""
    # Only a sale has one.
    profit: Decimal | None = None


class ExecutionEnded(NamedTuple):
    """Execution of a parent order has stopped. With `given_up`, Magpie itself is closing."""

    parent: ParentOrder
    denial: Denial | None
    given_up: bool


class StopFired(NamedTuple):
    """A resting stop has sold. It has no row yet."""

    order: Order


class OrderReplayed(NamedTuple):
    """A filled order that only the venue knew is being booked. It has no row yet."""

    order: Order
    time: int
    slot: int | None = None


type OrderEvent = SaleChecked | OrderSettled | ExecutionEnded | StopFired | OrderReplayed

REPLAYED = "Replayed from the venue's records."


class OrderDiary(Protocol):
    """Turns order events into rows, which the engine stores together with the orders."""

    def row_for(self, event: OrderEvent) -> DiaryRow:
        """Return the row as it reads after an event. It stores nothing."""

    def note(self, row: DiaryRow) -> None:
        """Take in a row that has been stored, without telling anyone."""

    def announce(self, row: DiaryRow) -> None:
        """Take in a row that has been stored, and emit it if it has an outcome."""


def stop_reason(level: Decimal) -> str:
    """Return the reason that the diary gives for a sale at a stop."""
    return f"The price fell to the stop at {plain(level)}."
