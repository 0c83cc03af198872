"""The account's own fee tier. The public listings no longer carry one."""

from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal

from ...core.errors import VenueError
from ...core.market import KRAKEN_ENTRY_FEES, Fees, Pair
from ...core.ports import Prices
from ...core.time import HOUR
from .names import Spellings
from .private import PrivateLine
from .wire import reading

# A tier follows the volume of the last 30 days, so fees also rise.
TIER_LIFE = HOUR


class Tier:
    """Reads the real fees and gives them to the prices, so that the arms pay the same."""

    def __init__(self, line: PrivateLine, spellings: Spellings, prices: Prices) -> None:
        self._line = line
        self._spellings = spellings
        self._prices = prices
        self._pairs: set[Pair] = set()
        self._read_at = 0.0

    async def read(self, pairs: Collection[Pair], *, patient: bool = True) -> Fees:
        """Return the highest rates among the pairs."""
        await self._spellings.learn()
        keys = sorted(map(self._spellings.key, pairs))
        result = await self._line.ask("TradeVolume", {"pair": ",".join(keys)}, patient=patient)
        with reading("TradeVolume"):
            # A pair with one rate for both sides has no maker entry.
            takers = result["fees"]
            makers = takers | dict(result.get("fees_maker") or {})
            rates = (max(Decimal(side[key]["fee"]) for key in keys) for side in (makers, takers))
            self._prices.fees = Fees(*(percent / 100 for percent in rates))
        self._pairs, self._read_at = set(pairs), self._line.clock.now()
        return self._prices.fees

    async def for_buying(self, pair: Pair) -> Fees:
        """Return rates that a buy will not exceed. If they cannot be read, assume the worst."""
        if pair in self._pairs and 0 <= self._line.clock.now() - self._read_at < TIER_LIFE:
            return self._prices.fees
        with suppress(VenueError):
            return await self.read({pair, *self._pairs}, patient=False)
        # One of the others may have been delisted.
        self._pairs = set()
        return Fees(*map(max, self._prices.fees, KRAKEN_ENTRY_FEES, strict=True))
