"""Builds formulas from others, such as `combine(gt, CLOSE, indicator(ema, 20))`.

Equal formulas share one column, so rules that differ in one number compute the rest once.
"""

from collections.abc import Callable
from itertools import repeat
from typing import Any

from ..model.candles import Column, Formula, Indicator, Series

type Operator = Callable[[Any, Any], float | None]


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


def _shifted(series: Series, formula: Formula, candles: int) -> Column:
    known = max(0, len(series) - candles)
    return [*repeat(None, len(series) - known), *series.column(formula)[:known]]


def _combined(series: Series, operator: Operator, *sides: Formula | float) -> Column:
    left, right = (
        series.column(side) if isinstance(side, Formula) else repeat(side, len(series))
        for side in sides
    )
    return [
        None if one is None or other is None else operator(one, other)
        for one, other in zip(left, right, strict=True)
    ]
