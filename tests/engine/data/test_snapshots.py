"""Snapshots come on time, inside Kraken's pace, and never hide a late candle or a dead pair."""

import asyncio
from decimal import Decimal
from itertools import pairwise

import pytest

from custom_components.magpie.engine.data.candles import roll_up
from custom_components.magpie.engine.model.candles import Candle
from tests.engine.workbench import problems, state_of
from tests.standins.models import answer

from ..workbench import endings, of
from .support import AT_MARKET, BASE, DAY, EMA, HOUR, MINUTE, calls_since, list_coins, next_midnight


async def approach(portfolio, clock, slot):
    """Do as the host does before a slot."""
    clock.time = slot - portfolio.market.lead
    await portfolio.cycle.prepare()
    assert clock.time < slot
    clock.time = slot


def jump_at(market, midnight):
    """Give a market falling daily candles, but for a leap in the one that closes at midnight."""
    times = range(int(midnight) - 40 * DAY, int(midnight) + DAY, DAY)
    closes = [
        (time, market.price * (100 if time == midnight - DAY else 80 - n) / 100)
        for n, time in enumerate(times)
    ]
    market.candles[1440] = [(time, close, close, close, close, 1) for time, close in closes]


async def test_25_pairs_start_on_time_and_the_rule_waits_for_its_candles(
    workbench, stand_ins, clock
):
    pairs, midnight = [*BASE, *list_coins(stand_ins, 23)], next_midnight(clock)
    jump_at(stand_ins.kraken.markets[pairs[-1]], midnight)
    clock.time, stand_ins.kraken.quirks.public_limit = midnight - 5 * HOUR, True
    rule = EMA + f"pairs: [BTC, {pairs[-1]}]"
    portfolio = await workbench.open(AT_MARKET, arms={"ema": rule}, pairs=pairs, stake=Decimal(900))
    await portfolio.cycle()
    await approach(portfolio, clock, midnight)

    rows = await portfolio.cycle()

    prompt = stand_ins.models.asked[-1]
    assert of(rows)[0].time - midnight <= 3
    assert list(of(rows)[0].missing) == []
    assert prompt.user.count("WWW") == 3
    assert (pairs[-1], "traded") in [(row.pair, row.outcome) for row in of(rows, "ema")]
    assert 25 < len(calls_since(stand_ins, midnight)) <= clock.time - midnight + 1


async def test_few_pairs_have_the_candle_that_closes_at_the_slot(workbench, stand_ins, clock):
    clock.time += 12 * HOUR
    portfolio = await workbench.open(AT_MARKET)
    await portfolio.cycle()
    await approach(portfolio, clock, midnight := next_midnight(clock))

    snapshot = await portfolio.market.snapshot(portfolio.brain.feeds)

    assert calls_since(stand_ins, midnight) == ["OHLC"] * 4 + ["Ticker"]
    for pair, timeframe in snapshot.series:
        assert snapshot.candles(pair, timeframe).last(1)[0].time == midnight - timeframe


@pytest.mark.parametrize(("lag", "ending"), [(2, ("traded", None)), (60, ("failed", "no_prices"))])
async def test_the_rule_never_acts_on_the_candle_before(workbench, stand_ins, clock, lag, ending):
    jump_at(stand_ins.kraken.markets["BTC/EUR"], midnight := next_midnight(clock))
    clock.time = midnight - HOUR
    portfolio = await workbench.open(EMA, pairs=["BTC/EUR"])
    await portfolio.cycle()
    stand_ins.kraken.quirks.clock_ahead, clock.time = -lag, midnight

    assert endings(await portfolio.cycle()) == [ending]
    clock.time += 10 * MINUTE + 1
    await portfolio.cycle()
    assert portfolio.brain.books.volumes.keys() == {"BTC/EUR"}


async def test_the_rule_names_a_pair_whose_candles_have_stopped(workbench, stand_ins, clock):
    jump_at(stand_ins.kraken.markets["BTC/EUR"], next_midnight(clock))
    jump_at(stand_ins.kraken.markets["ETH/EUR"], next_midnight(clock) - 3 * DAY)
    portfolio = await workbench.open(EMA)

    (row,) = of(await portfolio.cycle())

    assert (row.cause, row.message) == ("no_prices", "There is no current price for ETH/EUR.")


async def test_a_forced_cycle_on_warm_caches_costs_one_quote_call(workbench, stand_ins, clock):
    portfolio = await workbench.open(AT_MARKET)
    await portfolio.cycle()
    clock.time = start = clock.time + MINUTE
    stand_ins.feeds.requests.clear()

    assert endings(await portfolio.cycle(force=True)) == [("held", None)]
    assert (calls_since(stand_ins, start), stand_ins.feeds.requests) == (["Ticker"], [])


async def test_calls_are_a_second_apart_and_quotes_overtake_candles(workbench, stand_ins, clock):
    prices = (await workbench.open()).market.prices
    await prices.listings()
    stand_ins.kraken.public.calls.clear()

    await asyncio.gather(
        *(prices.candles("BTC/EUR", DAY, 0) for _ in range(8)), prices.quotes(BASE)
    )

    assert calls_since(stand_ins, 0).index("Ticker") <= 1
    for _ in range(3):
        await prices.candles("BTC/EUR", DAY, 0)
    assert [b - a for (a, _), (b, _) in pairwise(stand_ins.kraken.public.calls[-3:])] == [1, 1]


