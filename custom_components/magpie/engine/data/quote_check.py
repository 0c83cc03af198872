"""Keeps false tickers and candles out of every figure, and lets a real crash through."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import zip_longest

from ..model.candles import Candle, Series
from ..model.errors import VenueError
from ..model.market import Mids, Pair, Quote
from ..model.money import exact
from ..model.ports import Prices
from ..model.time import HOUR, MINUTE, Clock, within

# Prices that differ by more than this factor disagree.
FAR = Decimal("1.15")
# A move by this factor must also last, unless a candle shows it.
EXTREME = Decimal(3)
_FAR, _EXTREME = float(FAR), float(EXTREME)
LASTING = MINUTE
# For this long after its close, a missing candle is late. After that its series is behind.
GRACE = 2 * MINUTE
# An older close says little about the present price.
CLOSE_LIFE = HOUR + GRACE


def far_apart(one: Decimal, other: Decimal, factor: Decimal = FAR) -> bool:
    """Say whether either price is more than `factor` times the other."""
    return one > other * factor or other > one * factor


async def book_agrees(prices: Prices, pair: Pair, price: Decimal) -> bool | None:
    """Say whether the order book is near a price. None if there is no book to ask."""
    try:
        bids, asks = await prices.order_book(pair)
    except VenueError:
        return None
    return not far_apart((bids[0].price + asks[0].price) / 2, price) if bids and asks else None


class QuoteCheck:
    """A first quote, or one far from the last price or the latest close, needs a second reading."""

    def __init__(self, prices: Prices, clock: Clock) -> None:
        self._prices = prices
        self._clock = clock
        # Each pair's quote, and the latest close when it first came.
        self._unchanged: dict[Pair, tuple[Quote, Decimal]] = {}
        # The mid of a move that is not believed yet, and when it first came.
        self._doubted: dict[Pair, tuple[Decimal, float]] = {}
        # The mid and the close between which a second reading last decided for the mid.
        self._confirmed: dict[Pair, tuple[Decimal, Decimal | None]] = {}
        # The last second in which every quote was believed, with those quotes and the series.
        self._all_believed: tuple[object, ...] = ()

    async def believed(
        self, quotes: Mapping[Pair, Quote], last: Mids, series: Mapping[tuple[Pair, int], Series]
    ) -> Mapping[Pair, Quote]:
        """Return the quotes that can be believed. `last` has the mids that were."""
        now = self._clock.now()
        # Orders that leave together each ask for the same quotes.
        if (asked := (int(now), quotes, series)) == self._all_believed:
            return quotes
        recent = (item for item in series.items() if within(CLOSE_LIFE, item[1].end, now))
        closes = {
            pair: exact(candles.closes[-1])
            for (pair, _), candles in sorted(recent, key=lambda item: item[1].end)
        }
        believed = {}
        for pair, quote in quotes.items():
            close = closes.get(pair)
            if close and self._frozen(pair, quote, close):
                continue
            if await self._holds_up(pair, quote.mid, last.get(pair), close):
                self._doubted.pop(pair, None)
                believed[pair] = quote
        self._all_believed = asked if len(believed) == len(quotes) else ()
        return believed

    def _frozen(self, pair: Pair, quote: Quote, close: Decimal) -> bool:
        """Say whether a quote has stood still while the candles moved away from it."""
        if pair not in self._unchanged or self._unchanged[pair][0] != quote:
            self._unchanged[pair] = quote, close
        return far_apart(quote.mid, close) and not far_apart(quote.mid, self._unchanged[pair][1])

    async def _holds_up(
        self, pair: Pair, mid: Decimal, last: Decimal | None, close: Decimal | None
    ) -> bool:
        if not (last or close):
            return await book_agrees(self._prices, pair, mid) is not False
        if not any(known and far_apart(mid, known) for known in (last, close)):
            return True
        if close and not far_apart(mid, close):
            return True
        if mid == last and self._confirmed.get(pair) == (mid, close):
            return True
        now = self._clock.now()
        if pair not in self._doubted or far_apart(self._doubted[pair][0], mid, EXTREME):
            self._doubted[pair] = mid, now
        lasted = not within(LASTING, self._doubted[pair][1], now)
        if (agrees := await self._second_reading(pair, mid)) is None:
            # With nothing to ask, a ticker that goes on moving outweighs an older close.
            moving = lasted and (close is None or mid != self._doubted[pair][0])
            before = self._confirmed.get(pair)
            agrees = moving or bool(before and before[1] == close and not far_apart(mid, before[0]))
        if agrees and (lasted or not (last and far_apart(mid, last, EXTREME))):
            self._confirmed[pair] = mid, close
            return True
        return False

    async def _second_reading(self, pair: Pair, mid: Decimal) -> bool | None:
        """Say whether the book, or else the latest candle, is near a price. None with neither."""
        if (agrees := await book_agrees(self._prices, pair, mid)) is not None:
            return agrees
        with suppress(VenueError):
            since = int(self._clock.now() - MINUTE - GRACE)
            if latest := await self._prices.candles(pair, MINUTE, since):
                return not far_apart(exact(latest[-1].close), mid)
        return None


async def believed_candles(
    prices: Prices, pair: Pair, timeframe: int, candles: Sequence[Candle], before: float | None
) -> list[Candle]:
    """Leave out each candle whose close nothing bears out, or whose range is extreme.

    A close must be near the one `before`, or else the price that came after it.
    """
    believed = []
    for candle, following in zip_longest(candles, candles[1:]):
        ends = before or candle.open, candle.close
        if max(candle[1:5]) > max(ends) * _EXTREME or min(candle[1:5]) < min(ends) / _EXTREME:
            continue
        if _near(candle.close, ends[0]) or (
            _near(candle.close, following.open)
            if following
            else await _later_price_agrees(prices, pair, candle.time + timeframe, candle.close)
        ):
            believed.append(candle)
            before = candle.close
    return believed


async def _later_price_agrees(prices: Prices, pair: Pair, closed_at: int, close: float) -> bool:
    """Say whether the ticker, the book or the open of the next hour is near a close."""
    with suppress(VenueError):
        quote = (await prices.quotes([pair])).get(pair)
        if quote and _near(close, float(quote.mid)):
            return True
    if await book_agrees(prices, pair, exact(close)):
        return True
    with suppress(VenueError):
        # The price may have moved on since. The newest candle is no witness: it is unchecked too.
        hours = (await prices.candles(pair, HOUR, closed_at))[:-1]
        return bool(hours) and _near(close, hours[0].open)
    return False


def _near(one: float, other: float) -> bool:
    return max(one, other) <= min(one, other) * _FAR
