"""The commands behind the Backtest card."""

import probatio

from ..const import CONF_STRATEGY
from ..downloads import run_file_name
from ..engine.accounting.trader import Role
from ..engine.lab.backtest.past_runs import RUN_ID
from ..engine.lab.candle_files.download import DEFAULT_YEARS
from ..engine.lab.candle_files.markets import TIMEFRAMES
from ..engine.model.json import Json
from ..engine.model.money import plain
from ..engine.strategies.files import strategy_names
from ..lab.arms import async_add_arm
from ..lab.backtests import REQUEST_FIELDS, async_estimate, async_start
from ..lab.candle_files import (
    DOWNLOAD_FIELDS,
    MAX_UPLOAD_BYTES,
    UPLOAD_FIELDS,
    downloads,
    keep_upload,
    list_files,
)
from ..lab.feed_files import async_download_feed, feed_folder
from ..runtime import Runtime
from ..storage import folder
from .command import Command

_RUN = {probatio.Required("run_id"): probatio.Match(RUN_ID)}
_VARIANT = probatio.All(int, probatio.Range(min=0))
_FILES = ("report.html", "trades.csv", "signals.csv", "ledger.csv")


async def _choices(runtime: Runtime, message: Json) -> Json:
    hass, setup = runtime.hass, runtime.portfolio.setup
    return {
        "strategies": await hass.async_add_executor_job(strategy_names, folder(hass, "strategies")),
        "strategy": runtime.entry.options[CONF_STRATEGY],
        "pairs": setup.pairs,
        **await hass.async_add_executor_job(list_files, folder(hass, "candles"), setup.currency),
        "years": DEFAULT_YEARS,
        "timeframes": TIMEFRAMES,
        "max_upload": MAX_UPLOAD_BYTES,
        "providers": list(runtime.registry.connections),
        "arms": sum(config.role is Role.ARM for config in setup.configs),
        "currency": setup.currency,
        "stake": plain(setup.stake),
    }


async def _estimate(runtime: Runtime, message: Json) -> Json:
    return await async_estimate(runtime, message)


async def _start(runtime: Runtime, message: Json) -> Json:
    started, _ = await async_start(runtime, message)
    return started


async def _cancel(runtime: Runtime, message: Json) -> Json:
    await runtime.backtests.async_cancel()
    return {}


async def _runs(runtime: Runtime, message: Json) -> Json:
    runs = await runtime.backtests.async_runs()
    return runs | {"giving_way": bool(runs["running"]) and runtime.portfolio.gate.undecided}


async def _run(runtime: Runtime, message: Json) -> Json:
    hass, run = runtime.hass, runtime.backtests.runs_folder / message["run_id"]

    def files() -> Json:
        return {name: run_file_name(hass, run / name) for name in _FILES if (run / name).is_file()}

    result = await runtime.backtests.async_result(run.name)
    return result | {"files": await hass.async_add_executor_job(files)}


async def _add_arm(runtime: Runtime, message: Json) -> Json:
    return await async_add_arm(runtime, message["run_id"], message.get("variant"))


async def _download(runtime: Runtime, message: Json) -> Json:
    downloads(runtime.hass).start(runtime, message)
    return {}


async def _download_state(runtime: Runtime, message: Json) -> Json:
    return downloads(runtime.hass).view()


async def _stop_download(runtime: Runtime, message: Json) -> Json:
    await downloads(runtime.hass).async_cancel()
    return {}


async def _upload(runtime: Runtime, message: Json) -> Json:
    return await runtime.hass.async_add_executor_job(keep_upload, runtime.hass, message)


async def _feed_files(runtime: Runtime, message: Json) -> Json:
    files = await runtime.hass.async_add_executor_job(feed_folder(runtime.hass).files)
    return {"files": [path.name for path in files]}


async def _download_feed(runtime: Runtime, message: Json) -> Json:
    return await async_download_feed(runtime.hass)


COMMANDS = (
    Command("backtest/choices", _choices),
    Command("backtest/estimate", _estimate, REQUEST_FIELDS),
    Command("backtest/start", _start, REQUEST_FIELDS),
    Command("backtest/cancel", _cancel),
    Command("backtest/download", _download, DOWNLOAD_FIELDS),
    Command("backtest/download_state", _download_state),
    Command("backtest/stop_download", _stop_download),
    Command("backtest/upload", _upload, UPLOAD_FIELDS),
    Command("backtest/feed_files", _feed_files),
    Command("backtest/download_feed", _download_feed),
    Command("backtest/runs", _runs, for_anyone=True),
    Command("backtest/run", _run, _RUN, for_anyone=True),
    Command("backtest/add_arm", _add_arm, {**_RUN, probatio.Optional("variant"): _VARIANT}),
)
