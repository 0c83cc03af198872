"""One reading of the account, sorted into what is Magpie's and what is the owner's."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Self

from mashumaro.config import BaseConfig

from ...model.account import Account, Asset, Movement, MovementKind, VenueOrder
from ...model.errors import VenueError
from ...model.money import ZERO, plain
from ...model.orders import Order, OrderStatus
from ...model.records import State
from ...model.state import StateKey
from ...model.time import HOUR, MINUTE

# The ledger is read again from this far back, since a line can show up late.
OVERLAP = HOUR
# The lines of one act, such as paying by card and buying, are no further apart, in either order.
ONE_ACT = MINUTE

_EARNED = (MovementKind.TRADE, MovementKind.REWARD)

type Amounts = Mapping[Asset, Decimal]


def added(amounts: Amounts, changes: Iterable[tuple[Asset, Decimal]]) -> Amounts:
    """Return amounts after changes, leaving out those that are zero."""
    total = dict(amounts)
    for asset, change in changes:
        total[asset] = total.get(asset, ZERO) + change
    return {asset: amount for asset, amount in total.items() if amount}


def _place(line: Movement, currency: str) -> float:
    """Return a line's place in time. Cash comes in before what it pays for in the same act."""
    return line.time - ONE_ACT if line.asset == currency and line.change > 0 else line.time


@dataclass(frozen=True, slots=True)
class OwnerBalances:
    """The owner's side of the account, up to the ledger lines in `seen`.

    `unassigned` is None until the account has first been read. A negative amount in it means
    that the owner has used some of Magpie's. `taken` remembers that, also once more has come in,
    because what comes in is the owner's. `deposited` and `withdrawn` are cash that the books have
    yet to follow, and `drift` is all the rounding that they have absorbed.
    """

    since: float
    seen: Mapping[str, float] = field(default_factory=dict)
    unassigned: Amounts | None = None
    deposited: Decimal = ZERO
    withdrawn: Decimal = ZERO
    drift: Amounts = field(default_factory=dict)
    taken: Amounts = field(default_factory=dict)

    class Config(BaseConfig):
        """Amounts are stored in full, with no exponent."""

        serialization_strategy = {Decimal: {"serialize": plain}}  # noqa: RUF012

    @property
    def record(self) -> State:
        """The record that stores these balances."""
        return OWNER_BALANCES.record(self)

    def of(self, asset: Asset) -> Decimal:
        """Return how much of an asset is unassigned."""
        return (self.unassigned or {}).get(asset, ZERO)

    def owed(self, asset: Asset) -> Decimal:
        """Return how much of Magpie's the owner has used, and the books still hold."""
        return max(self.taken.get(asset, ZERO), -self.of(asset))

    def forgiven(self, asset: Asset, amount: Decimal | None = None) -> Self:
        """Return the balances with `amount`, or all, of an asset no longer counted as taken."""
        taken = self.taken.get(asset, ZERO)
        less = taken if amount is None else min(taken, amount)
        return replace(self, taken=added(self.taken, [(asset, -less)]))

    def released(self, asset: Asset, amount: Decimal) -> Self:
        """Return the balances after an amount has left the books for the owner."""
        return self.moved([(asset, amount)]).forgiven(asset, amount)

    def moved(self, changes: Iterable[tuple[Asset, Decimal]]) -> Self:
        """Return the balances after changes to what is unassigned."""
        if self.unassigned is None:
            return self
        return replace(self, unassigned=added(self.unassigned, changes))

    def following(self, lines: Iterable[Movement], currency: str, restored_at: float) -> Self:
        """Return the balances after ledger lines that are not Magpie's.

        Only a transfer of just the amount that went out puts back what the owner took. Not even
        that does before a restore, since the lost books may have written it off.
        """
        owner, takings = self, set[tuple[Asset, Decimal]]()
        for line in sorted(lines, key=lambda line: _place(line, currency)):
            if owner.unassigned is None:
                break
            asset, change = line.asset, line.change
            taken = owner.taken.get(asset, ZERO)
            transfer = line.kind not in _EARNED and line.time >= restored_at
            if (excess := -change - max(ZERO, owner.of(asset) + taken)) > 0:
                owner = replace(owner, taken=added(owner.taken, [(asset, excess)]))
                takings |= {(asset, -change), (asset, -line.amount)}
            elif transfer and (change == taken or (asset, change) in takings):
                owner = owner.forgiven(asset, change)
            owner = owner.moved([(asset, change)])
            if line.asset == currency and line.kind is MovementKind.DEPOSIT:
                owner = replace(owner, deposited=owner.deposited + line.change)
            elif line.asset == currency and line.kind is MovementKind.WITHDRAWAL:
                owner = replace(owner, withdrawn=owner.withdrawn - line.change)
        return owner

    def past(self, lines: Iterable[Movement], latest: float) -> Self:
        """Move on to `latest`, which is by the venue's clock, since ours may be wrong."""
        since = max(self.since, latest - OVERLAP)
        seen = {**self.seen, **{line.id: line.time for line in lines}}
        # A venue may round `since` down, and give a slightly older line again.
        recent = {key: time for key, time in seen.items() if time >= since - OVERLAP}
        return replace(self, since=since, seen=recent)


