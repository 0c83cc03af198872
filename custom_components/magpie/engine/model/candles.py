"""Finished candles, and views of them that end at a moment in time."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from math import inf
from typing import Any, NamedTuple, Self


class Candle(NamedTuple):
    """One finished candle. `time` is when it opened."""

    time: int
    open: float
    high: float
    low: float
    close: float
    volume: float

    @property
    def possible(self) -> bool:
        """Whether all its prices are finite and above zero, and its volume is an amount."""
        prices = self.open, self.high, self.low, self.close
        return all(0 < price < inf for price in prices) and 0 <= self.volume < inf


# A value for each candle, with None only before the first that is known.
# A condition's values are booleans.
type Column = Sequence[float | None]


class Formula(NamedTuple):
    """Names the column `function(series, *arguments)`. No value may depend on a later candle."""

    function: Callable[..., Column]
    arguments: tuple[Hashable, ...] = ()


class Series:
    """The candles of one pair and timeframe, oldest first. Never changed once made."""

    __slots__ = ("_derived", "closes", "highs", "lows", "opens", "timeframe", "times", "volumes")

    def __init__(self, timeframe: int, columns: Sequence[Sequence[Any]]) -> None:
        """Take the six columns in the order of `Candle`."""
        self.timeframe = timeframe
        self.times: Sequence[int] = columns[0]
        self.opens: Sequence[float] = columns[1]
        self.highs: Sequence[float] = columns[2]
        self.lows: Sequence[float] = columns[3]
        self.closes: Sequence[float] = columns[4]
        self.volumes: Sequence[float] = columns[5]
        self._derived: dict[Formula, Column] = {}

    @classmethod
    def of(cls, timeframe: int, candles: Iterable[Candle]) -> Self:
        """Build a series from rows."""
        return cls(timeframe, list(zip(*candles, strict=True)) or [()] * len(Candle._fields))

    def __iter__(self) -> Iterator[Candle]:
        return self.rows(0, len(self))

    def __len__(self) -> int:
        return len(self.times)

    @property
    def end(self) -> int:
        """When the last candle closed, or 0 for an empty series."""
        return self.times[-1] + self.timeframe if self.times else 0

    def rows(self, start: int, stop: int) -> Iterator[Candle]:
        """Return the candles from one position up to another."""
        return map(Candle, *(column[start:stop] for column in self._columns), strict=True)

    def followed_by(self, candles: Iterable[Candle], depth: int) -> Series:
        """Return the series with one or more later candles, and only the last `depth` kept."""
        joined = zip(self._columns, zip(*candles, strict=True), strict=True)
        return Series(self.timeframe, [(*old, *new)[-depth:] for old, new in joined])

    def column(self, formula: Formula) -> Column:
        """Return a formula's value at every candle, computing it only the first time."""
        if (column := self._derived.get(formula)) is None:
            column = self._derived[formula] = formula.function(self, *formula.arguments)
        return column

    def trim(self, values: int) -> None:
        """Forget the computed columns if they hold more than so many values."""
        if len(self._derived) * len(self) > values:
            self._derived.clear()

    def until(self, moment: float) -> Candles:
        """Return a view of the candles that had finished by `moment`."""
        return Candles(self, bisect_right(self.times, moment - self.timeframe))

    @property
    def _columns(self) -> Sequence[Sequence[Any]]:
        return self.times, self.opens, self.highs, self.lows, self.closes, self.volumes


type Indicator = Callable[[Series, int], Column]


class Candles:
    """The first `count` candles of a series. Deciders get only this, so they cannot look ahead."""

    __slots__ = ("_series", "count")

    def __init__(self, series: Series, count: int) -> None:
        self._series = series
        self.count = count

    def close(self, ago: int = 0) -> float | None:
        """Return the close `ago` candles before the last, if there is one."""
        return self._series.closes[self.count - 1 - ago] if ago < self.count else None

    def close_at(self, moment: float) -> float | None:
        """Return the close of the last candle that had finished by `moment`."""
        return self.close(max(0, self.count - self._series.until(moment).count))

    def value(self, indicator: Indicator, span: int, ago: int = 0) -> float | None:
        """Return an indicator `ago` candles before the last, or None while it warms up."""
        return self.latest(Formula(indicator, (span,)), ago)

    def latest(self, formula: Formula, ago: int = 0) -> float | None:
        """Return a formula's value `ago` candles before the last, or None while it warms up."""
        return self._series.column(formula)[self.count - 1 - ago] if ago < self.count else None

    def last(self, number: int) -> list[Candle]:
        """Return up to `number` of the latest candles, oldest first."""
        return list(self._series.rows(max(0, self.count - number), self.count))
