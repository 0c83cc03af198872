"""The queries that trading itself needs. Each takes the connection first."""

from collections.abc import Collection, Iterator
from decimal import Decimal
from sqlite3 import Connection
from typing import Any

import orjson

from ...accounting.books import Books, checkpointed_entries
from ...model.candles import Candle
from ...model.ledger import Entry
from ...model.market import Pair
from ...model.orders import Order
from ...model.outcomes import Origin
from ...model.ports import Saved
from ...model.records import PORTFOLIO, Note, Valuation
from . import codec

RECENT_ROWS = 30
# The time of the valuation that was written last. A clock that was ahead has left later ones.
VALUED_AT = "valued_at"
# 0.1.0 kept a sale's reason only in its row.
_ENTRIES = """
SELECT ledger.*, diary.reason, orders.origin FROM ledger
LEFT JOIN orders ON ledger.kind = 'sell' AND client_id = ref LEFT JOIN diary ON diary.id = row_id
WHERE ledger.trader = :trader
    AND ledger.id >= (SELECT id FROM ledger WHERE trader = :trader ORDER BY id LIMIT 1 OFFSET :skip)
ORDER BY ledger.id
"""


def saved(connection: Connection) -> Saved:
    """Return what a portfolio needs to carry on."""
    state: dict[str, dict[str, Any]] = {}
    for owner, key, value in connection.execute("SELECT * FROM state"):
        state.setdefault(owner, {})[key] = orjson.loads(value)
    valued_at = state.get(PORTFOLIO, {}).pop(VALUED_AT, float("inf"))
    unsettled = connection.execute("SELECT * FROM orders WHERE status NOT IN ('closed', 'void')")
    orders = list(map(codec.order_from, unsettled))
    rows = {columns[0]: columns for columns in _latest_rows(connection)}
    for order in orders:
        found = connection.execute("SELECT * FROM diary WHERE id = ?", (order.row_id,))
        rows.update((columns[0], columns) for columns in found)
    return Saved(
        entries=[
            entry
            for trader in distinct(connection, "ledger", "trader")
            for entry in entries(connection, trader, checkpointed_entries(state.get(trader, {})))
        ],
        orders=orders,
        rows=[codec.row_from(rows[number]) for number in sorted(rows)],
        state=state,
        valuation=valuation_at(connection, valued_at),
        last_row_id=connection.execute("SELECT coalesce(max(id), 0) FROM diary").fetchone()[0],
    )


def distinct(connection: Connection, table: str, column: str, **equal: str) -> Iterator[str]:
    """Yield an indexed column's values. SELECT DISTINCT would walk through every row."""
    where = " AND ".join([*(f"{name} = :{name}" for name in equal), f"{column} > :last"])
    sql, last = f"SELECT min({column}) FROM {table} WHERE {where}", ""  # noqa: S608 - fixed parts
    while last := connection.execute(sql, {**equal, "last": last}).fetchone()[0]:
        yield last


def _latest_rows(connection: Connection) -> Iterator[codec.Columns]:
    sleeves = (
        (trader, name)
        for trader in distinct(connection, "diary", "trader")
        for name in distinct(connection, "diary", "sleeve", trader=trader)
    )
    for sleeve in sleeves:
        yield from connection.execute(
            "SELECT * FROM diary WHERE trader = ? AND sleeve = ? ORDER BY id DESC LIMIT ?",
            (*sleeve, RECENT_ROWS),
        )
        yield from connection.execute(
            "SELECT * FROM diary WHERE trader = ? AND sleeve = ? AND slot IS NOT NULL"
            " ORDER BY id DESC LIMIT 1",
            sleeve,
        )


def valuation_at(connection: Connection, moment: float = float("inf")) -> Valuation | None:
    """Return the last valuation that is not later than `moment`."""
    sql = "SELECT * FROM prices WHERE time <= ? ORDER BY time DESC LIMIT 1"
    if (found := connection.execute(sql, (moment,)).fetchone()) is None:
        return None
    time, mids = found[0], orjson.loads(found[1])
    standings = connection.execute("SELECT * FROM standings WHERE time = ?", (time,))
    return Valuation(
        time,
        {pair: Decimal(mid) for pair, mid in mids.items()},
        {columns[1]: codec.standing_from(columns[2:], mids) for columns in standings},
    )


def entries(connection: Connection, trader: str, skip: int = 0) -> list[Entry]:
    """Return a trader's ledger, less its first `skip` entries."""
    found = connection.execute(_ENTRIES, {"trader": trader, "skip": skip})
    return [
        codec.entry_from((*columns, note or reason or ""), Origin(origin or Origin.DECISION))
        for *columns, note, reason, origin in found
    ]


def books_at(connection: Connection, trader: str, moment: float) -> Books:
    """Return a trader's books as they stood at a moment. It reads the whole ledger."""
    sql = (
        "SELECT * FROM ledger WHERE trader = :trader AND id <="
        " (SELECT max(id) FROM ledger WHERE trader = :trader AND time < :moment) ORDER BY id"
    )
    found = connection.execute(sql, {"trader": trader, "moment": moment})
    return Books(trader, map(codec.entry_from, found))


def candles(connection: Connection, pair: Pair, timeframe: int, since: int) -> list[Candle]:
    """Return archived candles that opened at or after `since`."""
    found = connection.execute(
        "SELECT time, open, high, low, close, volume FROM candles"
        " WHERE pair = ? AND timeframe = ? AND time >= ? ORDER BY time",
        (pair, timeframe, since),
    )
    return list(map(Candle._make, found))


def notes(connection: Connection, kind: str, subject: str | None, since: int) -> list[Note]:
    """Return notes of one kind, oldest first."""
    sql = "SELECT subject, time, data FROM notes WHERE kind = :kind AND time >= :since"
    if subject is not None:
        sql += " AND subject = :subject"
    values = {"kind": kind, "subject": subject, "since": since}
    found = connection.execute(f"{sql} ORDER BY time, id", values)
    return [Note(kind, about, time, orjson.loads(data)) for about, time, data in found]


def is_new(connection: Connection) -> bool:
    """Say whether nobody has been funded yet."""
    return connection.execute("SELECT 1 FROM ledger").fetchone() is None


def orders_named(connection: Connection, client_ids: Collection[str]) -> dict[str, Order]:
    """Return those of the orders that the journal knows, by client id."""
    sql = "SELECT * FROM orders WHERE client_id IN (SELECT value FROM json_each(?))"
    found = map(codec.order_from, connection.execute(sql, (codec.to_json(list(client_ids)),)))
    return {order.client_id: order for order in found}
