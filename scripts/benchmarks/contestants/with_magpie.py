"""The job in Magpie, with the hodler beside it and its diary, ledger and report written.

Arguments: `jump` or `step`, a strategy file, a folder for the results, and PAIR=FILE for each coin.
"""

import asyncio
from decimal import Decimal
import json
from pathlib import Path
import sys
from tempfile import mkdtemp
from time import process_time

from custom_components.magpie.engine.accounting.trader import Role, TraderConfig
from custom_components.magpie.engine.lab.backtest.job import Job
from custom_components.magpie.engine.lab.backtest.plan import BacktestPlan
from custom_components.magpie.engine.lab.backtest.run import Run
from custom_components.magpie.engine.lab.backtest.sources import from_files
from custom_components.magpie.engine.lab.candle_files.faults import Hints
from custom_components.magpie.engine.model.market import Fees
from custom_components.magpie.engine.strategies.files import load_strategy

JUMP = sys.argv[1] == "jump"
STRATEGY = Path(sys.argv[2])
# Every run of the product has a new folder.
OUT = Path(mkdtemp(dir=sys.argv[3]))
FILES = [(pair, Path(file)) for pair, file in (word.split("=", 1) for word in sys.argv[4:])]
FEE = Decimal("0.0025")

recordings = from_files(FILES, "USD", Hints())
started = process_time()
brain = TraderConfig(Role.BRAIN, "Trend", Role.BRAIN, load_strategy(STRATEGY))
plan = BacktestPlan.of(Job([brain], Decimal(10_000), Fees(FEE, FEE), warm_up=False), recordings)
result = asyncio.run(Run(plan, OUT, OUT / "answers.db", jump=JUMP).complete())["traders"][0]
seconds = process_time() - started
print(json.dumps({"warm": seconds, "entries": result["buys"], "final": result["final_equity"]}))