OWNER_BALANCES = StateKey("tally", OwnerBalances)


def written(amounts: Amounts) -> dict[Asset, str]:
    """Write amounts as text."""
    return {asset: plain(amount) for asset, amount in amounts.items()}


async def read_balances(account: Account) -> Amounts:
    """Return what can be traded of each asset, reserved or not."""
    balances = await account.balances()
    return {asset: balance.total for asset, balance in balances.items() if balance.total}


@dataclass(frozen=True, slots=True)
class Statement:
    """The balances, the ledger lines that are new, and the orders of ours.

    `own` has the lines of our orders by client id, and `foreign` all the others.
    """

    balances: Amounts
    own: Mapping[str, Sequence[Movement]]
    foreign: Sequence[Movement]
    orders: Mapping[str, VenueOrder]
    latest: float
    # For the first reading, a moment on the venue's clock at which the balances held.
    opened_at: float = 0

    @classmethod
    async def read(
        cls, account: Account, balances: Amounts, owner: OwnerBalances, tag: str
    ) -> Self:
        """Read the rest of a statement. Each call comes after those that it has to explain."""
        movements = await account.movements(owner.since)
        listed = [*await account.open_orders(tag), *await account.closed_orders(owner.since, tag)]
        opened_at = await account.time() if owner.unassigned is None else 0
        # Later balances are held against the ledger. The first ones must be taken on trust.
        if owner.unassigned is None and await read_balances(account) != balances:
            raise VenueError("The balances changed while they were being read.")
        orders = {order.client_id: order for order in listed if order.client_id}
        client_ids = {order.report.venue_id: key for key, order in orders.items()}
        own: dict[str, list[Movement]] = {}
        foreign: list[Movement] = []
        for line in movements:
            if line.id in owner.seen or line.locked:
                continue
            client_id = line.client_id or client_ids.get(line.venue_id or "", "")
            (own.setdefault(client_id, []) if client_id.startswith(tag) else foreign).append(line)
        times = [*(line.time for line in movements), *(o.report.closed_at or 0 for o in listed)]
        return cls(balances, own, foreign, orders, max(times, default=0), opened_at)

    @property
    def lines(self) -> list[Movement]:
        """Every new line."""
        return [*self.foreign, *(line for lines in self.own.values() for line in lines)]

    def unknown_orders(self, known: Mapping[str, Order]) -> list[VenueOrder]:
        """Return the orders of ours that the journal lacks, or believes were never placed."""
        return [
            order
            for key, order in self.orders.items()
            if key not in known or known[key].status is OrderStatus.VOID
        ]
