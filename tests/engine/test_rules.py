"""The three simple rules do what their definitions say."""

from collections import Counter
from dataclasses import replace
from decimal import Decimal

import pytest

from custom_components.magpie.engine.model.time import DAY

from .workbench import endings, of

PAIRS = ("BTC/EUR", "ETH/EUR")


def rule(decider):
    sleeves = "sleeves: [{name: all, every: day, horizon: 3d}]"
    return f"decider: {{type: {decider}}}\n{sleeves}\norders: market\nfeeds: []"


@pytest.fixture
def closes(stand_ins, clock):
    """Give a pair its daily closes. The last is today's, which has not finished."""

    def serve(pair, *values):
        first = (int(clock.now()) // DAY + 1 - len(values)) * DAY
        rows = [(first + n * DAY, *[float(close)] * 4, 1.0) for n, close in enumerate(values)]
        stand_ins.kraken.markets[pair].candles = {1440: rows}

    return serve


def trades(rows):
    return [(row.side, row.pair, row.asked) for row in of(rows)]


async def test_ema_buys_what_closed_above_with_its_share_of_the_cash(workbench, closes):
    closes("BTC/EUR", *[100] * 20, 101, 1)
    closes("ETH/EUR", *[100] * 20, 99, 500)

    rows = await (await workbench.open(rule("ema"))).cycle()

    assert trades(rows) == [("buy", "BTC/EUR", 150)]


async def test_ema_swaps_with_the_opening_cash_and_then_holds(workbench, closes, clock):
    closes("BTC/EUR", *[100] * 20, 101, 101)
    closes("ETH/EUR", *[100] * 22)
    portfolio = await workbench.open(rule("ema"))
    await portfolio.cycle()
    cash = portfolio.brain.books.cash

    clock.time += DAY
    closes("BTC/EUR", *[100] * 20, 101, 90, 90)
    closes("ETH/EUR", *[100] * 21, 110, 110)
    sale, buy = of(await portfolio.cycle())

    assert (sale.side, sale.pair, sale.outcome) == ("sell", "BTC/EUR", "traded")
    assert (buy.side, buy.pair, buy.asked) == ("buy", "ETH/EUR", cash)
    assert list(portfolio.brain.books.volumes) == ["ETH/EUR"]
    assert endings(await portfolio.cycle(force=True)) == [("held", None)]


@pytest.mark.parametrize(
    ("decider", "finished", "ending"),
    [
        ("ema", 19, ("blocked", "warming_up")),
        ("ema", 20, ("held", None)),
        ("ema, span: 50", 49, ("blocked", "warming_up")),
    ],
)
async def test_ema_needs_its_span_and_a_close_on_it_is_not_above(
    workbench, closes, decider, finished, ending
):
    for pair in PAIRS:
        closes(pair, *[100] * (finished + 1))

    assert endings(await (await workbench.open(rule(decider))).cycle()) == [ending]


@pytest.mark.parametrize(
    ("status", "finished", "ending"),
    [("cancel_only", 20, ("failed", "no_prices")), ("online", 5, ("blocked", "warming_up"))],
)
async def test_ema_has_not_chosen_to_wait_if_it_could_not_judge_a_pair(
    workbench, stand_ins, closes, status, finished, ending
):
    closes("BTC/EUR", *[100] * 21)
    closes("ETH/EUR", *[100] * (finished + 1))
    stand_ins.kraken.markets["ETH/EUR"].status = status

    (row,) = of(await (await workbench.open(rule("ema"))).cycle())

    assert (row.outcome, row.cause) == ending
    assert "ETH/EUR" in row.message


async def test_ema_keeps_the_share_of_a_pair_that_has_no_price(workbench, stand_ins, closes):
    closes("BTC/EUR", *[100] * 20, 101, 101)
    stand_ins.kraken.markets["ETH/EUR"].status = "cancel_only"

    rows = await (await workbench.open(rule("ema"))).cycle()

    assert trades(rows) == [("buy", "BTC/EUR", 150)]


async def test_ema_goes_on_without_a_delisted_pair(workbench, stand_ins, closes):
    closes("BTC/EUR", *[100] * 21)
    del stand_ins.kraken.markets["ETH/EUR"]

    assert endings(await (await workbench.open(rule("ema"))).cycle()) == [("held", None)]


async def test_dca_keeps_putting_a_fifth_into_the_first_pair(workbench, stand_ins):
    portfolio = await workbench.open(rule("dca"), pairs=PAIRS[::-1])

    for price in (3000, 1500, 4000):
        workbench.clock.time += 60
        stand_ins.kraken.markets["ETH/EUR"].price = price
        fifth = portfolio.brain.books.cash / 5
        ((side, pair, asked),) = trades(await portfolio.cycle(force=True))
        assert (side, pair) == ("buy", "ETH/EUR")
        assert 0 <= fifth - asked < Decimal("1e-8")


@pytest.mark.parametrize("stake", ["2.80", "10", "100"])
async def test_dca_spends_all_that_it_can_and_is_never_rejected(workbench, stake):
    portfolio = await workbench.open(rule("dca"), stake=Decimal(stake))

    ends = [end for _ in range(16) for end in endings(await portfolio.cycle(force=True))]

    assert set(ends) <= {("traded", None), ("blocked", "empty_sleeve")}
    assert ends[-1] == ("blocked", "empty_sleeve")
    assert portfolio.brain.books.cash < (3 if stake == "2.80" else 1)


async def test_random_has_even_odds_and_repeats_only_for_the_same_trader_and_slot(workbench):
    portfolio = await workbench.open(rule("random"))
    brain = portfolio.brain
    seen = portfolio.runner.context(
        brain, portfolio.schedules["brain"].sleeves["all"], await portfolio.market.snapshot()
    )

    async def draws(trader):
        situations = (replace(seen, trader=trader, slot=slot) for slot in range(3000))
        return [await brain.decider.decide(context) for context in situations]

    drawn = await draws("one")

    proposals = [proposal for decision in drawn for proposal in decision.proposals]
    odds = Counter(d.proposals[0].side if d.proposals else d.outcome for d in drawn)
    assert odds.keys() == {"buy", "sell", "held"}
    assert all(900 < count < 1100 for count in odds.values())
    assert {100 * proposal.fraction for proposal in proposals} == set(range(20, 51))
    assert {proposal.pair for proposal in proposals} == set(PAIRS)
    assert drawn == await draws("one") != await draws("another")
