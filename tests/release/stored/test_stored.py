"""What each release has stored opens whole, and trades on.

A release's folder never changes. If it fails here, the code needs a migration.
Only while a version has no tag may `scripts/fixture` write its folder again.
"""

from collections import Counter
from contextlib import closing
from decimal import Decimal
import json
from pathlib import Path
import shutil
import sqlite3
import sys
from threading import current_thread, main_thread

from homeassistant.config_entries import ConfigEntryState
from homeassistant.helpers import instance_id
from homeassistant.setup import async_setup_component
import pytest
from pytest_homeassistant_custom_component.common import MockConfigEntry

from custom_components.magpie.engine.adapters.sqlite.database import location_of
from custom_components.magpie.engine.adapters.sqlite.files import opened
from custom_components.magpie.engine.adapters.sqlite.reads import VALUED_AT
from custom_components.magpie.engine.adapters.sqlite.schema import migrate, older_format
from custom_components.magpie.engine.model.state import StateKey
from tests.shell.notifications.conftest import Inbox
from tests.shell.support import action, pass_time, reload, settle
from tests.standins.strategists import agreeable
from tests.test_metadata import MANIFEST, ROOT

from .support import (
    FOLDER,
    STEPS,
    ZONE,
    bundle_prompts,
    ended_since,
    facts,
    later_facts,
    stand_in_values,
    switch,
)

RELEASES = sorted(path.parent for path in FOLDER.glob("*/home.json"))
PACKAGE = "custom_components.magpie"
ENTRY_FIELDS = "entry_id", "title", "unique_id", "version", "minor_version", "data", "options"


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def stopped(release):
    return json.loads((release / "home.json").read_text())["time"]


@pytest.fixture(autouse=True)
def nameless_hardware(monkeypatch):
    monkeypatch.setattr("custom_components.magpie.storage._hardware_ids", list)


async def put_in_place(hass, files):
    """Copy Magpie's folder, and make the books say that they last ran here, as in an update."""
    folder, installation = Path(hass.config.path("magpie")), await instance_id.async_get(hass)
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(files, folder)
    for path in folder.glob("*.db"):
        here = json.dumps(f"{installation}:{location_of(path)}")
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("UPDATE state SET value = ? WHERE key = 'location'", (here,))


@pytest.fixture
def start(release, hass, hass_storage, freezer, stand_ins):
    """Puts a release's files in place at the time it stopped, and starts the given venues."""

    async def start(*venues):
        text = (release / "home.json").read_text()
        for name, value in stand_in_values(stand_ins).items():
            text = text.replace(name, value)
        home = json.loads(text)
        await hass.config.async_set_time_zone(ZONE)
        freezer.move_to(home["time"])
        await put_in_place(hass, release / "magpie")
        hass_storage.update(home["storage"])
        for stored in home["entries"]:
            if stored["data"]["venue"] in venues:
                fields = {field: stored[field] for field in ENTRY_FIELDS}
                entry = MockConfigEntry(
                    domain="magpie", subentries_data=stored["subentries"], **fields
                )
                entry.add_to_hass(hass)
        await async_setup_component(hass, "magpie", {})
        await settle(hass)
        entries = hass.config_entries.async_entries("magpie")
        assert [entry.state for entry in entries] == [ConfigEntryState.LOADED] * len(venues)
        return entries

    return start


def errors(caplog):
    return [record.message for record in caplog.records if record.levelname == "ERROR"]


def test_a_released_migration_step_never_changes(release):
    released = json.loads((release / "home.json").read_text())["migrations"]

    assert STEPS[: len(released)] == released, "add a step; before a release, run scripts/fixture"


def test_this_version_has_stored_data_in_every_table(tmp_path):
    with closing(sqlite3.connect(":memory:")) as empty:
        migrate(empty)
        unused = {name for (name,) in empty.execute("SELECT tbl_name FROM sqlite_schema")}
    for path in (FOLDER / MANIFEST["version"]).glob("magpie/*.db"):
        with closing(sqlite3.connect(shutil.copy(path, tmp_path))) as copy:
            migrate(copy)
            unused = {
                name for name in unused if not copy.execute(f"SELECT 1 FROM {name}").fetchone()
            }

    assert not unused, "run scripts/fixture"


