"""Indicators over a whole series, with TA-Lib's seeding. Each is None until it has warmed up.

They are plain Python because a live series is short: pandas would cost a Raspberry Pi 48 MB
to save microseconds.
"""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise, repeat
from math import ceil, ldexp, log
from operator import ge, le, sub, truediv
from statistics import fmean

from ..model.candles import Column, Formula, Indicator, Series
from .formulas import CLOSE, known, padded

# A float is a whole number of 2 ** -_BITS, down to far below any price.
_BITS = 100
# An average has settled once the value that it began with weighs no more than this.
_SEED_SHARE = 0.01


def sma(series: Series, span: int, source: Formula = CLOSE) -> Column:
    """Return the simple moving average.

    Its sums are exact, so a flat market is never above its average, and the result is the same
    wherever the series begins.
    """
    totals = series.column(Formula(_totals, (source,)))
    count = max(0, len(totals) - span)
    sums = map(sub, totals[span:], totals, strict=False)
    return padded(series, map(truediv, sums, repeat(span << _BITS)), count)


def ema(series: Series, span: int, source: Formula = CLOSE) -> Column:
    """Return the exponential moving average."""
    return _padded(series, _smoothed(known(series, source), span, 2 / (span + 1)))


def rsi(series: Series, span: int, source: Formula = CLOSE) -> Column:
    """Return Wilder's relative strength index. A market that never moved reads 50."""
    steps = [later - earlier for earlier, later in pairwise(known(series, source))]
    gains = _smoothed([step if step > 0 else 0.0 for step in steps], span, 1 / span)
    moves = _smoothed(list(map(abs, steps)), span, 1 / span)
    return _padded(series, [100 * g / m if m else 50 for g, m in zip(gains, moves, strict=True)])


def highest(series: Series, span: int, source: Formula) -> Column:
    """Return the highest value of the `span` candles before each one."""
    return _padded(series, _extremes(known(series, source), span, ge))


def lowest(series: Series, span: int, source: Formula) -> Column:
    """Return the lowest value of the `span` candles before each one."""
    return _padded(series, _extremes(known(series, source), span, le))


def atr(series: Series, span: int) -> Column:
    """Return Wilder's average true range."""
    candles = zip(series.highs[1:], series.lows[1:], series.closes, strict=False)
    ranges = [max(high, before) - min(low, before) for high, low, before in candles]
    return _padded(series, _smoothed(ranges, span, 1 / span))


def settling(function: Indicator, span: int) -> int:
    """Count the candles after its first value for which an indicator depends on where it began."""
    weights: dict[Indicator, float] = {ema: 2 / (span + 1), rsi: 1 / span, atr: 1 / span}
    weight = weights.get(function, 1)
    return ceil(log(_SEED_SHARE, 1 - weight)) if weight < 1 else 0


def _smoothed(values: Sequence[float], span: int, weight: float) -> list[float]:
    if len(values) < span:
        return []
    first = average = fmean(values[:span])
    return [first, *[average := average + weight * (value - average) for value in values[span:]]]


def _totals(series: Series, source: Formula) -> Sequence[int]:
    """Return the sum of a formula's values before each one, and of all."""
    return list(accumulate(map(int, map(ldexp, known(series, source), repeat(_BITS))), initial=0))


def _extremes(
    values: Sequence[float], span: int, beats: Callable[[float, float], bool]
) -> list[float]:
    # The positions that can still be a window's extreme, with the present one first.
    leaders, extremes = deque[int](), []
    for position, value in enumerate(values[:-1]):
        while leaders and beats(value, values[leaders[-1]]):
            leaders.pop()
        leaders.append(position)
        if leaders[0] == position - span:
            leaders.popleft()
        extremes.append(values[leaders[0]])
    return extremes[span - 1 :]


def _padded(series: Series, values: Sequence[float]) -> Column:
    return padded(series, values, len(values))
