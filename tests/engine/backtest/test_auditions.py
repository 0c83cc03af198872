"""The ranking test on past days, without Home Assistant."""

import asyncio
from dataclasses import replace
import json
from random import Random
import re
from types import SimpleNamespace

import pytest

from custom_components.magpie.engine.lab.audition.command import main
from custom_components.magpie.engine.lab.audition.panel import (
    FEWEST_DAYS,
    WARM_UP,
    Panel,
    fetch_panel,
)
from custom_components.magpie.engine.lab.audition.run import AuditionPlan, AuditionRun
from custom_components.magpie.engine.lab.backtest.command_line import strategy_named
from custom_components.magpie.engine.lab.caps import Cap
from custom_components.magpie.engine.model.candles import Candle
from custom_components.magpie.engine.model.errors import RefusalError
from custom_components.magpie.engine.model.llm import Answer, Attempt, ModelSpec
from custom_components.magpie.engine.model.market import KRAKEN_ENTRY_FEES
from custom_components.magpie.engine.model.outcomes import Cause
from custom_components.magpie.engine.model.time import DAY

COINS = ("BTC", "ETH", "SOL", "XRP", "ADA", "DOGE")
START = 19_000 * DAY
OWN_PROMPT = {"instructions": "Favour calm coins.", "timeframes": ["4h", "1d"], "candles": 5}


def market(days=150, coins=COINS, seed=1):
    dice, candles = Random(seed), {}
    for coin in coins:
        close, rows = dice.uniform(1, 50_000), []
        for day in range(days):
            opened, close = close, close * dice.lognormvariate(0, 0.03)
            high, low = 1.01 * max(opened, close), 0.99 * min(opened, close)
            rows.append(Candle(START + day * DAY, opened, high, low, close, dice.uniform(1, 9)))
        candles[f"{coin}/EUR"] = rows
    return candles


def plan_of(candles, options=None, **fields):
    strategy = strategy_named("magpie")
    if options:
        strategy = replace(strategy, options={**strategy.options, **options})
    return AuditionPlan(Panel(candles, KRAKEN_ENTRY_FEES), strategy, **fields)


@pytest.fixture(params=["usual", "owner's"])
def prompt(request, tmp_path):
    if request.param == "usual":
        return None
    (file := tmp_path / "own.yaml").write_text(
        json.dumps({"decider": {"type": "llm", **OWN_PROMPT}})
    )
    return strategy_named(str(file)).options


def guess(question):
    coins = re.search(r"Rank these \d+ coins: (.*)\.", question.user)[1].split(", ")
    return said(json.dumps({"ranking": Random(question.user).sample(coins, len(coins))}))


def said(text):
    return Answer((Attempt(0, 0, "home", "m", "", "", text),), text)


async def audition(plan, cache, send, parallel=8, label="m"):
    model = SimpleNamespace(
        label=label,
        spec=ModelSpec("home", "openai_compatible", "", None, 100),
        connection=SimpleNamespace(access=SimpleNamespace(calls_at_once=parallel)),
    )
    return await AuditionRun(plan, model, cache, send).complete()


def test_no_question_holds_anything_from_after_its_day(prompt):
    candles, other = market(), market(seed=2)
    plan = plan_of(candles, prompt)

    for day in plan.days[:8]:
        known = (day - START) // DAY

        def spliced(at):
            return plan_of({p: candles[p][:at] + other[p][at:] for p in candles}, prompt)

        assert spliced(known).question(day) == plan.question(day)
        # The day's own close is in it.
        assert spliced(known - 1).question(day) != plan.question(day)


def test_no_question_names_its_day_or_a_coin(prompt):
    plan = plan_of(candles := market(), prompt)
    # Other names, years later, at other prices and volumes. Powers of two scale exactly.
    later = 1_234 * DAY
    disguised = {
        f"Q{pair[:-4]}/GBP": [
            Candle(time + later, *(price * 4**n for price in prices), volume * 8**n)
            for time, *prices, volume in rows
        ]
        for n, (pair, rows) in enumerate(candles.items(), 1)
    }
    other = plan_of(disguised, prompt)

    def lines(question):
        return sorted(re.sub(r"COIN\d+", "", question.system + question.user).splitlines())

    for day in plan.days[:8]:
        question, _ = plan.question(day)
        assert lines(question) == lines(other.question(day + later)[0])
        assert not re.search("|".join((*COINS, "EUR")), repr(question))
    firsts = {plan.question(day)[1]["COIN1/USD"] for day in plan.days[:30]}
    assert firsts == candles.keys()


