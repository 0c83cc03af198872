"""Bitfinex's names for the pairs of a paper account. No other symbol can be made here."""

import re

from ...core.errors import VenueRefusalError
from ...core.market import Pair

_PAPER_SYMBOL = re.compile(r"tTEST([A-Z0-9]+):TEST([A-Z]+)")


def wallet_of(asset: str) -> str:
    """Return a paper account's name for a coin or a currency."""
    return f"TEST{asset}"


def symbol_of(pair: Pair) -> str:
    """Return `tTESTBTC:TESTUSD` for BTC/USD, and refuse what does not come out like that."""
    symbol = "t" + ":".join(map(wallet_of, pair.split("/")))
    if not pair_of(symbol):
        raise VenueRefusalError(f"{pair} is not a pair of a Bitfinex paper account.")
    return symbol


def pair_of(symbol: str) -> Pair | None:
    """Return the pair of a paper symbol, or None for any other."""
    return "/".join(found.groups()) if (found := _PAPER_SYMBOL.fullmatch(symbol)) else None
