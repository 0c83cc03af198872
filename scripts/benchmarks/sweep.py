"""Sweeps of 100 variants on four years of hourly BTC, against backtesting.py's optimiser."""

from collections.abc import Iterable
from pathlib import Path
import sys
from tempfile import TemporaryDirectory

from .figure import Figure, at_most
from .job import CONTESTANTS, SOURCE, in_turn, peer_python, write_job

TARGET = 0.5
# The fast and the slow spans. The second is the backtest job's rule, which trades far more often.
GRIDS = {
    "sweep": (range(12, 121, 12), range(144, 721, 64)),
    "sweep_busy": ([1], range(225, 721, 5)),
}
_STRATEGY = """\
name: Trend
decider:
  type: rules
  timeframe: 1h
  params: {fast: 1, slow: 480}
  buy: ema(fast) > ema(slow)
  sell: ema(fast) <= ema(slow)
sleeves: [{name: all, every: 1h, horizon: 3d}]
skim: 0
orders: market
"""


async def measure() -> list[Figure]:
    """Compare the CPU time of all processes, leaving out imports and reading the candles."""
    with TemporaryDirectory(prefix="magpie-bench-") as name:
        candles = write_job(Path(name), 1).candles["BTC/USDT"]
        (strategy := Path(name, "sweep.yaml")).write_text(_STRATEGY)
        return [await _compare(row, spans, candles, strategy) for row, spans in GRIDS.items()]


async def _compare(
    row: str, spans: Iterable[Iterable[int]], candles: Path, strategy: Path
) -> Figure:
    words = (*(",".join(map(str, each)) for each in spans), str(candles))
    magpie, peer = (CONTESTANTS / f"sweep_with_{name}.py" for name in ("magpie", "backtesting"))
    runs = await in_turn(
        {
            "ours": (sys.executable, "-P", magpie, *words, strategy, strategy.parent),
            "theirs": (peer_python(), "-I", peer, *words),
        },
        rounds=1,
    )
    ours, theirs = runs.values()
    if ours["entries"] != theirs["entries"]:
        raise RuntimeError(f"The engines did not do the same job: {runs}")
    note = (
        f"Magpie {ours['warm']:.2f} s, {sum(ours['entries'])} entries; "
        f"backtesting.py {theirs['warm']:.2f} s, {sum(theirs['entries'])} entries; on {SOURCE}"
    )
    return at_most(row, ours["warm"] / theirs["warm"], "x backtesting.py", TARGET, note)
