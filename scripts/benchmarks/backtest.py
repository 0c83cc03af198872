"""The backtest job, warm, against backtrader and beside backtesting.py."""

from collections.abc import Mapping
from pathlib import Path
import sys
from tempfile import TemporaryDirectory
from typing import Any

from .figure import Figure, at_most
from .job import CONTESTANTS, SIZES, SOURCE, Command, Job, in_turn, write_job

# By the hours in a bar.
TARGETS = {6: 0.4, 1: 0.2}
# The most of the time for stepping through every slot that stops and limits may leave.
STOPS_TARGET = 0.25


async def measure() -> list[Figure]:
    """Compare CPU time, leaving out imports and reading the candles."""
    with TemporaryDirectory(prefix="magpie-bench-") as name:
        jobs = {hours: write_job(Path(name), hours) for hours in SIZES}
        figures = [await _compare(job, hours) for hours, job in jobs.items()]
        return [*figures, await _with_stops(jobs[1])]


def _magpie(job: Job, strategy: Path, mode: str = "jump") -> Command:
    program = CONTESTANTS / "with_magpie.py"
    return sys.executable, "-P", program, mode, strategy, strategy.parent, *job.named_files


async def _with_stops(job: Job) -> Figure:
    runs = await in_turn(
        {
            "jumping": _magpie(job, job.with_stops),
            "every slot": _magpie(job, job.with_stops, "step"),
            "backtrader without stops": job.peer("backtrader"),
        },
        rounds=3,
    )
    jumped, stepped, _ = runs.values()
    if jumped["final"] != stepped["final"]:
        raise RuntimeError(f"Jumping changed the result: {runs}")
    ratio = jumped["warm"] / stepped["warm"]
    return at_most("backtest_stops", ratio, "x every slot", STOPS_TARGET, _note(runs))


async def _compare(job: Job, hours: int) -> Figure:
    runs = await in_turn(
        {
            "Magpie": _magpie(job, job.strategy),
            "backtrader": job.peer("backtrader"),
            "backtesting.py (BTC alone)": job.peer("backtesting"),
        }
    )
    ours, theirs = runs["Magpie"], runs["backtrader"]
    if ours["entries"] != theirs["entries"]:
        raise RuntimeError(f"The engines did not do the same job: {runs}")
    ratio = ours["warm"] / theirs["warm"]
    return at_most(f"backtest{SIZES[hours]}", ratio, "x backtrader", TARGETS[hours], _note(runs))


def _note(runs: Mapping[str, Mapping[str, Any]]) -> str:
    each = (f"{name} {run['warm']:.3f} s, {run['entries']} entries" for name, run in runs.items())
    return f"{'; '.join(each)}; on {SOURCE}"
