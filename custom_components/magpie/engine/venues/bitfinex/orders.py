"""How an order is written for Bitfinex, and how its trades become a fill."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from decimal import ROUND_DOWN, ROUND_UP, Context, Decimal
from typing import Any, NamedTuple, Self

from ...core.market import coin_of, currency_of
from ...core.money import ZERO, plain, round_down
from ...core.orders import NO_FILL, Fill, Kind, Order, Side
from .symbols import symbol_of, wallet_of

POST_ONLY = 4096
_PRICE_DIGITS = 5


class Listed(NamedTuple):
    """An order as Bitfinex lists it. Its status is free text, so only amounts are relied on."""

    id: int
    cid: int
    updated: float
    executed: Decimal
    status: str

    @classmethod
    def read(cls, row: Sequence[Any]) -> Self:
        """Read an order's array."""
        return cls(row[0], row[2], row[5] / 1000, abs(Decimal(row[7]) - row[6]), str(row[13]))


def cid_of(order: Order) -> int:
    """Return the random end of a client id, in the 45 bits that Bitfinex takes."""
    return int(order.client_id[-11:], 16)


def price_of(order: Order) -> str:
    """Round a price away from the market, so that a limit cannot come to cross it."""
    upward = order.side is Side.SELL and order.kind is Kind.LIMIT
    return plain(Context(_PRICE_DIGITS, ROUND_UP if upward else ROUND_DOWN).plus(order.price))


def order_fields(order: Order, volume: Decimal) -> dict[str, Any]:
    """Return the request for an order. Without EXCHANGE in its type it would be on margin."""
    fields: dict[str, Any] = {
        "type": f"EXCHANGE {order.kind.upper()}",
        "symbol": symbol_of(order.pair),
        "amount": plain(volume if order.side is Side.BUY else -volume),
        "cid": cid_of(order),
    }
    if order.kind is not Kind.MARKET:
        fields["price"] = price_of(order)
    if order.kind is Kind.LIMIT:
        fields["flags"] = POST_ONLY
    if order.expires_at:
        fields["tif"] = f"{datetime.fromtimestamp(order.expires_at, UTC):%Y-%m-%d %H:%M:%S}"
    return fields


def fill_of(order: Order, trades: Iterable[Sequence[Any]]) -> Fill:
    """Add up trades so that the books move as the wallets did, whichever of them paid the fee."""
    coin, cash = wallet_of(coin_of(order.pair)), wallet_of(currency_of(order.pair))
    sign, total = 1 if order.side is Side.BUY else -1, NO_FILL
    for trade in trades:
        volume, price, charged = abs(Decimal(trade[4])), Decimal(trade[5]), -Decimal(trade[9])
        in_coins = charged if trade[10] == coin else ZERO
        in_cash = charged if trade[10] == cash else ZERO
        worth = round_down(in_coins * price)
        fill = Fill(volume - sign * in_coins, volume * price - sign * worth, in_cash + worth)
        total = total.plus(fill)
    return total
