"""Verdicts, grades and the leaderboard, from portfolios that really ran."""

from dataclasses import replace
from decimal import Decimal

from aiohttp import web
import pytest

from custom_components.magpie.engine.adapters.sqlite.reads import valuation_at
from custom_components.magpie.engine.analytics.evidence import Evidence
from custom_components.magpie.engine.model.decisions import Fault
from custom_components.magpie.engine.model.llm import Attempt
from custom_components.magpie.engine.model.outcomes import Cause
from custom_components.magpie.engine.model.records import Transcript
from custom_components.magpie.engine.model.time import DAY, HOUR, MINUTE, iso
from custom_components.magpie.engine.trading.promotions import Promoted
from tests.engine.workbench import ONE_SLEEVE, START
from tests.standins.models import answer

BTC = "BTC/EUR"
RANDOM = ONE_SLEEVE + "decider: {type: random}\n"
DCA = ONE_SLEEVE + "decider: {type: dca}\n"


def call(side, confidence):
    return answer(side, BTC, 0.2 if side == "buy" else 0.5, confidence)


async def price(race, time):
    (candle, *_) = await race.portfolio.market.prices.candles(BTC, HOUR, int(time) - HOUR)
    return candle.close


async def test_the_evidence_takes_a_step_every_six_hours_from_weights_known_before(race):
    await race.open(RANDOM)
    await race.run(3 * DAY, watch_every=HOUR)
    read, expected = race.workbench.database.read, Evidence()
    for step in range(12):
        then, later = [await read(valuation_at, START + 6 * HOUR * n) for n in (step, step + 1)]
        returns = {pair: float(later.mids[pair] / mid - 1) for pair, mid in then.mids.items()}
        expected.step(then.standings["brain"].weights, returns)
    evidence = (await race.card())["evidence"]
    assert evidence["steps"] == 12
    assert evidence["value"] == pytest.approx(expected.value, rel=1e-4)
    assert evidence["value"] != 1


async def test_a_restart_between_two_saves_loses_and_repeats_nothing(race):
    await race.open(RANDOM, arms={"dca": DCA})
    await race.run(8 * DAY)
    await race.run(5 * HOUR + MINUTE, watch_every=HOUR)
    before = race.board(), await race.card()
    assert before[1]["grades"]["count"]
    assert before[1]["round_trips"]["count"]
    await race.open(RANDOM, arms={"dca": DCA})
    assert (race.board(), await race.card()) == before


@pytest.mark.parametrize(
    ("strategy", "anew"),
    [
        (ONE_SLEEVE + "name: Renamed", False),
        ("sleeves: [{name: all, every: 6h, horizon: 3d, mandate: Be bold.}]", True),
        (RANDOM, True),
        (ONE_SLEEVE + "risk: {max_trade_pct: 10}", True),
    ],
)
async def test_changing_a_trader_starts_a_new_record(race, strategy, anew):
    await race.open()
    await race.run(DAY)
    await race.open(strategy)
    evidence = (await race.card())["evidence"]
    expected = (0, iso(START + DAY), 60) if anew else (4, iso(START), 40)
    assert (evidence["steps"], evidence["since"], evidence["skill_at"]) == expected


async def test_a_new_model_starts_a_record_and_a_missing_provider_does_not(race):
    await race.open()
    await race.run(DAY)
    brain = race.portfolio.brain.config
    fault = Fault("fast", Cause.NO_PROVIDER, "Gone.")
    await race.open(configs=[replace(brain, models=None, fault=fault)])
    await race.open()
    assert (await race.card())["evidence"]["steps"] == 4

    race.clock.time += MINUTE
    models = replace(brain.models, fast=brain.models.named("newer"))
    await race.open(configs=[replace(brain, models=models)])
    assert (await race.card())["evidence"]["steps"] == 0
    assert (race.row()["model"], race.row()["since"]) == ("newer", iso(race.clock.time))
    assert race.row("hodler")["return_pct"] == 0


