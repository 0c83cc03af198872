"""Keeps the candle series that snapshots hold up to date, and archives them."""

import asyncio
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
import logging
from math import inf
from typing import Any, Protocol

from ..model.candles import Candle, Series
from ..model.decisions import Decider
from ..model.errors import VenueError
from ..model.market import Pair
from ..model.ports import Journal, Prices
from ..model.records import Archive
from ..model.time import DAY, HOUR, Clock
from .quote_check import GRACE, believed_candles

_LOGGER = logging.getLogger(__name__)

# Enough for a 200-candle average to forget its seed.
DEPTH = 720
BACKLOG = 2 * HOUR
ARCHIVED_TIMEFRAMES = (HOUR, 4 * HOUR, DAY)
# Of candles that have just closed, a cycle waits for up to this many, or else for a second.
FEW = 10
# A venue's clock is not ours: it may call a candle unfinished for a moment longer.
TRIES = 3
# The seconds that failing calls for one timeframe may cost, before its rest are not tried.
PATIENCE = 20

type Key = tuple[Pair, int]


def served_size(served: Iterable[int], timeframe: int) -> int:
    """Return the largest of a venue's candle sizes that rolls up into a timeframe."""
    return max(size for size in served if timeframe % size == 0)


def roll_up(candles: Iterable[Candle], timeframe: int) -> Iterator[Candle]:
    """Merge candles into larger ones that open on multiples of `timeframe`."""
    if columns := list(zip(*candles, strict=True)):
        yield from roll_up_columns(columns, timeframe)


def roll_up_columns(columns: Sequence[Sequence[Any]], timeframe: int) -> Iterator[Candle]:
    """Roll up candles that are held as a column for each field. Real venues do without numpy."""
    times, opens, highs, lows, closes, volumes = columns
    stop = 0
    while (first := stop) < len(times):
        start = times[first] - times[first] % timeframe
        stop = bisect_left(times, start + timeframe, first)
        high, low, volume = max(highs[first:stop]), min(lows[first:stop]), sum(volumes[first:stop])
        yield Candle(start, opens[first], high, low, closes[stop - 1], volume)


