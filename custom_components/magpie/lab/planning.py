"""Turns a request into a plan, with the portfolio's own settings for what it leaves out."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
import time
from typing import Any

from homeassistant.const import CONF_MODEL

from ..const import CONF_PROVIDER, CONF_STRATEGY, CONF_VENUE
from ..engine.accounting.trader import Role, TraderConfig
from ..engine.data.feeds.stored import NOTE_KIND
from ..engine.lab.backtest.grid import HOLDOUT, Grid, written_strategy
from ..engine.lab.backtest.history import Fetch, History
from ..engine.lab.backtest.job import Job, period
from ..engine.lab.backtest.plan import BacktestPlan
from ..engine.lab.backtest.run import with_cached
from ..engine.lab.backtest.tape import Recording
from ..engine.lab.candle_files.faults import Hints, Window
from ..engine.lab.caps import Cap
from ..engine.lab.feed_history import FeedFolder
from ..engine.model.candles import Candle
from ..engine.model.errors import RefusalError
from ..engine.model.market import Fees, Listing, Pair
from ..engine.model.strategy import Strategy
from ..engine.model.time import DAY
from ..engine.strategies.catalog import needs_model
from ..runtime import Runtime
from ..storage import folder, path_inside
from ..traders import async_find_strategy, models_of, with_decider
from .candle_files import room_for_candles
from .feed_files import feed_folder
from .models import model_settings, spare_budget
from .worker import REST

DEFAULT_DAYS = 90

type Request = Mapping[str, Any]


async def async_plan(runtime: Runtime, request: Request) -> BacktestPlan:
    """Load the candles. Raises RefusalError, and VenueError if the venue is needed and silent."""
    hass, job = runtime.hass, await _async_job(runtime, request)
    portfolio = runtime.portfolio
    if "candles" in request:
        root, currency, market = folder(hass, "candles"), portfolio.setup.currency, portfolio.market
        listings, window = market.listings, Window(job.start, job.end)
        recordings = await hass.async_add_executor_job(
            _from_files, root, currency, listings, window, request
        )
    else:
        now = int(portfolio.clock.now())
        end = min(job.end or now, now)
        job = replace(job, start=job.start or end - end % DAY - DEFAULT_DAYS * DAY)
        recordings = await _async_history(runtime, job, now, request.get("source", "venue"))
    if job.wants_feeds:
        job = await hass.async_add_executor_job(
            _with_feed_files, job, feed_folder(hass), list(recordings), request
        )
    return await hass.async_add_executor_job(_plan, job, recordings, runtime.backtests.cache)


def _plan(job: Job, recordings: Mapping[Pair, Recording], cache: Path) -> BacktestPlan:
    plan = BacktestPlan.of(job, recordings)
    return asyncio.run(with_cached(plan, cache, lambda: time.sleep(REST)))


def _with_feed_files(job: Job, feeds: FeedFolder, pairs: Sequence[Pair], request: Request) -> Job:
    if not (files := list(feeds.files_of(job.feeds))):
        return job
    from ..engine.lab.backtest.sources import with_feed_files  # noqa: PLC0415 - pandas

    return with_feed_files(job, files, pairs, Hints(request.get("dates"), request.get("decimal")))


async def _async_job(runtime: Runtime, request: Request) -> Job:
    portfolio, brain = runtime.portfolio, await _async_brain(runtime, request)
    arms = _arms(runtime, brain.strategy) if request.get("arms") else ()
    fee, grid = request.get("fee"), None
    if "sweep" in request:
        split = request.get("holdout", HOLDOUT), request.get("folds", 1)
        grid = await runtime.hass.async_add_executor_job(
            Grid.of, brain.strategy, request["sweep"], *split
        )
    elif request.keys() & {"holdout", "folds"}:
        raise RefusalError("sweep_needed")
    job = Job(
        [brain, *arms],
        request.get("stake", portfolio.setup.stake),
        portfolio.market.prices.fees if fee is None else Fees(fee / 100, fee / 100),
        portfolio.setup.zone,
        *period(request.get("start"), request.get("end")),
        mask=request.get("mask", True),
        cap=Cap(request.get("max_cost"), request.get("max_calls")),
        spare=spare_budget(runtime.registry, portfolio.setup),
        grid=grid,
    )
    if not job.wants_feeds:
        return job
    return replace(job, feed_notes=await runtime.database.notes(NOTE_KIND))


async def _async_brain(runtime: Runtime, request: Request) -> TraderConfig:
    """Return the brain as it trades now, or a strategy as its file has it."""
    strategy, settings = runtime.portfolio.brain.strategy, dict(runtime.entry.options)
    name = runtime.entry.title
    if "rule" in request:
        strategy = await runtime.hass.async_add_executor_job(
            written_strategy, request["rule"], request.get("sweep", {})
        )
        name = strategy.name
    elif CONF_STRATEGY in request:
        strategy = await async_find_strategy(runtime.hass, request[CONF_STRATEGY])
        name = strategy.name
    if request.keys() & {CONF_PROVIDER, CONF_MODEL}:
        if not needs_model(strategy):
            raise RefusalError("backtest_asks_no_model", name=name)
        settings |= model_settings(runtime.registry, settings.get(CONF_PROVIDER, ""), request)
    # Not as the brain's, whose calls go first and may spend the whole budget.
    models = models_of(runtime.registry, settings) if needs_model(strategy) else None
    return TraderConfig(Role.BRAIN, name, Role.BRAIN, strategy, models)


def _arms(runtime: Runtime, shared: Strategy) -> Iterator[TraderConfig]:
    """Yield the arms that race now. Those that follow the brain follow the strategy under test."""
    for trader in runtime.portfolio.traders:
        arm = trader.config
        if arm.role is Role.ARM and not (arm.fault or arm.stands_aside):
            following = with_decider(shared, runtime.entry.subentries[arm.id].data)
            yield arm if arm.own_rules else replace(arm, strategy=following)


def _from_files(
    root: Path, currency: str, listings: Mapping[Pair, Listing], window: Window, request: Request
) -> Mapping[Pair, Recording]:
    from ..engine.lab.backtest.sources import from_files  # noqa: PLC0415 - pandas

    files = [(pair, path_inside(root, name)) for pair, name in request["candles"].items()]
    hints = Hints(request.get("dates"), request.get("decimal"))
    return from_files(files, currency, hints, window, listings=listings, room=room_for_candles())


async def _async_history(
    runtime: Runtime, job: Job, now: int, source: str
) -> Mapping[Pair, Recording]:
    portfolio, market = runtime.portfolio, runtime.portfolio.market

    async def from_archive(pair: Pair, size: int, since: int) -> Sequence[Candle]:
        await portfolio.gate.async_wait_for_prices()
        return await runtime.database.candles(pair, size, since)

    async def from_venue(pair: Pair, size: int, since: int) -> Sequence[Candle]:
        await portfolio.gate.async_wait_for_prices()
        return await market.prices.candles(pair, size, since)

    sources: list[Fetch] = [from_archive, from_venue] if source == "venue" else [from_archive]
    history = History(sources, market.prices.timeframes, now)
    recordings = await history.recordings(job, portfolio.setup.pairs, market.listings)
    origin = "Magpie's archive"
    if source == "venue":
        origin = f"The venue ({runtime.entry.data[CONF_VENUE].partition('_')[0].title()})"
    return {pair: recording._replace(source=origin) for pair, recording in recordings.items()}
