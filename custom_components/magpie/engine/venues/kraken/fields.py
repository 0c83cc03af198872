"""Writes an order as Kraken wants it. Every value is text, and no number has an exponent."""

from ...core.market import Fees, Listing
from ...core.money import CENT, plain, round_down
from ...core.orders import Kind, Order, Side
from ...core.time import iso
from .orders import ORDER_TYPES

# Kraken refuses a request that arrives later than this, which bounds how long one stays in doubt.
DEADLINE = 20
# Kraken rounds the cost and the fee of each trade, and may round them up.
ROUNDING = CENT / 2


def deadline(start: float) -> str:
    """Return the last moment for a request that was made at `start`."""
    return iso(start + DEADLINE).replace("+00:00", "Z")


def price_on_tick(order: Order, listing: Listing) -> str:
    """Return the limit or the trigger, rounded last of all."""
    return plain(round_down(order.price, listing.tick))


def order_fields(order: Order, key: str, listing: Listing, fees: Fees) -> dict[str, str]:
    """Return the fields of AddOrder. It is always spot, and prefers its fee in cash."""
    volume, flags = round_down(order.volume, listing.lot), ["fciq"]
    funds = order.funds - ROUNDING
    if order.side is Side.BUY and order.kind is Kind.MARKET:
        # Sized in cash, so that no jump in the price can make it cost more.
        volume = round_down(funds / (1 + fees.taker), CENT)
        flags.append("viqc")
    elif order.side is Side.BUY:
        volume = min(volume, round_down(funds / (1 + fees.maker) / order.price, listing.lot))
    fields = {
        "pair": key,
        "type": order.side.value,
        "ordertype": ORDER_TYPES[order.kind],
        "volume": plain(volume),
        "cl_ord_id": order.client_id,
        "deadline": deadline(order.placed_at),
    }
    if order.kind is not Kind.MARKET:
        fields["price"] = price_on_tick(order, listing)
    if order.kind is Kind.LIMIT:
        flags.append("post")
    if order.expires_at:
        fields |= {"timeinforce": "GTD", "expiretm": str(int(order.expires_at))}
    return fields | {"oflags": ",".join(flags)}
