"""What the analyst learns and discovers, day by day."""

from dataclasses import replace
from decimal import Decimal
import json
import re

import pytest

from custom_components.magpie.engine.adapters.kraken import public as prices
from custom_components.magpie.engine.kernel import LEARNED
from custom_components.magpie.engine.model.state import Memory
from custom_components.magpie.engine.model.time import DAY, HOUR
from custom_components.magpie.engine.strategies.analyst import jobs as discovery
from custom_components.magpie.engine.strategies.analyst.learning import HitCount, adjust, tuned
from custom_components.magpie.engine.strategies.catalog import expected_cost
from tests.engine.workbench import START, of, state_of
from tests.standins.strategists import agreeable, forecasts

DAILY = """
extends: analyst
orders: market
feeds: []
sleeves: [{name: all, every: day, at: "07:00", horizon: 1d}]
"""


@pytest.fixture(autouse=True)
def unpaced(monkeypatch, stand_ins):
    """Keeps the clock still. With no finished candle, momentum says nothing."""
    monkeypatch.setattr(prices, "PACE", 0)
    for market in stand_ins.kraken.markets.values():
        market.candles = dict.fromkeys((1, 5, 15, 30, 60, 240, 1440), ((0, 1, 1, 1, 1, 1),))


@pytest.fixture
def days(stand_ins, clock):
    """Run days on which every price rises, with the model expecting each coin's given return."""

    async def run(portfolio, number, **expected):
        def reply(asked):
            if "- forecasts:" not in asked.system:
                return agreeable(asked)
            coins = re.findall(r"^(\w+)/EUR ", asked.user, re.MULTILINE)
            return forecasts(**{coin: (expected.get(coin, 1), 0.8) for coin in coins})

        stand_ins.models.reply, rows = reply, []
        for _ in range(number):
            rows = await portfolio.cycle()
            await portfolio.watch()
            clock.time += DAY
            for market in stand_ins.kraken.markets.values():
                market.price += 20 * market.tick
        return of(rows)

    return run


async def adjustments(workbench):
    return [note.data["text"] for note in await workbench.database.notes("adjustment", "brain")]


async def stored_size(workbench):
    return len(json.dumps((await workbench.database.load()).state["brain"] | {"record": None}))


async def test_it_grades_trusts_tunes_and_leaves_the_risk_policy(workbench, stand_ins, days):
    portfolio = await workbench.open(DAILY + "decider: {discovery: false}")
    policy = replace(portfolio.brain.strategy.risk)
    await days(portfolio, 12)
    assert await adjustments(workbench) == [
        "The confidence bar went from 0.55 to 0.53: confident blends had 20 of 20 right.",
        "The model's weight went from 2.00 to 2.25: the model had 20 of 20 right.",
    ]
    size = await stored_size(workbench)
    (row,) = await days(portfolio, 10, ETH=-0.5)

    bitcoin, ether = (
        each["analysts"][0]["sources"][0] for each in (await state_of(portfolio))["markets"]
    )
    assert (bitcoin["samples"], bitcoin["hits"], bitcoin["trust"]) == (21, 21, 1.339)
    assert (ether["samples"], ether["hits"], ether["trust"]) == (21, 12, 1.048)
    assert row.detail["blend"]["bar"] == 0.51
    assert row.detail["blend"]["pairs"][0]["sources"][0]["weight"] == round(
        2.5 * (0.5 + 25 / 30), 3
    )
    forecast, lessons = stand_ins.models.asked[-2:]
    assert "Trust the trend." in forecast.user
    assert "ETH/EUR: model 12 of 21 right" in lessons.user
    assert portfolio.brain.strategy.risk == policy
    assert await stored_size(workbench) < size * 1.05
    assert len(await workbench.database.notes("forecasts")) == 22

    portfolio = await workbench.open(DAILY + "decider: {discovery: false, learning: false}")
    (row,) = await days(portfolio, 1)
    assert row.detail["blend"]["bar"] == 0.55
    assert row.detail["blend"]["pairs"][0]["sources"][0]["weight"] == 2
    assert "- forecasts:" in stand_ins.models.asked[-1].system


