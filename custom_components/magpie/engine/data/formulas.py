"""Builds formulas from others, such as `combine(gt, CLOSE, indicator(ema, 20))`.

Equal formulas share one column, so rules that differ in one number compute the rest once.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Any, cast

from ..model.candles import Column, Formula, Indicator, Series

type Operator = Callable[[Any, Any], float]

_HUGE = 1e100


def field(name: str) -> Formula:
    """Return one of a series' own columns, such as `closes`."""
    return Formula(getattr, (name,))


CLOSE = field("closes")


def indicator(function: Indicator, span: int) -> Formula:
    """Return an indicator over some candles."""
    return Formula(function, (span,))


def earlier(formula: Formula, candles: int) -> Formula:
    """Return what a formula was some candles before. Raises ValueError for a look ahead."""
    if candles < 0:
        raise ValueError("a formula cannot read later candles")
    return Formula(_shifted, (formula, candles))


def combine(operator: Operator, left: Formula | float, right: Formula | float) -> Formula:
    """Return an operator's result at each candle, or None where either side is None."""
    return Formula(_combined, (operator, left, right))


def known_from(formula: Formula, candles: int) -> Formula:
    """Return a formula that has no value until there are so many candles."""
    return Formula(_withheld, (formula, candles - 1))


def finite(formula: Formula) -> Formula:
    """Return a formula with 0 for each value that would spoil every later average."""
    return Formula(_finite, (formula,))


def known(series: Series, formula: Formula) -> Sequence[float]:
    """Return a formula's values from the first one on."""
    column = series.column(formula)
    return cast("Sequence[float]", column[warm_up(column) :])


def warm_up(column: Column) -> int:
    """Count the candles before a column's first value."""
    return bisect_left(column, True, key=lambda value: value is not None)


def padded(series: Series, values: Iterable[float | None], count: int) -> Column:
    """Return the column that ends with `count` values."""
    return [*repeat(None, len(series) - count), *values]


def _shifted(series: Series, formula: Formula, candles: int) -> Column:
    count = max(0, len(series) - candles)
    return padded(series, series.column(formula)[:count], count)


def _withheld(series: Series, formula: Formula, candles: int) -> Column:
    values = series.column(formula)[candles:]
    return padded(series, values, len(values))


def _finite(series: Series, formula: Formula) -> Column:
    values = [value if abs(value) < _HUGE else 0.0 for value in known(series, formula)]
    return padded(series, values, len(values))


def _combined(series: Series, operator: Operator, *sides: Formula | float) -> Column:
    columns = {side: series.column(side) for side in sides if isinstance(side, Formula)}
    first = max(map(warm_up, columns.values()), default=0)
    count = len(series) - first
    left, right = (
        columns[side][first:] if isinstance(side, Formula) else repeat(side, count)
        for side in sides
    )
    return padded(series, map(operator, left, right, strict=True), count)
