"""Closed trades, which are stored as notes beside the sales that closed them."""

from collections.abc import Iterator
from decimal import Decimal
from math import inf
from sqlite3 import Connection
from typing import NamedTuple

import orjson

from ...accounting.books import CHECKPOINT, CHECKPOINT_EVERY, Books, stored_checkpoint
from ...model.candles import Candle
from ...model.ledger import EntryKind, RoundTrip
from ...model.market import Pair
from ...model.outcomes import Origin
from ...model.ports import Saved
from ...model.records import Record
from ...model.time import DAY, HOUR
from .archive import CANDLE_SIZES
from .codec import TRADE, TRIP
from .reads import entries
from .writes import write_all

# The most that the chart of a trade has, unless even daily ones are more.
MOST_CANDLES = 400
_LEAST_MARGIN = 6 * HOUR


def _field(name: str) -> str:
    return f"data ->> {RoundTrip._fields.index(name)}"


class TradeFilter(NamedTuple):
    """Which of a trader's trades to read. The period is of their sales, and `end` is exclusive."""

    trader: str
    sleeve: str | None = None
    pair: Pair | None = None
    origin: Origin | None = None
    start: float = 0
    end: float = inf
    before: int | None = None
    limit: int = 50


def trade_page(connection: Connection, wanted: TradeFilter) -> dict[int, RoundTrip]:
    """Return trades by id, the last closed first."""
    values = wanted._asdict() | {"kind": TRADE, "last": inf}
    where = ["kind = :kind AND subject = :trader AND time >= :start AND time < :end"]
    where += (f"{_field(key)} = :{key}" for key in ("sleeve", "pair", "origin") if values[key])
    if wanted.before:
        if not (last := trade_by_id(connection, wanted.before)):
            return {}
        values |= {"last": last.closed, "end": min(wanted.end, last.closed + 1)}
        where.append("(time < :last OR id < :before)")
    sql = (
        f"SELECT id, data FROM notes WHERE {' AND '.join(where)}"  # noqa: S608 - fixed parts
        " ORDER BY time DESC, id DESC LIMIT :limit"
    )
    return {number: _trip(data) for number, data in connection.execute(sql, values)}


def trade_by_id(connection: Connection, number: int) -> RoundTrip | None:
    """Return one trade."""
    found = connection.execute("SELECT data FROM notes WHERE id = ? AND kind = ?", (number, TRADE))
    return next((_trip(data) for (data,) in found), None)


def trades_between(
    connection: Connection, trader: str, start: float, end: float
) -> Iterator[RoundTrip]:
    """Yield the trades that a trader closed from `start` until before `end`, oldest first."""
    found = connection.execute(
        "SELECT data FROM notes WHERE kind = ? AND subject = ? AND time >= ? AND time < ?"
        " ORDER BY time, id",
        (TRADE, trader, start, end),
    )
    return (_trip(data) for (data,) in found)


def last_stop(connection: Connection, trip: RoundTrip) -> Decimal | None:
    """Return the trigger of the last stop that rested under a trade's coins, if any did."""
    # A stop has a row only once it has fired. One that outlasts the sale may have moved since.
    found = connection.execute(
        "SELECT price, 1 AS own, placed_at FROM orders WHERE client_id = :ref AND kind = 'stop'"
        " UNION ALL SELECT price, 0, placed_at FROM orders INDEXED BY orders_by_row"
        " WHERE row_id IS NULL AND kind = 'stop' AND venue_id IS NOT NULL AND trader = :trader"
        " AND sleeve = :sleeve AND pair = :pair AND placed_at >= :opened"
        " AND coalesce(moved_at, placed_at) < :closed"
        " ORDER BY own DESC, placed_at DESC LIMIT 1",
        trip._asdict(),
    )
    return next((Decimal(price) for price, _, _ in found), None)


def candles_around(connection: Connection, trip: RoundTrip) -> tuple[int, list[Candle]]:
    """Return a size, and its archived candles from a while before a trade to a while after.

    It is the size with the most candles, of those that could not have too many.
    """
    margin = max(_LEAST_MARGIN, (trip.closed - trip.opened) // 4)
    start, end = trip.opened - margin, trip.closed + margin
    sizes = [size for size in CANDLE_SIZES if end - start <= size * MOST_CANDLES] or [DAY]
    sql = (
        "SELECT time, open, high, low, close, volume FROM candles"
        " WHERE pair = ? AND timeframe = ? AND time > ? AND time <= ? ORDER BY time"
    )
    found = {
        size: connection.execute(sql, (trip.pair, size, start - size, end)).fetchall()
        for size in sizes
    }
    size = max(found, key=lambda size: len(found[size]))
    return size, list(map(Candle._make, found[size]))


def stored_books(connection: Connection, trader: str) -> Books:
    """Return the books of any trader, also a retired one."""
    sql = "SELECT key, value FROM state WHERE owner = ? AND key = ?"
    found = connection.execute(sql, (trader, CHECKPOINT.name))
    start = stored_checkpoint({key: orjson.loads(value) for key, value in found})
    return Books(trader, entries(connection, trader, start.entries), start)


def store_missing(connection: Connection, saved: Saved) -> bool:
    """Store the trades of sales that 0.1.0 booked, and say whether there was anything to store.

    It also checkpoints books that had no checkpoint, so that their whole ledger is read only once.
    """
    records: list[Record] = []
    for trader in dict.fromkeys(entry.trader for entry in saved.entries):
        own, state = [e for e in saved.entries if e.trader == trader], saved.state.get(trader, {})
        sql = f"SELECT {_field('ref')} FROM notes WHERE kind = ? AND subject = ? AND time >= ?"  # noqa: S608
        since = min(entry.time for entry in own)
        known = {ref for (ref,) in connection.execute(sql, (TRADE, trader, since))}
        missing = {e.ref for e in own if e.kind is EntryKind.SELL} - known
        if missing or (CHECKPOINT.name not in state and len(own) >= CHECKPOINT_EVERY):
            books = Books(trader, start=stored_checkpoint(state))
            for entry in own:
                closed = books.apply(entry)
                records += closed if entry.ref in missing else ()
            records.append(CHECKPOINT.record(books.checkpoint(), trader))
    if records:
        write_all(connection, records)
    return bool(records)


def _trip(data: str) -> RoundTrip:
    return TRIP.decode(orjson.loads(data))
