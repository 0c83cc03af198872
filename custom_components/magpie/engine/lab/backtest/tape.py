"""Plays stored candles back as a venue's prices."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from functools import reduce
from typing import NamedTuple

from ...adapters.simulated.paths import COINS
from ...model.candles import Candle, Series
from ...model.errors import VenueError
from ...model.market import Fees, Listing, OrderBook, Pair, Quote, coin_of
from ...model.money import exact
from ...model.time import Clock
from ..table import Table

# Any price and size, down to half a unit of money.
ANY_LISTING = Listing(Decimal("1e-12"), Decimal("1e-8"), Decimal(0), Decimal("0.5"))
# Kraken sets each coin's smallest order so that it costs about this much.
USUAL_MINIMUM = Decimal(5)
_MANY_COINS = 1_000


def listing_of(pair: Pair, listings: Mapping[Pair, Listing]) -> Listing:
    """Return the venue's rules for orders in a pair, or else minimums like Kraken's."""
    if pair in listings:
        return listings[pair]._replace(status=ANY_LISTING.status)
    if coin := COINS.get(coin_of(pair)):
        return ANY_LISTING._replace(min_volume=Decimal(coin.min_volume))
    return ANY_LISTING._replace(min_cost=USUAL_MINIMUM)


class Recording(NamedTuple):
    """One pair's past. `older` has larger candles from before, which only warm up indicators."""

    table: Table
    listing: Listing = ANY_LISTING
    older: Sequence[Table] = ()
    notes: Sequence[str] = ()
    # Where the candles came from, in words.
    source: str = ""

    def reach(self, timeframe: int) -> int:
        """Return how far back candles of one size go."""
        older = (table.start for table in self.older if table and timeframe % table.interval == 0)
        return min([self.table.start, *older])

    def at(self, timeframe: int) -> Table:
        """Return all that there is of one candle size."""
        tables = (t for t in (self.table, *self.older) if t and timeframe % t.interval == 0)
        return reduce(Table.after, (table.rolled_up(timeframe) for table in tables))


class CandleTape:
    """Quotes the candle that has just closed, and fills at the open of the one that follows.

    Nothing bridges a gap: without the first there is no quote, and without the second no fill.
    """

    def __init__(self, recordings: Mapping[Pair, Recording], fees: Fees, clock: Clock) -> None:
        """Take recordings that all have the same interval."""
        self.fees = fees
        self._clock = clock
        self._pairs = tuple(recordings)
        self._listings = {pair: recording.listing for pair, recording in recordings.items()}
        self._series = {pair: recording.table.series() for pair, recording in recordings.items()}
        self._day_volumes = {
            pair: recording.table.day_volumes().data for pair, recording in recordings.items()
        }
        (self._interval,) = self.timeframes = {s.timeframe for s in self._series.values()}
        self._end = max(series.end for series in self._series.values())
        # Every order and every stop asks again within the same moment.
        self._quoted_at: float | None = None
        self._quotes: Mapping[Pair, Quote] = {}

    async def listings(self) -> Mapping[Pair, Listing]:
        """Return the recorded pairs."""
        return self._listings

    async def quotes(self, pairs: Collection[Pair]) -> Mapping[Pair, Quote]:
        """Return the closes of this moment. Candles have no spread."""
        if (now := self._clock.now()) != self._quoted_at:
            self._quoted_at, self._quotes = now, self._closes(now - self._interval)
        if pairs == self._pairs:
            return self._quotes
        return {pair: self._quotes[pair] for pair in pairs if pair in self._quotes}

    def next_price(self, pair: Pair) -> Decimal:
        """Return the open of this moment, or at the end of the tape its last close."""
        series = self._series[pair]
        if self._clock.now() == series.end == self._end:
            return exact(series.closes[-1])
        if (position := _position(series, self._clock.now())) is None:
            raise VenueError(f"The data has no {pair} candle to fill in.")
        return exact(series.opens[position])

    async def candles(self, pair: Pair, timeframe: int, since: int) -> Sequence[Candle]:
        """Return finished candles."""
        series = self._series[pair]
        stop = bisect_right(series.times, self._clock.now() - timeframe)
        return list(series.rows(bisect_left(series.times, since), stop))

    async def order_book(self, pair: Pair) -> OrderBook:
        """Refuse: candles hold none."""
        raise VenueError("Candles hold no order book.")

    async def close(self) -> None:
        """Do nothing, since nothing is open."""

    def _closes(self, opened: float) -> Mapping[Pair, Quote]:
        quotes = {}
        for pair, series in self._series.items():
            if (position := _position(series, opened)) is not None:
                price = exact(series.closes[position])
                # A whole number converts several times as fast.
                volume = self._day_volumes[pair][position]
                coins = Decimal(int(volume)) if volume > _MANY_COINS else exact(volume)
                quotes[pair] = Quote(price, price, price, coins)
        return quotes


class RecordedCandles:
    """Whole series, so that each indicator is computed once. A snapshot cuts off their future."""

    behind: Collection[tuple[Pair, int]] = ()
    late: Collection[int] = ()

    def __init__(self, recordings: Mapping[Pair, Recording]) -> None:
        self.series: Mapping[tuple[Pair, int], Series] = {}
        self._recordings = recordings

    def track(self, pairs: Sequence[Pair], timeframes: Collection[int]) -> None:
        """Roll up the sizes that are new, as far as the data is fine enough."""
        self.series = {
            (pair, size): self.series.get((pair, size)) or self._recordings[pair].at(size).series()
            for pair in pairs
            for size in timeframes
            if size % self._recordings[pair].table.interval == 0
        }

    def current(self, now: float) -> bool:
        """Say yes: nothing is ever fetched."""
        return True

    async def refresh(self, complete: Collection[int] = ()) -> None:
        """Do nothing."""

    async def archive(self) -> None:
        """Do nothing."""


def _position(series: Series, opened: float) -> int | None:
    position = bisect_right(series.times, opened) - 1
    return position if series.times[position] == opened else None
