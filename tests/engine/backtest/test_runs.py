"""What a backtest of a rule trades, and what it says about it."""

from datetime import datetime
from decimal import Decimal
from itertools import pairwise
from statistics import fmean, stdev
from zoneinfo import ZoneInfo

import pytest

from custom_components.magpie.engine.data.candles import roll_up
from custom_components.magpie.engine.lab.backtest import stage
from custom_components.magpie.engine.lab.backtest.past_runs import load_result
from custom_components.magpie.engine.lab.backtest.run import Run
from custom_components.magpie.engine.lab.table import Table
from custom_components.magpie.engine.model.errors import RefusalError
from custom_components.magpie.engine.model.market import Fees
from custom_components.magpie.engine.model.time import DAY, HOUR, MINUTE

from .support import FIRST, bars, read_csv, rule, walk

TREND = rule("{type: ema, timeframe: 1h, span: 2}")
EXITS = (
    "risk: {stop_loss: {type: fixed_pct, value: 0.1}, take_profit: {type: fixed_pct, value: 0.2}}"
)
FREE = Fees(Decimal(0), Decimal(0))


def trades(lab):
    rows = lab.signals(outcome="traded")
    return [(row["origin"], row["action"], float(row["price"])) for row in rows]


async def test_a_signal_at_the_close_fills_at_the_next_open(lab):
    candles = bars(90, 90, 99, (100, 150, 100, 150), 110, (125, 125, 50, 50), 50)

    result = await lab.run(TREND, candles)

    brain, hodler = result["traders"]
    assert trades(lab) == [("decision", "buy", 100), ("decision", "sell", 125)]
    # 1,000 buys ten coins for a fee of 10. They rise to 1,500, and fetch 1,250 less 12.50.
    assert brain == {
        "name": "Test",
        "role": "brain",
        "model": "ema2 (1h)",
        "final_equity": "1237.5",
        "return_pct": 22.5248,
        "sharpe": None,
        "max_drawdown_pct": 17.5,
        "exposure_pct": 28.5714,
        "round_trips": 1,
        "win_rate_pct": 100,
        "average_trade_pct": 22.5248,
        "expectancy": "227.5",
        "fees": "22.5",
        "buys": 1,
        "sells": 1,
        "outcomes": dict.fromkeys(brain["outcomes"], 0) | {"traded": 2, "held": 3, "blocked": 1},
        "causes": {"warming_up": 1},
    }
    assert (hodler["role"], hodler["win_rate_pct"], hodler["expectancy"]) == ("hodler", None, None)
    assert hodler["exposure_pct"] == pytest.approx(100, abs=0.2)
    ledger = [line for line in read_csv(lab.out / "ledger.csv") if line["trader"] == "Test"]
    assert [line["cash"] for line in ledger] == ["1010", "-1010", "1237.5"]
    for (trade,) in (result["trades"], read_csv(lab.out / "trades.csv")):
        amounts = [trade[key] for key in ("cost", "proceeds", "fees", "profit")]
        assert amounts == ["1000", "1250", "22.5", "227.5"]
    assert result["trade_totals"]["by_origin"]["decision"]["profit"] == "227.5"
    assert trade["sell_reason"] in (lab.out / "report.html").read_text()


async def test_sharpe_is_of_daily_returns(lab):
    candles = walk(24 * 20 + 1)

    hodler = (await lab.run(TREND, candles, fees=FREE))["traders"][-1]

    prices = [candles[1].open, *(candle.close for candle in candles[24::24])]
    changes = [after / before - 1 for before, after in pairwise(prices)]
    assert hodler["sharpe"] == pytest.approx(fmean(changes) / stdev(changes) * 365**0.5, abs=2e-3)


@pytest.mark.parametrize(
    ("bar", "exit_"),
    [
        ((100, 105, 85, 100), ("stop", "sell", 90)),
        ((80, 100, 80, 100), ("stop", "sell", 80)),
        ((100, 130, 85, 125), ("stop", "sell", 90)),
    ],
    ids=["low", "gap", "both"],
)
@pytest.mark.parametrize("after", [(), (100, 100)], ids=["last", "inside"])
async def test_a_stop_fires_on_the_low(lab, bar, exit_, after):
    await lab.run(rule("{type: dca}", "day", EXITS), bars(100, 100, bar, *after))

    assert trades(lab) == [("decision", "buy", 100), exit_]


