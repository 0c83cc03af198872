"""Sends requests to Kraken, and reads every kind of reply in one place."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from decimal import Decimal
import math
from typing import Any

from aiohttp import ClientError
from kraken.spot import SpotAsyncClient
import orjson

from ...core.endpoints import endpoint
from ...core.errors import VenueError
from ...core.secrecy import without_keys
from ..replies import body_of, unreadable_as


class KrakenError(VenueError):
    """Kraken answered with an error string, such as `EQuery:Unknown asset pair`."""


class Client(SpotAsyncClient):
    """The SDK's client, handing back raw replies: it mistakes unknown errors for success."""

    # Renewing the HTTP session would kill a request in flight.
    MAX_SESSION_AGE = math.inf  # type: ignore[assignment]

    def __init__(self, key: str = "", secret: str = "") -> None:
        url = endpoint("kraken", "https://api.kraken.com")
        super().__init__(key, secret, url, use_custom_exceptions=False)
        self._public_key = key

    async def call(self, name: str, params: Mapping[str, str], *, private: bool = False) -> Any:
        """Return a reply's result. Parameters must be text, as the SDK spells the rest badly."""
        method, path = ("POST", "/0/private/") if private else ("GET", "/0/public/")
        try:
            response: Any = await self.request(method, path + name, dict(params), auth=private)
            async with response:
                body = await body_of(response, "Kraken")
        except (ClientError, TimeoutError) as error:
            raise VenueError(f"Kraken could not be reached ({type(error).__name__}).") from None
        if response.status != 200:
            raise VenueError(f"Kraken answered with HTTP {response.status}.")
        with reading(name):
            envelope = orjson.loads(body)
            # It is meant to be a list, and has been seen as one string.
            texts = envelope.get("error") or ()
            texts = [texts] if isinstance(texts, str) else texts
            if errors := [text for text in texts if text.startswith("E")]:
                raise KrakenError(without_keys(errors[0], self._public_key))
            return envelope["result"]


def number(value: object) -> Decimal:
    """Read an amount, which is text in most replies and a JSON number in some."""
    if not (amount := Decimal(str(value))).is_finite():
        raise ValueError(value)
    return amount


def reading(name: str) -> AbstractContextManager[None]:
    """Treat a reply of the wrong shape as no reply."""
    return unreadable_as(f"Kraken's reply to {name} could not be read.")
