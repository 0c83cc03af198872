"""Starts, follows and cancels a portfolio's auditions, and carries one on after a restart."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
import logging
from typing import Any

from homeassistant.config_entries import ConfigEntry
from homeassistant.const import CONF_MODEL
from homeassistant.core import HomeAssistant
from homeassistant.helpers.aiohttp_client import async_get_clientsession
from homeassistant.util.ulid import ulid_now
import probatio

from ..const import CONF_PROVIDER, CONF_STRATEGY
from ..engine.adapters.llm.client import ProviderModel
from ..engine.adapters.llm.pricing import Cost
from ..engine.adapters.llm.providers import PROVIDERS, Api, Choice
from ..engine.adapters.llm.registry import ProviderRegistry, list_models
from ..engine.analytics.auditions import (
    AUDITIONS,
    AuditionResult,
    Candidate,
    count_tried,
    with_result,
)
from ..engine.kernel import Portfolio
from ..engine.lab.audition.panel import Panel, fetch_panel, load_candles, save_candles
from ..engine.lab.audition.run import AuditionPlan, AuditionRun, not_begun
from ..engine.lab.caps import Cap
from ..engine.model.errors import JournalError, RefusalError, VenueError
from ..engine.model.events import Auditioned
from ..engine.model.json import Json
from ..engine.model.llm import Model
from ..engine.model.money import ZERO
from ..engine.model.records import Transcript
from ..engine.model.state import StateKey
from ..engine.model.time import DAY
from ..engine.strategies.ranking import prompt_id
from ..helpers import venue_of
from ..storage import folder
from ..traders import async_find_strategy
from .fields import CAP_FIELDS, NAME
from .models import model_settings, spare_budget
from .worker import Worker

_LOGGER = logging.getLogger(__name__)

PURPOSE = "audition"
MAX_MODELS = 10
_INVENTED = "These prices are invented, so the result says nothing about real markets."
# What a request may have beside its models.
REQUEST_FIELDS = {probatio.Optional(CONF_STRATEGY): NAME, **CAP_FIELDS}

type Results = list[AuditionResult]
type Spawn = Callable[[Coroutine[Any, Any, Results]], asyncio.Task[Results]]


@dataclass(frozen=True, slots=True)
class AuditionRequest:
    """The models that have yet to finish, on the candles of `day`, and their one cap.

    `usd` and `calls` have been spent of it. Without a `strategy` they get the brain's prompt.
    """

    models: list[Choice]
    strategy: str | None
    day: int
    max_cost: Decimal | None
    max_calls: int | None
    usd: Decimal = ZERO
    calls: int = 0
    run_id: str = ""


_UNFINISHED = StateKey("unfinished_audition", AuditionRequest)


class Auditions:
    """Auditions one model after another. The answers are cached, so none is paid for twice."""

    def __init__(
        self,
        hass: HomeAssistant,
        entry: ConfigEntry,
        portfolio: Portfolio,
        registry: ProviderRegistry,
    ) -> None:
        self._hass = hass
        self._entry = entry
        self._portfolio = portfolio
        self._registry = registry
        self._memory = portfolio.state.of()
        self._cache = folder(hass, "backtests", "answers.db")
        # The venue's candles move on each day, and with them the questions that are cached.
        self._candles = folder(hass, "backtests", f"{entry.entry_id}.panel.json")
        self._preparing = asyncio.Lock()
        self._task: asyncio.Task[Results] | None = None
        self._worker: Worker[AuditionRun] | None = None
        self._queued: list[Choice] = []

    async def async_choices(self) -> list[Choice]:
        """Return the models that the traders use, and then those that the providers offer."""
        session, connections = async_get_clientsession(self._hass), self._registry.connections

        async def offered(name: str) -> list[Choice]:
            access = connections[name].access
            usual = PROVIDERS[access.provider]
            listed = [] if access.speaks is Api.AI_TASK else await list_models(access, session)
            return [Choice(name, model) for model in (usual.fast, usual.deep, *listed) if model]

        used = [
            Choice.of(model)
            for config in self._portfolio.setup.configs
            if config.models
            for model in (config.models.fast, config.models.deep)
        ]
        lists = await asyncio.gather(*map(offered, connections))
        return list(dict.fromkeys([*used, *(choice for each in lists for choice in each)]))

    def named(self, provider: str | None, models: Sequence[str]) -> list[Choice]:
        """Return an action's models. With none it means the brain's, or a provider's usual one."""
        options = self._entry.options
        own = options.get(CONF_PROVIDER, "") if CONF_MODEL in options else ""
        first = next(iter(self._registry.connections), "") if models else ""
        if not (provider := provider or own or first):
            raise RefusalError("audition_which_model")
        if not models:
            usual = model_settings(self._registry, own, {CONF_PROVIDER: provider})
            models = [(usual or options)[CONF_MODEL]]
        return [Choice(provider, model) for model in models]

    async def async_estimate(self, models: Sequence[Choice], fields: Mapping[str, Any]) -> Json:
        """Say what an audition would ask and cost. Raises RefusalError and VenueError."""
        async with self._preparing:
            request = self._request(models, fields)
            plan = await self._async_plan(request)
            return await self._async_describe(plan, self._models(request))

    async def async_start(
        self, models: Sequence[Choice], fields: Mapping[str, Any], spawn: Spawn
    ) -> tuple[Json, asyncio.Task[Results]]:
        """Start an audition in the background. Return its estimate, and the task that ends it."""
        async with self._preparing:
            request, run = self._request(models, fields), self._hass.async_add_executor_job
            plan, entering = await self._async_plan(request), self._models(request)
            cap = (await run(plan.estimate, entering)).check_cap()
            request = replace(request, max_cost=cap.max_cost)
            described = await self._async_describe(plan, entering)
            if self._portfolio.risk.closing:
                raise RefusalError("backtest_closing")
            await self._portfolio.journal.write(_UNFINISHED.record(request))
            return described, self._begin(request, spawn)

    def resume(self, spawn: Spawn) -> None:
        """Carry on with an audition that a restart or a reload broke off."""
        if request := self._memory.get(_UNFINISHED):
            self._begin(request, spawn)

    async def async_cancel(self) -> Results:
        """Stop the audition that is running, and return what it got to."""
        if not (self._task and self._running):
            raise RefusalError("no_audition")
        self._queued.clear()
        if self._worker:
            self._worker.cancel()
        return await asyncio.shield(self._task)

    def progress(self) -> list[Json]:
        """Describe the model that is being asked, and those that wait for their turn."""
        begun = [self._worker.run.progress()] if self._worker else []
        return [*begun, *map(not_begun, self._queued[len(begun) :])]

    @property
    def _running(self) -> bool:
        return self._task is not None and not self._task.done()

    def _request(self, models: Sequence[Choice], fields: Mapping[str, Any]) -> AuditionRequest:
        if self._running:
            raise RefusalError("audition_running")
        found = (self._registry.model(model, provider) for provider, model in models)
        return AuditionRequest(
            list(dict.fromkeys(map(Choice.of, found))),
            fields.get(CONF_STRATEGY),
            int(self._portfolio.clock.now()) // DAY * DAY,
            fields.get("max_cost"),
            fields.get("max_calls"),
            run_id=ulid_now(),
        )

    def _models(self, request: AuditionRequest) -> list[ProviderModel]:
        return [self._registry.model(model, provider) for provider, model in request.models]

    async def _async_plan(self, request: AuditionRequest) -> AuditionPlan:
        portfolio, strategy = self._portfolio, self._portfolio.brain.strategy
        if request.strategy:
            strategy = await async_find_strategy(self._hass, request.strategy)
        entering = (Candidate(*choice, prompt_id(strategy)) for choice in request.models)
        return AuditionPlan(
            await self._async_panel(request.day),
            strategy,
            count_tried(self._memory, entering),
            Cap(request.max_cost, request.max_calls),
            spare_budget(self._registry, portfolio.setup),
            spent=Cost(known=request.usd, calls=request.calls),
            run_id=request.run_id,
        )

    async def _async_describe(self, plan: AuditionPlan, models: Sequence[Model]) -> Json:
        described = await self._hass.async_add_executor_job(plan.describe, models)
        if not venue_of(self._entry).real_prices:
            described["warnings"].append(_INVENTED)
        return described

    async def _async_panel(self, day: int) -> Panel:
        portfolio, run = self._portfolio, self._hass.async_add_executor_job
        exchange = portfolio.setup.exchange
        if candles := await run(load_candles, self._candles, day):
            return await run(Panel, candles, exchange.prices.fees)
        candles = await fetch_panel(
            exchange.ranking_prices, day, portfolio.gate.async_wait_for_prices
        )
        panel = await run(Panel, candles, exchange.prices.fees)
        await run(save_candles, self._candles, day, candles)
        return panel

    def _begin(self, request: AuditionRequest, spawn: Spawn) -> asyncio.Task[Results]:
        self._queued = list(request.models)
        self._task = spawn(self._async_audition_all(request))
        return self._task

    async def _async_audition_all(self, request: AuditionRequest) -> Results:
        results = []
        try:
            while self._queued:
                result, request = await self._async_audition(request)
                del self._queued[:1]
                request = replace(request, models=list(self._queued))
                self._worker = None
                await self._async_store(result, request)
                results.append(result)
        except (RefusalError, VenueError) as error:
            # What was checked at the start has gone since, such as a provider.
            _LOGGER.warning("The audition of %s cannot go on: %s", request.models[0], error)
            await self._portfolio.journal.write(_UNFINISHED.record(None))
        finally:
            self._worker, self._queued = None, []
        return results

    async def _async_audition(
        self, request: AuditionRequest
    ) -> tuple[AuditionResult, AuditionRequest]:
        """Audition the first model. Return its result, and the request with what that has spent."""
        hass, portfolio = self._hass, self._portfolio
        provider, model = request.models[0]
        plan = await self._async_plan(request)
        run = partial(AuditionRun, plan, self._registry.model(model, provider), self._cache)
        self._worker = worker = await hass.async_add_executor_job(
            Worker, hass, portfolio, PURPOSE, run
        )
        if not self._queued:
            worker.cancel()

        def spent() -> AuditionRequest:
            cost = plan.spent + worker.run.committed
            return replace(request, usd=cost.known, calls=cost.calls)

        def note_spending(transcript: Transcript) -> None:
            # So that a power cut does not give the rest of the run its whole cap again.
            if transcript.purpose == PURPOSE:
                portfolio.journal.write_later(_UNFINISHED.record(spent()))

        stop_noting = portfolio.events.on(Transcript, note_spending)
        try:
            return await worker.async_work(), spent()
        except asyncio.CancelledError:
            with suppress(JournalError):
                await portfolio.journal.write(_UNFINISHED.record(spent() if self._queued else None))
            raise
        finally:
            stop_noting()

    async def _async_store(self, result: AuditionResult, rest: AuditionRequest) -> None:
        await self._portfolio.journal.write(
            AUDITIONS.record(with_result(self._memory, result)),
            _UNFINISHED.record(rest if rest.models else None),
        )
        edge = result.edge
        self._portfolio.events.emit(
            Auditioned(*result.candidate, result.status, edge.beats_chance, edge.pays_fees)
        )
