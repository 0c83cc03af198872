"""Takes snapshots of the market."""

import asyncio
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
import logging

from ..core.candles import Series
from ..core.errors import VenueError
from ..core.market import Listing, Pair, Quote, Snapshot
from ..core.ports import Prices
from ..core.time import DAY, HOUR, MINUTE, Clock
from .feeds import Feeds
from .history import CandleHistory

_LOGGER = logging.getLogger(__name__)

ARCHIVED_TIMEFRAMES = (HOUR, 4 * HOUR, DAY)
LISTINGS_LIFE = 6 * HOUR
# A venue's clock is not ours: it may call a candle unfinished for a moment longer.
CANDLE_GRACE = 2 * MINUTE


class Market:
    """The tracked pairs' latest prices, rules and candles."""

    def __init__(self, prices: Prices, history: CandleHistory, feeds: Feeds, clock: Clock) -> None:
        self.prices = prices
        self.feeds = feeds
        self.pairs: tuple[Pair, ...] = ()
        self.listings: Mapping[Pair, Listing] = {}
        # The last known prices, and the pairs among them that the last look did not refresh.
        self.mids: Mapping[Pair, Decimal] = {}
        self.stale: Collection[Pair] = ()
        self._history = history
        self._clock = clock
        self._timeframes: Collection[int] = ()
        self._series: Mapping[tuple[Pair, int], Series] = {}
        self._behind: Collection[Pair] = ()
        self._listed_at = self._refreshed_at = self._refresh_at = 0.0
        self._lock = asyncio.Lock()

    def track(self, pairs: Iterable[Pair], timeframes: Iterable[int]) -> None:
        """Choose the pairs and candle sizes that snapshots hold."""
        self.pairs = tuple(dict.fromkeys(pairs))
        self._timeframes = frozenset(timeframes)
        self._series = {key: held for key, held in self._series.items() if key[0] in self.pairs}
        self._refresh_at = 0

    async def snapshot(self, feeds: Collection[str] = ()) -> Snapshot:
        """Fetch what is out of date, quotes last. Raises VenueError if there are no prices."""
        if not self._refreshed_at <= self._clock.now() < self._refresh_at:
            await self._refresh_candles()
        readings = await self.feeds.read(feeds, self.pairs) if feeds else {}
        quotes = await self.look()
        if self._behind:
            quotes = {pair: quote for pair, quote in quotes.items() if pair not in self._behind}
        now = int(self._clock.now())
        return Snapshot(now, self.prices.fees, self.listings, quotes, self._series, readings)

    async def look(self) -> Mapping[Pair, Quote]:
        """Refresh the quotes of the tracked pairs. Raises VenueError if there are none."""
        try:
            if not 0 <= self._clock.now() - self._listed_at < LISTINGS_LIFE:
                await self._refresh_listings()
            quotes = await self.prices.quotes(self.pairs)
        except VenueError:
            self.stale = self.pairs
            # A delisted pair fails the whole request, so learn the listings anew.
            self._listed_at = 0
            raise
        self.mids = {**self.mids, **{pair: quote.mid for pair, quote in quotes.items()}}
        self.stale = [pair for pair in self.pairs if pair not in quotes]
        return quotes

    async def quote(self, pair: Pair) -> Quote:
        """Return a pair's current quote, or raise VenueError."""
        if quote := (await self.look()).get(pair):
            return quote
        raise VenueError(f"There is no current price for {pair}.")

    async def archive(self) -> None:
        """Fetch the candle sizes that are kept whether or not a decider reads them."""
        for timeframe in ARCHIVED_TIMEFRAMES:
            for pair in self.pairs:
                # Taken for each series in turn, so that a cycle never waits for all of them.
                async with self._lock:
                    await self._extend(pair, timeframe)

    async def _refresh_listings(self) -> None:
        self.listings = await self.prices.listings()
        self._listed_at = self._clock.now()

    async def _refresh_candles(self) -> None:
        async with self._lock:
            now = self._clock.now()
            if not self.listings:
                await self._refresh_listings()
            wanted = [
                (pair, await self._extend(pair, timeframe))
                for pair in self.pairs
                for timeframe in self._timeframes
            ]
            next_closes = [(pair, series.end + series.timeframe) for pair, series in wanted]
            self._behind = {pair for pair, close in next_closes if close + CANDLE_GRACE <= now}
            self._refreshed_at = now
            self._refresh_at = min((close for _, close in next_closes), default=now + DAY)

    async def _extend(self, pair: Pair, timeframe: int) -> Series:
        now = self._clock.now()
        series = self._series.get((pair, timeframe))
        if series is None or series.end > now + CANDLE_GRACE:
            series = Series.of(timeframe, ())
        if series.end + timeframe <= now and pair in self.listings:
            try:
                series = await self._history.extended(pair, series, now)
            except VenueError as error:
                _LOGGER.debug("No new candles for %s: %s", pair, error)
            # A new mapping, because snapshots in use hold the old one.
            self._series = {**self._series, (pair, timeframe): series}
        return series
