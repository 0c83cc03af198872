"""Limits, gates and the drawdown breaker."""

import asyncio
from decimal import Decimal

from hypothesis import given, settings, strategies as st
import pytest

from custom_components.magpie.engine.accounting.books import CHECKPOINT
from custom_components.magpie.engine.adapters.sqlite.database import Database
from custom_components.magpie.engine.model.ledger import Entry
from custom_components.magpie.engine.model.market import Reading
from custom_components.magpie.engine.model.time import DAY, HOUR
from custom_components.magpie.engine.risk.breaker import BREAKER
from custom_components.magpie.engine.strategies.files import PRESETS, find_strategy

from ..workbench import endings
from .support import BTC, ETH, LISTING, PAIRS, SOL, Replay, buy, kinds, sell

SLEEVES = ("all", "other")


@pytest.mark.parametrize(
    ("risk", "pair", "ending", "allowed"),
    [
        ("max_trade_pct: 25", ETH, ("traded", "trade_limit"), 250),
        ("max_position_pct: 30", BTC, ("traded", "position_limit"), 101),
        ("max_position_pct: 20.01", BTC, ("blocked", "position_limit"), 0),
        ("max_trade_pct: 1", ETH, ("traded", "trade_limit"), 10),
        ("max_position_pct: 10", BTC, ("blocked", "position_limit"), 0),
        ("max_position_pct: 60", ETH, ("traded", None), 500),
        ("max_exposure_pct: 30", ETH, ("traded", "exposure_limit"), 101),
        ("max_daily_spend_pct: 30", ETH, ("traded", "daily_limit"), 100),
        # 200 have cost 1.59 in fees. The 1.41 that are left pay for a buy of 177.
        ("max_monthly_fees_pct: 0.3", ETH, ("traded", "fee_limit"), 177),
        ("max_monthly_fees_pct: 0.17", ETH, ("blocked", "fee_limit"), 0),
        ("max_monthly_fees_pct: 1", ETH, ("traded", None), 500),
        ("max_open_positions: 1", ETH, ("blocked", "open_positions"), 0),
        ("max_open_positions: 1", BTC, ("traded", None), 500),
        ("one_position_per_coin: true", BTC, ("blocked", "already_held"), 0),
        ("one_position_per_coin: true", ETH, ("traded", None), 500),
    ],
)
async def test_a_limit_counts_what_another_sleeve_holds(risk, pair, ending, allowed):
    replay = await Replay().open(risk, SLEEVES)
    await replay.ask(buy(BTC, 0.4), sleeve="other")

    (row,) = await replay.ask(buy(pair))

    assert ((row.outcome, row.cause), row.asked, round(row.allowed)) == (ending, 500, allowed)
    assert bool(row.message) == bool(row.cause)


async def test_what_is_left_of_a_cap_buys_no_scrap_that_would_block_the_real_buy():
    replay = await Replay().open({"max_daily_spend_pct": 50, "one_position_per_coin": True})
    await replay.ask(buy(BTC, 0.495))

    assert endings(await replay.ask(buy(ETH, 0.5))) == [("blocked", "daily_limit")]
    for _ in range(24):
        await replay.bar(100)
    assert endings(await replay.ask(buy(ETH, 0.5))) == [("traded", None)]


@pytest.mark.parametrize("preset", ["analyst", "council"])
async def test_a_preset_does_not_buy_back_what_its_stop_has_just_sold(preset):
    risk = find_strategy(preset, PRESETS).document["risk"]
    replay = await Replay().open({**risk, "atr_timeframe": "1h"})
    await replay.ask(buy(BTC, 0.1))
    assert [origin for origin, _ in await replay.bar(100, 100, 90, 90)] == ["stop"]

    assert endings(await replay.ask(buy(BTC, 0.1))) == [("blocked", "cooldown")]


async def test_a_veto_blocks_buys_only():
    replay = await Replay().open({})
    await replay.ask(buy(BTC, 0.5))

    rows = await replay.ask(buy(ETH, vetoed="No."), sell()._replace(vetoed="No."))

    assert endings(rows) == [("blocked", "veto"), ("traded", None)]


