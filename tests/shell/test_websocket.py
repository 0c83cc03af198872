"""The websocket commands that the cards read."""

import asyncio
from itertools import groupby

from homeassistant.config_entries import ConfigEntryDisabler
from homeassistant.helpers import entity_registry as er
import pytest
from pytest_homeassistant_custom_component.common import CLIENT_ID

from custom_components.magpie.storage import database_path
from custom_components.magpie.websocket.curves import POINTS
from tests.standins.models import answer

from .support import action, add_portfolio, pass_time, settle


class Socket:
    def __init__(self, client):
        self.client = client

    async def send(self, command, **fields):
        await self.client.send_json_auto_id({"type": f"magpie/{command}", **fields})
        return await self.client.receive_json()

    async def read(self, command, **fields):
        reply = await self.send(command, **fields)
        assert reply["success"], reply
        return reply["result"]

    async def events(self):
        """Return the events that have been sent so far."""
        await self.client.send_json_auto_id({"type": "ping"})
        found = []
        while (message := await self.client.receive_json())["type"] != "pong":
            found.append(message["event"])
        return found


@pytest.fixture
async def admin(hass, hass_ws_client):
    return Socket(await hass_ws_client(hass))


@pytest.fixture
async def guest(hass, hass_ws_client, hass_read_only_access_token):
    return Socket(await hass_ws_client(hass, hass_read_only_access_token))


async def test_a_subscription_follows_a_portfolio_through_its_life(hass, guest):
    entry = await add_portfolio(hass)
    await guest.read("subscribe")
    [first] = await guest.events()
    assert first["halt_entity_id"] == "switch.magpie_halt"
    assert first["portfolio"]["traders"][0]["funded"] == "300"

    await hass.config_entries.async_reload(entry.entry_id)
    await settle(hass)
    assert "starting" in [event["status"] for event in await guest.events()]

    await action(hass, "top_up", amount=50)
    await settle(hass)
    # Publishes what background work has changed, which would otherwise follow in a moment.
    await action(hass, "get_state")
    last = (await guest.events())[-1]
    assert last["portfolio"]["traders"][0]["funded"] == "350"
    assert last["revision"] > first["revision"]

    await action(hass, "get_state")
    assert await guest.events() == []

    await hass.config_entries.async_set_disabled_by(entry.entry_id, ConfigEntryDisabler.USER)
    assert (await guest.events())[-1] == {"status": "disabled", "name": "Magpie"}
    await hass.config_entries.async_remove(entry.entry_id)
    assert (await guest.events())[-1] == {"status": "none"}


async def test_a_portfolio_that_cannot_start_says_why(hass, admin):
    entry = await add_portfolio(hass)
    await hass.config_entries.async_unload(entry.entry_id)
    database_path(hass, entry.entry_id).write_text("not a database" * 100)
    await hass.config_entries.async_setup(entry.entry_id)

    await admin.read("subscribe")

    [event] = await admin.events()
    assert (event["status"], event["halt_entity_id"]) == ("failed", "switch.magpie_halt")
    assert "not a database" in event["reason"]
    assert not (await admin.send("diary", config_entry_id=entry.entry_id))["success"]


async def test_each_subscription_has_its_own_portfolio(hass, admin):
    first, second = await add_portfolio(hass), await add_portfolio(hass, name="Second")
    registry = er.async_get(hass)
    registry.async_update_entity("switch.second_halt", new_entity_id="switch.panic")
    await settle(hass)

    listed = (await admin.read("portfolios"))["portfolios"]
    await admin.read("subscribe", config_entry_id=second.entry_id)
    event = (await admin.events())[-1]
    await admin.read("subscribe", config_entry_id="gone")

    assert [item["config_entry_id"] for item in listed] == [first.entry_id, second.entry_id]
    assert (event["portfolio"]["name"], event["halt_entity_id"]) == ("Second", "switch.panic")
    assert await admin.events() == [{"status": "removed"}]


async def test_nothing_is_sent_after_unsubscribing(hass, admin):
    entry = await add_portfolio(hass)
    subscription = (await admin.send("subscribe"))["id"]
    await admin.events()
    await admin.client.send_json_auto_id(
        {"type": "unsubscribe_events", "subscription": subscription}
    )
    assert (await admin.client.receive_json())["success"]

    await action(hass, "top_up", amount=50)
    await hass.config_entries.async_reload(entry.entry_id)
    await settle(hass)

    assert await admin.events() == []


async def test_curves_are_thinned_and_end_at_the_present(hass, admin):
    await add_portfolio(hass, history_days=70)
    brain = (await action(hass, "get_state"))["traders"][0]

    whole, week = await admin.read("curves"), await admin.read("curves", days=7)

    assert POINTS - 2 <= len(whole["times"]) <= POINTS + 1
    assert whole["times"] == sorted(set(whole["times"]))
    curve = whole["traders"]["brain"]
    assert curve["return_pct"][-1] == pytest.approx(brain["return_pct"], abs=0.001)
    assert curve["equity"][-1] == pytest.approx(float(brain["equity"]), abs=0.01)
    assert sum(sum(mark["pairs"].values()) for mark in whole["trades"]) == brain["trades"] > 0
    assert 7 <= (week["times"][-1] - week["times"][0]) / 86_400 <= 7.25
    assert {curve["return_pct"][0] for curve in week["traders"].values()} == {0}