class CandleHistory:
    """Joins the archive to the venue's latest candles.

    A backlog goes to `archive`. Recent candles, which the venue will serve again, go to
    `archive_later`. A series is DEPTH long, or as long as one of the `readers` takes to settle.
    """

    def __init__(
        self,
        prices: Prices,
        journal: Journal,
        archive: Callable[[Archive], Awaitable[None]],
        archive_later: Callable[[Archive], None],
        readers: Sequence[Decider],
    ) -> None:
        self._prices = prices
        self._journal = journal
        self._archive = archive
        self._archive_later = archive_later
        self._readers = readers

    async def extended(self, pair: Pair, series: Series, now: float) -> Series:
        """Return the series with every candle that has finished since it was made."""
        timeframe = series.timeframe
        served = served_size(self._prices.timeframes, timeframe)
        needs = (each.settled_after for each in self._readers if timeframe in each.timeframes)
        depth = max([DEPTH, *needs])
        since = series.end or (int(now) // timeframe - depth) * timeframe
        known = [] if series else await self._journal.candles(pair, served, since)
        known = [candle for candle in known if candle.time + served <= now and candle.possible]
        fetch_from = known[-1].time + served if known else since
        before = known[-1].close if known else series.closes[-1] if series else None
        if fetch_from + served <= now and (
            fetched := await self._fetch(pair, served, fetch_from, before)
        ):
            if now - (fetched[0].time + served) < BACKLOG:
                self._archive_later(Archive(pair, served, fetched))
            else:
                await self._archive(Archive(pair, served, fetched))
            known += fetched
        if not known:
            return series
        if served != timeframe:
            end = known[-1].time + served
            known = [c for c in roll_up(known, timeframe) if c.time + timeframe <= end]
        return series.followed_by(known, depth) if known else series

    async def _fetch(
        self, pair: Pair, timeframe: int, since: int, before: float | None
    ) -> list[Candle]:
        """Return the candles that can be believed. Without its latest, a series falls behind."""
        served = await self._prices.candles(pair, timeframe, since)
        return await believed_candles(self._prices, pair, timeframe, served, before)


class CandleSource(Protocol):
    """Where a snapshot's series come from: the venue, or a recording."""

    series: Mapping[Key, Series]
    behind: Collection[Key]
    late: Collection[int]

    def track(self, pairs: Sequence[Pair], timeframes: Collection[int]) -> None:
        """Choose the series to keep up to date."""

    def current(self, now: float) -> bool:
        """Say whether a refresh would have nothing to do."""

    async def refresh(self, complete: Collection[int] = ()) -> None:
        """Fetch what is due."""

    async def archive(self) -> None:
        """Fetch the candle sizes that are archived whether or not a decider reads them."""


class CandleCache:
    """The venue's series, up to date.

    After a refresh, `behind` has the series that are overdue, and `late` the timeframes whose
    candle has only just closed and is still missing.
    """

    def __init__(self, history: CandleHistory, clock: Clock) -> None:
        # Replaced and never changed, because snapshots in use hold the old one.
        self.series: Mapping[Key, Series] = {}
        self.behind: Collection[Key] = ()
        self.late: Collection[int] = ()
        self._history = history
        self._clock = clock
        self._pairs: Sequence[Pair] = ()
        self._wanted: Sequence[Key] = ()
        self._next_close: dict[Key, float] = {}
        self._refreshed_at = self._refresh_at = 0.0
        self._lock = asyncio.Lock()

    def track(self, pairs: Sequence[Pair], timeframes: Collection[int]) -> None:
        """Choose the series to keep up to date."""
        wanted = [(pair, timeframe) for pair in pairs for timeframe in timeframes]
        if (pairs, wanted) != (self._pairs, self._wanted):
            self._pairs, self._wanted, self._refresh_at = pairs, wanted, 0
            self.series = {key: held for key, held in self.series.items() if key[0] in pairs}
            self._next_close = {k: at for k, at in self._next_close.items() if k in self.series}

    def current(self, now: float) -> bool:
        """Say whether a refresh would have nothing to do."""
        return self._refreshed_at <= now < self._refresh_at

    async def refresh(self, complete: Collection[int] = ()) -> None:
        """Fetch what is due. Many candles that have just closed are left for later.

        For the timeframes in `complete` it waits however long they take, and for no others.
        """
        now = self._refreshed_at = self._clock.now()
        self._refresh_at = 0
        due = self._due(self._wanted, now)
        just_closed = [key for key in due if self._just_closed(key, now)]
        await self._extend_all([key for key in due if key not in just_closed])
        if complete:
            await self._catch_up([key for key in just_closed if key[1] in complete], now)
        elif len(just_closed) <= FEW:
            await self._catch_up(just_closed, now)
        else:
            await self._extend_all(just_closed, until=self._clock.now() + 1)
        # Another refresh may have begun since, with more to wait for.
        now = self._refreshed_at
        missing = self._due(self._wanted, now)
        self.late = {key[1] for key in missing if self._just_closed(key, now)}
        self.behind = {key for key in missing if not self._just_closed(key, now)}
        self._refresh_at = min((self._next_close.get(key, 0) for key in self._wanted), default=inf)

    async def archive(self) -> None:
        """Fetch the candle sizes that are archived whether or not a decider reads them."""
        await self._extend_all([(p, size) for size in ARCHIVED_TIMEFRAMES for p in self._pairs])

    def _due(self, keys: Iterable[Key], now: float) -> list[Key]:
        # A series from the future means that the clock was set back.
        return [key for key in keys if not 0 < self._next_close.get(key, 0) - now <= key[1] + GRACE]

    def _just_closed(self, key: Key, now: float) -> bool:
        return 0 <= now - self._next_close.get(key, 0) < min(GRACE, key[1])

    async def _catch_up(self, keys: Sequence[Key], now: float) -> None:
        for attempt in range(TRIES):
            if not (keys := self._due(keys, now)):
                return
            if attempt:
                await self._clock.sleep(1)
            if not await self._extend_all(keys):
                return

    async def _extend_all(self, keys: Iterable[Key], until: float = inf) -> bool:
        """Extend the series that are due, and say whether the venue answered every time."""
        lost: dict[int, float] = {}
        for key in keys:
            started = self._clock.now()
            if started >= until:
                break
            if lost.get(key[1], 0) > PATIENCE:
                continue
            try:
                # Taken for each series in turn, so that a cycle never waits for a whole archive.
                async with self._lock:
                    await self._extend(key)
            except VenueError as error:
                _LOGGER.debug("No new candles for %s: %s", key[0], error)
                lost[key[1]] = lost.get(key[1], 0) + self._clock.now() - started
        return not lost

    async def _extend(self, key: Key) -> None:
        (pair, timeframe), now = key, self._clock.now()
        if not self._due([key], now):
            return
        series = self.series.get(key)
        if series is None or series.end > now + GRACE:
            series = Series.of(timeframe, ())
        series = await self._history.extended(pair, series, now)
        self.series = {**self.series, key: series}
        # A pair that is too new to have a candle is not behind.
        self._next_close[key] = (series.end or now - now % timeframe) + timeframe