def test_the_owners_prompt_is_the_one_auditioned(tmp_path):
    decider = {"type": "llm", "effort": "high", **OWN_PROMPT}
    (file := tmp_path / "own.yaml").write_text(json.dumps({"decider": decider}))
    usual, own = plan_of(market()), plan_of(market(), strategy_named(str(file)).options)

    (plain, _), (question, _) = (plan.question(usual.days[0]) for plan in (usual, own))

    assert "Favour calm coins." in question.system + question.user
    assert (question.effort, question.schema["properties"]["ranking"]["maxItems"]) == ("high", 6)
    shown = [re.search(r"COIN1 every 1d: (.*) \|", q.user)[1].split() for q in (question, plain)]
    assert shown[0] == shown[1][-5:] != shown[1]


def test_a_ranking_is_scored_on_the_day_after_its_question():
    panel = Panel(candles := market(), KRAKEN_ENTRY_FEES)
    day = panel.days[0]
    moves = {p: c.close / c.open - 1 for p in candles for c in candles[p] if c.time == day}
    best = sorted(moves, key=moves.get, reverse=True)

    top, bottom = (sum(map(moves.get, third)) / 2 for third in (best[:2], best[-2:]))
    assert panel.score(day, best) == pytest.approx((top - bottom) / 2)


@pytest.mark.parametrize(
    ("candles", "key", "found", "needed"),
    [
        (market(coins=COINS[:5]), "audition_few_coins", "5", "6"),
        (market(WARM_UP + FEWEST_DAYS), "audition_few_days", "19", "20"),
    ],
)
def test_too_little_is_refused_with_the_number_needed(candles, key, found, needed):
    with pytest.raises(RefusalError) as refusal:
        Panel(candles, KRAKEN_ENTRY_FEES)

    words = refusal.value.placeholders
    assert (refusal.value.key, words["found"], words["needed"]) == (key, found, needed)


@pytest.mark.parametrize("refusals", [0, 1])
async def test_one_reply_shows_that_an_alias_has_not_moved(tmp_path, monkeypatch, refusals):
    asked, filtered = [], []

    async def send(model, question, wait):
        asked.append(question)
        await asyncio.sleep(0)
        return filtered.pop() if filtered else guess(question)

    async def days_later(days):
        now = SimpleNamespace(time=lambda: START + days * DAY)
        monkeypatch.setattr("custom_components.magpie.engine.lab.backtest.answers.time", now)
        asked.clear()
        await audition(plan_of(market(), every_day=True), tmp_path / "a.db", send, label="m-latest")
        return len(asked)

    assert await days_later(0) > 50
    filtered += [Answer((), cause=Cause.REFUSED)] * refusals
    assert await days_later(2) == 1 + refusals
    assert await days_later(2.5) <= refusals


@pytest.mark.parametrize("cap", [Cap(), Cap(max_calls=25)])
async def test_the_order_of_the_answers_changes_nothing(tmp_path, cap):
    plan, dice = plan_of(market(), cap=cap), Random(3)
    under_way, most = set(), 0

    async def jumbled(model, question, wait):
        nonlocal most
        under_way.add(question.user)
        most = max(most, len(under_way))
        for _ in range(dice.randrange(60)):
            await asyncio.sleep(0)
        under_way.remove(question.user)
        return guess(question)

    in_turn = await audition(plan, tmp_path / "a.db", jumbled, parallel=1)
    at_once = await audition(plan, tmp_path / "b.db", jumbled)

    assert (at_once.edge, at_once.status, most) == (in_turn.edge, in_turn.status, 8)
    assert (at_once.status, at_once.edge.asked) == (
        ("stopped", 25) if cap.max_calls else ("done", 59)
    )