@pytest.mark.parametrize(
    ("after", "sales"),
    [
        ([(100, 130, 99, 100), 100], []),
        ([(100, 130, 99, 125), (122, 122, 50, 60), 60], [("take_profit", "sell", 122)]),
        ([(100, 130, 99, 125)], [("take_profit", "sell", 125)]),
    ],
    ids=["high", "close", "last close"],
)
async def test_a_profit_is_taken_only_at_a_price_that_a_watch_saw(lab, after, sales):
    await lab.run(rule("{type: dca}", "day", EXITS), bars(100, 100, *after))

    assert trades(lab)[1:] == sales
    assert not lab.signals(outcome="failed")


async def test_a_stop_does_not_trail_a_high_that_no_watch_saw(lab):
    risk = "risk: {trailing_stop: {distance: 0.04, after: 0.05}}"

    await lab.run(rule("{type: dca}", "day", risk), bars(100, 100, (100, 130, 100, 100), 100, 100))

    assert trades(lab)[1:] == []


async def test_a_cooldown_runs_from_the_end_of_the_candle_in_which_a_stop_fired(lab):
    risk = "risk: {stop_loss: {type: fixed_pct, value: 0.1}, cooldown: 1h}"

    await lab.run(rule("{type: dca}", more=risk), bars(100, (100, 100, 80, 100), 100, 100))

    assert [(row["time"][11:16], row["origin"], row["cause"]) for row in lab.signals()] == [
        ("01:00", "decision", ""),
        ("02:00", "stop", ""),
        ("02:00", "decision", "cooldown"),
        ("03:00", "decision", ""),
    ]


def test_a_pair_without_candles_is_named(lab):
    plan = lab.plan(TREND + "pairs: [BTC, ETH]", walk(9))

    assert plan.warnings() == ["Test goes without ETH/EUR: there are no candles for it."]


async def test_nothing_bridges_a_gap(lab):
    result = await lab.run(rule("{type: dca}"), bars(100, 100, None, None, 200, 200))

    assert [(row["outcome"], row["cause"]) for row in lab.signals()] == [
        ("traded", ""), *[("failed", "no_prices")] * 3, ("traded", "")
    ]  # fmt: skip
    assert "BTC/EUR lacks 2 of 5 candles. Gaps are not filled." in result["warnings"]
    assert "Test has 3 failed in its signals, where it could not act." in result["warnings"]


def test_rolling_up_agrees_with_live_trading_and_drops_cut_candles():
    candles = [candle for n, candle in enumerate(walk(100)) if n > 1 and n % 17]

    rolled = Table.of(HOUR, candles).rolled_up(6 * HOUR)

    assert list(rolled.series()) == list(roll_up(candles, 6 * HOUR))[1:-1]


async def test_fine_candles_trade_like_the_coarse_ones_they_add_up_to(lab):
    strategy, candles = rule("{type: ema, timeframe: 6h, span: 3}", "6h"), walk(600)
    await lab.run(strategy, candles, start=FIRST + DAY)
    from_hours = trades(lab)

    coarse = list(roll_up(candles, 6 * HOUR))
    await lab.run(strategy, coarse, interval=6 * HOUR, start=FIRST + DAY)

    assert trades(lab) == from_hours
    assert len(from_hours) > 10


async def test_earlier_candles_warm_up_unless_told_not_to(lab):
    period = {"start": FIRST + 10 * HOUR, "end": FIRST + 20 * HOUR}

    warm = await lab.run(TREND, walk(40), **period)
    cold = await lab.run(TREND, walk(40), **period, warm_up=False)

    assert (warm["warnings"], warm["end"]) == ([], "2024-03-04T20:00:00+00:00")
    assert cold["traders"][0]["causes"] == {"warming_up": 1}


async def test_slots_follow_the_time_zone_and_wait_for_a_close(lab):
    candles, zone = walk(18, interval=4 * HOUR), ZoneInfo("Europe/Berlin")

    result = await lab.run(rule("{type: dca}", "day"), candles, interval=4 * HOUR, zone=zone)

    # Midnight in Berlin is 23:00, inside the candle that closes at 00:00.
    assert [datetime.fromisoformat(row["time"]).hour for row in lab.signals()] == [4, 0, 0]
    assert "fall inside 4h candles" in result["warnings"][0]


