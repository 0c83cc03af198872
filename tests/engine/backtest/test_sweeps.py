"""Sweeps: the grid, a winner that cannot see the holdout, and what counts as a finding."""

from decimal import Decimal
from math import exp, pi, prod, sin
from random import Random

import pytest

from custom_components.magpie.engine.lab.backtest.grid import Grid
from custom_components.magpie.engine.lab.backtest.past_runs import new_run_id, past_runs
from custom_components.magpie.engine.lab.backtest.sweep import run_of
from custom_components.magpie.engine.model.candles import Candle
from custom_components.magpie.engine.model.errors import RefusalError
from custom_components.magpie.engine.model.market import Fees
from custom_components.magpie.engine.model.time import DAY, HOUR, iso

from .support import FIRST, rule, walk

DECIDER = "{type: rules, timeframe: %s, params: {n: 9, up: 1}, buy: %s, sell: close < sma(n)}"
HOURLY = rule(DECIDER % ("1h", "close > sma(n) * up"))
DAILY = rule(DECIDER % ("1d", "close > sma(n) * up"), "day")
FREE = Fees(Decimal(0), Decimal(0))


def market(seed, days=600, tide=lambda day: 0):
    """Return daily candles of noise, on which nothing can be earned but by the tide."""
    dice, price, candles = Random(seed), 100, []
    for day in range(days):
        opening, price = price, price * exp(dice.gauss(tide(day) - 0.03**2 / 2, 0.03))
        candles.append(
            Candle(FIRST + day * DAY, opening, max(opening, price), min(opening, price), price, 9)
        )
    return candles


def tide(day):
    return 0.03 * sin(2 * pi * day / 40)


def prepare(lab, text, candles, axes, *split, processes=1, **job):
    plan = lab.plan(text, candles, grid=Grid.of(lab.strategy(text), axes, *split), **job)
    return run_of(plan, lab.folder / new_run_id(), lab.folder / "answers.db", processes=processes)


async def daily(lab, candles, *split, fees=FREE):
    run = prepare(lab, DAILY, candles, {"n": "5,10,20,40"}, *split, interval=DAY, fees=fees)
    return await run.complete()


async def test_each_variant_ends_as_its_own_backtest_does(lab):
    candles = {"BTC/EUR": walk(250), "ETH/EUR": walk(250, 2)}
    text = HOURLY + "risk: {stop_loss: {type: fixed_pct, value: 0.5}}"
    axes = {"n": "5..9:4", "decider.timeframe": ["1h", "2h"], "risk.stop_loss.value": "0.02"}

    result = await prepare(lab, text, candles, axes).complete()

    assert len(result["variants"]) == 4
    for variant in result["variants"]:
        n, size, stop = variant["params"].values()
        own = text.replace("n: 9", f"n: {n}").replace("frame: 1h", f"frame: {size}")
        alone = (await lab.run(own.replace("0.5", str(stop)), candles))["traders"][0]
        for key in ("buys", "sells", "fees"):
            assert variant[key] == alone[key]
        assert variant["return_pct"] == pytest.approx(alone["return_pct"], abs=1e-3)
        before, after = (1 + variant[part]["return_pct"] / 100 for part in ("before", "holdout"))
        assert 100 * (before * after - 1) == pytest.approx(variant["return_pct"], abs=1e-3)


async def test_the_holdout_has_no_say_in_the_winner(lab):
    real = walk(301)
    other = real[:211] + walk(90, 7, real[211].open / 3, first=FIRST + 211 * HOUR)

    one, two = [await prepare(lab, HOURLY, c, {"n": "2..13"}).complete() for c in (real, other)]

    assert one["sweep"]["holdout"]["start"] == iso(FIRST + 211 * HOUR)
    assert [v["before"] for v in one["variants"]] == [v["before"] for v in two["variants"]]
    assert one["sweep"]["holdout"] != two["sweep"]["holdout"]
    best = max(one["variants"], key=lambda variant: variant["before"]["return_pct"])
    assert one["sweep"]["params"] == two["sweep"]["params"] == best["params"]
    assert one["traders"][0]["name"] == f"Test (n={best['params']['n']})"


async def test_a_planted_edge_is_a_finding_and_is_listed_by_its_holdout(lab):
    result = await daily(lab, market(1, tide=tide))

    sweep, (line,) = result["sweep"], past_runs(lab.folder)
    held = sweep["holdout"]
    middle = sorted(variant["holdout"]["return_pct"] for variant in result["variants"])[1:3]
    assert sweep["verdict"] == line["verdict"] == "survived"
    assert sweep["sentence"].startswith("The gain survived: in the holdout n=10 made +")
    assert held["median_return_pct"] == pytest.approx(sum(middle) / 2, abs=1e-3)
    assert line["return_pct"] == held["return_pct"] > held["hodler_same_exposure_pct"]
    assert line["hodler_return_pct"] == held["hodler_same_exposure_pct"]
    page = (lab.folder / result["id"] / "report.html").read_text()
    assert sweep["sentence"] in page
    assert page.count('title="n=') == 8