async def test_nothing_is_fetched_ahead_under_the_halt(workbench, stand_ins, clock):
    portfolio = await workbench.open(AT_MARKET)
    await portfolio.cycle()
    await portfolio.halt.engage()
    start = clock.time + 1

    await approach(portfolio, clock, portfolio.cycle.next_due())

    assert calls_since(stand_ins, start) == []


@pytest.mark.parametrize("fate", ["delisted", "cancel_only"])
async def test_a_dead_pair_keeps_its_last_price_and_breaks_no_other(
    workbench, stand_ins, clock, fate
):
    stand_ins.models.script.append(answer("buy", "ETH/EUR", 0.5))
    portfolio = await workbench.open(AT_MARKET)
    await portfolio.cycle()
    markets = stand_ins.kraken.markets
    market = markets.pop("ETH/EUR") if fate == "delisted" else markets["ETH/EUR"]
    market.status = fate
    clock.time += 5 * MINUTE if fate == "delisted" else HOUR
    stand_ins.models.script.append(answer("buy", "BTC/EUR", 0.5))

    await portfolio.watch()

    assert endings(await portfolio.cycle(force=True)) == [("traded", None)]
    assert "last known price" in stand_ins.models.asked[-1].user
    btc, eth = (await state_of(portfolio))["universe"]
    assert (btc["stale"], eth["stale"], eth["price"]) == (False, True, "2500.005")
    assert [(p.kind, p.repair) for p in portfolio.problems.current] == [("pair_unavailable", True)]
    markets["ETH/EUR"], market.status = market, "online"
    clock.time += HOUR
    await portfolio.watch()
    assert problems(portfolio) == []


async def test_the_hodler_goes_on_without_a_delisted_pair(workbench, stand_ins):
    del stand_ins.kraken.markets["ETH/EUR"]

    (row,) = of(await (await workbench.open(EMA)).cycle(), "hodler")

    assert (row.pair, row.outcome, row.asked) == ("BTC/EUR", "traded", 300)


async def test_an_outage_is_not_taken_for_a_delisting(workbench, stand_ins, clock):
    stand_ins.models.reply = answer("buy", "ETH/EUR", 0.5)
    portfolio = await workbench.open(AT_MARKET)
    await portfolio.cycle()
    stand_ins.kraken.public.down = True
    await approach(portfolio, clock, portfolio.cycle.next_due())

    await portfolio.watch()

    assert endings(await portfolio.cycle()) == [("failed", "no_prices")]
    assert "pair_unavailable" not in problems(portfolio)


async def test_the_archive_outgrows_kraken_without_commits_of_its_own(workbench, clock):
    portfolio = await workbench.open(EMA)
    await portfolio.watch()
    await portfolio.market.archive()
    first = await workbench.database.candles("BTC/EUR", HOUR, 0)
    clock.time += HOUR

    await portfolio.market.archive()
    assert await workbench.database.candles("BTC/EUR", HOUR, 0) == first
    await portfolio.watch()

    times = [candle.time for candle in await workbench.database.candles("BTC/EUR", HOUR, 0)]
    assert (len(first), len(times)) == (719, 720)
    assert times == list(range(first[0].time, int(clock.time) - HOUR, HOUR))
    assert len(await workbench.database.candles("ETH/EUR", DAY, 0)) == 719


async def test_a_long_average_gets_the_candles_that_it_takes_to_settle(workbench, clock):
    decider = "{type: rules, timeframe: 1h, buy: close > ema(300), sell: close < ema(20)}"
    arms = {"long": f"{AT_MARKET}decider: {decider}"}

    async def lengths(portfolio):
        series = (await portfolio.market.snapshot()).series
        await portfolio.watch()
        return [len(series["BTC/EUR", size]) for size in (HOUR, DAY)]

    portfolio = await workbench.open(EMA, arms=arms)
    assert await lengths(portfolio) == [719, 719]
    clock.time += 600 * HOUR

    assert await lengths(portfolio) == [991, 720]
    assert await lengths(await workbench.open(EMA, arms=arms)) == [991, 720]


async def test_a_size_that_kraken_lacks_is_rolled_up_from_the_archive(workbench, clock):
    rule = AT_MARKET + "decider: {type: ema, timeframe: 6h}"
    await (await workbench.open(rule)).market.snapshot()
    clock.time += 600 * HOUR

    snapshot = await (await workbench.open(rule)).market.snapshot()

    series = snapshot.series["BTC/EUR", 6 * HOUR]
    hours = await workbench.database.candles("BTC/EUR", HOUR, series.times[-1])
    assert len(series) == 720 // 6 + 100
    assert series.end == clock.time // (6 * HOUR) * 6 * HOUR
    assert (series.opens[-1], series.closes[-1]) == (hours[0].open, hours[5].close)


def test_rolling_up_keeps_the_extremes_and_adds_the_volumes():
    hours = [Candle(0, 5, 9, 4, 6, 1), Candle(HOUR, 6, 7, 2, 3, 2), Candle(3 * HOUR, 3, 4, 3, 4, 5)]

    assert list(roll_up(hours, 2 * HOUR)) == [(0, 5, 9, 2, 3, 3), (2 * HOUR, 3, 4, 3, 4, 5)]


async def test_a_clock_set_back_gets_no_candle_from_the_future(workbench, clock):
    market = (await workbench.open(EMA)).market
    await market.snapshot()
    clock.time -= 3 * DAY

    snapshot = await market.snapshot()

    assert snapshot.series["BTC/EUR", DAY].end == clock.time // DAY * DAY
    assert snapshot.quotes.keys() == set(BASE)