@pytest.mark.parametrize("key", ["max_exposure_pct", "max_daily_spend_pct"])
async def test_orders_in_flight_count(key):
    replay = await Replay(waiting=True).open({key: 60}, SLEEVES, orders="maker_only")
    replay.decider.next.update(all=[buy(BTC)], other=[buy(ETH, 0.5), buy(SOL, 0.5)])

    await replay.portfolio.cycle()

    assert sorted(row.allowed for row in replay.rows) == [0, 100, 500]


async def test_the_fee_budget_counts_the_fees_of_orders_in_flight():
    replay = await Replay(waiting=True).open(
        "max_monthly_fees_pct: 0.3", SLEEVES, orders="maker_only"
    )
    replay.decider.next.update(all=[buy(BTC)], other=[buy(ETH)])

    await replay.portfolio.cycle()

    # At the maker's 0.4%, a budget of 3 pays for buys of 753.
    assert sorted(round(row.allowed) for row in replay.rows) == [253, 500]


async def test_a_small_fee_budget_still_allows_a_small_buy():
    replay = await Replay().open("max_monthly_fees_pct: 0.1")

    (row,) = await replay.ask(buy())

    assert (row.outcome, row.cause, row.allowed) == ("traded", "fee_limit", 126)


@pytest.mark.parametrize("checkpoint", [False, True])
async def test_a_spent_fee_budget_outlasts_a_restart_and_returns_in_30_days(tmp_path, checkpoint):
    database = await Database.open(tmp_path / "books.db")
    replay = await Replay().open("max_monthly_fees_pct: 1", journal=database)
    await replay.ask(buy())
    assert endings(await replay.ask(sell())) == [("traded", None)]
    if checkpoint:
        await database.write([CHECKPOINT.record(replay.brain.books.checkpoint(), "brain")])
    replay.clock.time += 30 * DAY - HOUR
    await replay.open("max_monthly_fees_pct: 1", journal=database)
    replay.decider.asked.clear()

    assert endings(await replay.ask(buy()))[-1] == ("blocked", "fee_limit")
    assert replay.decider.asked == []
    await replay.bar(100)
    assert endings(await replay.ask(buy())) == [("traded", None)]
    await database.close()


@pytest.mark.parametrize(
    ("risk", "cause", "hours"),
    [("cooldown: 3h", "cooldown", 3), ("max_daily_spend_pct: 10", "daily_limit", 24)],
)
async def test_a_limit_in_time_runs_out(risk, cause, hours):
    replay = await Replay().open(risk)
    await replay.ask(buy())
    await replay.ask(sell())
    for _ in range(hours - 1):
        await replay.bar(100)

    assert endings(await replay.ask(buy())) == [("blocked", cause)]
    await replay.bar(100)
    assert (await replay.ask(buy()))[0].outcome == "traded"


@pytest.mark.parametrize(
    "risk", ["cooldown: 3h", "max_daily_spend_pct: 10", "max_monthly_fees_pct: 1"]
)
async def test_a_trade_dated_a_year_ahead_does_not_hold_a_limit_for_that_year(risk):
    replay = await Replay().open(risk)
    true_time = replay.clock.time
    replay.clock.time += 365 * 86_400
    assert endings(await replay.ask(buy()))[-1][0] == "traded"
    assert endings(await replay.ask(sell())) == [("traded", None)]
    replay.clock.time = true_time + 2 * 86_400

    assert (await replay.ask(buy()))[0].outcome == "traded"


async def test_too_few_headlines_block_buys_and_save_the_call_only_with_nothing_held():
    replay = await Replay().open("min_news_count: 2", feeds=["gdelt"])

    def news(*titles):
        headlines = [{"title": title, "time": 1, "coins": []} for title in titles]
        replay.tape.readings = {"gdelt": Reading(1, "", {"headlines": headlines})}

    news("One", "one")
    assert endings(await replay.ask(buy())) == [("blocked", "too_few_headlines")]
    assert replay.decider.asked == []
    news("One", "Two")
    await replay.ask(buy(BTC, 0.5))
    news()
    rows = await replay.ask(buy(ETH), sell(BTC))
    assert endings(rows) == [("blocked", "too_few_headlines"), ("traded", None)]


