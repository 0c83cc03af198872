"""Backtests that ask a model: the estimate, the cap, the cache and the mask."""

from decimal import Decimal
import re
from types import SimpleNamespace

from aiohttp import web
import pytest

from custom_components.magpie.engine.adapters.llm.pricing import PriceTable
from custom_components.magpie.engine.adapters.llm.providers import Access
from custom_components.magpie.engine.adapters.llm.registry import ProviderRegistry, Transports
from custom_components.magpie.engine.lab.backtest.grid import Grid
from custom_components.magpie.engine.lab.backtest.past_runs import new_run_id, past_runs
from custom_components.magpie.engine.lab.backtest.run import Run, with_cached
from custom_components.magpie.engine.lab.backtest.sweep import run_of
from custom_components.magpie.engine.lab.caps import Cap
from custom_components.magpie.engine.model.errors import RefusalError
from custom_components.magpie.engine.model.records import Note
from custom_components.magpie.engine.model.time import DAY, HOUR
from tests.standins.models import answer, chat_reply

from .support import FIRST, fitting_answer, rule, walk

START = FIRST + 30 * DAY
CANDLES = {"BTC/EUR": walk(32 * 24), "ETH/EUR": walk(32 * 24, 2, 2_000)}
LLM = rule("{type: llm}", "6h", "feeds: [coindesk]\n")
PLENTY = Cap(Decimal(5), 100)
NEWS = [Note("feed", "coindesk", START - HOUR, [[START - HOUR, "Exchange collapses", "BTC"]])]


@pytest.fixture
def models(stand_ins, session, clock):
    access = Access("openai_compatible", "", f"{stand_ins.url}/v1")
    prices = PriceTable("openai_compatible@priced 100 100\nopenai_compatible@free 0 0")
    board = ProviderRegistry([access], Transports(session), clock, prices)
    return lambda name="priced": board.models("openai_compatible", name)


@pytest.fixture
def run(lab, models):
    async def with_model(strategy=LLM, model="priced", **job):
        job = {"cap": PLENTY, "start": START, **job}
        return await lab.run(strategy, CANDLES, models=models(model), **job)

    return with_model


def buy_first(asked):
    schema = asked.body["response_format"]["json_schema"]["schema"]
    pair = schema["properties"]["orders"]["items"]["properties"]["pair"]["enum"][0]
    return answer("buy", pair, 0.2, reason="=It rises.")


async def test_the_estimate_counts_every_slot(lab, models, run, stand_ins):
    estimate = lab.plan("name: Test", CANDLES, models=models(), start=START).estimate()

    await run("name: Test\nskim: 0")

    # Eight for swing, three for fortnight and one each for quarter and the vault, which is empty.
    assert (estimate["calls"], estimate["usd"], estimate["needs"]) == (13, "2.7346", ["max_cost"])
    assert len(stand_ins.models.asked) == 12


@pytest.mark.parametrize(
    ("model", "cap", "key"),
    [
        ("priced", Cap(max_calls=5), "backtest_max_cost"),
        ("own", Cap(Decimal(1)), "backtest_max_calls"),
    ],
)
async def test_a_cap_that_can_bind_is_required(run, stand_ins, model, cap, key):
    with pytest.raises(RefusalError, match=key):
        await run(model=model, cap=cap)

    assert not stand_ins.models.asked


async def test_a_free_model_needs_no_cap_and_may_cost_nothing(lab, models):
    plan = lab.plan(LLM, CANDLES, models=models("free"), start=START)

    result = await (run := run_of(plan, lab.folder / "run", lab.folder / "answers.db")).complete()

    assert (plan.estimate()["needs"], run.plan.job.cap) == ([], Cap(Decimal(0)))
    assert (result["status"], result["spending"]["calls"]) == ("done", 8)


async def test_a_masked_rival_does_not_hide_a_sweeps_coins(lab, models):
    text = rule("{type: ema, timeframe: 1h, span: 3}", more="pairs: [ETH]")
    job = {"grid": Grid.of(lab.strategy(text), {"decider.span": "3,5"}), "start": START}
    plan = lab.plan(text, CANDLES, models=models(), arms={"Model": LLM}, cap=PLENTY, **job)

    result = await run_of(plan, lab.folder / "run", lab.folder / "answers.db").complete()

    assert result["variants"][result["sweep"]["winner"]]["buys"] == result["traders"][0]["buys"] > 0


