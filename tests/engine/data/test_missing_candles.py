"""Candles that fail concern only the traders that read them, and never pass for a hold."""

import pytest

from tests.standins.kraken.replies import Refused
from tests.standins.models import answer

from ..workbench import endings, of, problems
from .support import AT_MARKET, DAY, EMA, MINUTE, next_midnight

QUICK = AT_MARKET + "decider: {type: ema, timeframe: 15m}\n"


@pytest.fixture
def failing(stand_ins):
    """The coins and candle sizes, in minutes, that Kraken does not serve."""
    keys = set()

    def serve(market, query, served):
        if (market.altname[:3], int(query["interval"])) in keys:
            raise Refused("EService:Unavailable")
        return served

    stand_ins.kraken.public.distort["OHLC"] = serve
    return keys


@pytest.fixture
async def holding(workbench, stand_ins, clock, failing):
    """A portfolio that holds ETH, whose daily candles have stopped."""
    stand_ins.models.script.append(answer("buy", "ETH/EUR", 0.5))
    portfolio = await workbench.open(AT_MARKET)
    await portfolio.cycle()
    failing.add(("ETH", 1440))
    clock.time += DAY
    return portfolio


async def test_a_hold_without_a_held_coins_candles_is_a_failure(holding, failing, clock):
    row = of(await holding.cycle())[-1]

    assert (row.outcome, row.cause, problems(holding)) == ("failed", "no_prices", ["slot_failed"])
    assert row.message == "There are no current candles for ETH/EUR."
    failing.clear()
    clock.time = row.retry_at
    assert (endings(await holding.cycle()), problems(holding)) == ([("held", None)], [])


async def test_a_coin_without_candles_can_still_be_sold(holding, stand_ins):
    stand_ins.models.script.append(answer("sell", "ETH/EUR", 1))

    assert endings(await holding.cycle())[-1] == ("traded", None)
    assert (holding.brain.books.volumes, problems(holding)) == ({}, [])


@pytest.mark.parametrize("risk", ["", "risk: {atr_spike_multiplier: 3}"])
async def test_a_coin_without_candles_cannot_be_bought(workbench, stand_ins, clock, failing, risk):
    stand_ins.models.reply = answer("buy", "ETH/EUR", 0.5)
    portfolio = await workbench.open(AT_MARKET + risk)
    assert endings(await portfolio.cycle()) == [("traded", None)]
    failing.add(("ETH", 1440))
    clock.time += DAY

    row = of(await portfolio.cycle())[-1]

    assert (row.outcome, row.cause, problems(portfolio)) == ("failed", "no_prices", ["slot_failed"])
    assert row.message == "There are no current candles for ETH/EUR."


async def test_a_trade_names_the_coin_that_was_left_out(workbench, stand_ins, failing):
    failing.add(("ETH", 1440))
    stand_ins.models.script.append(answer("buy", "BTC/EUR", 0.5))

    (row,) = of(await (await workbench.open(AT_MARKET)).cycle())

    assert (row.outcome, row.message) == ("traded", "There are no current candles for ETH/EUR.")


async def test_a_coin_that_is_left_out_is_named_and_becomes_a_problem(workbench, failing, clock):
    failing.add(("ETH", 1440))
    portfolio = await workbench.open(AT_MARKET)

    (row,) = of(await portfolio.cycle())

    assert (row.outcome, row.message) == ("held", "There are no current candles for ETH/EUR.")
    for _ in range(2):
        clock.time += 5 * MINUTE
        await portfolio.watch()
    assert problems(portfolio) == ["pair_unpriced"]
    failing.clear()
    await portfolio.watch()
    assert problems(portfolio) == []


async def test_an_arms_candles_fail_only_that_arm(workbench, stand_ins, failing):
    failing.update({("ETH", 15), ("XBT", 15)})
    stand_ins.models.script.append(answer("buy", "ETH/EUR", 0.5))

    rows = await (await workbench.open(AT_MARKET, arms={"quick": QUICK})).cycle()

    assert endings(rows) == [("traded", None)]
    assert endings(rows, "hodler") == [("traded", None)] * 2
    assert endings(rows, "quick") == [("failed", "no_prices")]


async def test_a_late_candle_fails_only_the_rule_that_waits_for_it(workbench, failing, clock):
    midnight = next_midnight(clock)
    clock.time = midnight - 5 * MINUTE
    portfolio = await workbench.open(EMA, arms={"quick": QUICK})
    await portfolio.cycle()
    failing.add(("XBT", 15))
    clock.time = midnight

    rows = await portfolio.cycle()

    assert endings(rows, "quick") == [("failed", "no_prices")]
    assert "failed" not in [row.outcome for row in of(rows)]
