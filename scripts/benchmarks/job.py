"""The backtest job: hold BTC and ETH while they close above their 20-day EMA, 2022 to 2025."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from compileall import compile_dir
import csv
from datetime import UTC, datetime
import gzip
import json
import os
from pathlib import Path
from statistics import median
import sys
from typing import Any, NamedTuple

from custom_components.magpie.engine.adapters.simulated.paths import Paths
from custom_components.magpie.engine.data.candles import roll_up
from custom_components.magpie.engine.model.candles import Candle
from custom_components.magpie.engine.model.time import DAY, HOUR, iso

ROOT = Path(__file__).parents[2]
CONTESTANTS = Path(__file__).with_name("contestants")
RECORDED = Path(os.environ.get("MAGPIE_DATA", ROOT.parent / "shared" / "data"), "market")
SOURCE = "Binance's candles" if RECORDED.is_dir() else "the simulator's candles (no MAGPIE_DATA)"
START, END = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) for year in (2022, 2026))
# The suffix of each figure's name, by the hours in a bar.
SIZES = {6: "", 1: "_hourly"}
ROUNDS = 5

_STRATEGY = """\
name: Trend
decider: {{type: ema, timeframe: {hours}h, span: {span}}}
sleeves: [{{name: all, every: {hours}h, horizon: 3d}}]
skim: 0
orders: market
"""
# A stop, a trail, a target, two limits and a breaker that stays armed to the end.
_RISK = """\
risk:
  stop_loss: {type: fixed_pct, value: 0.08}
  trailing_stop: {distance: 0.1, after: 0.05}
  take_profit: {type: fixed_pct, value: 0.3}
  max_position_pct: 50
  cooldown: 6h
  max_drawdown_pct: 80
"""

type Command = Sequence[str | Path]


class Job(NamedTuple):
    """The files of the job at one bar size."""

    span: int
    strategy: Path
    with_stops: Path
    candles: Mapping[str, Path]

    @property
    def named_files(self) -> list[str]:
        """PAIR=FILE for each coin."""
        return [f"{pair}={file}" for pair, file in self.candles.items()]

    def peer(self, name: str) -> Command:
        """Return the command that runs it in another engine."""
        program = CONTESTANTS / f"with_{name}.py"
        return peer_python(), "-I", program, str(self.span), *self.candles.values()


def peer_python() -> Path:
    """Return the Python that has the other engines."""
    return Path(os.environ["MAGPIE_HOME"], ".env-peers", "bin", "python")


def write_job(folder: Path, hours: int) -> Job:
    """Write the candles that every engine reads, and Magpie's strategy files."""
    span, files = 20 * DAY // (hours * HOUR), {}
    for coin in ("BTC", "ETH"):
        files[f"{coin}/USDT"] = path = folder / f"{coin}-{hours}h.csv"
        with path.open("w", newline="") as file:
            candles = roll_up(_hourly(coin), hours * HOUR)
            rows = ((iso(time)[:-6], *figures) for time, *figures in candles)
            csv.writer(file).writerows([Candle._fields, *rows])
    (strategy := folder / f"trend-{hours}h.yaml").write_text(
        _STRATEGY.format(hours=hours, span=span)
    )
    (with_stops := folder / f"stops-{hours}h.yaml").write_text(strategy.read_text() + _RISK)
    return Job(span, strategy, with_stops, files)


def _hourly(coin: str) -> Iterator[Candle]:
    if not RECORDED.is_dir():
        yield from Paths(7).candles(coin, HOUR, START, END)
        return
    with gzip.open(RECORDED / f"binance_{coin}-USDT_1h.csv.gz", "rt") as file:
        for time, *figures in list(csv.reader(file))[1:]:
            if START <= (opened := int(datetime.fromisoformat(time).timestamp())) < END:
                yield Candle._make((opened, *map(float, figures)))


async def stopwatch(command: Command) -> dict[str, Any]:
    """Run a command that prints a JSON object, and add `whole` CPU seconds and `peak` bytes."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", CONTESTANTS / "stopwatch.py", *command),
        stdout=asyncio.subprocess.PIPE,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
    )
    printed, _ = await process.communicate()
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    return dict(json.loads(printed))


async def in_turn(
    commands: Mapping[str, Command], rounds: int = ROUNDS
) -> dict[str, dict[str, Any]]:
    """Run the commands in turn, and return each one's last output with the median costs."""
    # The other engines were compiled when they were installed.
    compile_dir(ROOT / "custom_components", quiet=1)
    runs = [{name: await stopwatch(c) for name, c in commands.items()} for _ in range(rounds)]
    return {
        name: last
        | {
            cost: median(run[name][cost] for run in runs)
            for cost in last.keys() & {"warm", "whole", "peak"}
        }
        for name, last in runs[-1].items()
    }
