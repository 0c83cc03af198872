"""What a model is told of its sleeve besides the balances: its limits, exits and results."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from .ledger import RoundTrip
from .market import Pair
from .money import ZERO
from .outcomes import Cause

_NAMED_LIMITS = 3


class Headroom(NamedTuple):
    """The most that one limit lets a buy spend, fee included."""

    funds: Decimal
    cause: Cause
    message: str


class FeeBudget(NamedTuple):
    """What is left of the fee budget, and the worth of the buys and sales that it pays for."""

    left: Decimal
    turnover: Decimal


class BuyLimits(NamedTuple):
    """What the risk checks allow now, whatever the cash. With None, nothing limits it.

    `together` caps the sum of several buys. `new_coins` is how many more coins may be held, and
    `held` has those that count as held already. Where selling would make room, `after_sales` has
    the limits that no sale lifts, and `excess` is how much must be sold before there is any.
    `drawdown` is how far equity is under the breaker's peak, as a fraction.
    """

    by_pair: Mapping[Pair, Headroom | None]
    together: Headroom | None = None
    new_coins: int | None = None
    held: Sequence[Pair] = ()
    after_sales: BuyLimits | None = None
    excess: Decimal = ZERO
    fees: FeeBudget | None = None
    drawdown: float | None = None

    @property
    def closed(self) -> Headroom | None:
        """The first limit in the way, with the words of the next, if no pair may be bought."""
        rooms = [room for room in self.by_pair.values() if room and not room.funds]
        if not rooms or len(rooms) < len(self.by_pair):
            return None
        messages = list(dict.fromkeys(room.message for room in rooms))
        return rooms[0]._replace(message=" ".join(messages[:_NAMED_LIMITS]))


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

    `unsellable` says why the account would not let a holding be sold. Past the rank `sell_floor`,
    a coin that came in by its rank is sold.
    """

    limits: BuyLimits
    exits: Mapping[Pair, PositionExits]
    results: SleeveResults
    skim: Decimal
    unsellable: Mapping[Pair, str]
    sell_floor: int | None
