"""How often a sweep reports a finding on markets with no edge, and on one with a planted edge."""

from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from custom_components.magpie.engine.accounting.trader import Role, TraderConfig
from custom_components.magpie.engine.lab.backtest.grid import Grid
from custom_components.magpie.engine.lab.backtest.holdout import Survival
from custom_components.magpie.engine.lab.backtest.job import Job
from custom_components.magpie.engine.lab.backtest.mask import NoMask
from custom_components.magpie.engine.lab.backtest.plan import BacktestPlan
from custom_components.magpie.engine.lab.backtest.stage import Stage
from custom_components.magpie.engine.lab.backtest.sweep import Sampler
from custom_components.magpie.engine.lab.backtest.tape import Recording
from custom_components.magpie.engine.lab.table import Floats, Table
from custom_components.magpie.engine.model.market import Fees
from custom_components.magpie.engine.model.time import DAY, ManualClock
from custom_components.magpie.engine.strategies.files import load_strategy

from .figure import Figure, at_most
from .job import START

DAYS = 4 * 365
SWEEPS = 200
# With a side of 1 it follows the trend, and with -1 it buys dips.
_STRATEGY = """\
name: Either
decider:
  type: rules
  params: {n: 20, side: 1}
  buy: side * (close - sma(n)) > 0
  sell: side * (close - sma(n)) <= 0
sleeves: [{name: all, every: day, horizon: 3d}]
skim: 0
orders: market
"""
_AXES = {"side": "1,-1", "n": "20,60,180"}

type Market = Callable[[np.random.Generator], Floats]


def _noise(dice: np.random.Generator) -> Floats:
    """Return daily returns with fat tails, calm and wild spells, and a mean of zero."""
    spells = np.repeat(dice.lognormal(0, 0.4, DAYS // 20), 20)
    returns: Floats = (0.02 * spells * dice.standard_t(4, DAYS)).clip(-0.5, 0.5)
    return returns


def _rising(dice: np.random.Generator) -> Floats:
    return _noise(dice) + 0.002


def _tidal(dice: np.random.Generator) -> Floats:
    """Add a tide of up to 1% a day, which turns every 60 days."""
    tide: Floats = 0.01 * np.sin(np.arange(DAYS) * np.pi / 60)
    return _noise(dice) + tide


async def measure() -> list[Figure]:
    """Count findings without fees, which would only make false ones rarer."""
    with TemporaryDirectory(prefix="magpie-bench-") as folder:
        (file := Path(folder, "either.yaml")).write_text(_STRATEGY)
        brain = TraderConfig(Role.BRAIN, "Either", Role.BRAIN, load_strategy(file))
    figures = []
    for name, market, folds, first in (
        ("noise", _noise, 1, 0),
        ("rising", _rising, 1, SWEEPS),
        ("walk_forward", _noise, 4, 2 * SWEEPS),
    ):
        found = await _findings(brain, market, folds, range(first, first + SWEEPS))
        note = f"{found} of {SWEEPS} sweeps"
        figures.append(at_most(f"false_findings_{name}", 100 * found / SWEEPS, "%", 2, note))
    missed = (planted := SWEEPS // 4) - await _findings(brain, _tidal, 1, range(planted))
    note = f"{missed} of {planted} sweeps"
    return [*figures, at_most("missed_findings", 100 * missed / planted, "%", 60, note)]


async def _findings(brain: TraderConfig, market: Market, folds: int, seeds: range) -> int:
    grid, found = Grid.of(brain.strategy, _AXES, folds=folds), 0
    job = Job([brain], Decimal(10**6), Fees(Decimal(0), Decimal(0)), grid=grid)
    for seed in seeds:
        closes = 100 * np.cumprod(1 + market(np.random.default_rng(seed)))
        opens = np.append(100, closes[:-1])
        columns = opens, np.maximum(opens, closes), np.minimum(opens, closes), closes, closes
        table = Table(DAY, START + DAY * np.arange(DAYS), np.array(columns))
        plan = BacktestPlan.of(job, {"BTC/EUR": Recording(table)})
        stage = Stage(plan, plan.recordings, ManualClock(plan.start))
        sampler = Sampler(plan, grid, stage, NoMask(plan))
        measured = [await sampler.measure(place) for place in range(len(grid.variants))]
        found += sampler.holdout(measured).view()["verdict"] is Survival.SURVIVED
    return found
