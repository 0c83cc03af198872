"""Invented candles, and backtests over them."""

import csv
from datetime import UTC, datetime
from decimal import Decimal
import json
from pathlib import Path
from random import Random

from custom_components.magpie.engine.accounting.trader import Role, TraderConfig
from custom_components.magpie.engine.lab.backtest.job import Job
from custom_components.magpie.engine.lab.backtest.plan import BacktestPlan
from custom_components.magpie.engine.lab.backtest.run import Run
from custom_components.magpie.engine.lab.backtest.tape import ANY_LISTING, Recording
from custom_components.magpie.engine.lab.table import Table
from custom_components.magpie.engine.model.candles import Candle
from custom_components.magpie.engine.model.market import Fees
from custom_components.magpie.engine.model.time import HOUR
from custom_components.magpie.engine.strategies.files import load_strategy

CASES = Path(__file__).parents[2] / "cases"
FIRST = int(datetime(2024, 3, 4, tzinfo=UTC).timestamp())
ONE_PERCENT = Fees(Decimal("0.01"), Decimal("0.01"))


def rule(decider, every="1h", more=""):
    """Return the text of a strategy with one sleeve."""
    sleeves = f"sleeves: [{{name: all, every: {every}, horizon: 3d}}]"
    return f"name: Test\ndecider: {decider}\n{sleeves}\nskim: 0\norders: market\n{more}"


def bars(*prices, interval=HOUR):
    """Make a candle of each (open, high, low, close), or flat at a price. None is a gap."""
    return [
        Candle(FIRST + n * interval, *(each if isinstance(each, tuple) else [each] * 4), 1.0)
        for n, each in enumerate(prices)
        if each
    ]


def walk(count, seed=1, price=40_000.0, interval=HOUR, first=FIRST):
    """Return a random walk in which each candle opens away from the last close."""
    dice, candles = Random(seed), []
    for n in range(count):
        opening = round(price * dice.uniform(0.995, 1.005), 2)
        price = round(opening * dice.uniform(0.97, 1.03), 2)
        high = round(max(opening, price) * dice.uniform(1, 1.02), 2)
        low = round(min(opening, price) * dice.uniform(0.98, 1), 2)
        candles.append(Candle(first + n * interval, opening, high, low, price, dice.randint(1, 99)))
    return candles


def write_candles(path, candles):
    """Save candles as Kraken does."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(",".join(map(str, candle)) + "\n" for candle in candles))
    return path


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def fitting_answer(question):
    """Answer any question within its schema, differently for each prompt."""
    dice = Random(question.user)

    def value(schema):
        match schema:
            case {"enum": choices}:
                return dice.choice(choices)
            case {"properties": fields}:
                return {name: value(field) for name, field in fields.items()}
            case {"items": item}:
                return [value(item)]
            case {"type": "number" | "integer" as kind}:
                return round(dice.uniform(0.4, 1), 2) if kind == "number" else 1
        return dice.random() < 0.2 if schema.get("type") == "boolean" else "Because."

    return json.dumps(value(question.schema))


class Lab:
    """Runs backtests in a folder, with one cache."""

    def __init__(self, folder):
        self.folder, self.runs = folder, 0

    def strategy(self, text):
        (path := self.folder / "strategy.yaml").write_text(text)
        return load_strategy(path)

    def plan(
        self, strategy, candles, *, interval=HOUR, models=None, arms=(), listing=ANY_LISTING, **job
    ):
        """`candles` are BTC/EUR's, or by pair."""
        strategy = self.strategy(strategy) if isinstance(strategy, str) else strategy
        configs = [
            TraderConfig("brain", strategy.name, Role.BRAIN, strategy, models),
            *(
                TraderConfig(name, name, Role.ARM, self.strategy(t), models)
                for name, t in dict(arms).items()
            ),
        ]
        by_pair = candles if isinstance(candles, dict) else {"BTC/EUR": candles}
        recordings = {
            pair: Recording(Table.of(interval, rows), listing) for pair, rows in by_pair.items()
        }
        return BacktestPlan.of(
            Job(configs, Decimal(1010), **{"fees": ONE_PERCENT, **job}), recordings
        )

    def prepare(self, *args, send=(), jump=True, **kwargs):
        self.runs += 1
        self.out = self.folder / f"run{self.runs}"
        return Run(
            self.plan(*args, **kwargs), self.out, self.folder / "answers.db", *send, jump=jump
        )

    async def run(self, *args, **kwargs):
        return await self.prepare(*args, **kwargs).complete()

    def signals(self, trader="Test", **wanted):
        rows = read_csv(self.out / "signals.csv")
        return [row for row in rows if ({"trader": trader} | wanted).items() <= row.items()]
