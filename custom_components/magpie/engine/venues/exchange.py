"""How a venue is described to the host, and what opening one gives."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

from ..core.account import Account, Asset, Balance
from ..core.market import KRAKEN_ENTRY_FEES, Fees
from ..core.ports import Prices, Venue
from ..core.time import Clock

if TYPE_CHECKING:
    from aiohttp import ClientSession

type ReadWallets = Callable[[], Awaitable[Mapping[Asset, Balance]]]


class Money(StrEnum):
    """What is at stake on a venue."""

    SIMULATED = "simulated"
    PAPER = "paper"
    LIVE = "live"


@dataclass(frozen=True, slots=True)
class VenueSettings:
    """What an adapter may need."""

    currency: str
    fees: Fees
    clock: Clock
    session: ClientSession | None = None
    seed: int = 0
    key: str = field(default="", repr=False)
    secret: str = field(default="", repr=False)


@dataclass(frozen=True, slots=True)
class Exchange:
    """Prices for everyone, a paper venue for the arms, and the brain's venue.

    Only a venue with real money has an `account`. One with a key to pretend money has
    `check_key`, which raises VenueError unless the key is fit, and `wallets`.
    """

    prices: Prices
    paper: Venue
    brain: Venue
    account: Account | None = None
    check_key: Callable[[], Awaitable[None]] | None = None
    wallets: ReadWallets | None = None

    async def close(self) -> None:
        """Let go of every connection."""
        await self.brain.close()
        await self.prices.close()


@dataclass(frozen=True, slots=True)
class VenueKind:
    """`open` makes no request, and needs a running event loop. `fees` hold until others are set."""

    money: Money
    currencies: tuple[str, ...]
    open: Callable[[VenueSettings], Exchange]
    fees: Fees = KRAKEN_ENTRY_FEES
