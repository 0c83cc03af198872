"""Starts, cancels and lists a portfolio's backtests."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from homeassistant.const import CONF_MODEL
from homeassistant.core import HomeAssistant
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.importlib import async_import_module
import probatio

from ..const import CONF_PROVIDER, CONF_STRATEGY
from ..engine.lab.backtest.grid import MAX_FOLDS, MAX_HOLDOUT
from ..engine.lab.backtest.job import MAX_STAKE
from ..engine.lab.backtest.past_runs import load_result, make_room, new_run_id, past_runs
from ..engine.lab.candle_files.faults import DATES, DECIMALS
from ..engine.lab.caps import MAX_FEE
from ..engine.model.errors import RefusalError
from ..engine.model.json import Json
from ..engine.model.validators import number, whole_number
from ..storage import folder
from .fields import CAP_FIELDS, NAME
from .worker import Worker

if TYPE_CHECKING:
    from ..engine.lab.backtest.plan import BacktestPlan
    from ..engine.lab.backtest.run import Run
    from ..runtime import Runtime

_VALIDATORS = {
    CONF_STRATEGY: NAME,
    "start": cv.date,
    "end": cv.date,
    "source": probatio.In(("venue", "archive")),
    "candles": {cv.string: cv.string},
    "dates": probatio.In(DATES),
    "decimal": probatio.In(DECIMALS),
    "stake": number(1, MAX_STAKE),
    "fee": number(0, MAX_FEE),
    "arms": cv.boolean,
    "rule": {
        probatio.Optional("timeframe"): cv.string,
        probatio.Optional("params"): {cv.string: cv.string},
        probatio.Required("buy"): cv.string,
        probatio.Required("sell"): cv.string,
    },
    "sweep": {cv.string: probatio.Any([cv.string], cv.string)},
    "holdout": number(0, MAX_HOLDOUT),
    "folds": whole_number(1, MAX_FOLDS),
    CONF_PROVIDER: NAME,
    CONF_MODEL: NAME,
    "mask": cv.boolean,
}
REQUEST_FIELDS = {probatio.Optional(name): each for name, each in _VALIDATORS.items()} | CAP_FIELDS


class RunningBacktest(NamedTuple):
    """A backtest at work, and the task that ends with its result."""

    worker: Worker[Run]
    task: asyncio.Task[Json]


class Backtests:
    """A portfolio's runs, each in a folder of its own. All portfolios share the answer cache."""

    def __init__(self, hass: HomeAssistant, entry_id: str) -> None:
        self.runs_folder = folder(hass, "backtests", entry_id)
        self.cache = folder(hass, "backtests", "answers.db")
        self._hass = hass
        self._running: RunningBacktest | None = None
        self._preparing = False

    @contextmanager
    def preparing(self) -> Iterator[None]:
        """Refuse to load candles for a second backtest, since each may take a lot of memory."""
        if self._preparing or self._running:
            raise RefusalError("backtest_running")
        self._preparing = True
        try:
            yield
        finally:
            self._preparing = False

    def follow(self, running: RunningBacktest) -> None:
        """Note a backtest as the running one until it ends."""
        self._running = running
        running.task.add_done_callback(self._forget)

    async def async_cancel(self) -> Json:
        """Stop the backtest that is running, and return what it got to."""
        if not (running := self._running):
            raise RefusalError("no_backtest")
        running.worker.cancel()
        return await asyncio.shield(running.task)

    async def async_runs(self) -> Json:
        """Describe the running backtest and the past ones."""
        progress = self._running and self._running.worker.run.progress()
        runs = await self._hass.async_add_executor_job(past_runs, self.runs_folder)
        # One that began meanwhile is on disk as interrupted, which is what a kill would leave.
        progress = self._running.worker.run.progress() if self._running else progress
        past = [run for run in runs if not progress or run["id"] != progress["id"]]
        return {"running": progress, "runs": past}

    async def async_result(self, run_id: str) -> Json:
        """Return a past run's result. The id must match RUN_ID."""
        if result := await self._hass.async_add_executor_job(
            load_result, self.runs_folder / run_id
        ):
            return result
        raise RefusalError("no_backtest")

    def _forget(self, task: asyncio.Task[Json]) -> None:
        self._running = None


async def async_estimate(runtime: Runtime, request: Mapping[str, Any]) -> Json:
    """Say what a backtest would cover and cost."""
    with runtime.backtests.preparing():
        plan = await _async_plan(runtime, request)
        return await runtime.hass.async_add_executor_job(plan.estimate)


async def async_start(runtime: Runtime, request: Mapping[str, Any]) -> tuple[Json, RunningBacktest]:
    """Start a backtest in the background, and return its estimate and its id."""
    hass, backtests = runtime.hass, runtime.backtests
    with backtests.preparing():
        plan = await _async_plan(runtime, request)
        worker = await hass.async_add_executor_job(_worker, runtime, plan)
        estimate = await hass.async_add_executor_job(plan.estimate)
        if runtime.portfolio.risk.closing:
            raise RefusalError("backtest_closing")
        backtests.follow(running := RunningBacktest(worker, runtime.spawn(worker.async_work())))
    return {"id": worker.run.folder.name, **estimate}, running


async def _async_plan(runtime: Runtime, request: Mapping[str, Any]) -> BacktestPlan:
    await async_import_module(runtime.hass, f"{__package__}.planning")
    from .planning import async_plan  # noqa: PLC0415 - numpy

    return await async_plan(runtime, request)


def _worker(runtime: Runtime, plan: BacktestPlan) -> Worker[Run]:
    """Raise RefusalError if the plan lacks a cap."""
    from ..engine.lab.backtest.sweep import run_of  # noqa: PLC0415 - numpy

    backtests = runtime.backtests
    run = partial(run_of, plan, backtests.runs_folder / new_run_id(), backtests.cache)
    worker = Worker(runtime.hass, runtime.portfolio, "backtest", run)
    make_room(backtests.runs_folder)
    return worker
