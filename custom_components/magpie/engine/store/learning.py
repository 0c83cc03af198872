"""Queries that read on from where the scoring left off, a page at a time."""

from collections.abc import Collection, Mapping
from decimal import Decimal
from sqlite3 import Connection
from typing import Any

import orjson

from ..books.books import Books
from ..core.ledger import Entry
from ..core.market import Pair
from ..core.money import exact
from ..core.records import Row, Valuation
from ..core.time import DAY, HOUR, MINUTE, misdated
from . import codec
from .reads import valuation_at

# Small, because an order that is about to be written waits for the page being read.
PAGE = 50
_TIMEFRAMES = (MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 4 * HOUR, DAY)


def valuations_after(connection: Connection, time: int, now: float) -> dict[int, Valuation]:
    """Return the next valuations, by time."""
    sql = "SELECT time FROM prices WHERE time > ? AND time <= ? ORDER BY time LIMIT ?"
    times = connection.execute(sql, (time, now, PAGE)).fetchall()
    return {moment: found for (moment,) in times if (found := valuation_at(connection, moment))}


def entries_after(connection: Connection, number: int) -> dict[int, Entry]:
    """Return the next ledger entries, by id."""
    sql = "SELECT * FROM ledger WHERE id > ? ORDER BY id LIMIT ?"
    return {row[0]: codec.entry_from(row) for row in connection.execute(sql, (number, PAGE))}


def decisions_after(connection: Connection, trader: str, sleeve: str, number: int) -> list[Row]:
    """Return a sleeve's next rows, apart from stops and other sales that nobody decided."""
    found = connection.execute(
        "SELECT * FROM diary WHERE trader = ? AND sleeve = ? AND id > ? AND origin = 'decision'"
        " ORDER BY id LIMIT ?",
        (trader, sleeve, number, PAGE),
    )
    return list(map(codec.row_from, found))


def superseded(connection: Connection, row: Row, now: float) -> bool:
    """Say whether a row is misdated, and its sleeve has since carried on at the present time."""
    sql = "SELECT 1 FROM diary WHERE trader = ? AND sleeve = ? AND id > ? AND +time <= ? LIMIT 1"
    values = row.trader, row.sleeve, row.id, now
    return misdated(row.time, now) and bool(connection.execute(sql, values).fetchone())


def archived_until(connection: Connection, pairs: Collection[Pair]) -> int:
    """Return a time up to which the archive has all that it will ever have.

    Daily candles are fetched last, so the finer ones are there once any of them is.
    """
    sql = "SELECT max(time) + :day FROM candles WHERE pair = :pair AND timeframe = :day"
    ends = (connection.execute(sql, {"pair": pair, "day": DAY}).fetchone()[0] for pair in pairs)
    return max(filter(None, ends), default=0)


def closes_at(
    connection: Connection, pairs: Collection[Pair], moment: int, horizon: int
) -> dict[Pair, float]:
    """Return the first archived close from `moment` on, if it is near enough for the horizon."""
    # A decision is made some seconds after the candle that closed on its slot.
    earliest = moment - min(5 * MINUTE, horizon // 20)
    sql = "SELECT close FROM candles WHERE pair = ? AND timeframe = ? AND time = ?"
    closes = {}
    for pair in pairs:
        for size in _TIMEFRAMES:
            end = earliest + -earliest % size
            if end > moment + horizon // 2:
                break
            if found := connection.execute(sql, (pair, size, end - size)).fetchone():
                closes[pair] = found[0]
                break
    return closes


def archived_equity(connection: Connection, books: Books, moment: float) -> Decimal | None:
    """Value books at the closes within an hour of a moment. None if a holding has none."""
    closes = closes_at(connection, books.volumes, int(moment), 2 * HOUR)
    return books.equity({pair: exact(close) for pair, close in closes.items()})


def latest_notes(
    connection: Connection, kind: str, subject: str, limit: int
) -> list[tuple[int, Mapping[str, Any]]]:
    """Return the time and data of the last notes, newest first."""
    found = connection.execute(
        "SELECT time, data FROM notes WHERE kind = ? AND subject = ? ORDER BY id DESC LIMIT ?",
        (kind, subject, limit),
    )
    return [(time, orjson.loads(data)) for time, data in found]
