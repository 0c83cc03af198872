"""How much rests in the order book near the price."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal

from ...model.errors import VenueError
from ...model.market import Level, Reading, coin_of
from ...model.time import HOUR, MINUTE
from .feed import Ask, Feed, Values, brief

BAND = Decimal("0.01")


async def _fetch(ask: Ask) -> Values:
    depths = {}
    # Books come one at a time, so stop short of the deadline and keep those that came.
    with suppress(TimeoutError):
        async with asyncio.timeout(ask.seconds * 0.9):
            for pair in ask.pairs:
                with suppress(VenueError):
                    bids, asks = await ask.prices.order_book(pair)
                    if bids and asks:
                        mid = (bids[0].price + asks[0].price) / 2
                        depths[coin_of(pair)] = [_value_near(bids, mid), _value_near(asks, mid)]
    return depths


def _value_near(levels: Sequence[Level], mid: Decimal) -> int:
    low, high = mid * (1 - BAND), mid * (1 + BAND)
    return int(sum(price * volume for price, volume in levels if low <= price <= high))


def _describe(time: int, values: Values) -> Reading:
    by_coin = {coin: f"{brief(bids)}/{brief(asks)}" for coin, (bids, asks) in values.items()}
    return Reading(time, "Order book within 1% of mid, value of bids/asks:", values, by_coin)


FEED = Feed(_fetch, _describe, pace=5 * MINUTE, life=2 * HOUR, outside=False)
