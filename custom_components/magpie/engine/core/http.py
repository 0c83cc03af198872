"""What every client does alike with addresses and replies from outside."""

from typing import TYPE_CHECKING

from yarl import URL

if TYPE_CHECKING:
    from aiohttp import ClientResponse


def web_address(text: str) -> URL | None:
    """Return a user's text as an address, if it is an http(s) one with a host."""
    try:
        url = URL(text)
    except ValueError:
        return None
    return url if url.scheme in ("http", "https") and url.host else None


async def read_up_to(response: ClientResponse, limit: int) -> bytes | None:
    """Return a reply's body, or None as soon as it turns out longer than `limit` bytes."""
    received = bytearray()
    async for chunk in response.content.iter_any():
        received += chunk
        if len(received) > limit:
            return None
    return bytes(received)
