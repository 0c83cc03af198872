"""Keeps each series up to date, and archives what the venue will stop serving."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from itertools import groupby

from ..core.candles import Candle, Series
from ..core.market import Pair
from ..core.ports import Journal, Prices
from ..core.records import Archive
from ..core.time import HOUR

# Enough for a 200-candle average to forget its seed.
DEPTH = 720
BACKLOG = 2 * HOUR


def roll_up(candles: Iterable[Candle], timeframe: int) -> Iterator[Candle]:
    """Merge candles into larger ones that open on multiples of `timeframe`."""
    for start, group in groupby(candles, lambda candle: candle.time - candle.time % timeframe):
        _, opens, highs, lows, closes, volumes = zip(*group, strict=True)
        yield Candle(start, opens[0], max(highs), min(lows), closes[-1], sum(volumes))


class CandleHistory:
    """Joins the archive to the venue's latest candles.

    A backlog goes to `keep`. Recent candles, which the venue will serve again, go to `keep_later`.
    """

    def __init__(
        self,
        prices: Prices,
        journal: Journal,
        keep: Callable[[Archive], Awaitable[None]],
        keep_later: Callable[[Archive], None],
    ) -> None:
        self._prices = prices
        self._journal = journal
        self._keep = keep
        self._keep_later = keep_later

    async def extended(self, pair: Pair, series: Series, now: float) -> Series:
        """Return the series with every candle that has finished since it was made."""
        timeframe = series.timeframe
        served = max(size for size in self._prices.timeframes if timeframe % size == 0)
        since = series.end or (int(now) // timeframe - DEPTH) * timeframe
        known = [] if series else await self._journal.candles(pair, served, since)
        known = [candle for candle in known if candle.time + served <= now and candle.possible]
        fetch_from = known[-1].time + served if known else since
        if fetch_from + served <= now and (
            fetched := await self._prices.candles(pair, served, fetch_from)
        ):
            if now - (fetched[0].time + served) < BACKLOG:
                self._keep_later(Archive(pair, served, fetched))
            else:
                await self._keep(Archive(pair, served, fetched))
            known += fetched
        if not known:
            return series
        if served != timeframe:
            end = known[-1].time + served
            known = [c for c in roll_up(known, timeframe) if c.time + timeframe <= end]
        return series.followed_by(known, DEPTH) if known else series
