"""Whatever breaks is reported, and loses nothing."""

import asyncio
from contextlib import closing
from pathlib import Path
import sqlite3

from homeassistant.config_entries import ConfigEntryState
from homeassistant.exceptions import HomeAssistantError
import pytest

from custom_components.magpie.engine.model.errors import JournalError
from custom_components.magpie.storage import database_path
from tests.standins.models import answer

from .live.conftest import kraken  # noqa: F401 - a fixture
from .live.support import buy, go_live
from .notifications.conftest import Inbox
from .support import (
    action,
    add_portfolio,
    change_options,
    fix,
    pass_time,
    reload,
    repairs,
    settle,
    state,
    write_strategy,
)

ENGINE = "custom_components.magpie.engine"
EXITS = "orders: market\nrisk: {take_profit: {type: fixed_pct, value: 0.2}}"


def kinds(hass):
    return hass.states.get("binary_sensor.magpie_problem").attributes["kinds"]


def breaks(error=KeyError):
    def broken(*args, **kwargs):
        raise error("database_unwritable", "a bug")

    return broken


@pytest.mark.parametrize(
    ("part", "error"),
    [
        ("execution.monitor.Exits.follow", KeyError),
        ("trading.loop.Cycle.__call__", KeyError),
        ("data.market.Market.archive", KeyError),
        ("data.market.Market.archive", JournalError),
        ("data.universe.Universe.fallen", JournalError),
        ("adapters.sqlite.files.back_up", KeyError),
    ],
)
async def test_a_job_that_breaks_is_a_problem_until_it_works(
    hass, freezer, monkeypatch, part, error
):
    freezer.move_to("2027-01-05T04:10-08:00")
    await add_portfolio(hass, strategy=write_strategy(hass, EXITS))

    with monkeypatch.context() as patch:
        patch.setattr(f"{ENGINE}.{part}", breaks(error))
        await pass_time(hass, freezer, minutes=11)
        await pass_time(hass, freezer, seconds=1)

    assert set(kinds(hass)) == {"exits_failed" if "Exits" in part else "internal_error"}
    assert (state(hass, "sensor.magpie_status") == "failing") == ("Exits" in part)
    await pass_time(hass, freezer, hours=24)
    await pass_time(hass, freezer, seconds=1)
    assert not kinds(hass)


async def test_a_listener_that_breaks_is_a_problem_for_a_day(hass, freezer):
    entry = await add_portfolio(hass)
    remove = entry.runtime_data.portfolio.events.listen(breaks())

    await action(hass, "top_up", amount=10)
    await settle(hass)
    remove()

    assert kinds(hass) == ["internal_error"]
    await pass_time(hass, freezer, hours=26)
    assert not kinds(hass)


async def test_a_state_that_cannot_be_built_is_a_problem(hass, monkeypatch):
    await add_portfolio(hass)
    monkeypatch.setattr(f"{ENGINE}.analytics.state.PortfolioView.read", breaks())

    await action(hass, "backup")

    assert kinds(hass) == ["internal_error"]


@pytest.mark.parametrize("kind", ["database_corrupt", "cannot_start"])
async def test_any_failure_to_start_gets_a_repair_and_a_message(hass, request, kind):
    chat = Inbox(hass, "chat")
    entry = await add_portfolio(hass)
    await change_options(hass, entry, "notifications", {"notify_targets": ["notify.chat"]})
    await hass.config_entries.async_unload(entry.entry_id)
    chat.take()
    if kind == "cannot_start":
        broken = pytest.MonkeyPatch()
        request.addfinalizer(broken.undo)
        broken.setattr(f"{ENGINE}.trading.roster.Roster.start", breaks())
    else:
        with closing(sqlite3.connect(database_path(hass, entry.entry_id))) as db, db:
            db.execute("DROP TRIGGER ledger_never_changes")
            db.execute("UPDATE ledger SET postings = '[[' WHERE id = 1")

    await reload(hass, entry)

    assert (entry.state, list(repairs(hass))) == (ConfigEntryState.SETUP_ERROR, [kind])
    assert len(chat.take()) == 1
    if kind == "cannot_start":
        broken.undo()
        hass.config_entries.async_update_entry(entry, title="Mended")
        await settle(hass)
        assert (entry.state, repairs(hass)) == (ConfigEntryState.LOADED, {})
        assert "SIMULATED: Cleared: Magpie cannot start." in chat.take()


