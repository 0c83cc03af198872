"""Keeps a false ticker out of valuations and decisions, and lets a real crash through."""

from collections.abc import Mapping
from decimal import Decimal

from ..model.candles import Series
from ..model.errors import VenueError
from ..model.market import Mids, Pair, Quote
from ..model.money import exact
from ..model.ports import Prices
from ..model.time import HOUR, MINUTE, Clock, within
from .candles import GRACE, Key

# Prices that differ by more than this factor disagree.
FAR = Decimal("1.15")
# A move by this factor must also last, unless a candle shows it.
EXTREME = Decimal(3)
LASTING = MINUTE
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
        # The mid and the close between which the book last decided for the mid.
        self._confirmed: dict[Pair, tuple[Decimal, Decimal | None]] = {}

    async def believed(
        self, quotes: Mapping[Pair, Quote], last: Mids, series: Mapping[Key, Series]
    ) -> Mapping[Pair, Quote]:
        """Return the quotes that can be believed. `last` has the mids that were."""
        now = self._clock.now()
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
        if (agrees := await book_agrees(self._prices, pair, mid)) is None:
            return lasted and close is None
        if agrees and (lasted or not (last and far_apart(mid, last, EXTREME))):
            self._confirmed[pair] = mid, close
            return True
        return False
