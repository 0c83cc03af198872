"""The public side of Bitfinex's paper pairs, which have order books of their own."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from aiohttp import ClientSession

from ...model.candles import Candle
from ...model.market import Fees, Level, Listing, OrderBook, Pair, Quote
from ...model.money import ZERO
from ...model.time import DAY, HOUR, MINUTE, Clock, format_duration, within
from ...model.web import endpoint
from ..exchange import Pacer, possible_candles
from .wire import pair_of, reading, request, symbol_of

# Seconds between calls of one kind. Bitfinex allows 30 calls a minute for candles.
CANDLE_PACE = 2.0
PACE = 0.7
# Traders that ask within this time share one reply.
REPLY_LIFE = 2.0
LISTINGS_LIFE = 10 * MINUTE
MAX_CANDLES = 3_000
# A candle may take a last trade for this long after its end, by our clock.
SETTLE = 2
# Amounts have eight decimals. A price has five significant digits, which the venue rounds to.
_STEP = Decimal("1e-8")


class BitfinexPrices:
    """Lists only the `tTEST...` pairs, so that nothing else is ever quoted or traded."""

    timeframes = (
        *(MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE),
        *(HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY),
    )

    def __init__(self, session: ClientSession, currency: str, fees: Fees, clock: Clock) -> None:
        self.fees = fees
        self._session = session
        self._currency = currency
        self._clock = clock
        self._url = endpoint("bitfinex", "https://api-pub.bitfinex.com")
        self._pacers: defaultdict[str, Pacer] = defaultdict(lambda: Pacer(clock))
        self._fetching: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._replies: dict[str, tuple[float, list[Any]]] = {}

    def set_fees(self, fees: Fees) -> None:
        """Take the account's own rates, which the arms then pay too."""
        self.fees = fees

    async def listings(self) -> Mapping[Pair, Listing]:
        """Return the paper pairs in the portfolio's currency."""
        reply = await self._shared("conf/pub:info:pair", LISTINGS_LIFE)
        with reading("pairs"):
            return {
                pair: Listing(_STEP, _STEP, Decimal(info[3]), ZERO)
                for name, info, *_ in reply[0]
                if (pair := pair_of(f"t{name}")) and pair.endswith(f"/{self._currency}")
            }

    async def quotes(self, pairs: Collection[Pair]) -> Mapping[Pair, Quote]:
        """Return quotes for the listed pairs whose book has both sides."""
        listings, quotes = await self.listings(), {}
        for pair in [pair for pair in pairs if pair in listings]:
            reply = await self._shared(f"ticker/{symbol_of(pair)}", REPLY_LIFE)
            with reading("ticker"):
                quote = Quote(*(Decimal(reply[place] or 0) for place in (0, 2, 6, 7)))
                if quote.possible:
                    quotes[pair] = quote
        return quotes

    async def candles(self, pair: Pair, timeframe: int, since: int) -> Sequence[Candle]:
        """Return finished candles. One in which nothing traded repeats the close before it."""
        end = int(self._clock.now() - SETTLE) // timeframe * timeframe
        start = max(since + -since % timeframe, end - MAX_CANDLES * timeframe)
        size = "1D" if timeframe == DAY else format_duration(timeframe)
        # Asked by number, so that the reply reaches back to a close for a quiet start.
        limit = max(0, end - start) // timeframe + 3
        path = f"candles/trade:{size}:{symbol_of(pair)}/hist?limit={limit}"
        reply = await self._get(path, CANDLE_PACE)
        with reading("candles"):
            served = [
                Candle(ms // 1000, *map(float, (open_, high, low, close, volume)))
                for ms, open_, close, high, low, volume, *_ in reply
            ]
            traded = {candle.time: candle for candle in possible_candles(served)}
            return list(_unbroken(traded, range(start, end, timeframe)))

    async def order_book(self, pair: Pair) -> OrderBook:
        """Return the book."""
        reply = await self._shared(f"book/{symbol_of(pair)}/P0?len=100", REPLY_LIFE)
        with reading("book"):
            rows = sorted((Decimal(price), Decimal(amount)) for price, _, amount, *_ in reply)
            # An ask has a negative amount.
            bids = (Level(price, amount) for price, amount in reversed(rows))
            asks = (Level(price, -amount) for price, amount in rows)
            return OrderBook(*([at for at in side if at.possible] for side in (bids, asks)))

    async def close(self) -> None:
        """Do nothing: the session is the host's."""

    async def _shared(self, path: str, life: float) -> list[Any]:
        async with self._fetching[path]:
            time, reply = self._replies.get(path, (0, []))
            if not within(life, time, self._clock.now()):
                reply = await self._get(path, PACE)
                self._replies[path] = self._clock.now(), reply
            return reply

    async def _get(self, path: str, pace: float) -> list[Any]:
        await self._pacers[path.partition("/")[0]].wait(pace, urgent=False)
        return await request(self._session, "GET", f"{self._url}/v2/{path}")


def _unbroken(traded: Mapping[int, Candle], times: range) -> Iterator[Candle]:
    last = max((candle for candle in traded.values() if candle.time < times.start), default=None)
    for time in times:
        if time in traded:
            yield (last := traded[time])
        elif last:
            yield Candle(time, last.close, last.close, last.close, last.close, 0)
