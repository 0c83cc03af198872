"""The analyst and the momentum rule, on Kraken's stand-in."""

from decimal import Decimal
import json

from aiohttp import web
import pytest

from custom_components.magpie.engine.model.time import HOUR, MINUTE
from tests.engine.workbench import ONE_SLEEVE, START, endings, of, state_of
from tests.standins.strategists import forecasts

ANALYST = "extends: analyst\norders: market\nfeeds: []\ndecider: {discovery: false}\n"


def steps(stand_ins, pair, change):
    """Give a pair 15-minute candles that change at a steady rate, and pass its price now."""
    market, rows = stand_ins.kraken.markets[pair], []
    for step in range(-20, 20):
        close = float(market.price) * (1 + change) ** (step + 1)
        rows.append((int(START) + step * 900, close, close, close, close, 1))
    market.candles[15] = rows


def down(_):
    return web.json_response({"error": {"message": "Slow down."}}, status=429)


@pytest.fixture(autouse=True)
def flat(stand_ins):
    for pair in ("BTC/EUR", "ETH/EUR"):
        steps(stand_ins, pair, 0)


async def test_one_call_is_blended_with_momentum_and_sized_by_confidence(workbench, stand_ins):
    steps(stand_ins, "BTC/EUR", 0.01)
    stand_ins.models.reply = forecasts(BTC=(6, 0.9), ETH=(1, 0.9))
    (row,) = of(await (await workbench.open(ANALYST)).cycle())

    # Momentum: r = 3%, c = 0.4 + 0.4 * 3 / 5 + 0.2 = 0.84.
    (seen,) = row.detail["blend"]["pairs"]
    assert [(s["source"], s["return_pct"], s["confidence"]) for s in seen["sources"]] == [
        ("model", 6, 0.9),
        ("momentum", 3, 0.84),
    ]
    assert seen["return_pct"] == round((2 * 0.9 * 6 + 0.84 * 3) / (2 * 0.9 + 0.84), 2)
    assert (row.outcome, row.pair, row.confidence) == ("traded", "BTC/EUR", pytest.approx(0.88))
    assert float(row.asked) == pytest.approx(300 * 0.15 * 0.88)
    assert len(stand_ins.models.asked) == 1


async def test_it_ranks_holds_one_position_and_leaves(workbench, stand_ins, clock):
    portfolio = await workbench.open(ANALYST)

    async def slot(**by_coin):
        stand_ins.models.reply = forecasts(**by_coin)
        rows = of(await portfolio.cycle())
        clock.time += 15 * MINUTE
        return [(row.outcome, row.side, row.pair) for row in rows]

    held = [("held", None, None)]
    assert await slot(BTC=(20, 0.5), ETH=(3, 0.9)) == held
    bought = [("traded", "buy", "ETH/EUR"), ("traded", "buy", "BTC/EUR")]
    assert await slot(BTC=(6, 0.9), ETH=(9, 0.9)) == bought
    assert await slot(BTC=(6, 0.9), ETH=(-9, 0.3)) == held
    assert await slot(BTC=(6, 0.9), ETH=(-5, 0.9)) == [("traded", "sell", "ETH/EUR")]


async def test_without_a_model_momentum_trades_and_nothing_looks_held(workbench, stand_ins, clock):
    steps(stand_ins, "BTC/EUR", 0.02)
    stand_ins.models.reply = down
    portfolio = await workbench.open(ANALYST)
    failure, trade = of(await portfolio.cycle())

    assert (failure.outcome, failure.cause, failure.retry_at) == ("failed", "rate_limited", None)
    assert (trade.outcome, trade.model) == ("traded", None)
    assert trade.reason.startswith("Momentum alone")
    assert trade.detail["blend"]["without_model"] == "rate_limited"
    for running in (portfolio, portfolio := await workbench.open(ANALYST)):
        (problem,) = running.problems.current
        assert "carries on with momentum alone" in problem.placeholders["error"]

    clock.time += 15 * MINUTE
    assert endings(await portfolio.cycle()) == [("failed", "rate_limited")]
    clock.time += 15 * MINUTE
    stand_ins.models.reply = forecasts(BTC=(0, 0.5))
    (row,) = of(await portfolio.cycle())
    assert (row.outcome, row.message) == ("held", "The model left out ETH/EUR.")
    assert portfolio.problems.current == []


ONE = {"pair": "BTC", "return_pct": 9, "confidence": 0.9, "reason": ""}


@pytest.mark.parametrize(
    "listed",
    ["BTC", ["BTC"], [], [ONE, ONE], [ONE | {"pair": "PEPE"}], [ONE | {"return_pct": 1e6}]],
)
async def test_a_doubtful_answer_is_a_failure(workbench, stand_ins, listed):
    stand_ins.models.reply = json.dumps({"forecasts": listed})
    assert endings(await (await workbench.open(ANALYST)).cycle()) == [("failed", "malformed")]


async def test_markets_show_forecasts_and_unknowns(workbench, stand_ins):
    stand_ins.models.reply = forecasts(BTC=(1.5, 0.7))
    portfolio = await workbench.open(ANALYST)
    assert (await state_of(portfolio))["markets"][0]["analysts"][0]["return_pct"] is None
    await portfolio.cycle()

    bitcoin, ether = (await state_of(portfolio))["markets"]
    assert Decimal(bitcoin["price"]) == Decimal("60000.05")
    assert bitcoin["analysts"][0]["sources"][0] == {
        "source": "model",
        "return_pct": 1.5,
        "confidence": 0.7,
        "reason": "BTC has news.",
        "trust": 1,
        "samples": 0,
        "hits": 0,
    }
    assert ether["analysts"][0]["sources"][0]["return_pct"] is None


async def test_momentum_is_a_rule_of_its_own(workbench, stand_ins, clock):
    rule = f"decider: {{type: momentum}}\norders: market\n{ONE_SLEEVE}"
    steps(stand_ins, "ETH/EUR", 0.02)
    portfolio = await workbench.open(rule, arms={"slow": rule.replace("tum", "tum, timeframe: 1h")})
    for market in stand_ins.kraken.markets.values():
        market.candles[60] = [(int(START) - n * HOUR, 1, 1, 1, 1, 1) for n in (2, 1, 0)]
    rows = await portfolio.cycle()

    assert [(row.outcome, row.pair) for row in of(rows)] == [("traded", "ETH/EUR")]
    assert endings(rows, "slow") == [("blocked", "warming_up")]
    assert stand_ins.models.asked == []


async def test_the_model_sees_the_headlines_about_each_coin(workbench, stand_ins):
    await (await workbench.open(ANALYST.replace("[]", "[coindesk]"))).cycle()
    _, _, about_bitcoin = stand_ins.models.asked[0].user.partition("BTC HEADLINES")
    assert "Bitcoin funds see inflows" in about_bitcoin


async def test_it_takes_over_and_can_sell_what_other_sleeves_held(workbench, stand_ins):
    before = await workbench.open("decider: {type: dca}\norders: market")
    await before.cycle()
    stand_ins.models.reply = forecasts(BTC=(-9, 0.9))
    portfolio = await workbench.open(ANALYST)

    (row,) = of(await portfolio.cycle())
    assert row.fill.volume == before.brain.books.volumes["BTC/EUR"]
    assert portfolio.brain.books["analyst"].cash == portfolio.brain.books.cash