@pytest.mark.parametrize("folds", [1, 3])
async def test_noise_is_no_finding(lab, folds):
    results = [await daily(lab, market(seed), Decimal(30), folds) for seed in range(8)]

    assert {result["sweep"]["verdict"] for result in results} == {"unproven", "lost", "no_gain"}


async def test_a_rising_market_and_an_edge_that_ends_are_no_findings(lab):
    rising = await daily(lab, market(1, tide=lambda day: 0.01))
    ended = await daily(lab, market(1, tide=lambda day: tide(day) * (day < 420)))

    assert rising["sweep"]["holdout"]["return_pct"] > 50
    assert {rising["sweep"]["verdict"], ended["sweep"]["verdict"]} <= {"unproven", "lost"}


async def test_a_walk_forward_picks_anew_for_each_fold(lab):
    candles = market(2, tide=lambda day: tide(day) * 2 if day > 260 else 0.004)

    result = await daily(lab, candles, Decimal(60), 3)

    sweep = result["sweep"]
    folds = (walked := sweep["holdout"])["folds"]
    assert [fold["start"] for fold in folds] == [walked["start"], *(f["end"] for f in folds[:2])]
    assert sweep["before"]["params"] == folds[0]["params"] != folds[-1]["params"] == sweep["params"]
    assert result["traders"][0]["name"] == f"Test (n={sweep['params']['n']})"
    for key in ("return_pct", "hodler_same_exposure_pct"):
        growth = prod(1 + fold[key] / 100 for fold in folds)
        assert 100 * (growth - 1) == pytest.approx(walked[key], rel=1e-4)
        assert f"{walked[key]:+.1f}%" in sweep["sentence"]
    assert "the winners of 3 folds" in sweep["sentence"]


async def test_what_was_not_tested_says_so(lab):
    whole = await daily(lab, market(1, tide=tide), Decimal(0))
    short = await daily(lab, market(1, tide=tide), Decimal(2))
    idle = await prepare(lab, HOURLY, walk(60), {"up": "50,60"}).complete()

    assert whole["sweep"]["sentence"].startswith("Nothing was held out")
    assert (whole["sweep"]["verdict"], short["sweep"]["verdict"]) == ("untested", "untested")
    assert idle["sweep"]["sentence"] == "No variant bought before the holdout, so none has won."
    assert any("made no difference" in warning for warning in idle["warnings"])


async def test_the_warnings_are_about_the_winner(lab):
    result = await prepare(lab, HOURLY, walk(900), {"n": "720"}).complete()

    assert any("takes 720 candles of 1h to settle" in each for each in result["warnings"])


async def test_a_cancelled_sweep_names_no_winner(lab):
    run = prepare(lab, HOURLY, walk(200), {"n": "2..40"})

    result = await run.complete(lambda: run.progress()["swept"][0] >= 2 and run.cancel())

    assert (result["status"], result["swept"]) == ("cancelled", [2, 39])
    assert "sweep" not in result


@pytest.mark.parametrize(
    ("axes", "fault"),
    [
        ({"n": "1..40", "up": "1..26"}, "more than 1,000 variants"),
        ({"n": "1..999999999999:0.001"}, "more than 1,000 variants"),
        ({"n": "9..1"}, "must rise"),
        ({"n": "3,,4"}, "n needs values"),
        ({"m": "3"}, "m is not one of params (n, up), or a key"),
        ({"sleeves.7.every": "2h"}, "sleeves.7.every is not"),
        ({"n": "30,800"}, "with n=800, decider.buy: column 13"),
        ({"decider.spam": "3"}, "with spam=3, decider.spam"),
        ({}, "give 1 to 6 names"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_runs(lab, axes, fault):
    with pytest.raises(RefusalError) as raised:
        Grid.of(lab.strategy(HOURLY), axes)

    assert fault in raised.value.placeholders["fault"]


def test_a_model_is_not_swept(lab):
    with pytest.raises(RefusalError) as raised:
        Grid.of(lab.strategy(rule("{type: llm}")), {"skim": "0,0.5"})

    assert raised.value.key == "sweep_asks_model"


def test_a_variant_that_needs_finer_candles_is_refused(lab):
    with pytest.raises(RefusalError) as raised:
        prepare(lab, HOURLY, walk(60), {"decider.timeframe": "1h,15m"})

    assert raised.value.key == "backtest_too_coarse"
