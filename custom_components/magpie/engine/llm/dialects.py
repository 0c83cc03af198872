"""Gives each provider a client that speaks its dialect, and lists its models."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from ssl import SSLContext, create_default_context
from typing import TYPE_CHECKING

import orjson

from ..core.model import Question
from ..core.outcomes import Cause
from .chat import Chat
from .failures import ModelError
from .messages import Messages
from .providers import PROVIDERS, Access, Api
from .responses import Responses
from .wire import Completion, Dialect, JsonDialect, exchange

if TYPE_CHECKING:
    from aiohttp import ClientSession
    import httpx

LIST_SECONDS = 5
MAX_LIST_BYTES = 8_000_000
MAX_LISTED = 1_000
_JSON_DIALECTS: dict[Api, type[JsonDialect]] = {
    Api.CHAT: Chat,
    Api.RESPONSES: Responses,
    Api.MESSAGES: Messages,
}


@dataclass(frozen=True, slots=True)
class Transports:
    """What the host lends. A script needs only the session; Gemini then makes its own client."""

    session: ClientSession
    httpx_client: Callable[[], httpx.AsyncClient] | None = None
    tls: SSLContext | None = None
    ai_task: Dialect | None = None


def open_dialect(access: Access, transports: Transports) -> Dialect:
    """Return a client for the provider. It makes no request, and cannot fail."""
    if access.speaks is Api.GEMINI:
        return _GeminiOnDemand(access, transports)
    if access.speaks is Api.AI_TASK:
        return transports.ai_task or _NoAiTask()
    kind = _JSON_DIALECTS[access.speaks]
    return kind(transports.session, access.url, access.api_key, PROVIDERS[access.provider])


async def list_models(access: Access, session: ClientSession) -> list[str]:
    """Return the models that a provider lists, or none if it does not say."""
    if access.speaks is Api.GEMINI:
        path, headers = "/v1beta/models?pageSize=1000", {"x-goog-api-key": access.api_key}
    else:
        path = "/models?limit=1000" if access.speaks is Api.MESSAGES else "/models"
        headers = _JSON_DIALECTS[access.speaks].headers(access.api_key)
    try:
        async with asyncio.timeout(LIST_SECONDS):
            raw = await exchange(session, access.url + path, headers, limit=MAX_LIST_BYTES)
        return await asyncio.to_thread(_names_in, raw)
    except ModelError, TimeoutError, ValueError, LookupError, TypeError, AttributeError:
        return []


def _names_in(raw: str) -> list[str]:
    listing = orjson.loads(raw)
    if "data" in listing:
        names = {str(model["id"]) for model in listing["data"]}
    else:
        names = {
            model["name"].removeprefix("models/")
            for model in listing["models"]
            if "generateContent" in model.get("supportedGenerationMethods", ["generateContent"])
        }
    return sorted(names)[:MAX_LISTED]


class _GeminiOnDemand:
    """Loads google-genai at the first call: 28 MB that only its users should pay."""

    def __init__(self, access: Access, transports: Transports) -> None:
        self._access = access
        self._transports = transports
        self._loaded: Dialect | None = None
        self._loading = asyncio.Lock()

    async def complete(self, model: str, question: Question) -> Completion:
        if not self._access.api_key:
            raise ModelError(Cause.BAD_KEY, "There is no key.")
        async with self._loading:
            if self._loaded is None:
                lend = self._transports.httpx_client
                self._loaded = await asyncio.to_thread(self._load, lend() if lend else None)
        return await self._loaded.complete(model, question)

    def _load(self, http: httpx.AsyncClient | None) -> Dialect:
        import httpx  # noqa: PLC0415

        from .gemini import Gemini  # noqa: PLC0415

        tls = self._transports.tls or create_default_context()
        http = http or httpx.AsyncClient(verify=tls)
        return Gemini(http, tls, self._access.url, self._access.api_key)


class _NoAiTask:
    async def complete(self, model: str, question: Question) -> Completion:
        raise ModelError(Cause.REQUEST_REJECTED, "An AI task works only inside Home Assistant.")
