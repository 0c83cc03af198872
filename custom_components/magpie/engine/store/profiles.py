"""Reads what was last known of a trader, before its portfolio is open."""

from sqlite3 import Connection
from typing import Any

import orjson


def stored_state(connection: Connection, owner: str, key: str) -> Any:
    """Return one stored value, or None."""
    sql = "SELECT value FROM state WHERE owner = ? AND key = ?"
    found = connection.execute(sql, (owner, key)).fetchone()
    return orjson.loads(found[0]) if found else None
