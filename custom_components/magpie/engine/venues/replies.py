"""Reads an exchange's reply. One that is too large or of the wrong shape counts as none."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from aiohttp import ClientResponse

from ..core.candles import Candle
from ..core.errors import VenueError
from ..core.http import read_up_to

# Kraken's list of all pairs, the largest, is about 1 MB.
MAX_REPLY_BYTES = 8_000_000


async def body_of(response: ClientResponse, venue: str) -> bytes:
    """Return a reply's body. One that is too large counts as no reply."""
    if (body := await read_up_to(response, MAX_REPLY_BYTES)) is None:
        raise VenueError(f"{venue}'s reply is larger than {MAX_REPLY_BYTES // 1_000_000} MB.")
    return body


def possible_candles(candles: Sequence[Candle]) -> list[Candle]:
    """Leave out the impossible candles. Raises ValueError if there are no others."""
    if not (possible := [candle for candle in candles if candle.possible]) and candles:
        raise ValueError("no possible candle")
    return possible


@contextmanager
def unreadable_as(message: str) -> Iterator[None]:
    """Treat a reply of the wrong shape as no reply."""
    try:
        yield
    except LookupError, TypeError, ValueError, AttributeError, ArithmeticError:
        raise VenueError(message) from None
