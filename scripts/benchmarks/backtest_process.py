"""The backtest job as a whole `scripts/backtest` process, against backtrader's."""

from pathlib import Path
from tempfile import TemporaryDirectory

from .figure import MB, Figure, at_most, under
from .job import ROOT, SIZES, SOURCE, Command, Job, in_turn, write_job

# By the hours in a bar.
TARGETS = {6: 1, 1: 0.5}


async def measure() -> list[Figure]:
    """Compare CPU time and peak memory, from the start of the process to its end."""
    with TemporaryDirectory(prefix="magpie-bench-") as folder:
        return [figure for hours in SIZES for figure in await _compare(Path(folder), hours)]


def script(job: Job, out: Path) -> Command:
    """Return the command that a user would type."""
    flags = ("--strategy", job.strategy, "--fee", "0.25", "--out", out, "--json")
    return ROOT / "scripts" / "backtest", *flags, "--candles", *job.named_files


async def _compare(folder: Path, hours: int) -> list[Figure]:
    job, name = write_job(folder, hours), f"backtest_process{SIZES[hours]}"
    runs = await in_turn({"ours": script(job, folder), "theirs": job.peer("backtrader")})
    ours, theirs = runs.values()
    times = f"Magpie {ours['whole']:.2f} s; backtrader {theirs['whole']:.2f} s; on {SOURCE}"
    peak = f"backtrader {theirs['peak'] / MB:.0f} MB"
    return [
        at_most(name, ours["whole"] / theirs["whole"], "x backtrader", TARGETS[hours], times),
        under(f"{name}_peak", ours["peak"] / MB, "MB", 150, peak),
    ]
