"""`scripts/backtest --sweep` on another rule and coin than `sweep` has, and at ten times that."""

from pathlib import Path
from tempfile import TemporaryDirectory

from .figure import MB, Figure, at_most
from .job import ROOT, SOURCE, stopwatch, write_job

SECONDS = 10
_STRATEGY = """\
name: Dips
decider:
  type: rules
  timeframe: 1h
  params: {n: 14, level: 30}
  buy: crosses_above(rsi(n), level)
  sell: rsi(n) > 100 - level
sleeves: [{name: all, every: 1h, horizon: 3d}]
skim: 0
orders: market
"""


async def measure() -> list[Figure]:
    """Take the CPU time of whole processes. Ten times the work may take ten times as long."""
    with TemporaryDirectory(prefix="magpie-bench-") as name:
        candles = write_job(Path(name), 1).candles["ETH/USDT"]
        (strategy := Path(name, "dips.yaml")).write_text(_STRATEGY)

        async def timed(row: str, coins: int, levels: str, target: int) -> Figure:
            result = await stopwatch(
                (
                    *(ROOT / "scripts" / "backtest", "--json", "--out", Path(name, row)),
                    *("--strategy", strategy, "--sweep", "n=12..30:2", f"level={levels}"),
                    *("--fee", "0.25", "--stake", "1000000", "--candles"),
                    *(f"COIN{number}/USDT={candles}" for number in range(coins)),
                )
            )
            buys = [variant["buys"] for variant in result["variants"]]
            note = (
                f"{len(buys):,} variants, {sum(buys):,} entries, "
                f"{result['peak'] / MB:.0f} MB; on {SOURCE}"
            )
            return at_most(row, result["whole"], "s of CPU", target, note)

        return [
            await timed("wide_sweep", 1, "20..38:2", SECONDS),
            await timed("wide_sweep_tenfold_grid", 1, "20..39.8:0.2", 10 * SECONDS),
            await timed("wide_sweep_tenfold_coins", 10, "20..38:2", 10 * SECONDS),
        ]
