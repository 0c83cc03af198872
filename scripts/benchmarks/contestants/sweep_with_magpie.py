"""The same grid in Magpie, on all cores, with its holdout and the winner's report.

Arguments: the fast spans, the slow spans, a candle file, a strategy file, and a folder.
"""

import asyncio
from decimal import Decimal
import json
import os
from pathlib import Path
import sys

from custom_components.magpie.engine.accounting.trader import Role, TraderConfig
from custom_components.magpie.engine.lab.backtest.grid import Grid
from custom_components.magpie.engine.lab.backtest.job import Job
from custom_components.magpie.engine.lab.backtest.plan import BacktestPlan
from custom_components.magpie.engine.lab.backtest.sources import from_files
from custom_components.magpie.engine.lab.backtest.sweep import run_of
from custom_components.magpie.engine.lab.candle_files.faults import Hints
from custom_components.magpie.engine.model.market import Fees
from custom_components.magpie.engine.strategies.files import load_strategy

AXES = {"fast": sys.argv[1], "slow": sys.argv[2]}
FILE, STRATEGY, OUT = map(Path, sys.argv[3:6])
FEE = Decimal("0.0025")

recordings = from_files([("BTC/USDT", FILE)], "USD", Hints())
started = sum(os.times()[:4])
brain = TraderConfig(Role.BRAIN, "Trend", Role.BRAIN, strategy := load_strategy(STRATEGY))
job = Job([brain], Decimal(10_000), Fees(FEE, FEE), warm_up=False, grid=Grid.of(strategy, AXES))
cores = os.process_cpu_count() or 1
run = run_of(BacktestPlan.of(job, recordings), OUT, OUT / "answers.db", processes=cores)
variants = asyncio.run(run.complete())["variants"]
seconds = sum(os.times()[:4]) - started
print(json.dumps({"warm": seconds, "entries": [variant["buys"] for variant in variants]}))
