"""What a model is told of its sleeve besides the balances: its limits, exits and results."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from .ledger import RoundTrip
from .market import Pair
from .outcomes import Cause


class Headroom(NamedTuple):
    """The most that one limit lets a buy spend, fee included."""

    funds: Decimal
    cause: Cause
    message: str


class BuyLimits(NamedTuple):
    """What the risk checks allow now, whatever the cash. With None, nothing limits it.

    `together` caps the sum of several buys. `new_coins` is how many more coins may be held, and
    `held` has those that count as held already. Where selling would make room, `after_sales` has
    the limits that no sale lifts.
    """

    by_pair: Mapping[Pair, Headroom | None]
    together: Headroom | None = None
    new_coins: int | None = None
    held: Sequence[Pair] = ()
    after_sales: BuyLimits | None = None

    @property
    def closed(self) -> Headroom | None:
        """A limit that stands in the way, if no pair at all may be bought."""
        rooms = list(self.by_pair.values())
        return rooms[0] if rooms and all(room and not room.funds for room in rooms) else None


class ProfitTarget(NamedTuple):
    """A price at which a fraction of the position is sold."""

    price: Decimal
    fraction: Decimal


class PositionExits(NamedTuple):
    """The exits that will act on a position, and the plan that its buyer wrote down."""

    stop: Decimal | None
    targets: Sequence[ProfitTarget]
    words: str


class OpenBuy(NamedTuple):
    """What is left of one buy. `paid` includes its fee."""

    time: int
    paid: Decimal
    reason: str


class SleeveResults(NamedTuple):
    """A sleeve's fees, the profit of all its closed trades, the last of them, and its open buys."""

    fees: Decimal
    realised: Decimal
    closed: Sequence[RoundTrip]
    buys: Mapping[Pair, Sequence[OpenBuy]]


class SleeveStatus(NamedTuple):
    """A sleeve as its model is asked. `skim` is the share of its profit that the vault gets.

    `unsellable` says why the account would not let a holding be sold.
    """

    limits: BuyLimits
    exits: Mapping[Pair, PositionExits]
    results: SleeveResults
    skim: Decimal
    unsellable: Mapping[Pair, str]
