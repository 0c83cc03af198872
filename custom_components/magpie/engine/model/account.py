"""The port to a real account, for preflight and reconciliation. Nothing here moves money."""

from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple, Protocol

from .market import Fees, Pair
from .money import ZERO
from .orders import Order, OrderStatusReport, OrderType, Side

# Everyday names: "BTC", "EUR". An asset that the venue does not list keeps the venue's name.
type Asset = str


class Key(NamedTuple):
    """What an API key may do. None stands for what could not be learned.

    `missing` names the needed permissions that it lacks, as the venue's own pages word them.
    `account` is a hash that is the same for every key of one account. With `limited_history`
    the key cannot see all of the account's past, so an order could go unnoticed.
    """

    missing: tuple[str, ...]
    can_withdraw: bool | None
    account: str | None = None
    expires_at: float | None = None
    limited_history: bool = False


class Balance(NamedTuple):
    """One asset. `held` is the part of `total` that open orders have reserved.

    `locked` is staked or still settling. It cannot be traded, and is not part of `total`.
    """

    total: Decimal = ZERO
    held: Decimal = ZERO
    locked: Decimal = ZERO

    @property
    def free(self) -> Decimal:
        """What a new order could use."""
        return self.total - self.held


class MovementKind(StrEnum):
    """Why a balance moved. TRADE includes purchases in the venue's app."""

    TRADE = "trade"
    DEPOSIT = "deposit"
    WITHDRAWAL = "withdrawal"
    REWARD = "reward"
    OTHER = "other"


class Movement(NamedTuple):
    """One line of the venue's ledger. `amount` is signed, and `fee` is in the same asset.

    The lines of one trade share `ref`, and name its order by `venue_id` and `client_id` where
    it has them. `label` is the venue's own word for it. A `locked` line moves `Balance.locked`.
    """

    id: str
    time: float
    kind: MovementKind
    asset: Asset
    amount: Decimal
    fee: Decimal = ZERO
    ref: str = ""
    venue_id: str | None = None
    client_id: str | None = None
    label: str = ""
    locked: bool = False

    @property
    def change(self) -> Decimal:
        """How far the balance moved."""
        return self.amount - self.fee


class VenueOrder(NamedTuple):
    """An order on the account, whoever placed it.

    `pair` is None outside the portfolio's currency, and `kind` for types that Magpie never
    uses. `price` is the limit or the trigger. A client id is given without dashes.
    """

    client_id: str | None
    pair: Pair | None
    side: Side
    kind: OrderType | None
    volume: Decimal
    price: Decimal
    placed_at: float
    report: OrderStatusReport


class Account(Protocol):
    """Every call may raise VenueError. With a bad key it is a refusal for VENUE_BAD_KEY."""

    @property
    def bad_key(self) -> str | None:
        """The venue's words while it turns the key down. The key is then tried only seldom."""

    async def key(self) -> Key:
        """Return what the key may do."""

    async def time(self) -> float:
        """Return the time on the venue's clock, to the second."""

    async def fees(self, pairs: Collection[Pair]) -> Fees:
        """Return the account's highest rates among the pairs, and make them the prices' fees."""

    async def balances(self) -> Mapping[Asset, Balance]:
        """Return every asset that the account has. One that is left out is zero."""

    async def movements(self, since: float) -> Sequence[Movement]:
        """Return each ledger line from `since` on, once, oldest first."""

    async def open_orders(self, tag: str) -> Sequence[VenueOrder]:
        """Return the working orders whose client id starts with `tag`, oldest first.

        A brand new one may be missing. Other orders are not read, so none can break the reading.
        """

    async def closed_orders(self, since: float, tag: str) -> Sequence[VenueOrder]:
        """Return those that ended from `since` on, in that order, with their final fills."""

    async def validate(self, order: Order) -> None:
        """Have the venue check an order without placing it. A refusal says what is wrong."""
