"""How much rests in the order book near the price."""

from collections.abc import Sequence
from decimal import Decimal

from ...core.market import Level, Pair, Reading
from ...core.ports import Prices
from ...core.time import MINUTE

BAND = Decimal("0.01")


class Depth:
    """The value of bids and asks within 1% of mid."""

    name = "depth"
    pace = MINUTE

    def __init__(self, prices: Prices) -> None:
        self._prices = prices

    async def read(self, pairs: Sequence[Pair], now: int) -> Reading:
        """Fetch each pair's book."""
        depths = {}
        for pair in pairs:
            bids, asks = await self._prices.order_book(pair)
            mid = (bids[0].price + asks[0].price) / 2
            depths[pair] = [_value_near(bids, mid), _value_near(asks, mid)]
        parts = (f"{pair} bids {bids:,}, asks {asks:,}" for pair, (bids, asks) in depths.items())
        return Reading(now, f"Order book within 1% of mid, by value: {'; '.join(parts)}.", depths)


def _value_near(levels: Sequence[Level], mid: Decimal) -> int:
    return int(sum(price * volume for price, volume in levels if abs(price - mid) <= mid * BAND))