async def test_a_run_stops_under_its_cap_and_resumes_for_free(lab, run, stand_ins):
    stand_ins.models.reply = buy_first

    stopped = await run(cap=Cap(Decimal("0.85")))
    paid, last = len(stand_ins.models.asked), lab.signals()[-1]
    resumed = await run()
    again = await run(cap=Cap(Decimal(0)))

    assert (stopped["status"], last["outcome"]) == ("stopped", "failed")
    assert last["cause"] == "cap_reached"
    assert 0 < paid < 8
    assert 0 < Decimal(stopped["spending"]["usd"]) <= Decimal("0.85")
    assert (resumed["spending"]["cached"], resumed["spending"]["calls"]) == (paid, 8 - paid)
    assert (again["status"], again["spending"]) == ("done", {"calls": 0, "cached": 8, "usd": "0"})
    assert again["traders"] == resumed["traders"]
    assert len(stand_ins.models.asked) == 8


async def test_an_alias_is_not_given_the_answers_of_its_last_model(run, stand_ins, monkeypatch):
    async def days_later(days, served, reply):
        now = SimpleNamespace(time=lambda: START + days * DAY)
        monkeypatch.setattr("custom_components.magpie.engine.lab.backtest.answers.time", now)
        stand_ins.models.reply = lambda asked: web.json_response(chat_reply(reply(asked), served))
        result = await run(model="flash-latest")
        return result["spending"]["calls"], result["traders"][0]["buys"]

    assert await days_later(0, "flash-1", buy_first) == (8, 8)
    assert await days_later(0.5, "flash-1", buy_first) == (0, 8)
    assert await days_later(2, "flash-1", lambda _: answer()) == (1, 8)
    assert await days_later(4, "flash-2", lambda _: answer()) == (8, 0)


async def test_the_estimate_counts_cached_answers_as_free(lab, models, run, stand_ins):
    stand_ins.models.reply = buy_first
    cache = lab.folder / "answers.db"

    async def planned(**job):
        plan = await with_cached(lab.plan(LLM, CANDLES, models=models(), start=START, **job), cache)
        return plan, [plan.estimate()[key] for key in ("calls", "cached", "needs")]

    await run(cap=Cap(Decimal(5), 3))
    assert (await planned())[1] == [5, 3, ["max_cost"]]
    await run()
    assert (await planned(mask=False))[1] == [8, 0, ["max_cost"]]
    free, figures = await planned()
    assert figures == [0, 8, []]

    # It has no cap, so it may spend nothing when the answers are gone after all.
    result = await Run(free, lab.folder / "late", lab.folder / "empty.db").complete()
    assert (result["status"], result["models"]) == ("stopped", [models().fast.label])
    assert len(stand_ins.models.asked) == 8


async def test_progress_says_when_an_outage_is_being_waited_out(lab, models, stand_ins):
    outages = []

    async def send(model, question, wait):
        outages.append(run.progress()["outage"])
        return await model.ask(question)

    stand_ins.models.script.append(web.json_response({"error": "Overloaded"}, status=429))
    run = lab.prepare(LLM, CANDLES, models=models(), start=START, cap=PLENTY, send=[send])
    await run.complete()

    assert [bool(each) for each in outages[:3]] == [False, True, False]
    assert "Overloaded" in outages[1]


@pytest.mark.parametrize(("unusable", "flagged"), [(4, False), (5, True)])
async def test_a_run_that_mostly_failed_is_listed_so(lab, run, stand_ins, unusable, flagged):
    stand_ins.models.script.extend(["No idea."] * unusable)
    await run()
    lab.out.rename(lab.folder / new_run_id())

    (listed,) = past_runs(lab.folder)

    assert (listed["failed"], listed["mostly_failed"]) == (unusable, flagged)


async def test_another_model_is_asked_afresh_and_its_unknown_cost_is_not_zero(run):
    await run()

    result = await run(model="own", cap=Cap(max_calls=3))

    assert result["spending"] == {"calls": 3, "cached": 0, "usd": None}
    assert result["message"] == "The cap of 3 calls has been reached."


async def test_the_mask_hides_names_dates_prices_and_headlines(lab, run, stand_ins):
    stand_ins.models.reply = buy_first
    strategy = LLM.replace("horizon:", "mandate: Prefer bitcoin to ETH, horizon:") + "pairs: [BTC]"

    result = await run(strategy, feed_notes=NEWS)

    sent = [str(asked.body) for asked in stand_ins.models.asked]
    assert not any(re.search(r"(?i)\b(btc|eth|bitcoin|2024|collapses)\b", body) for body in sent)
    assert all(part in sent[0] for part in ("day 1 00:00", "COIN1/EUR 100.000", "COIN1 to COIN2"))
    assert result["masking"] == "masked"
    assert "Test goes without the feeds coindesk." in result["warnings"]
    bought, real = lab.signals()[0], CANDLES["BTC/EUR"][30 * 24].open
    assert (bought["pair"], bought["reason"]) == ("BTC/EUR", "'=It rises.")
    assert float(bought["price"]) == pytest.approx(real)
    assert float(bought["volume"]) == pytest.approx(200 / real, rel=1e-5)


