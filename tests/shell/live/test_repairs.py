"""Differences, restores and a lost database, from the repair to true books."""

from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from secrets import token_hex
import shutil

from homeassistant.config_entries import ConfigEntryState
from homeassistant.data_entry_flow import InvalidData
from homeassistant.exceptions import ServiceValidationError
from homeassistant.util import dt as dt_util
import pytest
from pytest_homeassistant_custom_component.common import async_fire_time_changed

from custom_components.magpie import backup
from custom_components.magpie.storage import database_path
from tests.shell.support import action, add_portfolio, fix, go_on, reload, repairs, settle, state

from .support import buy, cash_shown, go_live, switch_halt


async def assert_true_books(hass, kraken):
    report, shown = await action(hass, "reconcile"), await action(hass, "get_state")
    assert (report["agreed"], report["unassigned"]) == (True, {"EUR": "700"})
    assert Decimal(shown["traders"][0]["cash"]) == kraken.account.balance("EUR") - 700
    assert Decimal(shown["holdings"][0]["volume"]) == kraken.account.balance("ETH")


async def test_a_difference_shows_both_sides_and_offers_a_fix(hass, stand_ins, kraken):
    entry = await go_live(hass, stand_ins)
    await buy(hass, stand_ins)
    kraken.account.withdraw("ETH", Decimal("0.01"))

    (difference,) = (await action(hass, "reconcile"))["differences"]
    assert (difference["asset"], difference["unassigned"]) == ("ETH", "-0.01")
    assert state(hass, "binary_sensor.magpie_problem") == "on"
    step = await fix(hass, "books_differ")
    assert difference["exchange"] in step["description_placeholders"]["sides"]
    kraken.account.withdraw("ETH", Decimal("0.01"))
    step = await go_on(hass, step, {})
    assert step["errors"] == {"base": "failed"}
    assert "took 0.02" in step["description_placeholders"]["sides"]
    await hass.config_entries.async_unload(entry.entry_id)
    assert (await fix(hass, "books_differ"))["reason"] == "not_loaded"
    await reload(hass, entry)
    await go_on(hass, step, {})

    await assert_true_books(hass, kraken)
    assert repairs(hass) == {}


async def test_a_home_assistant_backup_comes_up_halted_and_the_original_does_not(hass, tmp_path):
    entry = await add_portfolio(hass)
    await backup.async_pre_backup(hass)
    await reload(hass, entry)
    shutil.copytree(tmp_path / "magpie", tmp_path / "copy")
    await backup.async_post_backup(hass)
    await reload(hass, entry)
    assert state(hass, "switch.magpie_halt") == "off"

    await hass.config_entries.async_unload(entry.entry_id)
    shutil.copytree(tmp_path / "copy", tmp_path / "magpie", dirs_exist_ok=True)
    await reload(hass, entry)
    assert (state(hass, "switch.magpie_halt"), list(repairs(hass))) == ("on", ["restored"])

    await switch_halt(hass, "off")
    assert repairs(hass) == {}
    await reload(hass, entry)
    assert state(hass, "switch.magpie_halt") == "off"


@pytest.mark.parametrize("source", ["backup", "rebuild"])
async def test_a_lost_database_is_never_replaced_unasked(hass, stand_ins, kraken, source):
    entry = await go_live(hass, stand_ins, stops=True)
    copy = Path((await action(hass, "backup"))["path"])
    await buy(hass, stand_ins)
    await hass.config_entries.async_unload(entry.entry_id)
    path = database_path(hass, entry.entry_id)
    path.unlink()
    if source == "rebuild":
        path.touch()

    await reload(hass, entry)
    assert entry.state is ConfigEntryState.SETUP_ERROR
    step = await fix(hass, "database_missing")
    await go_on(hass, step, {"database": f"backups/{copy.name}" if source == "backup" else source})

    with pytest.raises(ServiceValidationError, match="repair"):
        await switch_halt(hass, "off")
    assert len((await action(hass, "reconcile"))["unknown_orders"]) == 2
    step = await fix(hass, "unknown_orders", {})
    assert "all: buy 0.05" in step["description_placeholders"]["orders"]
    assert "all: stop 0.05" in step["description_placeholders"]["orders"]
    await go_on(hass, step, cash_shown(step))
    await switch_halt(hass, "off")
    await assert_true_books(hass, kraken)
    assert (repairs(hass), len(kraken.orders), state(hass, "sensor.magpie_stops")) == ({}, 2, "1")


