"""The prices at which a replay values what happened while the books did not know."""

from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from typing import Self

from ...data.market import Market
from ...model.market import Mids, Pair
from ...model.money import exact
from ...model.orders import Order

# A venue serves only its latest candles. Kraken serves 720.
_CANDLES_SERVED = 700


class PastPrices:
    """Each pair's known prices, by time."""

    def __init__(self) -> None:
        self._known: defaultdict[Pair, dict[float, Decimal]] = defaultdict(dict)

    @classmethod
    async def read(cls, market: Market, orders: Iterable[Order], since: float, now: float) -> Self:
        """Gather the finest candles that reach back, the fills and the present prices.

        Raises VenueError.
        """
        self = cls()
        for order in orders:
            if order.fill.volume:
                self._known[order.pair][order.closed_at or order.placed_at] = order.fill.price
        for pair, mid in market.mids.items():
            self._known[pair][now] = mid
        sizes = market.prices.timeframes
        size = min((s for s in sizes if s * _CANDLES_SERVED > now - since), default=max(sizes))
        listings = await market.prices.listings()
        for pair in self._known.keys() & listings.keys():
            for candle in await market.prices.candles(pair, size, int(since) - size):
                if candle.open > 0:
                    self._known[pair].setdefault(candle.time, exact(candle.open))
        return self

    def at(self, time: float) -> Mids:
        """Return each pair's price that is nearest in time."""
        return {
            pair: known[min(known, key=lambda moment: abs(moment - time))]
            for pair, known in self._known.items()
        }
