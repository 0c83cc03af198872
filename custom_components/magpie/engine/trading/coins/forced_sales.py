"""Sells the coins that have fallen past the sell floor, in every trader alike."""

import asyncio
from collections.abc import Sequence

from ...core.market import Pair
from ...core.money import round_down
from ...core.outcomes import Origin, Outcome
from ...core.time import HOUR, Clock, within
from ...market.market import Market
from ..execution.executor import Executor
from ..state.halt import Halt
from ..state.trader import Role, Trader
from .universe import Universe

RETRY_AFTER = HOUR


class ForcedSales:
    """Waits out the halt, and leaves dust."""

    def __init__(
        self,
        universe: Universe,
        traders: Sequence[Trader],
        executor: Executor,
        market: Market,
        clock: Clock,
        halt: Halt,
    ) -> None:
        self._universe = universe
        self._traders = [trader for trader in traders if trader.entrant.role is not Role.HODLER]
        self._executor = executor
        self._market = market
        self._clock = clock
        self._halt = halt
        self._failed_at: dict[tuple[str, str, Pair], float] = {}
        self._lock = asyncio.Lock()

    async def run(self) -> None:
        """Sell what must go."""
        for pair, reason in self._universe.fallen().items():
            async with self._lock:
                for trader in self._traders:
                    if pair not in self._universe.extras(trader):
                        for sleeve in list(trader.books.sleeves):
                            await self._sell(trader, sleeve, pair, reason)

    async def _sell(self, trader: Trader, sleeve: str, pair: Pair, reason: str) -> None:
        key, now = (trader.id, sleeve, pair), self._clock.now()
        if (
            self._halt.on
            or self._executor.closing
            or trader.working(sleeve)
            or within(RETRY_AFTER, self._failed_at.get(key, 0), now)
            or not self._sellable(trader, sleeve, pair)
        ):
            return
        row = await self._executor.sell(trader, sleeve, pair, Origin.FORCED_SALE, reason)
        if row.outcome is not Outcome.TRADED:
            self._failed_at[key] = now

    def _sellable(self, trader: Trader, sleeve: str, pair: Pair) -> bool:
        listing, mid = self._market.listings.get(pair), self._market.mids.get(pair)
        if listing is None or mid is None or pair in self._market.stale:
            return False
        return listing.accepts(round_down(trader.books[sleeve].volume(pair), listing.lot), mid)
