"""Past prices, looked up in the archive of candles."""

from collections.abc import Collection
from decimal import Decimal
from functools import lru_cache
from sqlite3 import Connection
from sys import intern

from ...accounting.books import Books
from ...model.market import Pair
from ...model.money import exact
from ...model.time import DAY, HOUR, MINUTE
from .codec import to_json

# The sizes of archived candles that are looked for, finest first.
CANDLE_SIZES = (MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 4 * HOUR, DAY)


def archived_until(connection: Connection, pairs: Collection[Pair]) -> int:
    """Return a time up to which the archive has all that it will ever have.

    Daily candles are fetched last, so the finer ones are there once any of them is.
    """
    sql = "SELECT max(time) + :day FROM candles WHERE pair = :pair AND timeframe = :day"
    ends = (connection.execute(sql, {"pair": pair, "day": DAY}).fetchone()[0] for pair in pairs)
    return max(filter(None, ends), default=0)


class ArchivedCloses:
    """Looks up the closes of some pairs, and remembers those of up to `kept` moments."""

    def __init__(self, connection: Connection, pairs: Collection[Pair], kept: int = 0) -> None:
        self._connection = connection
        self._ending = lru_cache(kept)(self._read)
        self._count = len({*pairs})
        sql = "SELECT 1 FROM candles WHERE pair = ? AND timeframe = ? LIMIT 1"
        self._sizes = {
            size: to_json(archived)
            for size in CANDLE_SIZES
            if (archived := [p for p in pairs if connection.execute(sql, (p, size)).fetchone()])
        }

    def at(self, moment: int, horizon: int) -> dict[Pair, float]:
        """Return the first archived close from `moment` on, if near enough for the horizon."""
        # A decision is made some seconds after the candle that closed on its slot.
        earliest = moment - min(5 * MINUTE, horizon // 20)
        closes: dict[Pair, float] = {}
        for size in self._sizes:
            end = earliest + -earliest % size
            if end > moment + horizon // 2 or len(closes) == self._count:
                break
            closes = self._ending(size, end) | closes
        return closes

    def _read(self, size: int, end: int) -> dict[Pair, float]:
        sql = (
            "SELECT value, close FROM json_each(?) CROSS JOIN candles"
            " WHERE pair = value AND timeframe = ? AND time = ?"
        )
        found = self._connection.execute(sql, (self._sizes[size], size, end - size))
        return {intern(pair): close for pair, close in found}


def archived_equity(connection: Connection, books: Books, moment: float) -> Decimal | None:
    """Value books at the closes within an hour of a moment. None if a holding has none."""
    closes = ArchivedCloses(connection, books.volumes).at(int(moment), 2 * HOUR)
    return books.equity({pair: exact(close) for pair, close in closes.items()})
