"""Which coins may be bought, and which are sold when they fall in rank."""

from dataclasses import asdict
from decimal import Decimal
from random import Random

import pytest

from custom_components.magpie.engine.data import ranking as coingecko
from custom_components.magpie.engine.data.ranking import Dynamic
from custom_components.magpie.engine.data.universe import Additions
from custom_components.magpie.engine.data.web import Web
from custom_components.magpie.engine.model.errors import RefusalError
from custom_components.magpie.engine.model.events import UniverseChanged
from tests.engine.workbench import problems, state_of
from tests.standins.models import answer

from ..deadlines import after_waiting
from ..workbench import endings, of
from .support import AT_MARKET, BASE, DAY, HOUR, list_coins


@pytest.fixture
def rank(stand_ins):
    """Set CoinGecko's order of the coins AAA to HHH by their letters."""
    list_coins(stand_ins, 8)

    def set_order(letters, ahead=()):
        altcoins = [(f"coin-{letter}", letter.lower() * 3, 12.4) for letter in letters]
        stand_ins.feeds.ranking = [
            ("bitcoin", "btc", 6e4),
            ("ether", "eth", 2500),
            *ahead,
            *altcoins,
        ]

    set_order("ABCDEFGH")
    return set_order


@pytest.fixture
def opened(workbench, session, rank):
    """Open a portfolio that follows the top 2, with a floor of 4."""

    async def open_portfolio(strategy=AT_MARKET, pinned=(), **setup):
        dynamic = Dynamic(coingecko.CoinGecko(Web(session)), top=2, sell_floor=4)
        portfolio = await workbench.open(strategy, additions=Additions(pinned, dynamic), **setup)
        await portfolio.watch()
        return portfolio

    return open_portfolio


async def test_a_model_is_told_of_the_sell_floor(opened, stand_ins):
    await (await opened()).cycle()

    assert "is sold past the sell floor, 4." in stand_ins.models.asked[0].system


async def whys(portfolio):
    return {
        entry["pair"][:3]: entry["why"] for entry in (await state_of(portfolio))["universe"][2:]
    }


async def buy(portfolio, stand_ins, coin, fraction=0.3):
    stand_ins.models.reply = answer("buy", f"{coin}/EUR", fraction)
    return await portfolio.cycle(force=True)


async def next_week(portfolio, clock):
    clock.time += 7 * DAY + HOUR
    await portfolio.watch()


async def test_pegged_tokens_and_namesakes_are_not_ranked(opened, stand_ins, rank):
    stand_ins.feeds.categories["stablecoins"] = ["plain-name"]
    impostors = [
        ("plain-name", "ccc", 12.5),
        ("wrapped-thing", "ddd", 12.5),
        ("namesake", "eee", 0.9),
        ("not-on-kraken", "zzz", 12.5),
    ]
    rank("ABEFGH", [*impostors, ("dogecoin", "doge", 0.15)])

    portfolio = await opened(pinned=["HHH/EUR"])

    assert (await whys(portfolio)) == {"HHH": "pinned", "DOG": "top", "AAA": "top"}
    assert portfolio.universe.top.rank_of("EEE/EUR") == 4
    assert portfolio.universe.pairs_of(portfolio.traders[-1]) == BASE


async def test_a_known_coin_is_kept_by_id_while_it_has_no_price(opened, stand_ins, clock, rank):
    portfolio = await opened()
    stand_ins.kraken.markets["AAA/EUR"].status = "cancel_only"
    rank("ACBDEFGH", [("namesake", "bbb", 12.5)])

    await next_week(portfolio, clock)

    assert (await whys(portfolio)) == {"AAA": "top", "CCC": "top"}


async def test_a_coin_is_first_sell_only_and_then_sold_in_every_trader(
    opened, workbench, stand_ins, clock, rank
):
    portfolio, changes = await opened(arms={"arm": AT_MARKET}), []
    portfolio.events.on(UniverseChanged, lambda event: changes.append(asdict(event)))
    await buy(portfolio, stand_ins, "AAA")

    rank("BCDAEFGH")
    await next_week(portfolio, clock)
    assert changes == [{"added": ["CCC/EUR"], "removed": ["AAA/EUR"], "sell_only": ["AAA/EUR"]}]
    assert (await whys(portfolio)) == {"BBB": "top", "CCC": "top", "AAA": "sell_only"}
    assert endings(await buy(portfolio, stand_ins, "AAA"))[-1] == ("rejected", "sell_only")

    rank("CBDEAFGH")
    await portfolio.halt.engage()
    await next_week(portfolio, clock)
    assert (await whys(portfolio))["AAA"] == "forced_sale"
    portfolio = await opened(arms={"arm": AT_MARKET})
    assert "AAA/EUR" in portfolio.brain.books.volumes

    await portfolio.halt.resume()
    await portfolio.watch()
    await portfolio.watch()
    for trader in ("brain", "arm"):
        (sale,) = [row for row in await workbench.diary(trader) if row.origin == "forced_sale"]
        assert (sale.outcome, sale.reason) == (
            "traded",
            "AAA/EUR ranks 5, past the sell floor of 4.",
        )
    assert ((await whys(portfolio)), len(changes)) == ({"BBB": "top", "CCC": "top"}, 1)


