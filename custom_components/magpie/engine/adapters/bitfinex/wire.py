"""Sends requests to Bitfinex, and reads every kind of reply in one place."""

from contextlib import AbstractContextManager
from decimal import Decimal
import json
import re
from typing import Any

from aiohttp import ClientError, ClientSession, ClientTimeout

from ...model.errors import VenueError, VenueRefusalError
from ...model.market import Pair
from ...model.outcomes import Cause
from ...model.web import without_keys
from ..exchange import body_of, unreadable_as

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


_TIMEOUT = ClientTimeout(total=10)
_MAX_MESSAGE = 200
# Any other code leaves it unknown whether the request had an effect.
_REFUSALS = {
    10001: Cause.VENUE_REFUSED,
    10020: Cause.VENUE_REFUSED,
    10100: Cause.VENUE_BAD_KEY,
    10114: Cause.VENUE_REFUSED,
    11010: Cause.VENUE_RATE_LIMITED,
    20060: Cause.VENUE_CLOSED,
}


async def request(
    session: ClientSession, method: str, url: str, key: str = "", **options: Any
) -> list[Any]:
    """Return a reply's array, with its fractions exact. An error's text never shows `key`."""
    try:
        async with session.request(
            method, url, timeout=_TIMEOUT, allow_redirects=False, **options
        ) as response:
            body = await body_of(response, "Bitfinex")
    except (ClientError, TimeoutError) as error:
        raise VenueError(f"Bitfinex could not be reached ({type(error).__name__}).") from None
    if response.status == 429:
        raise VenueRefusalError("Bitfinex is limiting requests.", Cause.VENUE_RATE_LIMITED)
    with reading(f"HTTP {response.status}"):
        match json.loads(body, parse_float=Decimal):
            # A plain refusal comes with HTTP 500, so only the body tells it from a fault.
            case ["error", code, text, *_]:
                message = f"Bitfinex: {without_keys(str(text), key)[:_MAX_MESSAGE]}"
                if code in _REFUSALS:
                    raise VenueRefusalError(message, _REFUSALS[code])
                raise VenueError(message)
            case list(reply) if response.status == 200:
                return reply
        raise ValueError


def reading(what: str) -> AbstractContextManager[None]:
    """Treat a reply of the wrong shape as no reply."""
    return unreadable_as(f"Bitfinex's reply could not be read ({what}).")
