"""Problems are told once, and a failing target is a problem of its own."""

import asyncio

from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import issue_registry as ir

from custom_components.magpie.engine.model.events import Problem
from custom_components.magpie.notifications import targets
from tests.standins.models import answer

from ..support import action, pass_time, settle, state, write_strategy
from .conftest import Inbox
from .support import buy, choose, decide, restart, retired


async def test_a_problem_is_told_once_also_across_restarts(hass, stand_ins, entry, chat):
    await decide(hass, stand_ins, retired)
    await decide(hass, stand_ins, retired)
    await hass.config_entries.async_reload(entry.entry_id)
    await restart(hass, entry)
    (began,) = chat.take()

    await decide(hass, stand_ins, answer())
    await restart(hass, entry)

    assert began.startswith("PAPER: Problem: the model is no longer served.")
    assert "Choose another model" in began
    assert "*" not in began
    assert chat.take() == ["PAPER: Cleared: the model is no longer served."]


async def test_a_problem_is_given_time_to_come_back_after_a_restart(hass, entry, chat, freezer):
    clock = Problem("clock_behind", {"last_slot": "noon"})
    backup = Problem("backup_failed", {"error": "Full."})
    entry.runtime_data.portfolio.problems.report("test", clock, backup)
    await settle(hass)
    assert len(chat.take()) == 2

    await restart(hass, entry)
    await pass_time(hass, freezer, minutes=6)
    entry.runtime_data.portfolio.problems.report("test", clock)
    await settle(hass)
    assert chat == []
    await pass_time(hass, freezer, minutes=10)

    assert chat.take() == [
        "PAPER: Cleared: the backup failed. It has not come back since Magpie restarted."
        " Problems still open: 1."
    ]


async def test_a_brain_without_a_strategy_says_so(hass, hass_storage, entry, chat, freezer):
    write_strategy(hass, "orders: sideways", "at-market.yaml")
    # With its last good version it would carry on.
    del hass_storage[f"magpie.{entry.entry_id}.strategies"]
    await restart(hass, entry)
    await restart(hass, entry)
    (began,) = chat.take()

    write_strategy(hass, "orders: market", "at-market.yaml")
    await restart(hass, entry)
    await pass_time(hass, freezer, minutes=20)

    assert "the brain cannot decide" in began
    (cleared,) = chat.take()
    assert cleared.startswith("PAPER: Cleared: the brain cannot decide.")


async def test_a_failing_target_is_shown_and_recovers(hass, stand_ins, entry, chat, sms, freezer):
    chat.error = HomeAssistantError("webhook s3cret is gone")
    await buy(hass, stand_ins)
    await action(hass, "top_up", amount=10)
    await settle(hass)
    await restart(hass, entry)
    await pass_time(hass, freezer, minutes=20)

    (problem,) = (await action(hass, "get_state"))["problems"]
    assert problem["title"] == "Magpie: notifications do not reach notify.chat"
    assert "s3cret" not in problem["description"]
    assert [text.split()[2] for text in sms.take()] == ["Bought", "Problem:", "10.00"]

    chat.error = None
    await pass_time(hass, freezer, minutes=5)

    (missed,) = chat.take()
    assert missed.startswith("PAPER: 2 messages could not be delivered here.")
    assert "Wed 07:00 Bought" in missed
    assert sms.take() == ["Magpie (paper): Cleared: notifications do not reach notify chat."]
    assert (await action(hass, "get_state"))["problems"] == []


async def test_a_target_that_hangs_holds_up_nothing(hass, stand_ins, entry, chat, sms, monkeypatch):
    monkeypatch.setattr(targets, "SEND_SECONDS", 0)
    chat.open.clear()

    await buy(hass, stand_ins)

    (problem,) = (await action(hass, "get_state"))["problems"]
    assert "did not answer in time" in problem["description"]
    assert state(hass, "sensor.magpie_swing_decision") == "traded"
    assert "Bought" in sms.take()[0]


