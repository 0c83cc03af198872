"""The backtest job, warm, against backtrader and beside backtesting.py."""

from pathlib import Path
import sys
from tempfile import TemporaryDirectory

from .figure import Figure, at_most
from .job import CONTESTANTS, SIZES, SOURCE, in_turn, write_job


async def measure() -> list[Figure]:
    """Compare CPU time, leaving out imports and reading the candles."""
    with TemporaryDirectory(prefix="magpie-bench-") as folder:
        return [await _compare(Path(folder), hours) for hours in SIZES]


async def _compare(folder: Path, hours: int) -> Figure:
    job, program = write_job(folder, hours), CONTESTANTS / "with_magpie.py"
    runs = await in_turn(
        {
            "Magpie": (sys.executable, "-P", program, job.strategy, folder, *job.named_files),
            "backtrader": job.peer("backtrader"),
            "backtesting.py (BTC alone)": job.peer("backtesting"),
        }
    )
    ours, theirs = runs["Magpie"], runs["backtrader"]
    if ours["entries"] != theirs["entries"]:
        raise RuntimeError(f"The engines did not do the same job: {runs}")
    each = (f"{name} {run['warm']:.3f} s, {run['entries']} entries" for name, run in runs.items())
    note = f"{'; '.join(each)}; on {SOURCE}"
    return at_most(
        f"backtest{SIZES[hours]}", ours["warm"] / theirs["warm"], "x backtrader", 0.5, note
    )
