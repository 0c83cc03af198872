"""Requests to the outside sources of context and rankings.

An address may hold a key, so no error from here ever quotes one.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import orjson

from ..model.web import read_up_to

if TYPE_CHECKING:
    from aiohttp import ClientSession

MAX_REPLY_BYTES = 2_000_000
_AGENT = "Magpie (Home Assistant integration)"


class SourceError(Exception):
    """A source gave nothing usable. The message is Magpie's own, and safe to show."""


class StatusError(SourceError):
    """A reply other than 200. `reply` has its status, and the seconds that it asks to wait."""

    def __init__(self, status: int, retry_after: str) -> None:
        super().__init__(f"It answered with HTTP {status}.")
        self.reply = status, float(retry_after) if retry_after.isdecimal() else 0


def explain(error: Exception) -> str:
    """Say why a source gave nothing, without repeating anything that it sent."""
    if isinstance(error, SourceError):
        return str(error)
    if isinstance(error, TimeoutError):
        return "It did not answer in time."
    return "Its reply could not be read."


class Web:
    """Fetches replies of a limited size. Without a session it is offline."""

    def __init__(self, session: ClientSession | None) -> None:
        self.session = session

    async def read(
        self,
        url: str,
        params: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        body: Any = None,
        *,
        agent: str = _AGENT,
    ) -> bytes:
        """GET an address, or with a body POST to it. Raises SourceError."""
        if self.session is None:
            raise SourceError("This portfolio is offline.")
        # Whoever made the session has loaded it. A backtest of a rule never needs it.
        from aiohttp import ClientError  # noqa: PLC0415

        try:
            async with self.session.request(
                "GET" if body is None else "POST",
                url,
                params=params,
                headers={"User-Agent": agent, **(headers or {})},
                json=body,
                # A redirect would carry a key in a header to another host.
                allow_redirects=not headers,
            ) as response:
                if response.status != 200:
                    raise StatusError(response.status, response.headers.get("Retry-After", ""))
                received = await read_up_to(response, MAX_REPLY_BYTES)
        except ClientError:
            raise SourceError("It could not be reached.") from None
        if received is None:
            raise SourceError("Its reply is larger than 2 MB.")
        return received

    async def json(
        self,
        url: str,
        params: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        body: Any = None,
    ) -> Any:
        """Like `read`, for a reply in JSON."""
        return orjson.loads(await self.read(url, params, headers, body))
