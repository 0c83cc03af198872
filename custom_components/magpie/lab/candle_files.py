"""The folder of candle files that all portfolios share: downloads into it, and uploads."""

import asyncio
from pathlib import Path
import shutil
from typing import TYPE_CHECKING

from homeassistant.components.file_upload import MAX_SIZE, process_uploaded_file
from homeassistant.core import HomeAssistant
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.aiohttp_client import async_get_clientsession
from homeassistant.helpers.singleton import singleton
import probatio
import psutil_home_assistant

from ..const import CONF_PAIRS, DOMAIN
from ..engine.adapters.sqlite.files import replacing
from ..engine.data.web import Web
from ..engine.lab.backtest.job import period
from ..engine.lab.candle_files.download import Download, pairs_named
from ..engine.lab.candle_files.faults import DATES, DECIMALS, Hints
from ..engine.lab.candle_files.markets import TIMEFRAMES, SourceMarket
from ..engine.model.errors import RefusalError
from ..engine.model.json import Json
from ..engine.model.market import coin_of
from ..engine.model.time import parse_duration
from ..storage import folder, path_inside

if TYPE_CHECKING:
    from ..runtime import Runtime

MAX_FILES = 500
MAX_UPLOAD_BYTES = MAX_SIZE
# Twice what reading a candle takes at its peak, so that half of the free memory stays free.
BYTES_A_CANDLE = 220
DOWNLOAD_FIELDS = {
    probatio.Optional(CONF_PAIRS): probatio.All(cv.ensure_list_csv, [cv.string]),
    probatio.Optional("timeframe", default=TIMEFRAMES[0]): probatio.In(TIMEFRAMES),
    probatio.Optional("start"): cv.date,
}
UPLOAD_FIELDS = {
    probatio.Required("file_id"): cv.string,
    probatio.Optional("dates"): probatio.In(DATES),
    probatio.Optional("decimal"): probatio.In(DECIMALS),
}


class Downloads:
    """Runs one download at a time, and remembers how the last one ended."""

    def __init__(self) -> None:
        self._latest: tuple[Download, asyncio.Task[Json]] | None = None

    def start(self, runtime: Runtime, request: Json) -> asyncio.Task[Json]:
        """Start one in the background. It ends with the portfolio, and can be resumed."""
        if self._latest and not self._latest[1].done():
            raise RefusalError("download_running")
        hass, setup = runtime.hass, runtime.portfolio.setup
        download = Download(
            Web(async_get_clientsession(hass)),
            runtime.portfolio.clock,
            folder(hass, "candles"),
            pairs_named(request.get(CONF_PAIRS, setup.pairs), setup.currency),
            parse_duration(request["timeframe"]),
            period(request.get("start"), None)[0],
        )
        task = runtime.spawn(download.complete(), expected=(RefusalError,))
        self._latest = download, task
        return task

    async def async_cancel(self) -> None:
        """Break off the one that is running, if any."""
        if self._latest and (task := self._latest[1]).cancel():
            await asyncio.wait([task])

    def view(self) -> Json:
        """Describe the running or the last download. Raises RefusalError if that failed."""
        if not self._latest:
            return {}
        download, task = self._latest
        return outcome(task) if task.done() else {"running": download.progress}


def outcome(task: asyncio.Task[Json]) -> Json:
    """Return what a download that has ended got, or raise RefusalError."""
    if task.cancelled():
        raise RefusalError("download_stopped")
    return task.result()


@singleton(f"{DOMAIN}_candle_downloads")
def downloads(hass: HomeAssistant) -> Downloads:
    """Return the one that all portfolios share, as they do the files."""
    return Downloads()


def room_for_candles() -> int:
    """Return how many may be read. Running out of memory would take live trading down too."""
    free: int = psutil_home_assistant.PsutilWrapper().psutil.virtual_memory().available
    return free // BYTES_A_CANDLE


def list_files(root: Path, currency: str) -> Json:
    """Return the `files`, and for each pair the newest that was `downloaded`. It blocks."""
    paths = sorted(path for path in root.glob("[!.]*") if path.is_file())[:MAX_FILES]
    return {
        "files": [path.name for path in paths],
        "downloaded": {
            f"{coin_of(market.pair)}/{currency}": path.name
            for path in sorted(paths, key=lambda path: path.stat().st_mtime)
            if (market := SourceMarket.of_file(path.name))
        },
    }


def keep_upload(hass: HomeAssistant, request: Json) -> Json:
    """Keep an uploaded file if it reads as candles, and describe it. It blocks."""
    from ..engine.lab.candle_files.reader import read_candles  # noqa: PLC0415 - pandas

    try:
        with process_uploaded_file(hass, request["file_id"]) as upload:
            target = path_inside(folder(hass, "candles"), upload.name.lstrip("."))
            if target.exists():
                raise RefusalError("upload_exists", file=target.name)
            hints = Hints(request.get("dates"), request.get("decimal"))
            described = read_candles(upload, hints, room=room_for_candles()).described()
            with replacing(target, f".{target.name}") as unfinished:
                shutil.copyfile(upload, unfinished)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise RefusalError("upload_failed", error=cause) from error
    return {"file": target.name, **described}
