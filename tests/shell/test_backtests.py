"""Backtests inside Home Assistant."""

import asyncio
from pathlib import Path
import threading
from types import SimpleNamespace
from unittest.mock import patch

from homeassistant.exceptions import ServiceValidationError
import pytest

from custom_components.magpie.engine.execution.engine import ExecutionEngine
from custom_components.magpie.engine.lab.backtest import past_runs
from custom_components.magpie.engine.trading.gate import DecisionGate
from custom_components.magpie.lab import worker
from tests.engine.backtest.support import read_csv, rule, walk, write_candles
from tests.standins.models import answer

from .support import (
    action,
    add_portfolio,
    change_options,
    pass_time,
    reload,
    settle,
    write_strategy,
)

TREND = """
name: Trend
decider: {type: ema, timeframe: 1h, span: 5}
sleeves:
  - {name: fast, share: 2, every: 2h, horizon: 1d}
  - {name: slow, share: 1, every: day, at: "06:00", horizon: 3d}
  - {name: vault, share: 0, every: 12h, horizon: 30d}
"""
FILES = {"candles": {"BTC": "btc.csv"}}


@pytest.fixture(autouse=True)
def candle_file(hass, home):
    return write_candles(Path(hass.config.path("magpie", "candles", "btc.csv")), walk(25))


async def add_rule(hass, **fields):
    return await add_portfolio(hass, strategy=write_strategy(hass, TREND), **fields)


async def add_model(hass, stand_ins):
    strategy = write_strategy(hass, rule("{type: llm}", "4h"))
    entry = await add_portfolio(hass, stand_ins, strategy=strategy)
    stand_ins.models.asked.clear()
    return entry


class Gate:
    """A reply that the model holds back."""

    def __init__(self):
        self.reached, self.open = asyncio.Event(), asyncio.Event()

    async def __call__(self, asked):
        self.reached.set()
        await self.open.wait()
        return answer()


async def test_the_scheduler_and_a_backtest_write_the_same_ledger(hass, freezer):
    freezer.move_to("2027-01-05 00:00:00+00:00")
    await add_rule(hass, stake=3000)
    for _ in range(36):
        await pass_time(hass, freezer, hours=2)
    await action(hass, "export", records="ledger", path="live.csv")
    before = await action(hass, "get_state")

    result = await action(hass, "backtest", start="2027-01-05", end="2027-01-07", wait=True)

    def lines(rows):
        columns = ("kind", "sleeve", "cash", "mark", "pair", "volume", "cost")
        # Orders of one moment run side by side, so either may be booked first.
        return sorted((row["time"][:16].replace("T", " "), *map(row.get, columns)) for row in rows)

    live = read_csv(hass.config.path("magpie", "exports", "live.csv"))
    replayed = read_csv(Path(result["folder"], "ledger.csv"))
    live = lines(row for row in live if row["time"] < "2027-01-08")
    assert lines(row for row in replayed if row["trader"] == "Magpie") == live
    assert len(live) > 20
    assert await action(hass, "get_state") == before


async def test_files_arms_and_another_strategy(hass):
    await add_rule(hass)
    other = write_strategy(hass, rule("{type: random}", "12h"), "other.yaml")

    result = await action(
        hass, "backtest", strategy=other, arms=True, fee=0, stake=500, wait=True, **FILES
    )

    test, *arms, hodler = result["traders"]
    (saver,) = (arm for arm in arms if arm["model"] == "dca")
    assert (test["model"], hodler["fees"]) == ("random", "0")
    # The arm has no strategy of its own, so it takes the slots of the one under test.
    assert saver["buys"] == 3
    assert (result["pairs"], result["stake"], result["status"]) == (["BTC/EUR"], "500", "done")
    assert Path(result["folder"], "report.html").is_file()


async def test_the_venue_supplies_what_came_before_the_archive(hass):
    await add_rule(hass)

    stored, usual = [
        await action(hass, "backtest", estimate=True, source=source)
        for source in ("archive", "venue")
    ]

    assert (usual["interval"], usual["warnings"]) == ("1h", [])
    assert stored["bars"] < 31 * 24 < 90 * 24 <= usual["bars"]


async def test_a_long_period_at_kraken_gets_larger_candles(hass, stand_ins):
    strategy = write_strategy(hass, rule("{type: ema, timeframe: 4h}", "12h"))
    await add_portfolio(hass, venue="kraken_paper", strategy=strategy)

    usual = await action(hass, "backtest", estimate=True)
    with pytest.raises(ServiceValidationError, match="too short"):
        await action(hass, "backtest", source="archive", start="2015-01-01", end="2015-02-01")

    # Kraken serves 720 candles of a size, which in hours is too few for the usual 90 days.
    assert (usual["interval"], usual["calls"], usual["needs"]) == ("4h", 0, [])
    assert 90 * 6 <= usual["bars"] <= 91 * 6


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"candles": {"BTC": "../strategies/mine.yaml"}}, "magpie/candles"),
        ({"candles": {"BTC": "missing.csv"}}, "missing.csv cannot be read as candles"),
        ({"candles": {"BTC/EUR": "btc.csv", "ETH/USD": "btc.csv"}}, "all in one currency"),
        ({"candles": {}}, "No candle file"),
        ({"strategy": "magpie", "provider": "mistral"}, "mistral"),
        ({"provider": "openai", "model": "any"}, "asks no model"),
        ({"end": "0001-01-01", **FILES}, "too short"),
        ({"strategy": "../../secrets.yaml"}, "no such preset or file"),
        ({"strategy": "magpie", "model": "any", "provider": "openai"}, "openai"),
    ],
)
async def test_bad_requests_are_refused_in_words(hass, request_, words):
    await add_rule(hass)

    with pytest.raises(ServiceValidationError, match=words):
        await action(hass, "backtest", **request_)

    assert (await action(hass, "backtest", estimate=True, **FILES))["bars"] == 24


async def test_model_calls_need_a_cap_and_count_for_the_portfolio_alone(hass, stand_ins):
    await add_model(hass, stand_ins)
    before, diary = await action(hass, "get_state"), await action(hass, "get_diary")
    with pytest.raises(ServiceValidationError, match="about 7 calls"):
        await action(hass, "backtest", **FILES)

    result = await action(hass, "backtest", max_calls=7, wait=True, **FILES)

    after = await action(hass, "get_state")
    assert (result["status"], result["masking"]) == ("done", "masked")
    assert after["ai_cost"]["month"]["calls"] - before["ai_cost"]["month"]["calls"] == 7
    assert after["traders"][0]["ai_cost"] == before["traders"][0]["ai_cost"]
    assert await action(hass, "get_diary") == diary


async def test_a_cancel_breaks_off_the_call_and_frees_the_place(hass, stand_ins):
    await add_model(hass, stand_ins)
    stand_ins.models.script.extend([answer(), gate := Gate()])
    started = await action(hass, "backtest", max_calls=7, **FILES)
    await gate.reached.wait()
    with pytest.raises(ServiceValidationError, match="already running"):
        await action(hass, "backtest", max_calls=7, **FILES)

    result = await action(hass, "cancel_backtest")
    gate.open.set()

    assert (result["id"], result["status"]) == (started["id"], "cancelled")
    assert result["traders"][0]["causes"] == {"cancelled": 1}
    with pytest.raises(ServiceValidationError, match="no such backtest"):
        await action(hass, "cancel_backtest")
    resumed = await action(hass, "backtest", max_calls=7, wait=True, **FILES)
    assert (resumed["spending"]["cached"], resumed["spending"]["calls"]) == (1, 6)


async def test_unloading_ends_the_run(hass, stand_ins):
    entry = await add_model(hass, stand_ins)
    stand_ins.models.script.append(gate := Gate())
    started = await action(hass, "backtest", max_calls=7, **FILES)
    await gate.reached.wait()

    await hass.config_entries.async_unload(entry.entry_id)
    gate.open.set()

    assert past_runs.load_result(Path(started["folder"]))["status"] == "cancelled"


@pytest.fixture
def held_up(hass, monkeypatch):
    """An event that is set once a run waits for a live slot, in its thread or with a question."""
    waiting, wait_at_gate = asyncio.Event(), DecisionGate.async_wait_for_answers

    class MayRun(threading.Event):
        def wait(self):
            if not self.is_set():
                hass.loop.call_soon_threadsafe(waiting.set)
            super().wait()

    async def async_wait(gate):
        # It is called off unless the gate holds the question back.
        signal = hass.loop.call_soon(waiting.set)
        await wait_at_gate(gate)
        signal.cancel()

    monkeypatch.setattr(worker, "threading", SimpleNamespace(Event=MayRun))
    monkeypatch.setattr(DecisionGate, "async_wait_for_answers", async_wait)
    return waiting


async def test_a_backtest_waits_for_a_live_slot(hass, stand_ins, held_up):
    await add_model(hass, stand_ins)
    stand_ins.models.script.append(gate := Gate())
    live = asyncio.create_task(action(hass, "cycle", force=True))
    await gate.reached.wait()

    started = await action(hass, "backtest", max_calls=7, **FILES)
    await held_up.wait()
    asked_meanwhile = len(stand_ins.models.asked)
    gate.open.set()
    await live
    await settle(hass)

    assert (asked_meanwhile, len(stand_ins.models.asked)) == (1, 8)
    assert past_runs.load_result(Path(started["folder"]))["status"] == "done"


async def test_a_backtest_does_not_wait_for_a_slots_orders(hass, stand_ins, held_up, monkeypatch):
    await add_model(hass, stand_ins)
    resting, execute = Gate(), ExecutionEngine.execute

    async def rest(engine, trader, parent):
        if threading.current_thread() is threading.main_thread():
            await resting.open.wait()
        await execute(engine, trader, parent)

    async def buy(asked):
        await gate(asked)
        return answer("buy", "BTC/EUR", 0.5)

    monkeypatch.setattr(ExecutionEngine, "execute", rest)
    monkeypatch.setattr("custom_components.magpie.engine.trading.gate.RECHECK", 0)
    gate = Gate()
    stand_ins.models.script.append(buy)
    live = asyncio.create_task(action(hass, "cycle", force=True))
    await gate.reached.wait()
    run = asyncio.create_task(action(hass, "backtest", max_calls=7, wait=True, **FILES))
    await held_up.wait()
    gate.open.set()

    assert ((await run)["status"], live.done()) == ("done", False)
    resting.open.set()
    await live


async def test_a_backtest_that_waits_for_a_live_slot_can_be_cancelled(hass, stand_ins):
    await add_model(hass, stand_ins)
    stand_ins.models.script.append(gate := Gate())
    live = asyncio.create_task(action(hass, "cycle", force=True))
    await gate.reached.wait()
    await action(hass, "backtest", max_calls=7, **FILES)

    cancelled = await action(hass, "cancel_backtest")

    assert (cancelled["status"], live.done()) == ("cancelled", False)
    gate.open.set()
    await live


async def test_the_card_starts_follows_and_cancels(hass, stand_ins, hass_ws_client, monkeypatch):
    monkeypatch.setattr(past_runs, "KEPT_RUNS", 2)
    await add_model(hass, stand_ins)
    socket = await hass_ws_client(hass)

    async def ask(name, **fields):
        await socket.send_json_auto_id({"type": f"magpie/backtest/{name}", **fields})
        reply = await socket.receive_json()
        return reply["result"] if reply["success"] else reply["error"]["code"]

    assert (await ask("choices"))["files"] == ["btc.csv"]
    assert (await ask("estimate", **FILES))["needs"] == ["max_calls"]
    stand_ins.models.script.extend([answer(), gate := Gate()])
    first = await ask("start", max_calls=7, **FILES)
    await gate.reached.wait()
    during = await ask("runs")
    assert (during["running"]["id"], during["runs"]) == (first["id"], [])
    assert 0 < during["running"]["progress"] < 1
    assert await ask("cancel") == {}
    gate.open.set()

    later = [await action(hass, "backtest", max_calls=7, wait=True, **FILES) for _ in range(2)]

    listed = await ask("runs")
    assert [run["id"] for run in listed["runs"]] == [later[1]["id"], later[0]["id"]]
    assert listed["runs"][0]["hodler_return_pct"] == later[1]["traders"][-1]["return_pct"]
    curves = (await ask("run", run_id=later[1]["id"]))["curves"]
    assert [len(curve) for curve in curves["return_pct"]] == [25, 25]
    assert await ask("run", run_id=first["id"]) == "home_assistant_error"
    assert await ask("run", run_id="../answers.db") == "invalid_format"


async def test_only_an_admin_may_start_cancel_or_look_at_files(
    hass, hass_ws_client, hass_read_only_access_token
):
    await add_rule(hass)
    socket = await hass_ws_client(hass, hass_read_only_access_token)
    allowed = {}

    for name in ("choices", "estimate", "start", "cancel", "runs"):
        await socket.send_json_auto_id({"type": f"magpie/backtest/{name}"})
        allowed[name] = (await socket.receive_json()).get("error", {}).get("code")

    assert allowed == dict.fromkeys(allowed, "unauthorized") | {"runs": None}


@pytest.mark.parametrize("start", ["0001-01-01", "1970-01-01"])
async def test_a_start_before_all_candles_takes_what_there_is(hass, stand_ins, start):
    strategy = write_strategy(hass, rule("{type: dca}", "day"))
    await add_portfolio(hass, venue="kraken_paper", strategy=strategy)

    estimate = await action(hass, "backtest", estimate=True, start=start, end="9999-12-31")

    assert estimate["interval"] == "1d"
    assert estimate["bars"] > 365


async def test_a_provider_without_a_model_is_not_ignored(hass, stand_ins):
    await add_model(hass, stand_ins)

    with pytest.raises(ServiceValidationError, match="mistral"):
        await action(hass, "backtest", estimate=True, provider="mistral", **FILES)


async def test_a_backtest_leaves_the_traders_their_part_of_the_budget(hass, stand_ins):
    entry = await add_model(hass, stand_ins)
    options = {**entry.options, "budget": 1, "prices": "openai_compatible@dear 100 100"}
    hass.config_entries.async_update_entry(entry, options=options)
    await settle(hass)
    request = {"model": "dear", "max_calls": 99, **FILES}

    estimate = await action(hass, "backtest", estimate=True, **request)
    with pytest.raises(ServiceValidationError, match=r"0\.80 USD"):
        await action(hass, "backtest", max_cost=5, wait=True, **request)
    within = await action(hass, "backtest", max_cost=0.8, wait=True, **request)

    assert any("0.80 USD" in warning for warning in estimate["warnings"])
    assert within["spending"]["calls"]


@pytest.mark.parametrize("name", ["get_diary", "export"])
async def test_the_first_and_last_days_of_the_calendar_are_no_error(hass, name):
    await hass.config.async_set_time_zone("Europe/Berlin")
    await add_rule(hass)

    whole = await action(hass, name, start="0001-01-01", end="9999-12-31 23:59:59-12:00")

    assert whole["rows"]


async def test_a_file_too_large_for_the_free_memory_is_refused(hass):
    await add_rule(hass)

    with patch("psutil_home_assistant.PsutilWrapper") as wrapper:
        wrapper().psutil.virtual_memory().available = 2_000
        with pytest.raises(ServiceValidationError, match="free memory for only 9 more candles"):
            await action(hass, "backtest", estimate=True, **FILES)


async def test_a_written_rule_is_swept_and_its_winner_races_on_paper(hass, freezer, hass_ws_client):
    entry = await add_rule(hass)
    written = {"timeframe": "1h", "buy": "close > sma(n) / 2", "sell": "change(n) > 0.9"}
    result = await action(hass, "backtest", rule=written, sweep={"n": [3, 5]}, wait=True)
    client = await hass_ws_client(hass)

    async def add_arm():
        await client.send_json_auto_id({"type": "magpie/backtest/add_arm", "run_id": result["id"]})
        reply = await client.receive_json()
        await settle(hass)
        return reply

    added, again = await add_arm(), await add_arm()
    await pass_time(hass, freezer, hours=1)

    n = result["sweep"]["params"]["n"]
    assert added["result"] == {"name": f"My rule (n={n})", "strategy": f"my_rule_n_{n}.yaml"}
    assert again["error"]["translation_key"] == "arm_races_already"
    (arm,) = (t for t in entry.runtime_data.portfolio.traders if t.config.name.startswith("My"))
    assert arm.decider.label.startswith(f"close > sma({n}) / 2")
    assert arm.books.buys > 0


async def test_the_brain_is_swept_as_it_trades_now(hass):
    await add_portfolio(hass)

    result = await action(hass, "backtest", sweep={"decider.span": "5,40"}, wait=True)

    few, many = sorted(variant["buys"] for variant in result["variants"])
    assert 0 < few < many == result["variants"][0]["buys"]


async def test_downloaded_and_own_feed_history_reaches_an_unmasked_model(hass, stand_ins, freezer):
    freezer.move_to("2024-04-01 12:00:00+00:00")
    strategy = rule("{type: llm}", "4h", "feeds: [fear_greed, coindesk]")
    await add_portfolio(hass, stand_ins, strategy=write_strategy(hass, strategy))
    got = await action(hass, "download_feed")
    Path(got["path"]).with_name("coindesk.csv").write_text("time,title\n2024-03-04 10:00,Big news")
    stand_ins.models.asked.clear()

    await action(hass, "backtest", mask=False, max_calls=20, wait=True, **FILES)

    prompts = [asked.user for asked in stand_ins.models.asked]
    assert (got["days"], got["last"]) == (400, "2024-04-01")
    assert all("today first: 59, 60, 61" in prompt for prompt in prompts[:6])
    assert ["Big news" in prompt for prompt in prompts[:6]] == [False] * 3 + [True] * 3


async def test_a_run_has_its_own_cap_on_calls_and_takes_none_from_the_traders(hass, stand_ins):
    entry = await add_model(hass, stand_ins)
    await change_options(hass, entry, "models", {"max_unknown_calls": 5})

    result = await action(hass, "backtest", max_calls=20, wait=True, **FILES)

    assert (result["status"], result["spending"]["calls"] > 5) == ("done", True)
    for _ in ("as it runs", "after a reload"):
        stand_ins.models.asked.clear()
        await action(hass, "cycle", force=True)
        assert stand_ins.models.asked
        await reload(hass, entry)