@pytest.mark.parametrize("spared", ["pinned", "dust", "own", "never_ranked", "suspended"])
async def test_what_a_fall_in_rank_does_not_sell(opened, workbench, stand_ins, clock, rank, spared):
    coin = "HHH" if spared == "never_ranked" else "AAA"
    portfolio = await opened(pinned=["HHH/EUR"])
    await buy(portfolio, stand_ins, coin, 0.01)
    portfolio = await opened(pinned=["AAA/EUR"] if spared == "pinned" else [])
    if spared == "dust":
        stand_ins.kraken.markets["AAA/EUR"].price = 1
    if spared == "suspended":
        stand_ins.kraken.markets["AAA/EUR"].status = "cancel_only"
    if spared == "own":
        await portfolio.universe.set_extras(portfolio.brain, {"AAA/EUR": "probation"})
    rank("BCDEFGHA")

    await next_week(portfolio, clock)

    assert portfolio.universe.top.rank_of(f"{coin}/EUR") > 4
    assert [row.origin for row in await workbench.diary()] == ["decision"]
    assert f"{coin}/EUR" in portfolio.brain.books.volumes


@pytest.mark.parametrize(
    "fault",
    ["empty", "stale", "malformed", "rate_limited", "hanging", "prices", "vanished", "upheaval"],
)
async def test_a_bad_ranking_changes_nothing(opened, stand_ins, clock, rank, fault):
    portfolio = await opened()
    await buy(portfolio, stand_ins, "AAA")
    rank({"vanished": "BCDEFGH", "upheaval": "HGFEDCBA"}.get(fault, "BCDEFGHA"))
    stand_ins.feeds.faults["coingecko"] = fault
    if fault == "prices":
        stand_ins.feeds.ranking = [(key, name, 2 * p) for key, name, p in stand_ins.feeds.ranking]

    async def watch_after(seconds):
        clock.time += seconds
        stand_ins.feeds.requests.clear()
        job = portfolio.watch()
        if fault == "hanging":
            job = after_waiting(coingecko.DEADLINE, job, once=lambda: stand_ins.feeds.requests)
        await job

    await watch_after(7 * DAY + HOUR)

    assert portfolio.universe.top.error
    assert ((await whys(portfolio)), problems(portfolio)) == ({"AAA": "top", "BBB": "top"}, [])
    await watch_after(DAY + HOUR)
    assert problems(portfolio) == ["ranking_failed"]
    assert "AAA/EUR" in portfolio.brain.books.volumes


async def test_an_upheaval_that_lasts_two_days_is_believed(opened, stand_ins, clock, rank):
    portfolio = await opened()
    await buy(portfolio, stand_ins, "AAA")
    rank("CDEFGH")
    await next_week(portfolio, clock)

    clock.time += 2 * DAY + HOUR
    portfolio = await opened()

    assert portfolio.brain.books.volumes == {}
    assert portfolio.universe.top.pairs == ["CCC/EUR", "DDD/EUR"]


async def test_the_ranking_is_fetched_once_a_week_also_across_restarts(opened, stand_ins, clock):
    await opened()
    stand_ins.feeds.requests.clear()
    clock.time += 6 * DAY

    assert await whys(await opened()) == {"AAA": "top", "BBB": "top"}
    assert stand_ins.feeds.requests == []


async def test_a_trader_can_have_pairs_of_its_own(opened, stand_ins):
    portfolio = await opened(arms={"arm": AT_MARKET})
    await portfolio.universe.set_extras(portfolio.brain, {"GGG/EUR": "probation"})
    portfolio = await opened(arms={"arm": AT_MARKET})

    rows = await buy(portfolio, stand_ins, "GGG")

    assert endings(rows) + endings(rows, "arm") == [("traded", None), ("rejected", "unknown_pair")]
    assert sum("GGG" in asked.user for asked in stand_ins.models.asked) == 1
    entry = (await state_of(portfolio))["universe"][-1]
    assert (entry["why"], entry["traders"], entry["buyable"]) == ("probation", ["brain"], True)


async def test_a_strategy_needs_a_pair_that_cannot_leave(opened):
    await opened()

    with pytest.raises(RefusalError, match="no_pairs_in_common"):
        await opened(AT_MARKET + "pairs: [aaa]")


async def test_a_year_of_rankings_strands_nothing_and_sells_on_no_reshuffle(
    opened, workbench, stand_ins, clock, rank
):
    rule = (
        "decider: {type: random}\norders: market\nsleeves: [{name: all, every: day, horizon: 3d}]"
    )
    portfolio = await opened(rule, stake=Decimal(100_000))
    dice, order, sales = Random(6), list("ABCDEFGH"), []
    portfolio.events.listen(lambda e: getattr(e, "origin", "") == "forced_sale" and sales.append(e))
    for _ in range(52):
        for _ in range(4):
            await portfolio.cycle(force=True)
            clock.time += DAY
        held, sold = set(portfolio.brain.books.volumes), len(sales)
        order.insert(dice.randrange(8), order.pop(dice.randrange(8)))
        rank(order)
        clock.time += 3 * DAY + HOUR
        await portfolio.watch()

        fallen = {f"{letter * 3}/EUR" for letter in order[4:]}
        assert {row.pair for row in of(sales[sold:])} == held & fallen
        assert portfolio.brain.books.volumes.keys() == held - fallen
        assert held - fallen <= portfolio.market.mids.keys() - set(portfolio.market.stale)
    assert len(sales) >= 5