async def test_a_target_that_is_gone_needs_the_user(hass, stand_ins, entry):
    hass.services.async_remove("notify", "chat")
    await buy(hass, stand_ins)
    assert [issue.translation_key for issue in ir.async_get(hass).issues.values()] == [
        "notify_failed"
    ]

    await choose(hass, entry, notify_targets=[])

    assert not ir.async_get(hass).issues
    assert state(hass, "binary_sensor.magpie_problem") == "off"


async def test_a_repair_shows_no_link_and_leaves_plain_names_alone(hass, entry):
    words = {"target": "notify.my_phone", "error": "_Pay_ at https://a.example or www.a.example"}

    entry.runtime_data.portfolio.problems.report(
        "test", Problem("notify_failed", words, repair=True)
    )

    (issue,) = ir.async_get(hass).issues.values()
    assert issue.translation_placeholders == {
        "name": "Magpie",
        "target": "notify.my_phone",
        "error": r"\_Pay\_ at https\://a.example or www\.a.example",
    }


async def test_a_problem_that_the_first_release_told_is_not_told_again(
    hass, hass_storage, entry, chat
):
    await restart(hass, entry)
    told = {"kind": "backup_failed", "subject": "", "title": "the backup failed", "at_setup": False}
    backlog = {"error": "It is unavailable.", "count": 1, "lines": ["Tue 09:00 Bought."]}
    hass_storage[f"magpie.notifications.{entry.entry_id}"]["data"] = {
        "told": {"backup_failed": told},
        "backlogs": {"notify.chat": backlog},
        "buttons": {},
        "digest_at": None,
    }
    await restart(hass, entry)

    entry.runtime_data.portfolio.problems.report("test", BACKUP)
    await settle(hass)

    (missed,) = chat.take()
    assert missed.endswith("The latest:\nTue 09:00 Bought.")


async def test_deleting_a_portfolio_leaves_no_memory(hass, entry, hass_storage):
    await restart(hass, entry)
    assert f"magpie.notifications.{entry.entry_id}" in hass_storage

    await hass.config_entries.async_remove(entry.entry_id)

    assert f"magpie.notifications.{entry.entry_id}" not in hass_storage


BACKUP = Problem("backup_failed", {"error": "Full."})


async def test_what_a_restart_cut_short_is_sent_after_it(hass, entry, chat, sms, freezer):
    chat.open.clear()
    before = asyncio.all_tasks()
    entry.runtime_data.portfolio.problems.report("test", BACKUP)
    await action(hass, "top_up", amount=10)
    await hass.async_block_till_done()
    # As Home Assistant does when it stops.
    for task in asyncio.all_tasks() - before:
        task.cancel()
    await settle(hass)
    chat.open.set()
    freezer.tick(3_600)
    await restart(hass, entry)
    await restart(hass, entry)

    alarm, top_up = chat.take()
    assert alarm.startswith("PAPER: Delayed from Wed 07:00. Problem: the backup failed.\n")
    assert "10.00 EUR was added" in top_up
    assert len(sms) == 2


async def test_an_open_problem_is_not_crowded_out_of_the_catch_up(hass, entry, chat, freezer):
    chat.error = OSError()
    problems = entry.runtime_data.portfolio.problems
    problems.report("lasting", BACKUP)
    problems.report("passing", Problem("no_prices", {"error": "Down."}))
    problems.report("passing")
    for _ in range(6):
        await action(hass, "top_up", amount=10)
        await settle(hass)
    chat.error = None
    await pass_time(hass, freezer, minutes=5)

    alarm, summary = chat.take()
    assert "Problem: the backup failed." in alarm
    assert "Full." in alarm
    assert summary.startswith("PAPER: 8 messages could not be delivered here.")


async def test_a_new_target_is_told_of_an_open_problem(hass, stand_ins, entry, chat):
    await decide(hass, stand_ins, retired)
    late = Inbox(hass, "late")

    await choose(hass, entry, notify_targets=["notify.chat", "notify.late"])

    assert late.take() == chat.take() != []
