"""Indicators over a whole series, with TA-Lib's seeding. Each is None until it has warmed up.

They are plain Python because a live series is short: pandas would cost a Raspberry Pi 48 MB
to save microseconds.
"""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from ..model.candles import Column, Series


def ema(series: Series, span: int) -> Column:
    """Return the exponential moving average of the closes."""
    return _padded(series, _smoothed(series.closes, span, 2 / (span + 1)))


def rsi(series: Series, span: int) -> Column:
    """Return Wilder's relative strength index. A market that never moved reads 50."""
    steps = [later - earlier for earlier, later in pairwise(series.closes)]
    gains = _smoothed([max(step, 0) for step in steps], span, 1 / span)
    moves = _smoothed([abs(step) for step in steps], span, 1 / span)
    return _padded(series, [100 * g / m if m else 50 for g, m in zip(gains, moves, strict=True)])


def atr(series: Series, span: int) -> Column:
    """Return Wilder's average true range."""
    candles = zip(series.highs[1:], series.lows[1:], series.closes, strict=False)
    ranges = [max(high, before) - min(low, before) for high, low, before in candles]
    return _padded(series, _smoothed(ranges, span, 1 / span))


def _smoothed(values: Sequence[float], span: int, weight: float) -> list[float]:
    if len(values) < span:
        return []
    averages = [average := fmean(values[:span])]
    for value in values[span:]:
        average += weight * (value - average)
        averages.append(average)
    return averages


def _padded(series: Series, values: Sequence[float]) -> Column:
    return [*[None] * (len(series) - len(values)), *values]