async def test_a_rate_limit_is_waited_out_however_long_it_lasts(tmp_path):
    plan, now = plan_of(market(115)), 0

    async def free_tier(model, question, wait):
        nonlocal now
        now += wait
        await asyncio.sleep(0)
        if now < DAY:
            return Answer((), cause=Cause.RATE_LIMITED, message="Quota used up.")
        return guess(question)

    result = await audition(plan, tmp_path / "a.db", free_tier)

    assert (result.status, result.edge.asked, result.edge.answered) == ("done", 24, 24)


async def test_a_reply_that_is_no_ranking_is_never_a_score(tmp_path):
    async def repeats_a_coin(model, question, wait):
        return said(json.dumps({"ranking": ["COIN1"] * 6}))

    result = await audition(plan_of(market()), tmp_path / "a.db", repeats_a_coin)

    # It stops once 80% can no longer be answered.
    assert (result.edge.asked, result.edge.answered, result.edge.edge_pct) == (12, 0, None)
    assert "exactly once" in result.message


@pytest.mark.parametrize("cause", [None, Cause.TRUNCATED])
async def test_an_unusable_answer_stands_after_a_restart_but_not_in_a_new_audition(tmp_path, cause):
    async def rambles(model, question, wait):
        return replace(said("Well"), cause=cause, message="Cut off.")

    async def guesses(model, question, wait):
        return guess(question)

    async def sit(run_id, send):
        return await audition(plan_of(market(), run_id=run_id), tmp_path / "a.db", send, 1)

    first, carried_on = await sit("one", rambles), await sit("one", guesses)
    new = await sit("two", guesses)

    assert (carried_on.edge, carried_on.message, carried_on.calls) == (first.edge, first.message, 0)
    assert new.edge.answered == new.calls > 0


@pytest.mark.parametrize(("max_calls", "promises"), [(5, True), (None, False)])
async def test_only_an_audition_with_days_left_promises_more(tmp_path, max_calls, promises):
    async def guesses(model, question, wait):
        return guess(question)

    plan = plan_of(market(WARM_UP + FEWEST_DAYS + 1), cap=Cap(None, max_calls))
    edge = (await audition(plan, tmp_path / "a.db", guesses)).edge

    assert (edge.pays_fees, bool(edge.more_if_none)) == ("undecided", promises)


def test_the_script_tests_a_control_on_every_day(tmp_path, capsys):
    files = []
    for number, coin in enumerate(COINS):
        # Each coin keeps its own pace, so momentum is right every day.
        closes = (100 * (1 + number / 100) ** day for day in range(200))
        rows = (f"{START + day * DAY},{c},{c},{c},{c},1" for day, c in enumerate(closes))
        (file := tmp_path / f"{coin}.csv").write_text("\n".join([",".join(Candle._fields), *rows]))
        files.append(f"{coin}={file}")

    def run(*flags):
        status = main(["--rule", "momentum", "--json", *flags], None)
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out)

    whole, early = run("--all", "--candles", *files), run("--candles", *files)

    assert (whole["asked"], whole["edge_pct"], whole["pays_fees"]) == (109, 2, "yes")
    assert (early["asked"] < 20, early["pays_fees"]) == (True, "yes")
    assert "at least 6 coins" in run("--candles", *files[:5])


@pytest.mark.parametrize(("old", "taken"), [(7, "ABCDEFG"), (4, "ABCDGH")])
async def test_a_new_coin_is_passed_over_unless_the_panel_needs_it(old, taken):
    ages = {f"{coin}/EUR": 720 if n < old else 100 + n for n, coin in enumerate("ABCDEFGH")}

    class Venue:
        async def listings(self):
            return dict.fromkeys(ages, SimpleNamespace(trading=True))

        async def quotes(self, pairs):
            return dict.fromkeys(pairs, SimpleNamespace(day_volume=1, mid=1))

        async def candles(self, pair, size, since):
            return [None] * ages[pair]

    panel = await fetch_panel([Venue()], START, lambda: asyncio.sleep(0))

    assert sorted(panel) == [f"{coin}/EUR" for coin in taken]
