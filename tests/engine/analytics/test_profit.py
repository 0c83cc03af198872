"""Profit in money, and its parts."""

from decimal import ROUND_HALF_UP, Decimal
from random import Random

import pytest

from custom_components.magpie.engine.adapters.llm.pricing import Cost
from custom_components.magpie.engine.adapters.sqlite.performance import Sample
from custom_components.magpie.engine.adapters.sqlite.reads import entries
from custom_components.magpie.engine.analytics.profit import ai_cost_in_currency, attribute
from custom_components.magpie.engine.model.time import DAY, HOUR

from ..workbench import ONE_SLEEVE

RULE = "orders: market\ndecider: {type: %s}\n" + ONE_SLEEVE


def sample(hour, equity, funded=1000, **coins):
    """Each coin is its price, and the share of equity held in it during the hour before."""
    prices = {coin: price for coin, (price, _) in coins.items()}
    weights = {coin: weight for coin, (_, weight) in coins.items() if weight}
    return Sample(hour * HOUR, Decimal(equity), Decimal(funded), weights, prices)


def cents(amount):
    return amount.quantize(Decimal("0.01"), ROUND_HALF_UP)


@pytest.mark.parametrize(
    ("samples", "fees", "market", "timing"),
    [
        pytest.param(
            # 5 A, 25 B and 250 in cash. Half of everything leaves in the last hour.
            [
                sample(0, 1000, A=(100, 0.5), B=(10, 0.25)),
                sample(1, 1375, A=(200, 1000 / 1375), B=(5, 125 / 1375)),
                sample(2, 1000, A=(50, 0.25), B=(20, 0.5)),
                sample(3, 1000, 500, A=(300, 0.75), B=(10, 0.125)),
            ],
            [],
            500,
            0,
            id="holding through a release has no timing",
        ),
        pytest.param(
            [sample(0, 1000, A=(100, 0)), sample(1, 2000, A=(200, 1)), sample(2, 2000, A=(100, 0))],
            [],
            0,
            1000,
            id="in for the rise and out for the fall is all timing",
        ),
        pytest.param(
            # Its twin holds half throughout, which makes 50.
            [sample(0, 1000, A=(100, 0)), sample(1, 1000, A=(110, 0)), sample(2, 1000, A=(110, 1))],
            [],
            Decimal("47.62"),
            Decimal("-47.62"),
            id="buying after the rise loses by timing",
        ),
        pytest.param(
            # 990 double. Then 980 are added, and 20 go on fees before 2,940 halve.
            [
                sample(0, 1000, A=(100, 0)),
                sample(1, 1980, A=(200, 1)),
                sample(2, 1470, 1980, A=(100, 1)),
            ],
            [(60, Decimal(10)), (HOUR + 60, Decimal(20))],
            990 - 1470,
            0,
            id="fees and a top-up are not timing",
        ),
        pytest.param(
            [sample(0, 0, 0), sample(0, 1000, A=(100, 0)), sample(1, 992, A=(100, 1))],
            [(0, Decimal(8))],
            0,
            0,
            id="a buy in the second of the first valuation",
        ),
        pytest.param(
            [sample(0, 0, 0), sample(99, 1092, A=(100, 1)), sample(100, 2184, A=(200, 1))],
            [(0, Decimal(8))],
            100 + 1092,
            0,
            id="a past without valuations",
        ),
        pytest.param(
            [sample(0, 1000, A=(100, 0)), sample(1, 1000, A=(300, 0))], [], 0, 0, id="cash"
        ),
    ],
)
def test_cases_worked_by_hand(samples, fees, market, timing):
    parts = attribute(samples, fees, Decimal("0.25"))

    assert (parts.market, parts.timing) == (market, timing)
    assert (parts.fees, parts.ai) == (-sum(fee for _, fee in fees), Decimal("-0.25"))


