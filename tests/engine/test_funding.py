"""Cash flows, skims and changes of sleeves in a running portfolio."""

from decimal import Decimal

import pytest

from custom_components.magpie.engine.model.errors import RefusalError
from tests.engine.workbench import state_of
from tests.standins.models import answer

from .workbench import ONE_SLEEVE, endings

AT_MARKET = "orders: market\n"
SAVER = {"dca": AT_MARKET + "decider: {type: dca}"}


async def figures(portfolio, field):
    return {view["id"]: view[field] for view in (await state_of(portfolio))["traders"]}


async def test_a_top_up_reaches_everyone_and_the_hodler_spends_it(workbench):
    portfolio = await workbench.open(AT_MARKET, arms=SAVER)
    await portfolio.cycle()
    returns = await figures(portfolio, "return_pct")

    await portfolio.funding.top_up(Decimal(90))

    assert set((await figures(portfolio, "funded")).values()) == {"390"}
    assert (await figures(portfolio, "return_pct")) == returns
    assert [book.mark for book in portfolio.brain.books.sleeves.values()] == [130, 130, 130, 0]
    assert endings(await portfolio.cycle(), "hodler") == [("traded", None)] * 2
    assert await portfolio.cycle() == []


async def test_a_release_shrinks_every_arm_by_the_same_share(workbench):
    portfolio = await workbench.open(AT_MARKET, arms=SAVER)
    await portfolio.cycle()
    equity, returns = (await figures(portfolio, "equity")), (await figures(portfolio, "return_pct"))

    await portfolio.funding.release(Decimal(75))

    for trader, left in (await figures(portfolio, "equity")).items():
        assert float(left) == pytest.approx(0.75 * float(equity[trader]), abs=0.01)
    assert (await figures(portfolio, "return_pct")) == returns


async def test_no_cash_flow_is_valued_at_a_guess(workbench, stand_ins, clock):
    portfolio = await workbench.open(AT_MARKET)
    await portfolio.cycle()
    stand_ins.kraken.public.down = True
    clock.time += 600

    with pytest.raises(RefusalError, match="no_prices"):
        await portfolio.funding.top_up(Decimal(90))
    assert set((await figures(portfolio, "funded")).values()) == {"300"}


async def test_a_profitable_sale_is_skimmed_into_the_vault(workbench, stand_ins, clock):
    stand_ins.models.reply = answer("buy", "ETH/EUR", 1)
    portfolio = await workbench.open(AT_MARKET)
    await portfolio.cycle()
    stand_ins.kraken.markets["ETH/EUR"].price = Decimal(3000)
    stand_ins.models.reply = answer("sell", "ETH/EUR", 1)
    clock.time += 60

    await portfolio.cycle(force=True, sleeve="swing")

    # 100 / 1.008 * 1.2 * 0.992 is 118.09.
    books = portfolio.brain.books
    assert round(books["vault"].cash, 2) == Decimal("9.05")
    assert round(books["swing"].cash, 2) == round(books["swing"].mark, 2) == Decimal("109.05")


async def test_changing_sleeves_strands_nothing(workbench, stand_ins):
    stand_ins.models.reply = answer("buy", "ETH/EUR", 0.5)
    before = await workbench.open(AT_MARKET)
    await before.cycle()

    portfolio = await workbench.open(AT_MARKET + ONE_SLEEVE)

    book = portfolio.brain.books["all"]
    assert (book.cash, book.mark) == (before.brain.books.cash, 300)
    assert book.volume("ETH/EUR") == before.brain.books.volumes["ETH/EUR"]


async def test_a_coin_that_left_the_list_can_be_sold_but_not_bought(workbench, stand_ins):
    stand_ins.models.reply = answer("buy", "ETH/EUR", 0.5)
    await (await workbench.open(AT_MARKET + ONE_SLEEVE)).cycle()
    portfolio = await workbench.open(AT_MARKET + ONE_SLEEVE, pairs=["BTC/EUR"])

    assert endings(await portfolio.cycle(force=True)) == [("rejected", "sell_only")]
    # What it would leave is under Kraken's minimum.
    stand_ins.models.reply = answer("sell", "ETH/EUR", 0.99)
    assert endings(await portfolio.cycle(force=True)) == [("traded", None)]
    assert portfolio.brain.books.volumes == {}


async def test_a_top_up_leaves_the_gap_to_the_hodler_as_it_is(workbench):
    portfolio = await workbench.open(AT_MARKET)
    await portfolio.cycle()
    gaps = await figures(portfolio, "vs_hodl_pct")

    await portfolio.funding.top_up(Decimal(2700))
    assert endings(await portfolio.cycle(), "hodler") == [("traded", None)] * 2

    assert (await figures(portfolio, "vs_hodl_pct")) == gaps
    assert gaps["brain"] > 0.7
    assert set((await figures(portfolio, "funded")).values()) == {"3000"}
