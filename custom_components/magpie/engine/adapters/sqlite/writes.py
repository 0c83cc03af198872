"""Puts each kind of record into its table."""

from collections.abc import Iterable
from sqlite3 import Connection
from typing import assert_never

from ...model.ledger import Entry, RoundTrip
from ...model.orders import Order
from ...model.records import (
    PORTFOLIO,
    RANKING_PURPOSE,
    Archive,
    DiaryRow,
    Note,
    Record,
    State,
    Transcript,
    Valuation,
)
from . import codec, texts
from .reads import VALUED_AT


def write_all(connection: Connection, records: Iterable[Record]) -> None:
    """Store records in one transaction."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        write_each(connection, records)


def write_each(connection: Connection, records: Iterable[Record]) -> None:
    """Add records to the open transaction."""
    for record in records:
        _write(connection, record)


def _write(connection: Connection, record: Record) -> None:
    match record:
        case DiaryRow():
            _insert(connection, "REPLACE INTO diary", codec.row_columns(record))
        case Order():
            _insert(connection, "REPLACE INTO orders", codec.order_columns(record))
        case Entry():
            _insert(connection, "INSERT INTO ledger", (None, *codec.entry_columns(record)))
        case RoundTrip():
            _write(
                connection,
                Note(codec.TRADE, record.trader, record.closed, codec.TRIP.encode(record)),
            )
        case Transcript():
            _write_transcript(connection, record)
        case Valuation():
            _write_valuation(connection, record)
        case Archive(pair, timeframe, candles):
            sql = "INSERT OR IGNORE INTO candles VALUES (?,?,?,?,?,?,?,?)"
            connection.executemany(sql, ((pair, timeframe, *candle) for candle in candles))
        case State(owner, key, None):
            connection.execute("DELETE FROM state WHERE owner = ? AND key = ?", (owner, key))
        case State(owner, key, value):
            _insert(connection, "REPLACE INTO state", (owner, key, codec.to_json(value)))
        case Note(kind, subject, time, data):
            columns = None, kind, subject, time, codec.to_json(data)
            _insert(connection, "INSERT INTO notes", columns)
        case _:
            assert_never(record)


def _write_transcript(connection: Connection, transcript: Transcript) -> None:
    head = None, transcript.trader, transcript.decision, transcript.purpose
    # As the primer, a ranking would double the size of that week's decisions.
    typical = transcript.purpose != RANKING_PURPOSE
    for attempt in transcript.attempts:
        number = _insert(
            connection, "INSERT INTO attempts", head + tuple(codec.attempt_columns(attempt))
        )
        texts.store(connection, number, transcript.trader, attempt, typical=typical)


def _write_valuation(connection: Connection, valuation: Valuation) -> None:
    _insert(connection, "REPLACE INTO prices", (valuation.time, codec.to_json(valuation.mids)))
    _write(connection, State(PORTFOLIO, VALUED_AT, valuation.time))
    # Weights follow the order of the prices, so none may stay from another valuation this second.
    connection.execute("DELETE FROM standings WHERE time = ?", (valuation.time,))
    for trader, standing in valuation.standings.items():
        columns = valuation.time, trader, *codec.standing_columns(standing, valuation.mids)
        _insert(connection, "INSERT INTO standings", columns)


def _insert(connection: Connection, into: str, columns: codec.Columns) -> int | None:
    return connection.execute(f"{into} VALUES ({','.join('?' * len(columns))})", columns).lastrowid