async def test_a_spike_in_the_atr_blocks_only_that_coin():
    replay = await Replay().open("{atr_spike_multiplier: 2, atr_timeframe: 1h}")
    await replay.bar(100, 110, 90, 100)
    assert endings(await replay.ask(buy(BTC, 0.1))) == [("traded", None)]
    await replay.bar(100, 120, 80, 100)

    rows = await replay.ask(buy(BTC, 0.1), buy(ETH, 0.1))

    assert endings(rows) == [("blocked", "volatility"), ("traded", None)]


async def test_a_coin_too_young_for_its_atr_is_not_bought():
    replay = await Replay(history=43).open("{atr_spike_multiplier: 2, atr_timeframe: 1h}")

    assert endings(await replay.ask(buy())) == [("blocked", "warming_up")]
    await replay.bar(100)
    assert endings(await replay.ask(buy())) == [("traded", None)]


async def test_the_breaker_ignores_cash_flows_and_stays_tripped_until_it_is_reset(tmp_path):
    database = await Database.open(tmp_path / "portfolio.db")
    replay = await Replay().open("max_drawdown_pct: 20", journal=database)
    await replay.portfolio.funding.release(Decimal(500))
    await replay.ask(buy())
    await replay.bar(200)
    await replay.bar(161)
    assert kinds(replay.portfolio) == []
    await replay.bar(159)
    await replay.portfolio.funding.top_up(Decimal(1000))
    await replay.bar(300)

    await replay.open("max_drawdown_pct: 20", journal=database)
    assert kinds(replay.portfolio) == ["drawdown_breaker"]
    rows = await replay.ask(buy(BTC, 0.1), sell(BTC, 0.1))
    assert endings(rows) == [("blocked", "drawdown_breaker"), ("traded", None)]

    await replay.bar(100)
    await replay.portfolio.breakers.reset("brain")
    assert endings(await replay.ask(buy())) == [("traded", None)]
    await replay.bar(85)
    assert kinds(replay.portfolio) == []
    await replay.bar(75)
    assert kinds(replay.portfolio) == ["drawdown_breaker"]

    await (await replay.open({}, journal=database)).portfolio.watch()
    assert BREAKER not in replay.portfolio.state.of("brain")
    await database.close()


PERCENTAGES = st.integers(5, 70)
POLICIES = st.fixed_dictionaries(
    {},
    optional={
        "max_trade_pct": PERCENTAGES,
        "max_position_pct": PERCENTAGES,
        "max_exposure_pct": PERCENTAGES,
        "max_daily_spend_pct": PERCENTAGES,
        "max_monthly_fees_pct": st.integers(1, 2),
        "max_drawdown_pct": st.integers(2, 30),
        "max_open_positions": st.integers(1, 2),
        "one_position_per_coin": st.just(True),
        "cooldown": st.just("2h"),
        "stop_loss": st.just({"type": "model"}),
    },
)
COINS, FRACTIONS = st.sampled_from(PAIRS), st.sampled_from([1, 1, 0.5, 0.34, 0.05, 0])
PROPOSALS = st.one_of(
    st.builds(buy, COINS, FRACTIONS | st.just(50), stop=st.sampled_from([None, Decimal(9)])),
    st.builds(sell, COINS, FRACTIONS),
)
STEPS = st.tuples(
    st.tuples(*[st.sampled_from([0.75, 0.97, 1, 1.03, 1.3])] * len(PAIRS)),
    st.tuples(*[st.lists(PROPOSALS, min_size=1, max_size=4)] * len(SLEEVES)),
)
# What rounding and half the spread can add.
SLACK = Decimal("0.25")


