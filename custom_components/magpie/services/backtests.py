"""Actions that start and stop a backtest."""

import asyncio

from homeassistant.core import ServiceCall
from homeassistant.helpers import config_validation as cv
import probatio

from ..engine.model.json import Json
from ..lab.backtests import REQUEST_FIELDS, async_estimate, async_start
from ..runtime import Runtime
from .action import Action


async def _backtest(runtime: Runtime, call: ServiceCall) -> Json:
    if call.data.get("estimate"):
        return await async_estimate(runtime, call.data)
    started, running = await async_start(runtime, call.data)
    folder = {"folder": str(running.worker.run.folder)}
    return folder | (await asyncio.shield(running.task) if call.data.get("wait") else started)


async def _cancel_backtest(runtime: Runtime, call: ServiceCall) -> Json:
    return await runtime.backtests.async_cancel()


_MODES = {probatio.Optional("estimate"): cv.boolean, probatio.Optional("wait"): cv.boolean}
ACTIONS = (
    Action("backtest", _backtest, REQUEST_FIELDS | _MODES),
    Action("cancel_backtest", _cancel_backtest),
)