async def test_calls_are_graded_at_the_horizon_and_overlapping_ones_do_not_count(race):
    race.models.script += [
        call("buy", 0.95),
        call("buy", 0.75),
        *[answer()] * 11,
        call("sell", 0.6),
    ]
    await race.open()
    await race.run(3 * DAY - HOUR)
    assert (await race.card())["grades"]["hit_rate_pct"] is None

    await race.run(5 * DAY)
    first, _, last = await race.workbench.diary(outcome="traded")
    rose = await price(race, first.time + 3 * DAY) > first.price
    fell = await price(race, last.time + 3 * DAY) < last.price
    grades = (await race.card())["grades"]
    assert (grades["count"], grades["hits"], grades["overlapping"]) == (2, rose + fell, 1)
    assert grades["brier"] == pytest.approx(((0.95 - rose) ** 2 + (0.6 - fell) ** 2) / 2, abs=1e-4)
    assert [one["counted"] for one in grades["recent"]] == [True, False, True]
    sells, buys = grades["bands"]
    assert (sells["low"], sells["hits"], buys["low"], buys["hits"]) == (0.6, fell, 0.9, rose)
    # The slot at 12:00 comes too soon after the first, at 07:00, to be sampled.
    slots = [START, *range(int(START) + 11 * HOUR, int(race.clock.time) - 3 * DAY + 1, 6 * HOUR)]
    rises = [await price(race, slot + 3 * DAY) > await price(race, slot) for slot in slots]
    assert buys["base_rate_pct"] == pytest.approx(100 * sum(rises) / len(rises), abs=1e-3)
    assert sells["base_rate_pct"] == pytest.approx(100 - buys["base_rate_pct"], abs=1e-3)


async def test_a_call_waits_for_the_archive_and_is_given_up_if_that_lacks_its_coin(race):
    race.models.script.append(call("buy", 0.7))
    await race.open()
    await race.portfolio.cycle()
    race.clock.time += 5 * DAY
    await race.performance.update()
    grades = (await race.card())["grades"]
    assert (grades["count"], grades["ungraded"]) == (0, 0)
    race.portfolio.market.track(["ETH/EUR"], ())
    await race.portfolio.market.archive()
    await race.performance.update()
    grades = (await race.card())["grades"]
    assert (grades["count"], grades["ungraded"]) == (0, 1)


async def test_a_late_joiner_is_provisional_and_compared_over_its_own_days(race):
    await race.open(RANDOM)
    await race.run(4 * DAY)
    race.clock.time += 10 * MINUTE
    await race.open(RANDOM, arms={"late": DCA})
    joined = race.clock.time
    at_join = {key: race.row(key)["total_return_pct"] for key in ("brain", "hodler")}
    assert race.row()["return_pct"] == at_join["brain"] != 0
    assert race.board()["leader"]

    await race.portfolio.funding.top_up(Decimal(500))
    await race.run(2 * DAY)
    board, brain, late = race.board(), race.row(), race.row("late")
    assert (board["since"], late["since"]) == (iso(START), iso(joined))
    assert late["return_pct"] == late["total_return_pct"]
    for key, gap in (("brain", "vs_brain_pct"), ("hodler", "vs_hodl_pct")):
        since_join = 100 * ((100 + race.row(key)["return_pct"]) / (100 + at_join[key]) - 1)
        assert late[gap] == pytest.approx(late["return_pct"] - since_join, abs=1e-3)
    ranks = [(row["rank"], row["provisional"]) for row in board["rows"]]
    assert ranks == [(1, False), (2, False), (None, True)]
    assert board["leader"] == board["rows"][0]["name"]

    await race.open(RANDOM)
    retired = race.board()["rows"][-1]
    assert (retired["status"], retired["rank"], retired["model"]) == ("retired", None, "dca")
    assert (retired["return_pct"], retired["trades"]) == (late["return_pct"], late["trades"])
    assert race.board()["since"] == iso(START)
    assert race.row()["return_pct"] == brain["total_return_pct"]
    assert (await race.card())["evidence"]["skill_at"] == 60