async def test_a_curve_says_when_its_trader_could_not_act(
    hass, stand_ins, freezer, hass_ws_client, hass_admin_user
):
    freezer.move_to("2027-01-05 12:30-08:00")
    await add_portfolio(hass, stand_ins)
    for reply in ("babble", answer()):
        stand_ins.models.reply = reply
        await pass_time(hass, freezer, hours=6)
        await pass_time(hass, freezer, minutes=5)
    await hass.services.async_call("switch", "turn_on", {"entity_id": "switch.magpie_halt"}, True)
    for _ in range(3):
        await pass_time(hass, freezer, hours=6)
    # The usual token was made before the clock moved.
    token = hass.auth.async_create_access_token(
        await hass.auth.async_create_refresh_token(hass_admin_user, CLIENT_ID)
    )

    curves = await Socket(await hass_ws_client(hass, token)).read("curves")

    runs = [cause for cause, _ in groupby(curves["traders"]["brain"]["unable"])]
    assert runs == [None, "malformed", None, "halted"]
    assert "malformed" not in curves["traders"]["hodler"]["unable"]


async def test_the_diary_pages_and_only_an_admin_sees_prompts(hass, stand_ins, admin, guest):
    stand_ins.models.reply = answer("buy", "BTC/EUR", 0.5)
    await add_portfolio(hass, stand_ins)
    wanted = {"trader": "brain", "outcome": "traded", "limit": 2}

    first = await guest.read("diary", **wanted)
    second = await guest.read("diary", before=first["next"], **wanted)
    row_id = first["rows"][0]["id"]

    sleeves = [row["sleeve"] for row in (*first["rows"], *second["rows"])]
    assert (sorted(sleeves), second["next"]) == (["fortnight", "quarter", "swing"], None)
    assert "Idle cash" in (await admin.read("row", row_id=row_id))["row"]["attempts"][0]["user"]
    assert "attempts" not in (await guest.read("row", row_id=row_id))["row"]
    assert await guest.read("row", row_id=10**9) == {"row": None}


async def test_bad_requests_are_refused(hass, guest, caplog):
    await add_portfolio(hass)

    for command, fields in (
        ("diary", {"prompts": True}),
        ("diary", {"limit": 10_000}),
        ("diary", {"outcome": "napped"}),
        ("curves", {"days": 0}),
        ("row", {}),
    ):
        assert (await guest.send(command, **fields))["error"]["code"] == "invalid_format"
    refusal = await guest.send("diary", trader="nobody")
    assert refusal["error"]["translation_key"] == "unknown_trader"
    assert "nobody" in refusal["error"]["message"]
    assert not [r for r in caplog.records if r.levelname == "ERROR" and "nobody" in r.message]


async def test_a_scorecard_is_of_the_trader_asked_for(hass, guest):
    await add_portfolio(hass)

    scorecard = await guest.read("scorecard", trader="dca")

    assert (scorecard["trader"], scorecard["verdict"]) == ("dca", "undecided")


async def test_a_run_of_holds_is_one_line_however_the_pages_fall(hass, guest):
    await add_portfolio(hass, history_days=20)
    wanted = {"trader": "random", "sleeve": "swing"}
    rows = (await guest.read("diary", limit=200, **wanted))["rows"]
    expected = []
    for held, group in groupby(rows, key=lambda row: row["outcome"] == "held"):
        ids = [row["id"] for row in group]
        expected += [(ids[0], len(ids))] if held else [(number, 1) for number in ids]
    assert max(slots for _, slots in expected) > 1

    lines, page = [], {}
    while page is not None:
        reply = await guest.read("diary", limit=3, fold=True, **wanted, **page)
        lines += reply["rows"]
        page = reply["next"] and {"before": reply["next"]}
    assert [(row["id"], (row["holds"] or {"slots": 1})["slots"]) for row in lines] == expected
    holds_only = await guest.read("diary", fold=True, outcome="held", **wanted)
    assert {row["holds"] for row in holds_only["rows"]} == {None}


async def test_a_sleeve_says_while_it_waits_for_its_model(hass, stand_ins):
    await add_portfolio(hass, stand_ins)
    asked, release = asyncio.Event(), asyncio.Event()

    async def slowly(_):
        asked.set()
        await release.wait()
        return answer()

    async def waits():
        return [
            s["waiting_for"] for s in (await action(hass, "get_state"))["traders"][0]["sleeves"]
        ]

    stand_ins.models.reply = slowly
    cycle = asyncio.create_task(action(hass, "cycle", force=True, sleeve="swing"))
    await asked.wait()
    first, *others = await waits()
    assert (first, set(others)) == ("model", {None})
    release.set()
    await cycle
    assert set(await waits()) == {None}
