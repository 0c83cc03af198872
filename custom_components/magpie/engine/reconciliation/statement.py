"""One reading of the account, sorted into what is Magpie's and what is the owner's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from ..core.account import Account, Movement, VenueOrder
from ..core.errors import VenueError
from ..core.orders import Order, Status
from .tally import Amounts, Tally


async def read_balances(account: Account) -> Amounts:
    """Return what can be traded of each asset, reserved or not."""
    balances = await account.balances()
    return {asset: balance.total for asset, balance in balances.items() if balance.total}


@dataclass(frozen=True, slots=True)
class Statement:
    """The balances, the ledger lines that the tally has not seen, and the orders of ours.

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
    async def read(cls, account: Account, balances: Amounts, tally: Tally, tag: str) -> Self:
        """Read the rest of a statement. Each call comes after those that it has to explain."""
        movements = await account.movements(tally.since)
        listed = [*await account.open_orders(tag), *await account.closed_orders(tally.since, tag)]
        opened_at = await account.time() if tally.unassigned is None else 0
        # Later balances are held against the ledger. The first ones must be taken on trust.
        if tally.unassigned is None and await read_balances(account) != balances:
            raise VenueError("The balances changed while they were being read.")
        orders = {order.client_id: order for order in listed if order.client_id}
        client_ids = {order.report.venue_id: key for key, order in orders.items()}
        own: dict[str, list[Movement]] = {}
        foreign: list[Movement] = []
        for line in movements:
            if line.id in tally.seen or line.locked:
                continue
            client_id = line.client_id or client_ids.get(line.venue_id or "", "")
            (own.setdefault(client_id, []) if client_id.startswith(tag) else foreign).append(line)
        times = [*(line.time for line in movements), *(o.report.closed_at or 0 for o in listed)]
        return cls(balances, own, foreign, orders, max(times, default=0), opened_at)

    @property
    def lines(self) -> list[Movement]:
        """Every new line."""
        return [*self.foreign, *(line for lines in self.own.values() for line in lines)]

    def strangers(self, known: Mapping[str, Order]) -> list[VenueOrder]:
        """Return the orders of ours that the journal lacks, or believes were never placed."""
        return [
            order
            for key, order in self.orders.items()
            if key not in known or known[key].status is Status.VOID
        ]
