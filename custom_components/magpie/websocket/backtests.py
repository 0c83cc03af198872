"""The commands behind the Backtest card. Anyone may see results; the rest needs an admin."""

from collections.abc import Mapping, Sequence
from typing import Any

from homeassistant.components.websocket_api import ActiveConnection
from homeassistant.exceptions import Unauthorized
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

_RUN = {probatio.Required("run_id"): probatio.Match(RUN_ID)}
_VARIANT = probatio.All(int, probatio.Range(min=0))
_FILES = ("report.html", "trades.csv", "signals.csv", "ledger.csv")


async def _choices(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    require_admin(connection)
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


async def _estimate(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    require_admin(connection)
    return await async_estimate(runtime, message)


async def _start(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    require_admin(connection)
    started, _ = await async_start(runtime, message)
    return started


async def _cancel(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    require_admin(connection)
    await runtime.backtests.async_cancel()
    return {}


async def _runs(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    runs = await runtime.backtests.async_runs()
    return runs | {"giving_way": bool(runs["running"]) and runtime.portfolio.gate.undecided}


async def _run(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    hass, run = runtime.hass, runtime.backtests.runs_folder / message["run_id"]

    def files() -> Json:
        return {name: run_file_name(hass, run / name) for name in _FILES if (run / name).is_file()}

    result = await runtime.backtests.async_result(run.name)
    return result | {"files": await hass.async_add_executor_job(files)}


def require_admin(connection: ActiveConnection) -> None:
    """Refuse a user who is not an admin."""
    if not connection.user.is_admin:
        raise Unauthorized


async def _add_arm(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    require_admin(connection)
    return await async_add_arm(runtime, message["run_id"], message.get("variant"))


async def _download(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    require_admin(connection)
    downloads(runtime.hass).start(runtime, message)
    return {}


async def _download_state(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    require_admin(connection)
    return downloads(runtime.hass).view()


async def _stop_download(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    require_admin(connection)
    await downloads(runtime.hass).async_cancel()
    return {}


async def _upload(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    require_admin(connection)
    return await runtime.hass.async_add_executor_job(keep_upload, runtime.hass, message)


async def _feed_files(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    require_admin(connection)
    files = await runtime.hass.async_add_executor_job(feed_folder(runtime.hass).files)
    return {"files": [path.name for path in files]}


async def _download_feed(runtime: Runtime, connection: ActiveConnection, message: Json) -> Json:
    require_admin(connection)
    return await async_download_feed(runtime.hass)


# The name, the handler and the fields of each.
BACKTEST_COMMANDS: Sequence[tuple[str, Any, Mapping[Any, Any]]] = (
    ("backtest/choices", _choices, {}),
    ("backtest/estimate", _estimate, REQUEST_FIELDS),
    ("backtest/start", _start, REQUEST_FIELDS),
    ("backtest/cancel", _cancel, {}),
    ("backtest/download", _download, DOWNLOAD_FIELDS),
    ("backtest/download_state", _download_state, {}),
    ("backtest/stop_download", _stop_download, {}),
    ("backtest/upload", _upload, UPLOAD_FIELDS),
    ("backtest/feed_files", _feed_files, {}),
    ("backtest/download_feed", _download_feed, {}),
    ("backtest/runs", _runs, {}),
    ("backtest/run", _run, _RUN),
    ("backtest/add_arm", _add_arm, {**_RUN, probatio.Optional("variant"): _VARIANT}),
)
