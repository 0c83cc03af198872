"""Compresses prompts and replies.

One prompt is much like the next, so each is stored as its difference from a primer: the first
of its trader's week. That halves the largest table, and any text can still be read or dropped
by itself.
"""

from sqlite3 import Connection
import zlib

import orjson

from ..core.model import Attempt
from ..core.time import DAY

_PRIMER_LIFE = 7 * DAY


def pack(connection: Connection, trader: str, attempt: Attempt) -> bytes:
    """Compress an attempt's texts, and store them as the primer if the week has none."""
    texts = orjson.dumps([attempt.system, attempt.user, attempt.reply])
    if not (primer := _primer(connection, trader, attempt.time)):
        columns = trader, attempt.time // _PRIMER_LIFE, zlib.compress(primer := texts)
        connection.execute("INSERT INTO primers VALUES (?,?,?)", columns)
    compressor = zlib.compressobj(9, zdict=primer)
    return compressor.compress(texts) + compressor.flush()


def unpack(
    connection: Connection, trader: str, time: int, packed: bytes | None
) -> tuple[str, str, str]:
    """Return the instructions, the prompt and the reply. They are empty once they have expired."""
    if packed is None:
        return "", "", ""
    decompressor = zlib.decompressobj(zdict=_primer(connection, trader, time))
    system, user, reply = orjson.loads(decompressor.decompress(packed))
    return system, user, reply


def _primer(connection: Connection, trader: str, time: int) -> bytes:
    sql = "SELECT packed FROM primers WHERE trader = ? AND week = ?"
    found = connection.execute(sql, (trader, time // _PRIMER_LIFE)).fetchone()
    return zlib.decompress(found[0]) if found else b""