class Auditor:
    """Checks the ledger against a policy, with none of the code that enforces it."""

    def __init__(self, replay, policy):
        self.replay, self.policy, self.books = replay, policy, replay.brain.books
        self.peak, self.tripped = 1000, False

    def before(self):
        self.prices = {pair: self.replay.tape.next_price(pair) for pair in PAIRS}
        self.equity = self.books.equity(self.prices)
        self.peak = max(self.peak, self.equity)
        limit = self.policy.get("max_drawdown_pct", 100)
        self.tripped |= self.equity < self.peak * (100 - limit) / 100
        self.known = len(self.entries())
        self.volumes = self.books.volumes

    def entries(self):
        records = self.replay.journal.records
        return [e for e in records if type(e) is Entry and e.trader == "brain" and e.ref]

    def after(self):
        entries = self.entries()
        for index, entry in enumerate(entries[self.known :], self.known):
            posting = entry.postings[0]
            held = {p for p, v in self.volumes.items() if LISTING.accepts(v, self.prices[p])}
            self.volumes[posting.pair] = self.volumes.get(posting.pair, 0) + posting.volume
            if entry.kind == "buy":
                self.check_buy(entry, entries[:index], held)

    def check_buy(self, entry, earlier, held):
        policy, (posting,) = self.policy, entry.postings
        values = {pair: volume * self.prices[pair] for pair, volume in self.volumes.items()}
        today = [e for e in (*earlier, entry) if e.kind == "buy" and e.time > entry.time - DAY]
        for key, used in {
            "max_trade_pct": -posting.cash,
            "max_position_pct": values[posting.pair],
            "max_exposure_pct": sum(values.values()),
            "max_daily_spend_pct": -sum(e.postings[0].cash for e in today),
        }.items():
            assert key not in policy or used <= self.equity * policy[key] / 100 + SLACK, key
        fees = sum(e.fee for e in (*earlier, entry))
        assert fees <= self.equity * policy.get("max_monthly_fees_pct", 100) / 100 + SLACK
        assert not self.tripped
        assert len(held | {posting.pair}) <= max(policy.get("max_open_positions", 3), len(held))
        assert not (policy.get("one_position_per_coin") and posting.pair in held)
        if "cooldown" in policy:
            sales = [e for e in earlier if e.kind == "sell" and e.postings[0].pair == posting.pair]
            # One sleeve may sell while another's earlier buy still waits.
            assert not any(100 < entry.time - sale.time < 2 * HOUR for sale in sales)


@settings(max_examples=120)
@given(POLICIES, st.lists(STEPS, min_size=3, max_size=8), st.booleans())
def test_no_answers_pass_a_limit_and_no_limit_blocks_a_sale(policy, steps, waiting):
    async def run():
        style = "maker_then_market" if waiting else "market"
        replay = await Replay(1, waiting).open(policy, SLEEVES, orders=style)
        auditor = Auditor(replay, policy)
        for moves, answers in steps:
            closes = (
                round(float(replay.tape.next_price(pair)) * move, 2)
                for pair, move in zip(PAIRS, moves, strict=True)
            )
            replay.tape.advance({p: [c] * 4 for p, c in zip(PAIRS, closes, strict=True)})
            await replay.portfolio.watch()
            auditor.before()
            replay.decider.next.update(zip(SLEEVES, answers, strict=True))
            await replay.portfolio.cycle(force=True)
            auditor.after()
            for sleeve in SLEEVES:
                stops = [s for s in replay.portfolio.stops.of(replay.brain) if s.sleeve == sleeve]
                for pair in PAIRS:
                    covered = sum(stop.volume for stop in stops if stop.pair == pair)
                    assert covered <= replay.brain.books[sleeve].volume(pair)
        sales = [row for row in replay.rows if row.side == "sell"]
        assert {row.cause for row in sales} <= {None, "nothing_to_sell", "below_minimum"}
        for sleeve in SLEEVES:
            await replay.ask(*map(sell, PAIRS), sleeve=sleeve)
            for pair, holding in replay.brain.books[sleeve].holdings.items():
                assert not LISTING.accepts(holding.volume, auditor.prices[pair] - LISTING.tick)

    asyncio.run(run())


async def test_a_limit_is_not_guessed_while_a_coin_that_is_held_has_no_price(tmp_path):
    database = await Database.open(tmp_path / "books.db")
    replay = await Replay().open("max_exposure_pct: 60", journal=database)
    await replay.ask(buy(BTC, 0.5))
    del replay.tape.bars[BTC]
    await replay.open("max_exposure_pct: 60", journal=database)

    rows = await replay.ask(buy(ETH), sell(BTC))

    assert endings(rows) == [("failed", "no_prices")] * 2
    await database.close()
