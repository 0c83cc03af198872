"""An impossible price counts for nothing, and a real crash is believed."""

from decimal import Decimal
import json

import pytest

from tests.engine.workbench import state_of
from tests.standins.models import answer

from ..workbench import START, endings, problems
from .support import AT_MARKET, DAY, HOUR, MINUTE

GUARDED = AT_MARKET + "risk: {max_drawdown_pct: 20}\n"


@pytest.fixture
def btc(stand_ins):
    return stand_ins.kraken.markets["BTC/EUR"]


@pytest.fixture
def ticker(stand_ins, btc):
    """Fields to serve in BTC's ticker, whatever its book and its candles say."""
    fields = {}

    def serve(market, query, served):
        own = {key: [str(value)] * 2 for key, value in fields.items() if market is btc}
        return served | own

    stand_ins.kraken.public.distort["Ticker"] = serve
    return fields


async def invested(workbench, stand_ins, strategy=GUARDED):
    stand_ins.models.script.append(answer("buy", "BTC/EUR", 1))
    portfolio = await workbench.open(strategy)
    assert endings(await portfolio.cycle()) == [("traded", None)]
    await portfolio.watch()
    return portfolio


async def watch(portfolio, after=5 * MINUTE):
    """Keep watch a little later, and return how the brain and BTC are shown."""
    portfolio.clock.time += after
    await portfolio.watch()
    state = json.loads(json.dumps((await state_of(portfolio)), allow_nan=False))
    return state["traders"][0], state["universe"][0]


@pytest.mark.parametrize(
    "fields",
    [
        {"a": 120_000},
        {"a": "Infinity"},
        {"b": "NaN"},
        dict.fromkeys("abc", 6_000_000),
        dict.fromkeys("abc", 80_000),
        dict.fromkeys("abc", 600),
    ],
)
@pytest.mark.parametrize("restart", [False, True])
async def test_a_false_ticker_leaves_no_trace(workbench, stand_ins, ticker, fields, restart):
    portfolio = await invested(workbench, stand_ins)
    if restart:
        portfolio = await workbench.open(GUARDED)
    ticker.update(fields)

    _, coin = await watch(portfolio, HOUR)
    assert (coin["price"], coin["stale"], problems(portfolio)) == ("60000.05", True, [])
    assert not (await state_of(portfolio))["universe"][1]["stale"]
    await watch(portfolio)
    assert problems(portfolio) == ["pair_unpriced"]

    ticker.clear()
    brain, _ = await watch(portfolio, HOUR)
    assert (brain["drawdown_pct"] < 1, problems(portfolio)) == (True, [])


async def test_a_passing_spike_in_ticker_and_book_leaves_no_trace(workbench, stand_ins, btc):
    portfolio = await invested(workbench, stand_ins)
    btc.price *= 100
    await watch(portfolio, HOUR)
    btc.price /= 100

    brain, _ = await watch(portfolio)

    assert (brain["drawdown_pct"] < 1, problems(portfolio)) == (True, [])


@pytest.mark.parametrize(("price", "watches"), [(36_000, 1), (6_000, 2)])
async def test_a_real_crash_is_believed(workbench, stand_ins, btc, price, watches):
    portfolio = await invested(workbench, stand_ins)
    btc.price = price

    for _ in range(watches):
        _, coin = await watch(portfolio)

    assert (coin["price"], problems(portfolio)) == (f"{price}.05", ["drawdown_breaker"])


async def test_a_ticker_that_stands_still_while_the_candles_leave_is_no_price(
    workbench, stand_ins, btc, clock
):
    portfolio = await invested(workbench, stand_ins)
    await portfolio.market.archive()
    await watch(portfolio)
    btc.candles[60] = [(int(START) + n * HOUR, *[30_000] * 4, 1) for n in range(3)]
    clock.time += HOUR
    await portfolio.market.archive()

    assert endings(await portfolio.cycle(force=True)) == [("failed", "no_prices")]
    btc.price, clock.time = 30_000, clock.time + MINUTE
    assert endings(await portfolio.cycle(force=True)) == [("held", None)]


async def test_a_false_ticker_fires_no_paper_stop(workbench, stand_ins, ticker, btc):
    btc.candles[1] = [(int(START) + n * MINUTE, *[60_000] * 4, 1) for n in range(20)]
    stops = AT_MARKET + "risk: {stop_loss: {type: fixed_pct, value: 0.1}}"
    portfolio = await invested(workbench, stand_ins, stops)
    ticker.update(dict.fromkeys("abc", 600))
    await watch(portfolio)
    assert portfolio.brain.books.sells == 0

    ticker.clear()
    btc.price = 30_000
    await watch(portfolio)
    assert portfolio.brain.books.sells == 1


@pytest.mark.parametrize("bad", ["0", "-1", "NaN", "Infinity"])
async def test_an_impossible_candle_is_neither_shown_nor_archived(workbench, stand_ins, btc, bad):
    rows = btc.rows(1440, START)
    time = rows[-3][0]
    rows[-3] = (time, *[Decimal(bad)] * 4, 1)
    btc.candles[1440] = rows

    await (await workbench.open(AT_MARKET)).cycle()

    archived = [candle.time for candle in await workbench.database.candles("BTC/EUR", DAY, 0)]
    assert (time in archived, time + DAY in archived) == (False, True)
    assert not {"nan", "inf"} & set(stand_ins.models.asked[-1].user.replace(",", " ").split())


async def test_the_very_first_price_needs_the_book_to_agree(workbench, stand_ins):
    false = {field: ["600", "1", "1"] for field in "abc"}
    stand_ins.kraken.public.distort["Ticker"] = lambda market, _, true: (
        true | false if market.base == "XXBT" else true
    )
    portfolio = await workbench.open(GUARDED)

    await portfolio.watch()

    assert list(portfolio.market.mids) == ["ETH/EUR"]