async def test_a_slot_counts_once_and_only_if_the_trader_was_asked(race):
    race.models.script += [web.Response(status=429), answer(), "babble"]
    await race.open()
    await race.run(6 * HOUR)
    assert race.row()["answered_pct"] == 50
    await race.portfolio.halt.engage()
    await race.run(DAY)
    assert race.row()["answered_pct"] == 50


@pytest.mark.parametrize(
    ("rate", "calls", "expected"),
    [
        ("1", [("3", None), (None, Cause.BAD_KEY)], (-1, "3", False)),
        ("1", [("3", None), (None, Cause.TIMEOUT)], (-1, "3", True)),
        ("0.9", [("3", None)], (-0.9, "2.7", True)),
        ("0.9", [], (0, "0", False)),
        ("0.9", [("3", None), (None, None)], (None, None, False)),
        ("0.9", [(None, Cause.TIMEOUT)], (None, None, False)),
        (None, [("3", None)], (None, None, False)),
    ],
)
async def test_ai_cost_comes_off_the_return(race, rate, calls, expected):
    await race.open()
    race.portfolio.market.dollar_rate = rate and Decimal(rate)
    attempts = [
        Attempt(int(START), 1, "provider", "fast", "", "", "", cause, cost_usd=usd and Decimal(usd))
        for usd, cause in calls
    ]
    await race.portfolio.journal.write(
        Transcript("brain", attempts), Transcript("brain", attempts, purpose="probe")
    )
    await race.performance.update()
    row = race.row()
    assert (row["return_after_ai_pct"], row["ai_cost"], row["ai_cost_estimated"]) == expected


async def test_a_call_made_with_no_money_left_does_not_cost_the_whole_return(race):
    await race.open()
    await race.portfolio.funding.release(Decimal(300))
    race.portfolio.market.dollar_rate = Decimal(1)
    attempt = Attempt(int(START), 1, "provider", "deep", "", "", "", cost_usd=Decimal("0.01"))
    await race.portfolio.journal.write(Transcript("brain", [attempt], purpose="review"))
    await race.performance.update()
    assert (race.row()["return_after_ai_pct"], race.row()["ai_cost"]) == (0, "0.01")


async def test_a_model_that_has_long_been_silent_does_not_lead_with_its_cash(race):
    race.models.script.append(answer())
    race.models.reply = lambda _: web.Response(status=401)
    await race.open()
    await race.run(6 * HOUR)
    assert (race.row()["answered_pct"], bool(race.row()["rank"])) == (50, True)
    await race.run(6 * HOUR)
    assert race.row()["rank"] is None


def joined(race):
    return {trader.id: trader.joined for trader in race.analytics.view.read().traders}


async def test_a_trader_that_joined_while_the_clock_was_ahead_is_dated_anew(race):
    await race.open()
    await race.run(6 * HOUR)
    race.clock.time += 900 * DAY
    await race.open(arms={"rival": ONE_SLEEVE})
    await race.portfolio.cycle()

    race.clock.time = START + DAY
    await race.open(arms={"rival": ONE_SLEEVE})
    race.clock.time += HOUR
    await race.watch()
    await race.run(DAY)
    await race.open(arms={"rival": ONE_SLEEVE})

    assert joined(race) == {"brain": START, "rival": START + DAY + HOUR, "hodler": START}
    assert race.row("rival")["since"] == iso(START + DAY + HOUR)
    assert race.row("rival")["answered_pct"] == 100
    race.clock.time += 31 * DAY
    assert [trader.id for trader in race.reviews.due()] == ["brain", "rival"]


async def test_a_start_with_the_clock_behind_changes_no_date(race):
    await race.open()
    await race.run(6 * HOUR)

    race.clock.time -= 300 * DAY
    await race.open()
    race.clock.time = START + DAY
    await race.watch()

    assert joined(race) == {"brain": START, "hodler": START}
    assert race.board()["since"] == iso(START)