async def test_a_fix_gives_up_when_the_ground_has_shifted(hass, stand_ins, kraken):
    entry = await go_live(hass, stand_ins)
    copy, path = Path((await action(hass, "backup"))["path"]), database_path(hass, entry.entry_id)
    await buy(hass, stand_ins)
    await hass.config_entries.async_unload(entry.entry_id)
    path.unlink()
    await reload(hass, entry)
    step = await fix(hass, "database_missing")

    # Put back by hand while the dialog is open.
    shutil.copy(copy, path)
    await reload(hass, entry)
    assert (await go_on(hass, step, {}))["reason"] == "already_running"

    step = await fix(hass, "unknown_orders", {})
    await hass.config_entries.async_unload(entry.entry_id)
    assert (await go_on(hass, step, cash_shown(step)))["reason"] == "not_loaded"
    assert (await fix(hass, "unknown_orders"))["reason"] == "not_loaded"

    path.unlink()
    await reload(hass, entry)
    step = await fix(hass, "database_missing")
    copy.unlink()
    assert (await go_on(hass, step, {}))["errors"] == {"base": "failed"}


async def test_a_repair_stays_while_its_cause_goes_on(hass, stand_ins, kraken):
    entry = await go_live(hass, stand_ins)

    def second_copy_buys():
        kraken.owner_trades("ETH/EUR", "buy", "0.01").client_id = entry.data["tag"] + token_hex(12)

    def cash_vanishes():
        kraken.account.balances["ZEUR"] -= 5

    def after_the_fix(mishap):
        second = len(kraken.calls("BalanceEx")) + 2

        def strike(name):
            if name == "BalanceEx" and len(kraken.calls(name)) == second:
                mishap()

        kraken.faults.choose = strike

    for kind, mishap, steps in (
        ("unknown_orders", second_copy_buys, [{}]),
        ("books_differ", cash_vanishes, []),
    ):
        mishap()
        await action(hass, "reconcile")
        step = await fix(hass, kind, *steps)
        after_the_fix(mishap)
        step = await go_on(hass, step, cash_shown(step))
        assert (step["step_id"], list(repairs(hass))) == ("confirm", [kind])
        step = await go_on(hass, step, *steps)
        await go_on(hass, step, cash_shown(step))
        assert repairs(hass) == {}
    await assert_true_books(hass, kraken)


async def test_it_reconciles_every_night(hass, stand_ins, kraken):
    await go_live(hass, stand_ins)
    checks = len(kraken.calls("GetApiKeyInfo"))

    async_fire_time_changed(hass, dt_util.utcnow() + timedelta(days=1))
    await settle(hass)

    assert len(kraken.calls("GetApiKeyInfo")) == checks + 1


@pytest.mark.parametrize("source", ["backup", "rebuild"])
async def test_the_owner_confirms_the_cash_of_books_that_came_back(hass, stand_ins, kraken, source):
    entry = await go_live(hass, stand_ins)
    copy = Path((await action(hass, "backup"))["path"])
    await action(hass, "release", amount=100)
    await hass.config_entries.async_unload(entry.entry_id)
    database_path(hass, entry.entry_id).unlink()
    await reload(hass, entry)
    chosen = f"backups/{copy.name}" if source == "backup" else source
    await fix(hass, "database_missing", {"database": chosen})

    step = await fix(hass, "confirm_books")
    assert cash_shown(step) == {"EUR": 300}
    with pytest.raises(InvalidData):
        await go_on(hass, step, {})
    await go_on(hass, step, {"EUR": 200})
    await switch_halt(hass, "off")

    assert (await action(hass, "reconcile"))["unassigned"] == {"EUR": "800"}
    assert repairs(hass) == {}


async def test_the_repair_offers_to_replace_taken_coins_and_does_not_by_default(
    hass, stand_ins, kraken
):
    await go_live(hass, stand_ins)
    await buy(hass, stand_ins)
    held = kraken.account.balance("ETH")
    kraken.account.withdraw("ETH", Decimal("0.01"))
    kraken.account.deposit("ETH", 1)
    (difference,) = (await action(hass, "reconcile"))["differences"]
    assert difference["taken"] == "0.01"

    step = await fix(hass, "books_differ")
    assert step["data_schema"]({}) == {"make_good": False}
    await go_on(hass, step, {"make_good": True})

    assert Decimal((await action(hass, "get_state"))["holdings"][0]["volume"]) == held
    assert repairs(hass) == {}
