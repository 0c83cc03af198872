"""The verdict, the leaderboard and the review, as a user meets them."""

import json

from aiohttp import web
from homeassistant.exceptions import ServiceValidationError
import pytest

from custom_components.magpie.flows import paper
from tests.standins.models import answer

from .support import action, add_portfolio, answer_flow, pass_time, settle, state


async def brain_row(hass):
    await settle(hass)
    board = (await action(hass, "get_state"))["leaderboard"]
    return next(row for row in board["rows"] if row["role"] == "brain")


async def test_a_replayed_past_has_its_verdict_grades_and_leader(hass, freezer, monkeypatch):
    freezer.move_to("2027-01-05T07:00+00:00")
    monkeypatch.setattr(paper, "randbelow", lambda _: 7)
    await add_portfolio(hass, history_days=30)
    now = await action(hass, "get_state")
    card = await action(hass, "get_scorecard")
    assert card["evidence"]["steps"] >= 4 * 30
    assert state(hass, "sensor.magpie_verdict") == now["traders"][0]["verdict"] == card["verdict"]
    assert float(state(hass, "sensor.magpie_hit_rate")) == card["grades"]["hit_rate_pct"]
    best = max(now["traders"], key=lambda trader: trader["return_pct"])
    assert state(hass, "sensor.magpie_leader") == best["name"]
    assert all(row["return_pct"] == row["total_return_pct"] for row in now["leaderboard"]["rows"])
    with pytest.raises(ServiceValidationError, match="Rules have no lessons"):
        await action(hass, "review")


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (401, {"error": {"code": "invalid_api_key"}}, "bad_key"),
        (402, {"error": {"message": "Insufficient credits"}}, "no_credit"),
        (404, {"error": {"code": "model_not_found"}}, "model_retired"),
        (200, None, "malformed"),
    ],
)
async def test_a_trader_that_cannot_answer_never_looks_like_one_that_holds(
    hass, stand_ins, status, body, cause
):
    stand_ins.models.reply = lambda _: web.json_response(body, status=status) if body else "Moo."
    await add_portfolio(hass, stand_ins, "kraken_paper")
    row = await brain_row(hass)
    assert (row["status"], row["status_reason"]) == ("not_answering", cause)
    assert (row["answered_pct"], row["rank"]) == (0, None)
    assert state(hass, "sensor.magpie_leader") != "Magpie"

    stand_ins.models.reply = answer()
    await action(hass, "cycle", force=True)
    row = await brain_row(hass)
    assert (row["status"], row["answered_pct"], row["rank"]) == ("active", 50, 1)


async def test_a_removed_arm_stays_on_the_board(hass, stand_ins):
    entry = await add_portfolio(hass, stand_ins, "kraken_paper")
    flows = hass.config_entries.subentries
    step = await flows.async_init((entry.entry_id, "arm"), context={"source": "user"})
    arms = {"arms": "rival:llm:openai_compatible@other"}
    await answer_flow(flows, step, {"next_step_id": "paste"}, arms)
    await settle(hass)
    (arm,) = (key for key, subentry in entry.subentries.items() if subentry.title == "rival")
    hass.config_entries.async_remove_subentry(entry, arm)
    await settle(hass)

    row = (await action(hass, "get_state"))["leaderboard"]["rows"][-1]
    assert (row["name"], row["model"], row["answered_pct"]) == ("rival", "other", 100)
    assert (row["status"], row["status_reason"], row["rank"]) == ("retired", "removed", None)
    assert (await action(hass, "get_scorecard", trader="rival"))["verdict"] == "undecided"


async def test_the_review_runs_on_request_and_each_month(hass, stand_ins, freezer):
    def reply(asked):
        reviewing = "lessons note" in asked.system
        return json.dumps({"lessons": "Trade less."}) if reviewing else answer()

    stand_ins.models.reply = reply
    await add_portfolio(hass, stand_ins, "kraken_paper")
    assert state(hass, "sensor.magpie_hit_rate") == "unknown"
    (review,) = (await action(hass, "review", trader="Magpie"))["reviews"]
    assert (review["ok"], review["model"], review["lessons"]) == (True, "deep", "Trade less.")
    await pass_time(hass, freezer, days=32)
    assert len((await action(hass, "get_scorecard", trader="brain"))["versions"]) == 2


async def test_an_arm_removed_within_the_hour_keeps_its_result(hass, stand_ins, freezer):
    freezer.move_to("2027-03-24 07:10:00+00:00")
    entry = await add_portfolio(hass, stand_ins, "kraken_paper")
    await pass_time(hass, freezer, minutes=1)
    await action(hass, "cycle", force=True)
    before = next(t for t in (await action(hass, "get_state"))["traders"] if t["name"] == "dca")
    (arm,) = (key for key, subentry in entry.subentries.items() if subentry.title == "dca")
    hass.config_entries.async_remove_subentry(entry, arm)
    await settle(hass)

    after = await action(hass, "get_state")
    row = after["leaderboard"]["rows"][-1]
    assert row["return_pct"] == row["total_return_pct"] == before["return_pct"] < 0
    assert after["traders"][-1]["equity"] == before["equity"]