async def test_a_range_gives_the_figures_that_were_counted_as_they_happened(race):
    await race.open(RANDOM)
    await race.run(2 * DAY + 5 * HOUR, watch_every=HOUR)
    race.clock.time += 10 * MINUTE
    changed = RANDOM + "risk: {max_trade_pct: 90}"
    await race.open(changed)
    await race.run(3 * DAY, watch_every=HOUR)
    counted = race.analytics.view.read().leaderboard
    hodler = next(row for row in counted.rows if row.id == "hodler")

    # Without a record that began then, the same period has to be read from the database.
    await race.open(RANDOM)
    traders = race.analytics.view.read().everyone
    board = await race.analytics.leaderboards.over(traders, 3, "hodler")
    assert board.since == counted.since
    read, brain = board.rows
    assert (read.return_pct, read.drawdown_pct) == (hodler.return_pct, hodler.drawdown_pct)
    assert (read.rank, brain.rank, brain.provisional) == (1, None, True)


async def promote(race, arm, *strategies):
    """Restart with the arm as the brain. The strategies are the new brain's and the old one's."""
    await race.portfolio.valuer.record(race.portfolio.market.mids)
    await race.open(strategies[0], arms={arm: strategies[1]}, promoted=Promoted(arms=[arm]))


@pytest.mark.parametrize("sleeve", ["all", "other"])
async def test_a_call_that_awaits_its_grade_at_a_promotion_still_gets_it(race, sleeve):
    rival = RANDOM.replace("all", sleeve)
    race.models.script += [call("buy", 0.95), *[answer()] * 6, call("buy", 0.75)]
    await race.open(arms={"rival": rival})
    await race.run(DAY)
    await promote(race, "rival", rival, ONE_SLEEVE)
    await race.run(DAY)
    await promote(race, "rival", rival, ONE_SLEEVE)
    await race.run(4 * DAY)

    grades = (await race.card("rival"))["grades"]
    recent = [(each["confidence"], each["counted"]) for each in grades["recent"]]
    assert recent == [(0.75, False), (0.95, True)]
    assert (grades["count"], grades["overlapping"]) == (1, 1)
    assert race.performance.records["rival"].pending == []


async def test_a_trader_s_earlier_records_follow_it(race):
    await race.open(arms={"rival": DCA})
    await race.run(DAY)
    await race.open(arms={"rival": RANDOM})
    await race.run(DAY)
    (ended,) = (await race.card("rival"))["earlier_records"]

    await promote(race, "rival", RANDOM, ONE_SLEEVE)

    assert (await race.card())["earlier_records"] == [ended]
    assert (await race.card("rival"))["earlier_records"] == []


async def test_a_range_that_spans_a_promotion_follows_each_trader_to_its_new_books(race):
    async def last(days, trader):
        everyone = race.analytics.view.read().everyone
        board = await race.analytics.leaderboards.over(everyone, days, trader)
        return next(row for row in board.rows if row.id == trader)

    await race.open(DCA, arms={"rival": RANDOM})
    await race.run(5 * DAY, HOUR)
    before = {key: await last(2, key) for key in ("brain", "rival")}
    books = {trader.id: trader for trader in race.analytics.view.read().traders}
    race.clock.time += 1
    await promote(race, "rival", RANDOM, DCA)
    await race.run(2 * DAY, HOUR)

    for was, key in (("brain", "rival"), ("rival", "brain")):
        row = await last(4, key)
        now = next(each for each in race.analytics.view.read().traders if each.id == key)
        growth = (100 + now.return_pct) / (100 + books[key].return_pct)
        assert row.since == before[was].since
        assert 100 + row.return_pct == pytest.approx((100 + before[was].return_pct) * growth, 1e-5)
        assert row.trades == before[was].trades + now.trades - books[key].trades
        assert row.fees == before[was].fees + now.fees - books[key].fees
    assert before["brain"].return_pct != before["rival"].return_pct


async def test_returns_that_are_shown_alike_share_a_rank(race):
    await race.open(ONE_SLEEVE, arms={"rival": ONE_SLEEVE})
    race.performance.records["rival"].windows[int(START)].base = 1.00001

    assert race.row("rival")["return_pct"] != race.row()["return_pct"]
    assert race.row("rival")["rank"] == race.row()["rank"] is not None
