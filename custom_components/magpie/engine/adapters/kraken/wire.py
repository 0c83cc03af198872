"""Sends requests to Kraken, reads its replies, and says what each error means."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from decimal import Decimal
from typing import Any

from aiohttp import ClientError, ClientSession, ClientTimeout
from kraken.spot import SpotClient
import orjson

from ...model.errors import VenueError, VenueRefusalError
from ...model.outcomes import Cause
from ...model.web import endpoint, without_keys
from ..exchange import body_of, unreadable_as

_TIMEOUT = ClientTimeout(total=10)


class KrakenError(VenueError):
    """Kraken answered with an error string, such as `EQuery:Unknown asset pair`."""


class KrakenClient(SpotClient):
    """Has the SDK write and sign each request, and sends it on the host's HTTP session.

    The SDK's own sending takes no session, and mistakes unknown errors for success.
    """

    def __init__(self, session: ClientSession, key: str = "", secret: str = "") -> None:
        super().__init__(key, secret, endpoint("kraken", "https://api.kraken.com"))
        self._http = session
        self._public_key = key

    async def call(self, name: str, params: Mapping[str, str], *, private: bool = False) -> Any:
        """Return a reply's result. Parameters must be text, as the SDK spells the rest badly."""
        method, path = ("POST", "/0/private/") if private else ("GET", "/0/public/")
        _, url, headers, fields, query = self._prepare_request(
            method=method, uri=path + name, params=dict(params), auth=private
        )
        try:
            async with self._http.request(
                method,
                f"{url}?{query}" if query else url,
                headers=headers,
                data=fields if private else None,
                timeout=_TIMEOUT,
                # Following one would send an order a second time.
                allow_redirects=False,
            ) as response:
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


BAD_NONCE = "EAPI:Invalid nonce"
COUNTER_FULL = "EAPI:Rate limit exceeded"
DENIED = "EGeneral:Permission denied"
LOCKED_OUT = "EGeneral:Temporary lockout"
THROTTLED = "EService:Throttled"
UNKNOWN_METHOD = "EGeneral:Unknown method"
WOULD_CROSS = "EOrder:Post only order"
NO_SUCH_PAIR = ("EQuery:Unknown asset", "EQuery:Invalid asset")
NO_SUCH_ORDER = ("EOrder:Unknown order", "EOrder:Invalid order")

# Only what is listed here is a refusal. After any other string the order may exist.
# The first match counts.
_REFUSALS = {
    Cause.VENUE_BAD_KEY: ("EAPI:Invalid key", "EAPI:Invalid signature", DENIED),
    Cause.VENUE_RATE_LIMITED: (
        COUNTER_FULL,
        LOCKED_OUT,
        THROTTLED,
        "EAuth:Rate limit exceeded",
        "EAuth:Too many requests",
        "EGeneral:Too many requests",
        "EOrder:Domain rate limit exceeded",
        "EOrder:Rate limit exceeded",
    ),
    Cause.VENUE_CLOSED: ("EService:Market in ",),
    Cause.VENUE_REFUSED: (
        *NO_SUCH_ORDER,
        *NO_SUCH_PAIR,
        UNKNOWN_METHOD,
        WOULD_CROSS,
        "EAPI:Bad request",
        "EAPI:Feature disabled",
        "EAccount:Invalid permissions",
        "EAuth:",
        "EGeneral:Invalid arguments",
        "EOrder:Cost minimum not met",
        "EOrder:Insufficient funds",
        "EOrder:Invalid price",
        "EOrder:Order minimum not met",
        "EOrder:Orders limit exceeded",
        "EOrder:Tick size check failed",
        "EOrder:Trading agreement required",
        "ETrade:User Locked",
    ),
}
_HINTS = {
    BAD_NONCE: "another program uses this key; give Magpie one of its own",
    "EGeneral:Invalid arguments:deadline": "the clock may be wrong",
    "EService:Deadline elapsed": "the request was slow, or the clock is wrong",
    "EService:Unavailable": "Kraken may be down for maintenance",
}


def classified(text: str) -> VenueError:
    """Return a refusal if the request certainly had no effect. Its text starts with Kraken's."""
    text = text.replace(": ", ":", 1) if text.startswith("EService: ") else text
    message = f"{text} ({_HINTS[text]})" if text in _HINTS else text
    for cause, prefixes in _REFUSALS.items():
        if text.startswith(prefixes):
            return VenueRefusalError(message, cause)
    return VenueError(message)


def says(error: VenueError, prefix: str | tuple[str, ...]) -> bool:
    """Say whether an error came with one of Kraken's strings."""
    return str(error).startswith(prefix)
