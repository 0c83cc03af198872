"""`scripts/backtest --download` from a stand-in: four years of hours, for one pair and for ten."""

import asyncio
import json
import os
from pathlib import Path
import resource
from tempfile import TemporaryDirectory
import time

from custom_components.magpie.engine.model.time import DAY, HOUR, WallClock, iso
from tests.engine.backtest.support import walk
from tests.standins.history import HistoryStandIn
from tests.standins.server import serve

from .figure import Figure, at_most

SCRIPT = Path(__file__).parents[1] / "backtest"
DAYS = 1_461
SECONDS_A_PAIR = 5


async def measure() -> list[Figure]:
    """Take the wall time, which is mostly the pauses between requests."""
    first = int(time.time()) // DAY * DAY - DAYS * DAY
    source, candles = HistoryStandIn(WallClock()), walk((DAYS + 2) * 24, first=first)
    coins = [f"COIN{number}" for number in range(10)]
    source.candles.update({(f"{coin}USDT", HOUR): candles for coin in coins})
    async with serve(source) as url:
        return [
            await _timed(row, url, coins[:count], first)
            for row, count in (("download", 1), ("download_tenfold", 10))
        ]


async def _timed(row: str, url: str, coins: list[str], first: int) -> Figure:
    began, cpu = time.monotonic(), _cpu()
    with TemporaryDirectory(prefix="magpie-bench-") as folder:
        process = await asyncio.create_subprocess_exec(
            SCRIPT,
            *("--json", "--start", iso(first)[:10], "--into", folder, "--download", *coins),
            env={**os.environ, "MAGPIE_URL": url},
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        printed, told = await process.communicate()
    if process.returncode:
        raise RuntimeError(told.decode())
    count = sum(file["candles"] for file in json.loads(printed)["files"])
    note = f"{count:,} candles, {_cpu() - cpu:.2f} s of CPU"
    return at_most(row, time.monotonic() - began, "s", SECONDS_A_PAIR * len(coins), note)


def _cpu() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime
