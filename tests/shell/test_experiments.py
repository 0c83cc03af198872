"""Experiments and reports, as a user asks for them."""

import json
from pathlib import Path

from aiohttp import web
from homeassistant.exceptions import HomeAssistantError, ServiceValidationError
import pytest

from tests.engine.workbench import ONE_SLEEVE
from tests.standins.models import answer

from .forms import add_arm, remove_subentry
from .support import KEY, action, add_portfolio, pass_time, settle, write_strategy

PLAN = {"name": "Bolder", "hypothesis": "It trades more.", "failure_modes": ["Fees eat it."]}
STOPS = "risk: {stop_loss: {type: fixed_pct, value: 0.2}}\n"


async def traders(hass, **asked):
    report = await action(hass, "report", format="json", **asked)
    return {trader["name"]: trader for trader in report["traders"]}


async def test_rows_and_orders_carry_the_id_until_the_end_or_the_next(hass, stand_ins):
    entry = await add_portfolio(hass, stand_ins, strategy=write_strategy(hass, ONE_SLEEVE + STOPS))
    stand_ins.models.reply = answer("buy", "BTC/EUR", 0.2)

    for name, data in (("start", PLAN), ("start", PLAN), ("end", {"conclusion": "It did."})):
        await action(hass, f"{name}_experiment", **data)
        await hass.config_entries.async_reload(entry.entry_id)
        await action(hass, "cycle", force=True)

    rows = (await action(hass, "get_diary", trader="brain"))["rows"]
    assert [row["experiment"] for row in rows] == [None, "2", "1", None]
    sql = "SELECT kind, experiment FROM orders WHERE trader = 'brain' ORDER BY placed_at"
    orders = await entry.runtime_data.database.read(lambda db: db.execute(sql).fetchall())
    assert orders == [(kind, key) for key in ("1", "2", None) for kind in ("limit", "stop")]
    first = await action(hass, "report", experiment="1", format="json")
    assert (first["traders"][0]["trades"], first["experiment"]["changes"]) == (1, [])
    assert first["experiment"]["ended"]
    assert "It did." in (await action(hass, "report", experiment="bolder"))["markdown"]
    assert (await traders(hass))["Magpie"]["trades"] == 3
    assert (await action(hass, "get_state"))["experiment"] is None


async def test_a_change_of_settings_shows_in_the_report_and_no_key_does(hass, stand_ins):
    feed = f"feeds: ['{stand_ins.url}/rss?token=planted-token']\n"
    entry = await add_portfolio(hass, stand_ins, strategy=write_strategy(hass, feed + "skim: 0.5"))
    await action(hass, "start_experiment", **PLAN)

    write_strategy(hass, feed + "skim: 0.25")
    for _ in range(2):
        await hass.config_entries.async_reload(entry.entry_id)
    await settle(hass)

    report = await action(hass, "report", format="json")
    (change,) = report["experiment"]["changes"]
    assert list(change.values())[1:] == ["brain.strategy.skim", "0.5", "0.25"]
    assert report["experiment"]["settings"]["brain.model"] == "fast"
    assert "settings changed during" in (await action(hass, "report"))["markdown"]
    assert KEY not in str(report)
    assert "planted-token" not in str(report)


async def test_a_report_counts_failures_retries_cost_grades_and_results(hass, stand_ins, freezer):
    freezer.move_to("2027-01-05 07:00:00+00:00")
    strategy = write_strategy(hass, "sleeves: [{name: all, every: 12h, horizon: 4h}]")
    entry = await add_portfolio(hass, stand_ins, strategy=strategy)
    await pass_time(hass, freezer, minutes=1)
    await action(hass, "start_experiment", **PLAN)
    before = (await action(hass, "get_state"))["traders"]
    limited = web.json_response({}, status=429)
    stand_ins.models.script.extend([limited, answer("buy", "BTC/EUR", 0.5)])

    for minutes in (60, 11, 5 * 60):
        await pass_time(hass, freezer, minutes=minutes)
    await add_arm(hass, entry, {"name": "Late", "decider": "dca"})
    await remove_subentry(hass, entry, "random")
    await pass_time(hass, freezer, minutes=1)

    found, after = await traders(hass), (await action(hass, "get_state"))["traders"]
    brain, hodler = found["Magpie"], found["Hodler"]
    assert {key: n for key, n in brain["outcomes"].items() if n} == {"traded": 1, "failed": 1}
    assert (brain["retries"], brain["recovered"]) == (1, 1)
    assert (brain["failed_calls"], brain["ai_cost"]["calls"]) == ({"rate_limited": 1}, 1)
    assert brain["grades"]["count"] == 1
    assert (brain["fees"], brain["return_pct"]) == (after[0]["fees"], after[0]["return_pct"])
    first, last = (next(t for t in ts if t["role"] == "hodler") for ts in (before, after))
    growth = float(last["equity"]) / float(first["equity"])
    assert hodler["return_pct"] == pytest.approx(100 * (growth - 1), abs=0.05)
    gap = brain["return_pct"] - hodler["return_pct"]
    assert brain["vs_hodl_pct"] == pytest.approx(gap, abs=0.001)
    assert [found[name]["vs_hodl_pct"] for name in ("Late", "random")] == [None, None]
    text = (await action(hass, "report"))["markdown"]
    assert "| Magpie | 1 rate_limited | 1 | 1 |" in text
    assert "| Magpie | 1 | unknown | 1 |" in text
    early = await traders(hass, start="2027-01-05 07:30Z", end="2027-01-05 08:05Z")
    assert (early["Magpie"]["trades"], early["Magpie"]["outcomes"]["failed"]) == (0, 1)
    assert "Late" not in early


async def test_words_stay_text_in_a_file_inside_the_folder(hass):
    await add_portfolio(hass)
    words = "![x](http://a.example) <b>|\n# www.a.example"
    await action(hass, "start_experiment", name=words, hypothesis="- one", assumptions=words)

    written = await action(hass, "report", path="sub/a.md")
    as_json = await action(hass, "report", path="a.json", format="json")

    assert written["path"] == hass.config.path("magpie", "exports", "sub", "a.md")
    text = await hass.async_add_executor_job(Path(written["path"]).read_text)
    assert r"- \!\[x\](http\://a.example) \<b\>\| \# www\.a.example" in text
    assert "\n\\- one" in text
    stored = json.loads(await hass.async_add_executor_job(Path(as_json["path"]).read_text))
    assert stored["experiment"]["assumptions"] == [words]
    with pytest.raises(HomeAssistantError, match="could not be written"):
        await action(hass, "report", path="sub/a.md/b.md")


async def test_bad_requests_are_refused(hass):
    await add_portfolio(hass)

    async def refusal(name, **asked):
        with pytest.raises(ServiceValidationError) as refused:
            await action(hass, name, **asked)
        return refused.value.translation_key

    assert await refusal("end_experiment") == "no_experiment_running"
    assert await refusal("report", experiment="1") == "no_experiments"
    await action(hass, "start_experiment", **PLAN)
    assert await refusal("report", experiment="2") == "unknown_experiment"
    assert await refusal("report", experiment="1", end="2027-01-01") == "experiment_or_period"
    assert await refusal("report", start="2020-02-01", end="2020-01-01") == "empty_period"
    assert await refusal("report", path="../../secrets.md") == "path_outside"
    assert await refusal("report", path="report.json") == "wrong_suffix"
