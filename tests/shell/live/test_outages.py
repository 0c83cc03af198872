"""While something is broken nothing looks active or held, and afterwards all is well again."""

import shutil

from aiohttp import web
import pytest

from custom_components.magpie.websocket.curves import async_curves
from tests.shell.support import action, add_portfolio, pass_time, settle, state, write_strategy
from tests.standins.models import answer

from .support import go_live

HOURLY = "orders: market\nfeeds: [fear_greed]\nsleeves: [{name: all, every: 1h, horizon: 3d}]"
START = "2027-01-05 12:10:00+00:00"


@pytest.fixture
async def entry(hass, stand_ins, freezer):
    freezer.move_to(START)
    return await add_portfolio(
        hass, stand_ins, "kraken_paper", strategy=write_strategy(hass, HOURLY)
    )


def status(hass):
    found = hass.states.get("sensor.magpie_status")
    return found.state, found.attributes["status_reason"]


def last_decision(hass):
    found = hass.states.get("sensor.magpie_last_decision")
    assert state(hass, "sensor.magpie_all_decision") == found.state
    return found.state, found.attributes["cause"]


async def unable(entry):
    curves = await async_curves(entry.runtime_data, None, record=False)
    return curves["traders"]["brain"]["unable"]


async def pragma(entry, setting):
    await entry.runtime_data.database.read(lambda db: db.execute(f"PRAGMA {setting}").close())


async def watch(hass, entry):
    """Do as the timers would, whatever the clock says."""
    await entry.runtime_data.portfolio.watch()
    await action(hass, "cycle")


async def test_a_disk_that_cannot_be_written(hass, entry, freezer):
    await pragma(entry, "query_only = 1")
    for _ in range(3):
        await pass_time(hass, freezer, hours=1)

    assert (status(hass), last_decision(hass)) == (("failing", "storage"), ("missed", "storage"))
    assert state(hass, "sensor.magpie_next_cycle") == "unknown"
    assert await unable(entry) == ["storage", "storage"]

    await pragma(entry, "query_only = 0")
    await pass_time(hass, freezer, minutes=6)
    assert (status(hass), last_decision(hass)) == (("active", None), ("held", None))
    assert (await unable(entry))[0] == "storage"

    await pass_time(hass, freezer, hours=3)
    missed = (await action(hass, "get_diary", trader="brain", outcome="missed"))["rows"]
    assert [row["cause"] for row in missed] == ["late", "storage"]


async def test_a_nearly_full_disk_does_not_pay_for_an_answer_at_every_watch(
    hass, entry, stand_ins, freezer, monkeypatch
):
    nearly_full = shutil.disk_usage(hass.config.config_dir)._replace(total=9000, used=0, free=9000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    stand_ins.models.reply = answer(reason=" ".join(str(n**7) for n in range(9_000)))
    await pragma(entry, "max_page_count = 1")
    await pass_time(hass, freezer, hours=1)
    asked = len(stand_ins.models.asked)

    for _ in range(3):
        await pass_time(hass, freezer, minutes=6)

    assert (len(stand_ins.models.asked), status(hass)) == (asked, ("failing", "storage"))


async def test_an_exchange_that_is_down(hass, entry, stand_ins, freezer):
    stand_ins.kraken.public.down = True
    for _ in range(2):
        await pass_time(hass, freezer, minutes=6)
    assert status(hass) == ("failing", "no_prices")
    for _ in range(3):
        await pass_time(hass, freezer, hours=1)

    stand_ins.kraken.public.down = False
    await pass_time(hass, freezer, hours=1)

    assert (status(hass), last_decision(hass)) == (("active", None), ("held", None))
    assert (await unable(entry))[0] == "no_prices"


async def test_an_account_that_cannot_be_read_stops_only_the_brain(hass, stand_ins, kraken):
    entry = await go_live(hass, stand_ins)
    kraken.private.down = True
    for _ in range(2):
        await watch(hass, entry)
    assert status(hass) == ("failing", "account_unreadable")
    assert state(hass, "sensor.magpie_hodler_status") == "active"

    kraken.private.down = False
    await watch(hass, entry)
    assert status(hass) == ("active", None)


async def test_a_hold_from_a_clock_that_was_ahead_hides_no_failure(hass, stand_ins, freezer):
    freezer.move_to("2028-01-05 12:10:00+00:00")
    entry = await add_portfolio(hass, stand_ins, strategy=write_strategy(hass, HOURLY))
    freezer.move_to(START)
    await watch(hass, entry)
    assert status(hass) == ("failing", "clock_behind")

    stand_ins.models.reply = "babble"
    freezer.tick(3700)
    await watch(hass, entry)

    assert last_decision(hass) == ("failed", "malformed")


async def test_a_hold_names_the_feeds_that_it_went_without(hass, entry, stand_ins, freezer):
    stand_ins.feeds.down = True
    await pass_time(hass, freezer, days=1)

    held = hass.states.get("sensor.magpie_last_decision")
    assert (held.state, held.attributes["missing_feeds"]) == ("held", ["fear_greed"])


async def test_a_key_that_works_again_is_no_longer_asked_for(hass, entry, stand_ins):
    for reply, flows in ((lambda asked: web.json_response({}, status=401), 1), (answer(), 0)):
        stand_ins.models.reply = reply
        await action(hass, "cycle", force=True)
        await settle(hass)
        assert len(hass.config_entries.flow.async_progress()) == flows