def test_the_changelog_names_this_version_and_its_format():
    newest = (ROOT / "CHANGELOG.md").read_text().split("\n## ")[1]

    assert newest.splitlines()[0] == MANIFEST["version"]
    assert f"Database format: {len(STEPS)}." in newest


def test_every_stored_value_still_has_its_key_and_shape(release, tmp_path):
    """Most are decoded only when they are needed, which may be weeks after an upgrade."""
    modules = [module for name, module in sys.modules.items() if name.startswith(PACKAGE)]
    values = (value for module in modules for value in vars(module).values())
    keys = {value.name: value for value in values if isinstance(value, StateKey)}

    for path in release.glob("magpie/*.db"):
        with closing(sqlite3.connect(shutil.copy(path, tmp_path))) as copy:
            migrate(copy)
            for name, text in copy.execute(
                "SELECT key, value FROM state WHERE key != ?", (VALUED_AT,)
            ):
                keys[name.split("/")[0]].decode(json.loads(text))


async def test_it_opens_whole_without_the_venue(
    release, stopped, start, hass, kraken, monkeypatch, caplog
):
    monkeypatch.setenv("MAGPIE_URL", "http://127.0.0.1:1")
    Inbox(hass, "chat")

    entries = await start("kraken_paper", "kraken_live")

    found = {entry.entry_id: await facts(hass, entry.entry_id, stopped) for entry in entries}
    assert found == json.loads((release / "facts.json").read_text())
    if release.name != "0.1.0":
        found = {entry.entry_id: await later_facts(hass, entry.entry_id) for entry in entries}
        assert found == json.loads((release / "later_facts.json").read_text())
    assert errors(caplog) == []


@pytest.mark.parametrize("release", RELEASES[:1], ids=lambda folder: folder.name)
async def test_its_prompts_stay_whole_in_bundles(release, stopped, start, hass, monkeypatch):
    monkeypatch.setenv("MAGPIE_URL", "http://127.0.0.1:1")
    (entry,) = await start("kraken_paper")

    await bundle_prompts(entry, monkeypatch)

    sql = "SELECT 1 FROM text_bundles"
    assert await entry.runtime_data.database.read(lambda db: db.execute(sql).fetchone())
    stored = json.loads((release / "facts.json").read_text())[entry.entry_id]
    assert (await facts(hass, entry.entry_id, stopped))["diary"] == stored["diary"]


async def test_a_new_prompt_starts_a_new_record_once_and_only_for_models(
    release, stopped, start, hass
):
    new_prompt = release.name == "0.1.0"
    (entry,) = await start("kraken_paper")
    await hass.config_entries.async_reload(entry.entry_id)
    await settle(hass)

    for trader in entry.runtime_data.portfolio.traders:
        card = await action(hass, "get_scorecard", trader=trader.id)
        assert len(ended_since(card, stopped)) == (trader.asks_model and new_prompt), trader.id
        for ended in ended_since(card, stopped):
            assert (card["evidence"]["since"], card["evidence"]["steps"]) == (ended["until"], 0)


async def test_it_trades_on(start, hass, stand_ins, freezer, caplog):
    stand_ins.models.reply, chat = agreeable, Inbox(hass, "chat")
    await start("kraken_paper")
    (last,) = (await action(hass, "get_diary", limit=1))["rows"]

    await switch(hass, "magpie", "off")
    await action(hass, "top_up", amount=100)
    await settle(hass)
    await pass_time(hass, freezer, days=1)

    rows = [row for row in (await action(hass, "get_diary"))["rows"] if row["id"] > last["id"]]
    state = await action(hass, "get_state")
    running = [trader for trader in state["traders"] if trader["status"] != "retired"]
    assert [(row["trader"], row["message"]) for row in rows if row["outcome"] == "failed"] == []
    assert {trader["status"] for trader in running} == {"active"}
    assert {row["trader_id"] for row in rows} == {trader["id"] for trader in running}
    assert ("brain", "buy", "traded") in {(r["trader_id"], r["action"], r["outcome"]) for r in rows}
    assert any("Bought" in message for message in chat.take())
    assert "First" in (await action(hass, "report"))["markdown"]
    assert (await action(hass, "export", records="ledger"))["rows"]
    assert errors(caplog) == []


