"""What the action and the card may ask for."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from homeassistant.const import CONF_MODEL
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.importlib import async_import_module
import probatio

from ..const import CONF_PROVIDER, CONF_STRATEGY
from ..engine.core.errors import RefusalError
from ..engine.core.json import Json
from ..engine.core.validators import number, whole_number
from ..engine.lab.backtest.job import MAX_CALLS, MAX_COST, MAX_FEE, MAX_STAKE
from ..engine.lab.candle_files.faults import DATES, DECIMALS
from ..runtime import Runtime
from .runner import Running

if TYPE_CHECKING:
    from ..engine.lab.backtest.plan import Plan
    from .worker import Worker

_NAME = probatio.All(cv.string, probatio.Length(1, 200))
_VALIDATORS = {
    CONF_STRATEGY: _NAME,
    "start": cv.date,
    "end": cv.date,
    "source": probatio.In(("venue", "archive")),
    "candles": {cv.string: cv.string},
    "dates": probatio.In(DATES),
    "decimal": probatio.In(DECIMALS),
    "stake": number(1, MAX_STAKE),
    "fee": number(0, MAX_FEE),
    "arms": cv.boolean,
    CONF_PROVIDER: _NAME,
    CONF_MODEL: _NAME,
    "mask": cv.boolean,
    "max_cost": number(0, MAX_COST),
    "max_calls": whole_number(0, MAX_CALLS),
}
REQUEST_FIELDS = {probatio.Optional(name): validator for name, validator in _VALIDATORS.items()}


async def async_estimate(runtime: Runtime, request: Mapping[str, Any]) -> Json:
    """Say what a backtest would cover and cost."""
    with runtime.backtests.preparing():
        plan = await _async_plan(runtime, request)
        return await runtime.hass.async_add_executor_job(plan.estimate)


async def async_start(runtime: Runtime, request: Mapping[str, Any]) -> tuple[Json, Running]:
    """Start a backtest in the background, and return its estimate and its id."""
    hass, backtests = runtime.hass, runtime.backtests
    with backtests.preparing():
        plan = await _async_plan(runtime, request)
        worker = await hass.async_add_executor_job(_worker, runtime, plan)
        estimate = await hass.async_add_executor_job(plan.estimate)
        if runtime.portfolio.broker.closing:
            raise RefusalError("backtest_closing")
        backtests.follow(running := Running(worker, runtime.spawn(worker.async_work())))
    return {"id": worker.run.folder.name, **estimate}, running


async def _async_plan(runtime: Runtime, request: Mapping[str, Any]) -> Plan:
    for heavy in ("planning", "worker"):
        await async_import_module(runtime.hass, f"{__package__}.{heavy}")
    from .planning import async_plan  # noqa: PLC0415 - numpy

    return await async_plan(runtime, request)


def _worker(runtime: Runtime, plan: Plan) -> Worker:
    from .worker import Worker  # noqa: PLC0415 - numpy

    backtests = runtime.backtests
    return Worker(runtime.hass, runtime.portfolio, plan, backtests.shelf, backtests.cache)