@pytest.mark.parametrize("seed", range(5))
def test_the_parts_add_up_to_the_cent(seed):
    dice = Random(seed)

    def amount(most):
        return Decimal(dice.choice([0, dice.randrange(most * 1000)])) / 1000

    for _ in range(100):
        samples = []
        for hour in sorted(dice.choices(range(50), k=dice.randint(2, 8))):
            listed = dice.sample("ABC", dice.randint(0, 3))
            coins = {c: (dice.uniform(0.01, 900), dice.choice([0, 1 / 3, 0.1])) for c in listed}
            samples.append(sample(hour, amount(2000), amount(3000) - 500, **coins))
        fees = [(dice.randrange(50 * HOUR), amount(9)) for _ in range(dice.randrange(6))]
        ai, first, last = amount(3), samples[0], samples[-1]

        parts = attribute(samples, fees, ai)

        made = last.equity - first.equity - (last.funded - first.funded)
        assert parts.market + parts.timing + parts.fees == parts.profit == cents(made)
        assert parts.profit + parts.ai == parts.profit_after_ai == cents(made - ai)
        assert parts.fees == -cents(sum((fee for _, fee in fees), Decimal(0)))
        assert abs(parts.ai + ai) <= Decimal("0.01")
        assert cents(parts.market) == parts.market


@pytest.mark.parametrize(
    ("cost", "rate", "converted"),
    [
        (Cost(), None, 0),
        (Cost(Decimal(2), 5), Decimal("0.9"), Decimal("1.8")),
        (Cost(Decimal(2), 5), None, None),
        (Cost(Decimal(2), 5, 1), Decimal(1), None),
        (Cost(Decimal(2), 5, 1, unknown_failures=1), Decimal(1), 2),
        (Cost(Decimal(2), 5, 2, unknown_failures=1), Decimal(1), None),
        (Cost(Decimal(0), 1, 1, unknown_failures=1), Decimal(1), None),
    ],
)
def test_an_unknown_ai_cost_is_never_zero(cost, rate, converted):
    assert ai_cost_in_currency(cost, rate) == converted


async def test_profit_follows_the_ledger_through_flows_a_restart_and_a_retirement(race):
    await race.open(RULE % "random", arms={"dca": RULE % "dca"})
    await race.run(2 * DAY, HOUR)
    await race.portfolio.funding.top_up(Decimal(3000))
    await race.run(2 * DAY, HOUR)
    middle, then = race.clock.time, race.analytics.view.read().brain.profit
    await race.portfolio.funding.release(race.portfolio.brain.books.cash // 2)
    await race.run(4 * DAY, HOUR)
    before = {trader.id: trader.profit for trader in race.analytics.view.read().traders}
    await race.open(RULE % "random")

    profits, mids = race.analytics.profits, race.portfolio.market.mids
    for view in race.analytics.view.read().everyone:
        ledger = await race.workbench.database.read(entries, view.id)
        postings = [posting for entry in ledger for posting in entry.postings]
        worth = sum(p.cash + p.volume * mids.get(p.pair, 0) for p in postings)
        put_in = sum(e.flow.amount for e in ledger if e.kind in ("top_up", "withdrawal"))
        parts = (await profits.attribution(view.id)).parts
        assert cents(view.put_in) == cents(put_in)
        assert view.profit == view.profit_after_ai == before[view.id]
        assert parts.profit == cents(view.profit) == cents(worth - put_in)
        assert parts.fees == -cents(sum(entry.fee for entry in ledger)) < 0
        assert (parts.timing == 0) == (view.id == "hodler")

    whole = await profits.attribution("brain")
    early = (await profits.attribution("brain", end=middle)).parts
    late = (await profits.attribution("brain", start=middle)).parts
    assert (early.profit, late.profit) == (cents(then), cents(before["brain"] - then))
    assert abs(early.fees + late.fees - whole.parts.fees) <= Decimal("0.01")
    paid = race.portfolio.brain.books.fees
    assert (whole.fee_pace.days, whole.fee_pace.yearly) == (8, cents(paid * 365 / 8))


async def test_a_brain_that_only_holds_has_no_timing(race):
    await race.open(RULE % "hodl")
    await race.run(30 * DAY)

    parts = (await race.analytics.profits.attribution("brain", race.clock.time - 28 * DAY)).parts

    assert abs(parts.market) > 1
    assert (parts.market, parts.timing, parts.fees) == (parts.profit, 0, 0)
    assert sum(parts.mix_pct.values()) == pytest.approx(100, abs=0.2)