async def test_every_stored_sale_is_among_the_closed_trades_once(start, hass, kraken, monkeypatch):
    monkeypatch.setenv("MAGPIE_URL", "http://127.0.0.1:1")
    entries, reasons = await start("kraken_paper", "kraken_live"), set()

    for entry in entries:
        await reload(hass, entry)
        own = {"config_entry_id": entry.entry_id}
        for trader in (await action(hass, "get_state", **own))["traders"]:
            whose = {**own, "trader": trader["id"]}
            trades = (await action(hass, "get_trades", limit=200, **whose))["trades"]
            rows = (await action(hass, "get_diary", outcome="traded", limit=200, **whose))["rows"]
            sold = Counter()
            for row in (row for row in rows if row["action"] == "sell"):
                sold[row["origin"], row["reason"]] += Decimal(row["fill"]["cost"])
            closed = Counter()
            for trade in trades:
                closed[trade["origin"], trade["sell_reason"]] += Decimal(trade["proceeds"])
            assert closed == sold
            totals = (await action(hass, "get_scorecard", **whose))["round_trips"]
            assert Decimal(totals["profit"]) == sum(Decimal(each["profit"]) for each in trades)
            reasons |= {(trade["buy_reason"], trade["sell_reason"]) for trade in trades}
    assert any(all(both) for both in reasons)


@pytest.mark.parametrize("release", RELEASES[:-1], ids=lambda folder: folder.name)
@pytest.mark.parametrize("venue", ["kraken_paper", "kraken_live"])
async def test_the_first_start_survives_a_kill_at_any_step(
    release,
    stopped,
    venue,
    start,
    hass,
    hass_storage,
    kraken,
    monkeypatch,
    tmp_path_factory,
    caplog,
):
    monkeypatch.setenv("MAGPIE_URL", "http://127.0.0.1:1")
    Inbox(hass, "chat")
    folder, connect, kills = Path(hass.config.path("magpie")), sqlite3.connect, {}

    def keep_what_a_kill_would_leave(statement):
        if statement.strip().startswith(("VACUUM", "BEGIN", "COMMIT")):
            files = tmp_path_factory.mktemp("killed") / "magpie"
            shutil.copytree(folder, files, ignore=shutil.ignore_patterns("*-shm"))
            content = tuple(path.read_bytes() for path in sorted(files.glob("**/*.db*")))
            kills.setdefault(content, (files, dict(hass_storage)))

    def watched(*args, **options):
        connection = connect(*args, **options)
        if current_thread() is not main_thread():
            connection.set_trace_callback(keep_what_a_kill_would_leave)
        return connection

    async def outcome():
        state = await action(hass, "get_state")
        traders = [{"trader": t["id"]} for t in state["traders"] if t["status"] != "retired"]
        cards = [await action(hass, "get_scorecard", **whose) for whose in traders]
        with opened(folder / "backups" / f"format-1-{entry.entry_id}.db") as copy:
            way_back = older_format(copy), copy.execute("SELECT * FROM ledger").fetchall()
        return {
            "facts": await facts(hass, entry.entry_id, stopped),
            "trades": [await action(hass, "get_trades", limit=200, **whose) for whose in traders],
            "records": [len(card["earlier_records"]) for card in cards],
            "problems": sorted(problem["kind"] for problem in state["problems"]),
            "strategies": hass_storage[f"magpie.{entry.entry_id}.strategies"],
            "way back": way_back,
        }

    with monkeypatch.context() as first_start:
        first_start.setattr(sqlite3, "connect", watched)
        (entry,) = await start(venue)
        undisturbed = await outcome()
        await hass.config_entries.async_unload(entry.entry_id)

    assert undisturbed["facts"] == json.loads((release / "facts.json").read_text())[entry.entry_id]
    assert undisturbed["way back"][0] == 1
    assert len(kills) >= 5
    for step, (files, stores) in enumerate(kills.values()):
        await put_in_place(hass, files)
        hass_storage.clear()
        hass_storage.update(stores)
        assert await hass.config_entries.async_setup(entry.entry_id)
        await settle(hass)
        assert await outcome() == undisturbed, f"killed at step {step}"
        await hass.config_entries.async_unload(entry.entry_id)
    assert errors(caplog) == []
