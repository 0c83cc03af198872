"""What every client does alike with outside services: addresses, replies and keys."""

import os
from typing import TYPE_CHECKING

from yarl import URL

if TYPE_CHECKING:
    from aiohttp import ClientResponse


# Anything shorter is a local server's placeholder, and may well be a word.
_SHORTEST_KEY = 8


def endpoint(service: str, address: str) -> str:
    """Return a built-in address, moved to the origin in MAGPIE_URL_<SERVICE> or MAGPIE_URL."""
    origin = os.environ.get(f"MAGPIE_URL_{service.upper()}") or os.environ.get("MAGPIE_URL")
    return origin.rstrip("/") + URL(address).raw_path_qs.rstrip("/") if origin else address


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


def without_keys(text: str, *keys: str) -> str:
    """Return a text with each key hidden. Do this before cutting it short."""
    for key in keys:
        if len(key) >= _SHORTEST_KEY:
            text = text.replace(key, "[key]")
    return text
