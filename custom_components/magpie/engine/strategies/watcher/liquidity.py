"""How easily a pair trades right now, from its order book and its latest candles."""

from collections.abc import Sequence
from decimal import Decimal
from statistics import median
from typing import NamedTuple

from ...model.candles import Candles
from ...model.market import Level, OrderBook
from ...model.money import ZERO

# The levels of each side that count toward the imbalance.
LEVELS = 10
VOLUME_CANDLES = 30


class Liquidity(NamedTuple):
    """Fractions of the mid, unless said otherwise. What cannot be told is None.

    `imbalance` runs from -1, only asks, to 1, only bids. `volume` is the last candle's, as a
    multiple of the median before it. A slippage is None if the book is too thin for the order.
    """

    spread: float
    imbalance: float
    volume: float | None
    buy_slippage: float | None
    sell_slippage: float | None


def liquidity(book: OrderBook, candles: Candles, amount: Decimal) -> Liquidity:
    """Measure a book that has both sides, for a market order worth `amount`."""
    bid, ask = book.bids[0].price, book.asks[0].price
    mid = (bid + ask) / 2
    bids, asks = (sum((price * size for price, size in side[:LEVELS]), ZERO) for side in book)
    return Liquidity(
        spread=float((ask - bid) / mid),
        imbalance=float((bids - asks) / (bids + asks)),
        volume=_against_median(candles),
        buy_slippage=_slippage(book.asks, amount / mid, mid),
        sell_slippage=_slippage(book.bids, amount / mid, mid),
    )


def _against_median(candles: Candles) -> float | None:
    volumes = [candle.volume for candle in candles.last(VOLUME_CANDLES + 1)]
    usual = median(volumes[:-1]) if len(volumes) > 1 else 0
    return volumes[-1] / usual if usual else None


def _slippage(levels: Sequence[Level], volume: Decimal, mid: Decimal) -> float | None:
    left, cost = volume, ZERO
    for price, available in levels:
        taken = min(left, available)
        left, cost = left - taken, cost + taken * price
        if not left:
            return float(abs(cost / volume / mid - 1))
    return None
