"""The records as CSV files. Everything here blocks, and streams: a diary can be very long."""

from collections.abc import Callable, Iterable, Iterator, Mapping
import csv
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
import re
from sqlite3 import Connection
from typing import NamedTuple

from ...model.ledger import RoundTrip
from ...model.market import coin_of, currency_of
from ...model.money import plain
from ...model.orders import Side
from ...model.time import iso
from . import codec
from .files import replacing
from .trades import trades_between

type Line = Iterable[object]

# Where a spreadsheet could see a cell begin. Some locales split on the semicolon.
_FORMULA = re.compile(r"[;\r\n](?=[\s\"]*[=+\-@])")


class Selection(NamedTuple):
    """What to write. `names` has the traders' names by id, and `end` is exclusive."""

    trader: str
    names: Mapping[str, str]
    start: float
    end: float


def write_csv(path: Path, lines: Iterable[Line]) -> int:
    """Write a header and rows, and return the number of rows. No text can run as a formula."""
    count = -1
    with replacing(path) as unfinished, unfinished.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for line in lines:
            writer.writerow(
                [
                    csv_text(c) if isinstance(c, str) else plain(c) if type(c) is Decimal else c
                    for c in line
                ]
            )
            count += 1
    return count


# Most cells hold one of a few names.
@lru_cache(maxsize=128)
def csv_text(text: str) -> str:
    """Write a text so that it cannot run as a formula."""
    # The text's start begins a cell too.
    return _FORMULA.sub(r"\g<0>'", f";{text}")[1:]


def _utc(time: float) -> str:
    return f"{iso(time)[:19].replace('T', ' ')} UTC"


def _diary(connection: Connection, wanted: Selection) -> Iterator[Line]:
    yield (
        *("id", "time", "trader", "sleeve", "outcome", "cause", "origin", "action", "pair"),
        *("confidence", "asked", "allowed", "volume", "cost", "fee", "model", "slots"),
        *("reason", "message"),
    )
    sql = "SELECT * FROM diary WHERE outcome IS NOT NULL AND time >= ? AND time < ? ORDER BY id"
    for row in map(codec.row_from, connection.execute(sql, (wanted.start, wanted.end))):
        yield (
            *(row.id, _utc(row.time), wanted.names.get(row.trader, row.trader), row.sleeve),
            *(row.outcome, row.cause, row.origin, row.side, row.pair),
            *(row.confidence, row.asked, row.allowed, *(row.fill or (None, None, None))),
            *(row.model, row.count, row.reason, row.message),
        )


def _fills(connection: Connection, wanted: Selection) -> Iterator[Line]:
    """Yield Koinly's universal layout, in which an amount leaves out the fee."""
    yield (
        *("Date", "Sent Amount", "Sent Currency", "Received Amount", "Received Currency"),
        *("Fee Amount", "Fee Currency", "Description", "TxHash"),
    )
    # From the orders, since a sale of coins that the books did not hold has no entry.
    found = connection.execute(
        "SELECT coalesce(time, closed_at, placed_at) AS filled, orders.* FROM orders"
        " LEFT JOIN ledger ON ref = client_id WHERE orders.trader = ? AND status = 'closed'"
        " AND filled >= ? AND filled < ? ORDER BY filled, id",
        (wanted.trader, wanted.start, wanted.end),
    )
    for time, *columns in found:
        order = codec.order_from(columns)
        if not order.fill.volume:
            continue
        currency = currency_of(order.pair)
        cash, coins = (order.fill.cost, currency), (order.fill.volume, coin_of(order.pair))
        swap = (*cash, *coins) if order.side is Side.BUY else (*coins, *cash)
        description = f"Magpie, {order.sleeve} sleeve, client order id {order.client_id}"
        yield _utc(time), *swap, order.fill.fee, currency, description, order.venue_id


def _ledger(connection: Connection, wanted: Selection) -> Iterator[Line]:
    yield "entry", "time", "kind", "sleeve", "cash", "mark", "pair", "volume", "cost", "note"
    sql = "SELECT * FROM ledger WHERE trader = ? AND time >= ? AND time < ? ORDER BY id"
    for columns in connection.execute(sql, (wanted.trader, wanted.start, wanted.end)):
        entry = codec.entry_from(columns)
        for posting in entry.postings:
            yield columns[0], _utc(entry.time), entry.kind, *posting, entry.note


def trade_lines(trips: Iterable[RoundTrip], names: Mapping[str, str]) -> Iterator[Line]:
    """Yield a header, and a line for each closed trade. `names` has the traders' names by id."""
    yield (
        *("trader", "sleeve", "pair", "opened", "closed", "volume", "cost", "proceeds", "fees"),
        *("profit", "origin", "buy_reason", "sell_reason"),
    )
    for trip in trips:
        yield (
            *(names[trip.trader], trip.sleeve, trip.pair, _utc(trip.opened), _utc(trip.closed)),
            *(trip.volume, trip.cost, trip.proceeds, trip.fees, trip.profit, trip.origin),
            *(trip.buy_reason, trip.sell_reason),
        )


def _trades(connection: Connection, wanted: Selection) -> Iterator[Line]:
    trips = trades_between(connection, wanted.trader, wanted.start, wanted.end)
    return trade_lines(trips, wanted.names)


EXPORTS: dict[str, Callable[[Connection, Selection], Iterator[Line]]] = {
    "diary": _diary,
    "fills": _fills,
    "ledger": _ledger,
    "trades": _trades,
}
