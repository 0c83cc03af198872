"""The providers that Magpie knows, and how to open a connection to one."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from ssl import SSLContext
from typing import TYPE_CHECKING

from aiohttp import ClientSession

from ..core.endpoints import endpoint
from .chat import Chat
from .wire import Dialect

if TYPE_CHECKING:
    import httpx


@dataclass(frozen=True, slots=True)
class Transports:
    """HTTP clients that the host lends. Most portfolios never need the httpx one."""

    session: ClientSession
    httpx_client: Callable[[], httpx.AsyncClient]
    tls: SSLContext


@dataclass(frozen=True, slots=True)
class Access:
    """What the user entered for one provider."""

    provider: str
    api_key: str = field(default="", repr=False)
    base_url: str = ""
    max_parallel: int | None = None


async def _open_chat(transports: Transports, url: str, key: str) -> Dialect:
    return Chat(transports.session, url, key)


async def _open_gemini(transports: Transports, url: str, key: str) -> Dialect:
    http = transports.httpx_client()

    def load() -> Dialect:
        from .gemini import Gemini  # noqa: PLC0415 - 28 MB that only its users should pay

        return Gemini(http, transports.tls, url, key)

    return await asyncio.to_thread(load)


@dataclass(frozen=True, slots=True)
class Provider:
    """A provider's defaults. One with no `base_url` runs wherever the user says."""

    open: Callable[[Transports, str, str], Awaitable[Dialect]]
    base_url: str = ""
    fast: str = ""
    deep: str = ""

    @property
    def max_parallel(self) -> int:
        """Calls at once. A server at home works through them one by one."""
        return 32 if self.base_url else 1

    @property
    def deadline(self) -> int:
        """Seconds for a whole answer."""
        return 120 if self.base_url else 300


PROVIDERS = {
    "gemini": Provider(
        _open_gemini,
        "https://generativelanguage.googleapis.com",
        "gemini-flash-lite-latest",
        "gemini-flash-latest",
    ),
    "ollama": Provider(_open_chat),
    "openai_compatible": Provider(_open_chat),
}


async def open_dialect(access: Access, transports: Transports) -> Dialect:
    """Return a client for the provider."""
    provider = PROVIDERS[access.provider]
    url = access.base_url or endpoint(access.provider, provider.base_url)
    return await provider.open(transports, url, access.api_key)
