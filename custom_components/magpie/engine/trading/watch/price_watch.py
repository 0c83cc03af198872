"""Refreshes the prices at each watch, and values the traders at them once an hour."""

from contextlib import suppress

from ...core.errors import JournalError, VenueError
from ...core.events import Problem
from ...core.time import HOUR, MINUTE
from ...market.market import Market
from ..state.keeper import Keeper
from ..state.standings import Standings

# Just short of the next watch. One lost request is not worth telling the user about.
PATIENCE = 4 * MINUTE


class PriceWatch:
    """Says so when the venue stays silent, and then values nobody."""

    def __init__(self, keeper: Keeper, market: Market, standings: Standings, currency: str) -> None:
        self._clock = keeper.clock
        self._problems = keeper.problems
        self._market = market
        self._standings = standings
        self._currency = currency
        self._unpriced_since: float | None = None

    async def look(self) -> None:
        """Refresh the quotes and the dollar's rate."""
        since = self._unpriced_since = self._unpriced_since or self._clock.now()
        try:
            await self._market.look()
        except VenueError as error:
            if self._clock.now() - since >= PATIENCE:
                self._problems.report("prices", Problem("no_prices", {"error": str(error)}))
            return
        self._unpriced_since = None
        self._problems.report("prices")
        await self._market.refresh_dollar_rate(self._currency)
        with suppress(JournalError):
            await self._standings.mark_starts(self._market.mids)

    async def value_hourly(self) -> None:
        """Store this hour's valuation, unless there is one or the last look failed."""
        last, priced = self._standings.last, self._unpriced_since is None
        if priced and (not last or last.time // HOUR != self._clock.now() // HOUR):
            await self._standings.record(self._market.mids)