@pytest.mark.parametrize(
    ("strategy", "candles", "settings", "key"),
    [
        (TREND, walk(9, interval=DAY), {"interval": DAY}, "backtest_too_coarse"),
        (rule("{type: dca}", "30m"), walk(9), {}, "backtest_too_coarse"),
        (
            rule("{type: ema, timeframe: 6h}", "day"),
            walk(9, interval=4 * HOUR),
            {"interval": 4 * HOUR},
            "backtest_too_coarse",
        ),
        (TREND, walk(9, first=FIRST + 30 * MINUTE), {}, "backtest_off_grid"),
        (TREND, walk(9), {"start": FIRST + DAY}, "backtest_no_period"),
        (
            TREND,
            {"BTC/EUR": walk(9), "ETH/EUR": walk(9, first=FIRST + DAY)},
            {},
            "backtest_no_period",
        ),
        (TREND + "pairs: [SOL]", walk(9), {}, "no_pairs_in_common"),
    ],
)
def test_data_that_cannot_test_a_strategy_is_refused(lab, strategy, candles, settings, key):
    with pytest.raises(RefusalError, match=key):
        lab.plan(strategy, candles, **settings)


async def test_short_data_is_said_to_be_short(lab):
    result = await lab.run(rule("{type: ema}"), walk(30), start=FIRST - DAY, end=FIRST + 9 * DAY)

    assert result["warnings"] == [
        "The data is shorter than the period: it starts at 2024-03-04T01:00:00+00:00.",
        "The data is shorter than the period: it ends at 2024-03-05T06:00:00+00:00.",
        "The data is too short for Test: it was still warming up at the end.",
    ]


async def test_a_gate_on_headlines_is_switched_off_and_says_so(lab):
    result = await lab.run(rule("{type: dca}", more="risk: {min_news_count: 2}"), walk(3))

    assert result["traders"][0]["buys"] == 2
    assert result["warnings"] == ["With no headlines, Test's min_news_count is switched off."]


async def test_signals_are_on_disk_as_it_goes_and_a_cancel_keeps_the_results(lab, monkeypatch):
    monkeypatch.setattr(stage, "BREATH", 0)
    monkeypatch.setattr(f"{Run.__module__}.RULE_BATCH", 1)
    run, seen = lab.prepare(TREND, walk(100), arms={"Saver": rule("{type: dca}")}), []

    def breathe():
        seen.append((len(lab.signals("Saver")), load_result(lab.out)["status"]))
        if len(seen) == 3:
            run.cancel()

    result = await run.complete(breathe)

    assert seen == [(1, "interrupted"), (2, "interrupted"), (3, "interrupted")]
    assert (result["status"], result["reached"]) == ("cancelled", "2024-03-04T04:00:00+00:00")
    assert [trader["role"] for trader in result["traders"]] == ["brain", "arm", "hodler"]
    assert load_result(lab.out) == result


async def test_a_run_that_breaks_says_so(lab):
    run = lab.prepare(TREND, walk(9))
    (lab.out / "signals.csv").mkdir(parents=True)

    with pytest.raises(IsADirectoryError):
        await run.complete()

    assert load_result(lab.out)["status"] == "failed"


@pytest.mark.parametrize("days", [1, 400])
async def test_the_report_stands_alone_and_names_stay_text(lab, days):
    name = "=1+<script>alert(1)</script>"
    strategy = rule("{type: random}", "12h").replace("Test", f"'{name}'")

    await lab.run(strategy, walk(6 * days, interval=4 * HOUR), interval=4 * HOUR)

    page = (lab.out / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert not any(outside in page for outside in ("<script", "src=", "href=", "url("))
    assert page.count("<polyline") == 5
    assert lab.signals(f"'{name}")


def test_a_quote_knows_the_volume_of_the_last_24_hours():
    candles = [candle for n, candle in enumerate(walk(60)) if n != 40]

    volumes = Table.of(HOUR, candles).day_volumes()

    assert volumes[0] == candles[0].volume
    assert volumes[-1] == sum(candle.volume for candle in candles[-23:])
