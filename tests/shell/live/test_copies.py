"""Books that were copied or put back wait for the owner's word, and no others do."""

from contextlib import closing
from decimal import Decimal
from pathlib import Path
import shutil
import sqlite3

from homeassistant.config_entries import ConfigEntryDisabler
import pytest

from custom_components.magpie import backup, storage
from custom_components.magpie.storage import database_path
from tests.shell.support import action, fix, reload, repairs, settle, state

from .support import buy, go_live, switch_halt

HALT = "switch.magpie_halt"


@pytest.fixture
def here(hass):
    return Path(hass.config.config_dir)


@pytest.fixture
def other(tmp_path_factory):
    return tmp_path_factory.mktemp("other")


def copy_folder(source, target):
    shutil.copytree(source / "magpie", target / "magpie", dirs_exist_ok=True)


async def start_in(hass, entry, folder):
    """Start again with nothing but a folder's files."""
    await hass.config_entries.async_set_disabled_by(entry.entry_id, ConfigEntryDisabler.USER)
    await settle(hass)
    hass.config.config_dir = str(folder)
    hass.data.pop("magpie_controls")
    await hass.config_entries.async_set_disabled_by(entry.entry_id, None)
    await settle(hass)


def change(hass, entry, script):
    with closing(sqlite3.connect(database_path(hass, entry.entry_id))) as connection:
        connection.executescript(script)


@pytest.mark.parametrize("halted", [False, True], ids=["trading", "halted"])
@pytest.mark.parametrize("reason", ["copied", "restored"], ids=["elsewhere", "over itself"])
async def test_a_copy_cannot_spend_cash_that_was_released_since(
    hass, stand_ins, kraken, here, other, reason, halted
):
    entry = await go_live(hass, stand_ins)
    if halted:
        await switch_halt(hass, "on")
    await hass.config_entries.async_unload(entry.entry_id)
    copy_folder(here, other)
    await reload(hass, entry)
    await action(hass, "release", amount=250)
    await hass.config_entries.async_unload(entry.entry_id)
    if reason == "restored":
        copy_folder(other, here)

    await start_in(hass, entry, other if reason == "copied" else here)
    assert (state(hass, HALT), hass.states.get(HALT).attributes["reason"]) == ("on", reason)
    assert set(repairs(hass)) == {reason, "confirm_books"}

    await switch_halt(hass, "off")
    await reload(hass, entry)
    row = await buy(hass, stand_ins, fraction=1)
    assert (row["cause"], kraken.orders) == ("unreconciled", [])
    assert "confirm_books" in repairs(hass)

    await fix(hass, "confirm_books", {"EUR": 50})
    assert (await buy(hass, stand_ins, fraction=1))["outcome"] == "traded"
    assert kraken.account.balance("EUR") == pytest.approx(Decimal(950), abs=1)
    assert kraken.account.balance("EUR") >= 950
    assert repairs(hass) == {}


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("PRODUCT_UUID", "4c4c4544-000{}\n"),
        ("CPU_INFO", "Revision\t: c03111\nSerial\t\t: 1000{}\n"),
    ],
    ids=["virtual machine", "Raspberry Pi"],
)
async def test_a_disk_image_on_other_hardware_is_a_copy(
    hass, stand_ins, kraken, here, other, monkeypatch, source, text
):
    monkeypatch.setattr(storage, source, hardware := other / "hardware")
    hardware.write_text(text.format(1))
    entry = await go_live(hass, stand_ins)
    await start_in(hass, entry, here)
    assert (state(hass, HALT), repairs(hass)) == ("off", {})

    hardware.write_text(text.format(2))
    await start_in(hass, entry, here)

    assert (state(hass, HALT), set(repairs(hass))) == ("on", {"copied", "confirm_books"})


async def test_a_folder_that_was_deleted_and_put_back_is_a_copy(
    hass, stand_ins, kraken, here, other
):
    entry = await go_live(hass, stand_ins)
    await hass.config_entries.async_unload(entry.entry_id)
    copy_folder(here, other)
    path = database_path(hass, entry.entry_id)
    inode = path.stat().st_ino
    path.unlink()
    # ext4 soon hands the inode out again.
    for number in range(200):
        (new := path.with_name(f"new-{number}")).touch()
        if new.stat().st_ino == inode:
            break
    new.rename(path)
    copy_folder(other, here)

    await start_in(hass, entry, here)

    assert (state(hass, HALT), set(repairs(hass))) == ("on", {"copied", "confirm_books"})


async def test_a_halted_copy_places_no_stop_and_the_original_keeps_its_own(
    hass, stand_ins, kraken, here, other
):
    entry = await go_live(hass, stand_ins, stops=True)
    await buy(hass, stand_ins)
    await hass.config_entries.async_unload(entry.entry_id)
    copy_folder(here, other)
    (stop,) = kraken.open_orders

    await start_in(hass, entry, other)
    assert kraken.open_orders == [stop]
    kraken.owner_cancels(stop)
    await action(hass, "reconcile")
    assert (kraken.open_orders, "unprotected" in repairs(hass)) == ([], True)

    await start_in(hass, entry, here)
    assert [order.kind for order in kraken.open_orders] == ["stop-loss"]
    assert (await action(hass, "get_state"))["halted"] is False
    assert repairs(hass) == {}


@pytest.mark.parametrize("word", ["confirm", "resume"])
async def test_the_owners_word_lets_a_copy_place_its_stops(
    hass, stand_ins, kraken, here, other, word
):
    entry = await go_live(hass, stand_ins, stops=True)
    await buy(hass, stand_ins)
    await hass.config_entries.async_unload(entry.entry_id)
    copy_folder(here, other)
    await start_in(hass, entry, other)
    kraken.owner_cancels(*kraken.open_orders)

    if word == "confirm":
        await fix(hass, "confirm_books", {"EUR": 100})
    else:
        await switch_halt(hass, "off")
    await action(hass, "reconcile")

    assert [order.kind for order in kraken.open_orders] == ["stop-loss"]


@pytest.mark.parametrize(
    "event", ["upgrade", "upgrade after a restore", "new permissions", "crash", "crash in a backup"]
)
async def test_the_original_comes_up_trading_with_its_stops(hass, stand_ins, kraken, here, event):
    entry = await go_live(hass, stand_ins, stops=True)
    earlier_marks = list(here.glob("magpie/*.entries-*"))
    await buy(hass, stand_ins)
    if event == "crash in a backup":
        await backup.async_pre_backup(hass)
        hass.data.pop("magpie_backing_up")
    await hass.config_entries.async_unload(entry.entry_id)
    if event == "new permissions":
        # Some containers do this at every start.
        for path in here.glob("magpie/*.*"):
            path.chmod(0o660)
    elif event != "crash in a backup":
        for mark in here.glob("magpie/*.entries-*"):
            mark.unlink()
    if event == "crash":
        for mark in earlier_marks:
            mark.touch()
    if event.startswith("upgrade"):
        keys = "'location', 'confirmed_restore', 'stops_checked'"
        change(hass, entry, f"DELETE FROM state WHERE key IN ({keys})")
    if event == "upgrade after a restore":
        change(hass, entry, "INSERT INTO state VALUES ('', 'restored_at', '1700000000.5')")

    await start_in(hass, entry, here)
    row = await buy(hass, stand_ins, "BTC")
    await settle(hass)

    assert (row["outcome"], repairs(hass)) == ("traded", {})
    assert [order.kind for order in kraken.open_orders] == ["stop-loss"] * 2