async def test_an_unmasked_run_is_contaminated_and_earns_the_same(lab, run, stand_ins):
    stand_ins.models.reply = buy_first
    masked = await run()
    stand_ins.models.asked.clear()

    bare = await run(mask=False, feed_notes=NEWS)

    prompt = stand_ins.models.asked[0].user
    assert all(part in prompt for part in ("2024-04-03", "BTC/EUR", "Exchange collapses"))
    assert bare["masking"] == "contaminated"
    assert "Contaminated" in (lab.out / "report.html").read_text()
    returns = [result["traders"][0]["return_pct"] for result in (masked, bare)]
    assert returns[0] == pytest.approx(returns[1], abs=1e-3)


async def test_a_rate_limit_is_waited_out_and_nonsense_is_a_failure(lab, run, stand_ins):
    waits = []

    async def send(model, question, wait):
        waits.append(wait)
        return await model.ask(question)

    limited = web.json_response({}, status=429, headers={"Retry-After": "9"})
    stand_ins.models.script.extend([limited, answer(), "No idea."])

    result = await run(send=[send])

    assert (result["status"], waits[:3]) == ("done", [0, 9, 0])
    assert [row["cause"] for row in lab.signals()[:3]] == ["", "malformed", ""]


async def test_a_refused_key_stops_the_run_and_is_not_cached(run, stand_ins):
    stand_ins.models.script.append(web.json_response({"error": "No such key"}, status=401))

    stopped, again = await run(), await run()

    assert (stopped["status"], stopped["traders"][0]["causes"]) == ("stopped", {"bad_key": 1})
    assert again["traders"][0]["outcomes"]["held"] == 8


async def test_a_damaged_cache_stops_the_run_before_anything_is_spent(lab, run, stand_ins):
    (lab.folder / "answers.db").write_text("Not a database. " * 100)

    result = await run()

    assert result["message"].startswith("The cache of answers cannot be used")
    assert not stand_ins.models.asked


def test_a_model_makes_do_with_daily_candles_and_says_so(lab, models):
    strategy, candles = rule("{type: llm}", "day", "feeds: []"), walk(9, interval=DAY)

    assert lab.plan(strategy, candles, interval=DAY, models=models()).warnings() == [
        "Test goes without its 4h candles: the data is in 1d.",
        "Test has only 1.0 days of history for its long averages.",
    ]


async def test_a_run_without_one_usable_answer_has_no_return(lab, run, stand_ins):
    stand_ins.models.reply = "No idea."

    result = await run()

    lab.out.rename(lab.folder / new_run_id())
    (listed,) = past_runs(lab.folder)
    assert (listed["return_pct"], result["traders"][0]["return_pct"]) == (None, None)
    assert (listed["status"], listed["failed"]) == ("failed", 8)
    assert listed["hodler_return_pct"]


@pytest.mark.parametrize("reply", ["No idea.", answer("buy", "COIN1/EUR", 7)])
async def test_an_unusable_answer_is_asked_again_by_the_next_run(run, stand_ins, reply):
    stand_ins.models.script.append(reply)

    first, again = await run(), await run()

    assert first["traders"][0]["causes"] == {"malformed": 1}
    assert again["traders"][0]["outcomes"]["held"] == 8


async def test_no_answer_is_long_enough_to_pass_the_cap(run, stand_ins):
    choice = {"message": {"content": answer()}, "finish_reason": "stop"}
    body = {"choices": [choice], "usage": {"prompt_tokens": 500, "completion_tokens": 4_000}}
    stand_ins.models.reply = lambda _: web.json_response(body)

    result = await run(cap=Cap(Decimal("0.4")))

    assert Decimal(result["spending"]["usd"]) <= Decimal("0.4")


COUNCIL = rule("{type: council}", "12h")


def readings(*times):
    feeds = ("funding", "macro")
    return [Note("feed", feed, time, {}) for feed in feeds for time in times]


@pytest.mark.parametrize(
    "job",
    [{}, {"mask": False}, {"mask": False, "feed_notes": readings(START - 400 * DAY)}],
    ids=["masked", "none stored", "stored at another time"],
)
async def test_agents_without_their_feeds_abstain_and_the_rest_trade(run, stand_ins, job):
    stand_ins.models.reply = lambda _: (
        '{"action": "buy", "confidence": 0.9, "veto": false, "reason": "Up."}'
    )

    result = await run(COUNCIL, **job)

    (said,) = (warning for warning in result["warnings"] if "abstain" in warning)
    assert said.endswith("sentiment, fundamental. The weights are rescaled to technical 100%.")
    assert ("masking" in said) == (not job)
    # The one voter and the veto.
    assert len({a.system for a in stand_ins.models.asked if "is deciding on" in a.user}) == 2
    assert result["traders"][0]["buys"]


