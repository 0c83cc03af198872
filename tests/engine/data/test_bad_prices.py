"""An impossible price counts for nothing, and a real crash is believed."""

from decimal import Decimal
import json

import pytest

from tests.engine.kraken.support import open_live
from tests.engine.workbench import state_of
from tests.standins.kraken.replies import Refused
from tests.standins.models import answer, order, orders

from ..workbench import START, endings, problems
from .support import AT_MARKET, DAY, EMA, HOUR, MINUTE, next_midnight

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
    clock.time += 2 * HOUR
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


def daily_candles(btc, clock, latest):
    """Serve flat days at 60,000, but for today, and return today's start."""
    time = int(next_midnight(clock)) - DAY
    days = range(time - 60 * DAY, time + 3 * DAY, DAY)
    btc.candles[1440] = [(day, *(latest if day == time else [60_000] * 4), 1) for day in days]
    return time


@pytest.mark.parametrize(
    "false",
    [
        [600] * 4,
        [60_000, 60_000, 45_000, 45_000],
        [60_000, 6_000_000, 60_000, 60_000],
        [60_000, 60_000, 600, 60_000],
    ],
    ids=["whole", "close", "high", "low"],
)
async def test_one_false_candle_is_neither_acted_on_nor_archived(
    workbench, stand_ins, btc, clock, false
):
    time = daily_candles(btc, clock, false)
    portfolio = await invested(workbench, stand_ins, AT_MARKET)

    clock.time = time + DAY + HOUR / 2
    assert endings(await portfolio.cycle())[-1] == ("failed", "no_prices")
    clock.time += DAY
    assert endings(await portfolio.cycle())[-1] == ("held", None)

    portfolio = await workbench.open(AT_MARKET)
    closes = (await portfolio.market.snapshot()).series["BTC/EUR", DAY]
    assert {price for candle in closes for price in candle[1:5]} == {60_000}
    assert time not in [c.time for c in await workbench.database.candles("BTC/EUR", DAY, 0)]


async def test_a_rule_sells_nothing_on_a_false_candle(workbench, stand_ins, btc, clock):
    time = daily_candles(btc, clock, [600] * 4)
    btc.candles[1440][:50] = [(row[0], *[55_000] * 4, 1) for row in btc.candles[1440][:50]]
    portfolio = await workbench.open(EMA.replace("ema}", "ema, timeframe: 1d}"))
    await portfolio.cycle()
    held = portfolio.brain.books.volumes["BTC/EUR"]

    clock.time = time + DAY + HOUR / 2
    rows = await portfolio.cycle()

    assert ("failed", "no_prices") in endings(rows)
    assert portfolio.brain.books.volumes["BTC/EUR"] == held


@pytest.mark.parametrize("recovered", [False, True])
async def test_the_candle_of_a_real_crash_is_believed(workbench, btc, clock, recovered):
    time = daily_candles(btc, clock, [60_000, 60_000, 35_000, 40_000])
    btc.candles[60] = [(time + DAY + n * HOUR, *[40_000] * 4, 1) for n in range(3 * recovered)]
    btc.price, clock.time = 60_000 if recovered else 40_000, time + DAY + 5 * HOUR
    portfolio = await workbench.open(AT_MARKET)

    assert (await portfolio.market.snapshot()).candles("BTC/EUR", DAY).close() == 40_000


def refuse(*_):
    raise Refused("EService:Unavailable")


@pytest.fixture
async def bookless(workbench, stand_ins):
    """A portfolio that holds BTC and has this hour's candles, when Kraken stops serving books."""
    portfolio = await invested(workbench, stand_ins)
    await portfolio.market.archive()
    stand_ins.kraken.public.distort["Depth"] = refuse
    return portfolio


async def test_without_a_book_a_minutes_candle_shows_a_crash(bookless, btc):
    btc.price = 42_000
    btc.candles[1] = [(int(START) + n * MINUTE, *[42_000] * 4, 1) for n in range(20)]

    _, coin = await watch(bookless)

    assert (coin["price"], problems(bookless)) == ("42000.05", ["drawdown_breaker"])


async def test_with_only_a_ticker_a_crash_counts_once_it_lasts_and_moves(bookless, stand_ins, btc):
    stand_ins.kraken.public.distort["OHLC"] = refuse
    shown = []
    for btc.price in (42_000, 42_000, 41_900, 41_800):
        shown.append((await watch(bookless))[1]["price"])

    assert shown == ["60000.05", "60000.05", "41900.05", "41800.05"]


async def test_without_a_book_the_candles_still_expose_a_false_ticker(bookless, ticker):
    for price in (600, 601, 602):
        ticker.update(dict.fromkeys("abc", price))
        assert (await watch(bookless))[1]["price"] == "60000.05"


@pytest.mark.parametrize("fault", ["doubted", "torn", "silent"])
async def test_a_liquidation_needs_no_believed_price(workbench, stand_ins, btc, ticker, fault):
    kraken = stand_ins.kraken
    stand_ins.models.script.append(answer("buy", "BTC/EUR", 1))
    exchange = open_live(workbench.clock, kraken.key, kraken.secret)
    portfolio = await workbench.open(AT_MARKET, exchange=exchange)
    await portfolio.watch()
    assert endings(await portfolio.cycle()) == [("traded", None)]
    btc.price, kraken.public.distort["Depth"] = 42_000, refuse
    if fault == "torn":
        ticker["a"] = 59_000
    elif fault == "silent":
        kraken.public.distort["Ticker"] = refuse
    workbench.clock.time += MINUTE

    (row,) = await portfolio.liquidation.run()

    assert (row.outcome, kraken.account.balance("BTC")) == ("traded", 0)
    assert row.fill.cost / row.fill.volume == pytest.approx(42_000, abs=1)


async def test_a_liquidation_on_paper_asks_for_one_ticker_and_each_book_once(workbench, stand_ins):
    sleeves = ", ".join(f"{{name: {name}, every: 6h, horizon: 3d}}" for name in "abc")
    stand_ins.models.script += [
        orders(*(order("buy", f"{c}/EUR", 0.5) for c in ("BTC", "ETH")))
    ] * 3
    portfolio = await workbench.open(f"orders: market\nsleeves: [{sleeves}]")
    await portfolio.cycle()
    workbench.clock.time += MINUTE
    (calls := stand_ins.kraken.public.calls).clear()

    rows = await portfolio.liquidation.run()

    assert endings(rows) == [("traded", None)] * 6
    assert [name for _, name in calls] == ["Ticker", "Depth", "Depth"]
