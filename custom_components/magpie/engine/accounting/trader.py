"""A trader: its configuration, its books, and its orders in flight."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum

from mashumaro.config import BaseConfig

from ..model.decisions import Decider, Fault, Sleeve
from ..model.llm import Model, Models
from ..model.market import Pair
from ..model.money import ONE, ZERO
from ..model.orders import Order, OrderStyle, Side
from ..model.records import DiaryRow
from ..model.state import StateKey
from ..model.strategy import Strategy
from ..model.time import DAY
from .books import Books


class ParentOrder:
    """A trade from the moment it is allowed until its last order has settled.

    What is left to trade is reserved: `funds` for a buy, `volume` for a sale. `row` is its diary
    row as last stored, `order` the latest order, and `booked` the latest one in the books. One
    that has `started` never sends a first order again.
    """

    def __init__(
        self,
        row: DiaryRow,
        side: Side,
        pair: Pair,
        style: OrderStyle,
        funds: Decimal = ZERO,
        volume: Decimal = ZERO,
    ) -> None:
        self.row = row
        self.sleeve = row.sleeve
        self.side = side
        self.pair = pair
        self.style = style
        self.funds = funds
        self.volume = volume
        self.order: Order | None = None
        self.booked: Order | None = None
        self.started = False
        self.running = False

    @classmethod
    def interrupted(cls, row: DiaryRow, side: Side, pair: Pair, order: Order | None) -> ParentOrder:
        """Return one that a crash cut short, with the order that may still be working."""
        funds = order.funds if order else ZERO
        volume = order.volume if order and side is Side.SELL else ZERO
        parent = cls(row, side, pair, OrderStyle.MARKET, funds, volume)
        parent.start()
        parent.stop()
        if order:
            parent.track(order)
        return parent

    @property
    def settled(self) -> bool:
        """Whether every order that it has sent is in the books."""
        return self.order is None or self.order is self.booked

    def start(self) -> None:
        """Mark it as being executed."""
        self.started = self.running = True

    def stop(self) -> None:
        """Mark it as no longer being executed."""
        self.running = False

    def track(self, order: Order) -> None:
        """Remember the latest that is known of its order."""
        self.order = order

    def stored(self, row: DiaryRow) -> None:
        """Remember the version of its row that the journal has accepted."""
        self.row = row

    def book(self, order: Order) -> None:
        """Release what a final order has used of the reservation."""
        self.booked = order
        self.reduce(order.fill.cost + order.fill.fee, order.fill.volume)

    def reduce(self, funds: Decimal = ZERO, volume: Decimal = ZERO) -> None:
        """Reserve less."""
        self.funds = max(ZERO, self.funds - funds)
        self.volume = max(ZERO, self.volume - volume)


class Role(StrEnum):
    """Only the brain trades on the portfolio's venue."""

    BRAIN = "brain"
    ARM = "arm"
    HODLER = "hodler"


@dataclass(frozen=True, slots=True)
class Retirement:
    """When and why a trader left the race, and where it stood."""

    time: int
    reason: str
    equity: str | None
    growth: float | None


@dataclass(frozen=True, slots=True)
class Profile:
    """What is remembered of every trader there has ever been."""

    name: str
    role: Role
    model: str
    own_rules: bool
    joined: int
    cadences: Mapping[str, str]
    retired: Retirement | None = None

    class Config(BaseConfig):
        """Only a retired trader's profile has the key `retired`."""

        omit_none = True


PROFILE = StateKey("profile", Profile)


@dataclass(frozen=True, slots=True)
class TraderConfig:
    """A trader as configured. `id` is for life; with `stands_aside`, the reason, it sits out.

    A `fault` takes the place of its decider. `own_rules` marks an arm with its own strategy,
    which is `inherited` if it was the brain's until a promotion.
    `ranks_with` is the model that answers its daily ranking, if that is asked.
    """

    id: str
    name: str
    role: Role
    strategy: Strategy
    models: Models | None = None
    stands_aside: str | None = None
    fault: Fault | None = None
    own_rules: bool = False
    ranks_with: Model | None = None
    inherited: bool = False

    @property
    def common_rules(self) -> bool:
        """Whether the portfolio's limits are laid over its strategy."""
        return self.inherited or not self.own_rules


HODLER = TraderConfig(
    Role.HODLER,
    "Hodler",
    Role.HODLER,
    Strategy("Hodl", "hodl", (Sleeve("all", ONE, None, 365 * DAY),)),
)


class Trader:
    """A trader at work."""

    def __init__(
        self,
        config: TraderConfig,
        decider: Decider,
        feeds: Sequence[str],
        books: Books,
        *,
        asks_model: bool,
    ) -> None:
        self.config = config
        self.id = config.id
        self.strategy = config.strategy
        self.decider = decider
        self.asks_model = asks_model
        self.timeframes = {*decider.timeframes, *self.strategy.risk.timeframes}
        self.feeds = feeds
        self.books = books
        self.parent_orders: list[ParentOrder] = []
        # By sleeve. Held while a trade is checked and executed, never while a model thinks.
        self.trading: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        # Held from when a sleeve is told the limits that all share until its orders count in them.
        self.sizing = asyncio.Lock()

    @property
    def is_arm(self) -> bool:
        """Whether it only races, as all but the brain do."""
        return self.config.role is not Role.BRAIN

    def free_cash(self, sleeve: str) -> Decimal:
        """Return a sleeve's cash, less what its buys in flight have reserved."""
        cash = self.books[sleeve].cash
        for parent in self.parent_orders:
            if parent.sleeve == sleeve:
                cash -= parent.funds
        return cash

    def free_volume(self, sleeve: str, pair: Pair) -> Decimal:
        """Return a sleeve's holding, less what its sales in flight have reserved."""
        volume = self.books[sleeve].volume(pair)
        for parent in self.parent_orders:
            if parent.sleeve == sleeve and parent.pair == pair:
                volume -= parent.volume
        return volume

    def working(self, sleeve: str) -> bool:
        """Say whether a sleeve has a trade that is not finished."""
        return any(parent.sleeve == sleeve for parent in self.parent_orders)

    def unsettled(self, sleeve: str) -> bool:
        """Say whether a sleeve has an order whose fate is not in the books yet."""
        if not self.parent_orders:
            return False
        return any(t.sleeve == sleeve and t.started and not t.running for t in self.parent_orders)
