"""Skipping the slots at which nothing can change leaves the same books and the same diary."""

from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal
import json
from random import Random
from zoneinfo import ZoneInfo

import pytest

from custom_components.magpie.engine.lab.backtest import stage
from custom_components.magpie.engine.lab.backtest.tape import ANY_LISTING
from custom_components.magpie.engine.model.candles import Candle
from custom_components.magpie.engine.model.time import HOUR, MINUTE, format_duration

from .support import FIRST, bars, read_csv, rule

# The clocks go forward in Europe within the following two days.
SPRING = int(datetime(2024, 3, 29, 18, tzinfo=UTC).timestamp())
BARS = 260
RISKS = {
    "stop_loss": [{"type": "fixed_pct", "value": 0.02}, {"type": "atr_multiple", "value": 1.5}],
    "take_profit": [{"type": "fixed_pct", "value": 0.05}, {"type": "atr_multiple", "value": 3}],
    "partial_take_profit": [{"at": 0.03, "fraction": 0.5}],
    "trailing_stop": [{"distance": 0.025, "after": 0.01}],
    "max_drawdown_pct": [5, 12],
    "max_open_positions": [1],
    "one_position_per_coin": [True],
    "max_position_pct": [30],
    "max_exposure_pct": [45],
    "max_daily_spend_pct": [60],
    "atr_spike_multiplier": [1.1],
}


def trending(dice, interval, first, gaps):
    """Return candles that rise and fall for dozens at a time."""
    price, drift, absent, candles = 100.0, 0, 0, []
    for n in range(BARS):
        drift = dice.uniform(-0.005, 0.006) if n % 25 == 0 else drift
        opening = round(price * dice.uniform(0.998, 1.002), 2)
        price = round(opening * (1 + drift + dice.uniform(-0.006, 0.006)), 2)
        high, low = max(opening, price) + dice.random(), min(opening, price) - dice.random()
        absent = dice.randint(1, 12) if gaps and n and dice.random() < 0.01 else max(0, absent - 1)
        if not absent:
            candles.append(Candle(first + n * interval, opening, high, round(low, 2), price, 1))
    return candles


def strategy(dice, interval, risky):
    def size(*multiples):
        return format_duration(min(12 * HOUR, interval * dice.choice(multiples)))

    decider = {"type": "ema", "timeframe": size(1, 1, 2), "span": dice.randint(3, 25)}
    if dice.random() < 0.2:
        decider = {"type": "uptick", "timeframe": size(2, 4), "amount": 60}
    sleeves = [
        {"name": f"s{n}", "every": size(1, 1, 2, 4), "horizon": "3d", "share": share}
        for n, share in enumerate(dice.choice([[1], [1], [0.7, 0.3], [1, 0]]))
    ]
    document = {"name": "Test", "decider": decider, "sleeves": sleeves, "orders": "market"}
    document["skim"] = 0 if sleeves[-1]["share"] else 0.5
    if risky:
        risk = {key: dice.choice(values) for key, values in RISKS.items() if dice.random() < 0.35}
        risk["cooldown"] = dice.choice(["none", format_duration(9 * interval)])
        document["risk"] = risk | {"atr_timeframe": size(1, 4)}
    return json.dumps(document)


async def outputs(lab, *args, **settings):
    """Return what a run leaves, and how many steps it took."""
    steps = Counter()
    result = await lab.prepare(*args, **settings).complete(lambda: steps.update([None]))
    # A blocked buy's reason quotes its own candle, which a skipped slot has not read.
    signals = [
        line | {"reason": ""} if line["outcome"] == "blocked" else line
        for line in read_csv(lab.out / "signals.csv")
    ]
    return (read_csv(lab.out / "ledger.csv"), signals, result["traders"]), steps.total()


@pytest.fixture(autouse=True)
def breath_at_every_step(monkeypatch):
    monkeypatch.setattr(stage, "BREATH", 0)


@pytest.mark.parametrize("risky", [False, True], ids=["plain", "stops and limits"])
@pytest.mark.parametrize("seed", range(14))
async def test_jumping_changes_nothing(lab, seed, risky):
    dice = Random(seed)
    interval, gaps = dice.choice([MINUTE, HOUR, HOUR, 6 * HOUR]), dice.random() < 0.5
    first = dice.choice([FIRST, SPRING])
    candles = {pair: trending(dice, interval, first, gaps) for pair in ("BTC/EUR", "ETH/EUR")}
    # Some minimums are close to what a sleeve has, so that prices carry it across them.
    least = dice.choice([(0, 5), (0, 5), (0, 290), (0, 500), (3, 0), (5, 0)])
    settings = {
        "interval": interval,
        "zone": dice.choice([UTC, ZoneInfo("Europe/Berlin")]),
        "listing": ANY_LISTING._replace(min_volume=Decimal(least[0]), min_cost=Decimal(least[1])),
        "arms": {"Arm": strategy(dice, interval, risky)} if dice.random() < 0.3 else {},
    }
    brain = strategy(dice, interval, risky)

    jumped, few = await outputs(lab, brain, candles, **settings)
    stepped, many = await outputs(lab, brain, candles, **settings, jump=False)

    assert jumped == stepped
    assert few <= many


@pytest.mark.parametrize("seed", range(6))
async def test_jumping_changes_nothing_while_a_fee_budget_runs_out_and_returns(lab, seed):
    dice, interval = Random(seed), 12 * HOUR
    candles = {pair: trending(dice, interval, FIRST, False) for pair in ("BTC/EUR", "ETH/EUR")}
    risk = {"max_monthly_fees_pct": dice.choice([0.3, 0.8, 1])}
    brain = json.dumps(json.loads(strategy(dice, interval, False)) | {"risk": risk})

    jumped, few = await outputs(lab, brain, candles, interval=interval)
    stepped, many = await outputs(lab, brain, candles, interval=interval, jump=False)

    assert jumped == stepped
    assert few < many
    assert any(line["cause"] == "fee_limit" for line in jumped[1])


@pytest.mark.parametrize(
    "risk",
    [
        "",
        "risk: {stop_loss: {type: fixed_pct, value: 0.2}, max_drawdown_pct: 50}",
        "risk: {max_open_positions: 1}",
    ],
)
async def test_a_long_wait_takes_a_few_steps(lab, risk):
    prices = [100] * 30 + [110] + [109 + n / 10_000 for n in range(99)] + [90] * 100
    candles = {pair: bars(*prices) for pair in ("BTC/EUR", "ETH/EUR")}

    (_, _, (brain, _)), steps = await outputs(
        lab, rule("{type: ema, timeframe: 1h, span: 25}", more=risk), candles
    )

    assert brain["buys"] == brain["sells"] > 0
    assert sum(brain["outcomes"].values()) >= len(prices) - 1
    assert steps < 15


async def test_a_run_of_holds_is_one_line(lab):
    result = await lab.run(rule("{type: ema, timeframe: 1h, span: 3}"), bars(*[9] * 9, 10, 11, 12))

    lines = [(s["time"][11:13], s["outcome"], s["count"], s["until"][11:13]) for s in lab.signals()]
    assert lines == [
        ("01", "blocked", "1", ""),  # The hodler's purchases end this line.
        ("02", "blocked", "1", ""),
        ("03", "held", "7", "09"),
        ("10", "traded", "1", ""),
        ("11", "held", "1", ""),
    ]
    assert result["traders"][0]["outcomes"]["held"] == 8
