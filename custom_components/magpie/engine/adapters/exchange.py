"""What every venue's adapter shares: how it is described, paced and read."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

from ..model.account import Account, Asset, Balance
from ..model.candles import Candle
from ..model.errors import VenueError
from ..model.market import KRAKEN_ENTRY_FEES, Fees
from ..model.ports import Prices, Venue
from ..model.retry import RetryPolicy
from ..model.time import MINUTE, Clock
from ..model.web import read_up_to

if TYPE_CHECKING:
    from aiohttp import ClientResponse, ClientSession

type ReadWallets = Callable[[], Awaitable[Mapping[Asset, Balance]]]


class Money(StrEnum):
    """What is at stake on a venue."""

    SIMULATED = "simulated"
    PAPER = "paper"
    LIVE = "live"


# How long a key rests after each rejection in a row. Venues have rejected good keys in outages,
# and repeating a bad one quickly can lock out every key from this address.
KEY_RETRY = RetryPolicy((MINUTE, 4 * MINUTE, 15 * MINUTE, 30 * MINUTE))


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

    @property
    def http(self) -> ClientSession:
        """The session, for an adapter that cannot do without one."""
        if self.session is None:
            raise ValueError("This venue needs an HTTP session.")
        return self.session


@dataclass(frozen=True, slots=True)
class Exchange:
    """Prices for everyone, a paper venue for the arms, and the brain's venue.

    Only a venue with real money has an `account`. One with a key to pretend money has
    `check_key`, which raises VenueError unless the key is fit, and `wallets`. `dollar_prices` are
    those of the same venue in USD, if that is not the portfolio's currency.
    """

    prices: Prices
    paper: Venue
    brain: Venue
    account: Account | None = None
    check_key: Callable[[], Awaitable[None]] | None = None
    wallets: ReadWallets | None = None
    dollar_prices: Prices | None = None

    @property
    def ranking_prices(self) -> Sequence[Prices]:
        """Where the ranking test looks for its coins, in order. Some currencies have few."""
        return [self.prices, self.dollar_prices] if self.dollar_prices else [self.prices]

    async def close(self) -> None:
        """Let go of every connection."""
        await self.brain.close()
        for prices in self.ranking_prices:
            await prices.close()


@dataclass(frozen=True, slots=True)
class VenueKind:
    """`open` makes no request, and needs a running event loop. `fees` hold until others are set."""

    money: Money
    currencies: tuple[str, ...]
    open: Callable[[VenueSettings], Exchange]
    fees: Fees = KRAKEN_ENTRY_FEES

    @property
    def real_money(self) -> bool:
        """Whether its brain trades the owner's own account, at that account's fees."""
        return self.money is Money.LIVE

    @property
    def real_prices(self) -> bool:
        """Whether its prices are the market's, so that news and rankings apply to them."""
        return self.money is not Money.SIMULATED


# Kraken's list of all pairs, the largest, is about 1 MB.
MAX_REPLY_BYTES = 8_000_000


async def body_of(response: ClientResponse, venue: str) -> bytes:
    """Return a reply's body. One that is too large counts as no reply."""
    if (body := await read_up_to(response, MAX_REPLY_BYTES)) is None:
        raise VenueError(f"{venue}'s reply is larger than {MAX_REPLY_BYTES // 1_000_000} MB.")
    return body


def possible_candles(candles: Sequence[Candle]) -> list[Candle]:
    """Leave out the impossible candles. Raises ValueError if there are no others."""
    if not (possible := [candle for candle in candles if candle.possible]) and candles:
        raise ValueError("no possible candle")
    return possible


@contextmanager
def unreadable_as(message: str) -> Iterator[None]:
    """Treat a reply of the wrong shape as no reply."""
    try:
        yield
    except LookupError, TypeError, ValueError, AttributeError, ArithmeticError:
        raise VenueError(message) from None


class Pacer:
    """Only the starts of calls are spaced, so a slow reply holds up nobody."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._started_at = 0.0
        self._urgent_waiting = 0
        self._queue = asyncio.Lock()

    async def wait(self, pace: float, *, urgent: bool) -> None:
        """Return when a call may start, `pace` seconds after the one before."""
        if urgent:
            self._urgent_waiting += 1
            try:
                while wait := self._remaining(pace):
                    await self._clock.sleep(wait)
            finally:
                self._urgent_waiting -= 1
        else:
            async with self._queue:
                while (wait := self._remaining(pace)) or self._urgent_waiting:
                    await self._clock.sleep(wait)
        self._started_at = self._clock.now()

    def _remaining(self, pace: float) -> float:
        passed = self._clock.now() - self._started_at
        return pace - passed if 0 <= passed < pace else 0
