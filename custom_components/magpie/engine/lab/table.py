"""A long run of candles, held as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..data.candles import roll_up_columns
from ..model.candles import Candle, Series
from ..model.time import DAY

type Times = NDArray[np.int64]
type Floats = NDArray[np.float64]

_SHORT = 200_000


class Gap(NamedTuple):
    """Candles that are not there: when the first would have opened, and how many."""

    time: int
    missing: int


@dataclass(frozen=True, slots=True, eq=False)
class Table:
    """Candles of one size, oldest first. `values` has a row for each of Candle's other fields."""

    interval: int
    times: Times
    values: Floats

    @classmethod
    def of(cls, interval: int, candles: Iterable[Candle]) -> Self:
        """Build a table from rows."""
        # Through a generator, which lets other threads run.
        numbers = np.fromiter((number for candle in candles for number in candle), np.float64)
        rows = numbers.reshape(-1, len(Candle._fields))
        return cls(interval, rows[:, 0].astype(np.int64), rows[:, 1:].T)

    def __len__(self) -> int:
        return len(self.times)

    @property
    def start(self) -> int:
        """When the first candle opened."""
        return int(self.times[0])

    @property
    def end(self) -> int:
        """When the last candle closed."""
        return int(self.times[-1]) + self.interval

    def candle(self, position: int) -> Candle:
        """Return one row."""
        return Candle(int(self.times[position]), *self.values[:, position].tolist())

    def closes_at(self, moments: Times) -> Floats:
        """Return the last close by each moment. None may come before the first close."""
        positions = self.times.searchsorted(moments - self.interval, "right") - 1
        closes: Floats = self.values[3][positions]
        return closes

    def day_volumes(self) -> Floats:
        """Return what was traded in the 24 hours up to each close."""
        totals = np.append(0, self.values[4].cumsum())
        volumes: Floats = totals[1:] - totals[self.times.searchsorted(self.times - DAY, "right")]
        return volumes

    def between(self, start: float, end: float) -> Table:
        """Return the candles that opened from `start` on and before `end`."""
        first, stop = self.times.searchsorted([start, end])
        return Table(self.interval, self.times[first:stop], self.values[:, first:stop])

    def gaps(self) -> list[Gap]:
        """Return every run of missing candles."""
        missing = np.diff(self.times) // self.interval - 1
        (before,) = missing.nonzero()
        starts = self.times[before] + self.interval
        return list(map(Gap, starts.tolist(), missing[before].tolist(), strict=True))

    def rolled_up(self, timeframe: int) -> Table:
        """Merge into larger candles, leaving out a first and a last one that are cut short."""
        if timeframe == self.interval:
            return self
        whole = self.between(self.start + -self.start % timeframe, self.end - self.end % timeframe)
        columns = [whole.times.data, *(column.data for column in whole.values)]
        return Table.of(timeframe, roll_up_columns(columns, timeframe))

    def after(self, older: Table) -> Table:
        """Return the table with the part of `older` that comes before it."""
        older = older.between(0, self.start) if self else older
        times = np.concatenate([older.times, self.times])
        return Table(self.interval, times, np.hstack([older.values, self.values]))

    def series(self) -> Series:
        """Return the candles as deciders read them, without copying any prices."""
        # A list is searched four times as fast, and takes five times the memory.
        times = self.times.tolist() if len(self) < _SHORT else self.times.data
        return Series(self.interval, [times, *(column.data for column in self.values)])