async def test_samples_do_not_overlap_and_a_late_grade_uses_its_own_day(
    workbench, stand_ins, clock
):
    market = stand_ins.kraken.markets["BTC/EUR"]
    closes = {int(START) + n * 900: 50_000 if n > 100 else 70_000 for n in range(-9, 300)}
    market.candles[15] = [(time, *[close] * 4, 1) for time, close in closes.items()]
    stand_ins.models.reply = forecasts(BTC=(1, 0.5))
    # Its first slot was yesterday's.
    portfolio = await workbench.open(DAILY.replace("day,", "monday,") + "pairs: [BTC]")
    for wait in (0, HOUR, HOUR, 2 * DAY):
        clock.time += wait
        await portfolio.cycle(force=True)
    (note,) = await workbench.database.notes("forecast_grades")
    assert note.data == [["BTC/EUR", "model", 0.01, pytest.approx(1 / 6, abs=1e-4)]]


@pytest.mark.parametrize(
    ("start", "score", "result"),
    [
        ({"model": 2}, HitCount(19, 19), 2),
        ({"model": 2}, HitCount(20, 10), 2),
        ({"model": 2.9}, HitCount(20, 12), 3),
        ({"momentum": 0.6}, HitCount(20, 9), 0.5),
        ({"blend": 0.55}, HitCount(20, 0), 0.57),
        ({"blend": 0.7}, HitCount(20, 0), 0.7),
        ({"blend": 0.9}, HitCount(20, 20), 0.9),
    ],
)
def test_a_dial_moves_one_step_within_its_range(start, score, result):
    (source,) = start
    memory = Memory({"forecast_totals": {source: list(score)}})
    for _ in range(2):
        for state in adjust("brain", start, memory, 0)[:1]:
            memory.apply(state)
    assert tuned(start, memory) == {source: result}
    assert tuned({source: 0.65}, memory) == {source: 0.65}


async def test_pairs_enter_on_probation_and_graduate_or_retire(workbench, stand_ins, days):
    sol, doge = (stand_ins.kraken.markets[pair] for pair in ("SOL/EUR", "DOGE/EUR"))
    sol.day_volume, doge.day_volume = Decimal(10**5), Decimal(10**8)
    portfolio = await workbench.open(DAILY, arms={"rule": "decider: {type: dca}"})
    await days(portfolio, 1)
    assert portfolio.universe.pairs_of(portfolio.brain)[2:] == ("DOGE/EUR", "SOL/EUR")
    assert portfolio.universe.pairs_of(portfolio.traders[1]) == ("BTC/EUR", "ETH/EUR")
    (row,) = await days(portfolio, 1, SOL=9, DOGE=-1)
    assert (row.pair, float(row.asked)) == ("SOL/EUR", pytest.approx(300 * 0.15 * 0.8 / 4))

    await days(portfolio, 13, DOGE=-1)
    assert [each["analysts"][0]["status"] for each in (await state_of(portfolio))["markets"]][
        2:
    ] == ["graduated"]
    sol.day_volume = Decimal(1)
    await days(portfolio, 1)
    assert [text for text in await adjustments(workbench) if "/EUR" in text] == [
        "DOGE/EUR enters on probation, with 15.0 million USD traded a day.",
        "SOL/EUR enters on probation, with 12.0 million USD traded a day.",
        "SOL/EUR graduates, with 8 of 8 right.",
        "DOGE/EUR retires, with 0 of 12 right.",
        "SOL/EUR retires, with only 0.0 million USD traded a day.",
    ]
    (row,) = await days(portfolio, 1, SOL=-9)
    assert (row.outcome, row.side, row.pair) == ("traded", "sell", "SOL/EUR")