def test_the_others_share_the_weight_of_an_agent_that_abstains(lab, models):
    notes = [Note("feed", "fear_greed", START, {"values": [30]})]

    plan = lab.plan(COUNCIL, CANDLES, models=models(), start=START, mask=False, feed_notes=notes)

    assert plan.abstentions[0].endswith(
        "fundamental. The weights are rescaled to technical 62%, sentiment 38%."
    )


def test_a_council_with_no_voter_left_is_refused_but_as_an_arm_only_left_out(lab, models):
    newsy = COUNCIL + "agents: [{name: reader, prompt: Read the news, feeds: [coindesk]}]\n"
    with pytest.raises(RefusalError, match="backtest_no_feeds") as refusal:
        lab.plan(newsy, CANDLES, models=models(), start=START)

    plan = lab.plan(LLM, CANDLES, models=models(), start=START, arms={"Newsy": newsy})

    assert refusal.value.placeholders["readers"] == "reader"
    assert [config.name for config in plan.job.configs] == ["Test"]
    assert any(warning.startswith("Newsy is left out") for warning in plan.warnings())


def test_figures_alone_leave_the_count_of_headlines_switched_off(lab, models):
    gated = rule("{type: llm}", "6h", "feeds: [coindesk, macro]\nrisk: {min_news_count: 1}")

    plan = lab.plan(gated, CANDLES, models=models(), mask=False, feed_notes=readings(START))

    assert "With no headlines, Test's min_news_count is switched off." in plan.warnings()


async def test_a_review_sees_only_the_past_and_its_lessons_reach_later_prompts(
    lab, models, stand_ins
):
    stand_ins.models.reply = lambda asked: (
        '{"lessons": "Buy less."}' if "review of your own" in asked.system else buy_first(asked)
    )
    # It crosses 1 April, whose review is at 05:00.
    job = {"models": models(), "start": FIRST + 22 * DAY, "cap": Cap(Decimal(50))}
    strategy, candles, due = rule("{type: llm}", "day"), CANDLES["BTC/EUR"], 28 * 24 + 5
    other_future = candles[:due] + walk(90, 7, 9_000, first=candles[due].time)

    estimate = lab.plan(strategy, candles, **job).estimate()
    result = await lab.run(strategy, candles, **job)
    prompts = [asked.user for asked in stand_ins.models.asked]
    await lab.run(strategy, other_future, **job)

    (review,) = result["reviews"]
    assert (review["time"][:16], review["lessons"]) == ("2024-04-01T05:00", "Buy less.")
    assert "Buy less." in (lab.out / "report.html").read_text()
    assert estimate["calls"] == len(prompts) == 11
    assert ["Buy less." in prompt for prompt in prompts] == [False] * 8 + [True] * 3
    # Of the seven buys, four are three days old.
    assert len(re.findall(r"buy COIN1/EUR, (right|wrong)", prompts[7])) == 4
    assert not re.search("BTC|2024", prompts[7])
    assert sum("YOUR GRADES" in asked.user for asked in stand_ins.models.asked) == 1
    assert not [path for path in lab.out.iterdir() if path.is_dir()]


def test_a_council_runs_on_feeds_that_were_stored_all_through_the_period(lab, models):
    notes = readings(*range(START, START + 2 * DAY, HOUR))

    plan = lab.plan(COUNCIL, CANDLES, models=models(), start=START, mask=False, feed_notes=notes)

    (lacking,) = (warning for warning in plan.warnings() if "without the feeds" in warning)
    assert "onchain" in lacking
    assert "macro" not in lacking


@pytest.mark.parametrize(
    "strategy",
    [
        rule(
            "{type: council}",
            "day",
            "agents: [{name: one, prompt: Say what you would do, feeds: []}]\n",
        )
        + "risk: {stop_loss: {type: fixed_pct, value: 0.001}}",
        rule("{type: blend, discovery: true}", "day"),
    ],
    ids=["council", "analyst"],
)
async def test_the_estimate_counts_the_calls_between_slots(lab, models, stand_ins, strategy):
    def reply(asked):
        schema = asked.body["response_format"]["json_schema"]["schema"]
        if "confidence" in schema["properties"]:
            return '{"action": "buy", "confidence": 0.9, "reason": "Up."}'
        return fitting_answer(SimpleNamespace(user=asked.user, schema=schema))

    stand_ins.models.reply = reply
    candles, job = walk(20 * 96, interval=900), {"start": FIRST + 11 * DAY, "cap": PLENTY}
    run = lab.prepare(strategy, candles, interval=900, models=models("own"), **job)

    result = await run.complete()

    assert 9 <= result["spending"]["calls"] <= run.plan.estimate()["calls"]
