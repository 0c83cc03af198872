"""All of a portfolio's providers, from which each trader gets its models."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from ssl import SSLContext, create_default_context
from typing import TYPE_CHECKING

import orjson

from ...model.errors import RefusalError
from ...model.events import EventBus
from ...model.llm import Model, Question
from ...model.outcomes import Cause
from ...model.records import PORTFOLIO
from ...model.time import Clock
from .budget import Budget
from .client import Connection, ModelSet, ProviderModel
from .dialects import Chat, Messages, Responses
from .fallback import Chain, Cooldown
from .pricing import PriceTable
from .providers import PROVIDERS, Access, Api, Choice, choice_named
from .wire import Completion, Dialect, JsonDialect, ModelError, exchange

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


class ProviderRegistry:
    """Connects to providers without making a request.

    It needs no Home Assistant:

        registry = ProviderRegistry([Access("openai", key)], Transports(session), WallClock())
        models = registry.models("openai", "gpt-6-luna")
    """

    def __init__(
        self,
        accesses: Iterable[Access],
        transports: Transports,
        clock: Clock,
        prices: PriceTable | None = None,
        budget: Budget | None = None,
        events: EventBus | None = None,
    ) -> None:
        self.budget = budget
        prices = prices or PriceTable()
        self.connections = {
            access.name or access.provider: Connection(
                access, open_dialect(access, transports), clock, prices, events or EventBus()
            )
            for access in accesses
        }
        self._clock = clock
        self._cooldowns: dict[ProviderModel, Cooldown] = {}

    def model(self, name: str, provider: str, *, brain: bool = False) -> ProviderModel:
        """Return a provider's model, or the `provider@model` named. Raises RefusalError."""
        return self._model(choice_named(name, provider, self.connections), brain)

    def models(
        self,
        provider: str,
        fast: str,
        deep: str = "",
        *,
        brain: bool = False,
        trader: str = PORTFOLIO,
    ) -> ModelSet[ProviderModel]:
        """Return the models of a trader or of the lab. Raises RefusalError."""

        def find(name: str, other: str | None = None) -> ProviderModel:
            return replace(self.model(name, other or provider, brain=brain), trader=trader)

        return ModelSet(find(fast), find(deep or fast), find)

    def with_fallbacks(
        self, models: ModelSet[ProviderModel], fallbacks: Sequence[Choice]
    ) -> ModelSet:
        """Put a chain behind the brain's two models, leaving out providers that have gone."""
        spares = [self._model(c, True) for c in fallbacks if c.provider in self.connections]

        def chain(first: ProviderModel) -> Model:
            rest = [replace(spare, trader=first.trader) for spare in spares if spare != first]
            return Chain((first, *rest), self._clock, self._cooldowns) if rest else first

        return ModelSet(chain(models.fast), chain(models.deep), models.find)

    def _model(self, choice: Choice, brain: bool) -> ProviderModel:
        if (connection := self.connections.get(choice.provider)) is None:
            raise RefusalError("provider_missing", provider=choice.provider)
        return ProviderModel(connection, choice.model, self.budget, brain)