async def test_probation_lasts_seven_whole_days(workbench, stand_ins, clock, days, monkeypatch):
    monkeypatch.setattr(discovery, "GRADUATE_SAMPLES", 2)
    stand_ins.kraken.markets["SOL/EUR"].day_volume = Decimal(10**5)
    clock.time += 10 * HOUR
    portfolio = await workbench.open(DAILY.replace('day, at: "07:00"', "6h"))
    await days(portfolio, 1)
    clock.time -= DAY
    for _ in range(32):
        clock.time += 6 * HOUR
        await days(portfolio, 1)
        clock.time -= DAY

    notes = await workbench.database.notes("adjustment", "brain")
    entered, graduated = (note for note in notes if "SOL/EUR" in note.data["text"])
    assert "graduates" in graduated.data["text"]
    assert 7 <= (graduated.time - entered.time) / DAY < 8


@pytest.mark.parametrize(
    ("reply", "found"),
    [('{"pairs": ["c7/eur", "PEPE/EUR", 3]}', ["C7/EUR"]), ("No.", ["C0/EUR", "C1/EUR", "C2/EUR"])],
)
async def test_a_large_venue_is_searched_in_one_request(workbench, stand_ins, reply, found):
    markets, sol = stand_ins.kraken.markets, stand_ins.kraken.markets["SOL/EUR"]
    coins = {"USDC": ("0.5", 10**9), "GBP": (1, 10**9)}
    coins |= {f"C{n}": (1, 3_000_000 - n * 10_000) for n in range(150)}
    for coin, (price, volume) in coins.items():
        names = {"key": f"{coin}EUR", "altname": f"{coin}EUR", "wsname": f"{coin}/EUR"}
        markets[f"{coin}/EUR"] = replace(sol, **names, price=price, day_volume=Decimal(volume))
    stand_ins.models.reply = reply
    portfolio = await workbench.open(DAILY + "decider: {nominate: true}")
    await portfolio.watch()

    assert list(portfolio.universe.pairs_of(portfolio.brain)[2:]) == found
    assert "C0/EUR: 6.0 million USD" in stand_ins.models.asked[0].user
    assert max(len(query.get("pair", "")) for query in stand_ins.kraken.public.queries) < 100
    again = await workbench.open(DAILY)
    assert again.universe.pairs_of(again.brain) == portfolio.universe.pairs_of(portfolio.brain)
    plain = await workbench.open("name: Magpie")
    assert plain.universe.pairs_of(plain.brain) == ("BTC/EUR", "ETH/EUR")


async def test_a_halt_stops_the_study_and_failed_lessons_are_told(workbench, stand_ins, days):
    portfolio = await workbench.open(DAILY + "decider: {discovery: false}")
    await days(portfolio, 1)
    await portfolio.cycle()
    await portfolio.halt.engage()
    await portfolio.watch()
    assert len(stand_ins.models.asked) == 2

    stand_ins.models.reply = "I have learnt a lot."
    await portfolio.halt.resume()
    for _ in range(2):
        await portfolio.watch()
    assert await adjustments(workbench) == ["The model could not rewrite its lessons (malformed)."]
    assert expected_cost(portfolio.brain.strategy, workbench.models(), days=10).calls == 20


async def test_its_reflection_sees_its_calibration_and_realised_profit(workbench, stand_ins, days):
    portfolio = await workbench.open(DAILY + "decider: {discovery: false}")

    await days(portfolio, 3, BTC=9, ETH=-1)

    books, shown = portfolio.brain.books, stand_ins.models.asked[-1].user
    assert (books.buys > 0, books.sells) == (True, 0)
    assert "Confidence 0.8 to 0.9: 2 of 4 right" in shown
    assert f"REALISED PROFIT: {-books.fees:+.2f} on 300.00 put in" in shown


async def test_all_that_it_has_learned_goes_with_it_to_other_books(workbench, days):
    portfolio = await workbench.open(DAILY + "decider: {discovery: false}")
    of_the_books = {"breaker", *(await workbench.database.load()).state["brain"]}

    await days(portfolio, 12)

    gained = (await workbench.database.load()).state["brain"].keys() - of_the_books
    assert gained - portfolio.state.of("brain").stored_under(LEARNED).keys() == set()
