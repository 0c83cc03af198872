"""Queries on orders that have left the pipeline's memory."""

from collections.abc import Collection
from sqlite3 import Connection

from ..core.orders import Order
from . import codec


def orders_named(connection: Connection, client_ids: Collection[str]) -> dict[str, Order]:
    """Return those of the orders that the journal knows, by client id."""
    sql = "SELECT * FROM orders WHERE client_id IN (SELECT value FROM json_each(?))"
    found = map(codec.order_from, connection.execute(sql, (codec.to_json(list(client_ids)),)))
    return {order.client_id: order for order in found}