@pytest.mark.parametrize(
    ("text", "expected"),
    [(r"\ud83d\ude80", []), (r"\ud83d", ["strategy_broken"]), (r"\U00110000", ["strategy_broken"])],
)
async def test_a_strategy_with_an_impossible_character_gets_a_repair(hass, text, expected):
    entry = await add_portfolio(hass, strategy=write_strategy(hass, "name: Mine"))
    write_strategy(hass, f'name: "{text}"')

    await reload(hass, entry)

    assert (list(repairs(hass)), entry.state) == (expected, ConfigEntryState.LOADED)


@pytest.mark.parametrize(
    ("name", "data", "part"),
    [
        ("cycle", {"force": True}, f"{ENGINE}.trading.loop.Cycle.__call__"),
        ("backup", {}, "custom_components.magpie.services.trading.async_back_up"),
        ("backtest", {"wait": True}, "custom_components.magpie.services.lab.async_start"),
    ],
)
async def test_a_call_that_a_reload_cuts_short_gets_a_reply(hass, monkeypatch, name, data, part):
    entry = await add_portfolio(hass)
    begun = asyncio.Event()

    async def slow(*args, **kwargs):
        begun.set()
        await asyncio.Event().wait()

    with monkeypatch.context() as patch:
        patch.setattr(part, slow)
        call = asyncio.create_task(action(hass, name, **data))
        await begun.wait()
    await reload(hass, entry)

    (reply,) = await asyncio.gather(call, return_exceptions=True)
    assert isinstance(reply, HomeAssistantError)
    assert "cut short" in str(reply)


@pytest.mark.parametrize("books", ["backup", "none"])
@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_bytes(b"")])
async def test_lost_paper_books_are_not_replaced_unasked(hass, lose, books):
    entry = await add_portfolio(hass)
    await action(hass, "top_up", amount=77)
    backup = Path((await action(hass, "backup"))["path"])
    await hass.config_entries.async_unload(entry.entry_id)
    lose(database_path(hass, entry.entry_id))

    for _ in range(2):
        await reload(hass, entry)
        assert list(repairs(hass)) == ["database_missing"]

    await fix(hass, "database_missing", {} if books == "backup" else {"database": books})
    brain = (await action(hass, "get_state"))["traders"][0]
    assert float(brain["funded"]) == (377 if books == "backup" else 300)
    if books == "none":
        # Out of reach of the nightly tidying.
        (kept,) = backup.parent.iterdir()
        assert not kept.match(f"{entry.entry_id}-*.db")


@pytest.mark.usefixtures("kraken")
@pytest.mark.parametrize("pattern", ["*.db", "*.db*"])
async def test_a_database_deleted_while_running_stops_orders_and_is_rescued(
    hass, stand_ins, pattern
):
    entry = await go_live(hass, stand_ins)
    await buy(hass, stand_ins)
    before = await action(hass, "get_state")
    for path in database_path(hass, entry.entry_id).parent.glob(pattern):
        path.unlink()

    stand_ins.models.reply = answer("buy", "BTC/EUR", 0.5)
    await asyncio.gather(action(hass, "cycle", force=True), return_exceptions=True)
    await settle(hass)

    assert (len(stand_ins.kraken.orders), list(repairs(hass))) == (1, ["database_missing"])
    await fix(hass, "database_missing", {})
    after = await action(hass, "get_state")
    assert (after["holdings"], after["halted"]) == (before["holdings"], True)
    assert set(repairs(hass)) == {"restored", "confirm_books"}
