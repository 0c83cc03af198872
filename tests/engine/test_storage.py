"""The database stops trading when it cannot be trusted, and is never replaced."""

from contextlib import closing
import shutil
import sqlite3

import pytest

from custom_components.magpie.engine.adapters.sqlite import files, schema
from custom_components.magpie.engine.adapters.sqlite.database import Database
from custom_components.magpie.engine.adapters.sqlite.marker_files import freeze
from custom_components.magpie.engine.model.errors import JournalError
from custom_components.magpie.engine.model.records import Note
from tests.standins.models import answer

from .workbench import ONE_SLEEVE, endings

AT_MARKET = ONE_SLEEVE + "orders: market\n"


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


async def pragma(workbench, setting):
    await workbench.database.read(
        lambda connection: connection.execute(f"PRAGMA {setting}").close()
    )


@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (lambda path: run_sql(path, "PRAGMA user_version = 999"), "database_newer"),
        (lambda path: run_sql(path, "PRAGMA application_id = 0"), "database_corrupt"),
        (lambda path: path.write_bytes(b"not a database" * 99), "database_corrupt"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "database_corrupt"),
    ],
)
async def test_an_unusable_file_is_named_and_left_alone(workbench, spoil, kind):
    await (await workbench.open(venue="simulator")).cycle()
    await workbench.resources.aclose()
    spoil(path := workbench.database.path)
    before = path.read_bytes()

    with pytest.raises(JournalError) as raised:
        await workbench.open(venue="simulator")

    assert raised.value.kind == kind
    assert path.read_bytes() == before


async def test_a_migration_keeps_the_data_and_is_all_or_nothing(workbench, monkeypatch):
    await workbench.open(venue="simulator")
    released = schema.MIGRATIONS
    step = "CREATE TABLE later (x)"

    monkeypatch.setattr(schema, "MIGRATIONS", (*released, f"{step}; SELECT broken"))
    with pytest.raises(JournalError):
        await workbench.open(venue="simulator")
    monkeypatch.setattr(schema, "MIGRATIONS", (*released, step))
    portfolio = await workbench.open(venue="simulator", stake=1)

    assert portfolio.brain.books.cash == 300


async def test_an_upgrade_leaves_a_copy_that_the_earlier_release_opens(workbench, monkeypatch):
    await workbench.open(venue="simulator")
    with monkeypatch.context() as later:
        later.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, "CREATE TABLE later (x)"))
        await workbench.open(venue="simulator")
    await workbench.resources.aclose()

    (copy,) = (workbench.folder / "backups").iterdir()
    copy.replace(workbench.database.path)

    assert (await workbench.open(venue="simulator", stake=1)).brain.books.cash == 300


async def test_a_full_disk_stops_trading_until_there_is_room(workbench, stand_ins, clock):
    portfolio = await workbench.open(AT_MARKET, venue="simulator")
    await portfolio.cycle()
    await pragma(workbench, "max_page_count = 1")
    with pytest.raises(JournalError, match="full"):
        await portfolio.journal.write(Note("filler", "", 0, "x" * 99_999))
    await pragma(workbench, "query_only = 1")
    stand_ins.models.reply = answer("buy", "BTC/EUR", 1)
    clock.time += 12 * 3600

    await portfolio.watch()
    with pytest.raises(JournalError):
        await portfolio.cycle()
    assert [problem.kind for problem in portfolio.problems.current] == ["database_unwritable"]
    assert len(stand_ins.models.asked) == 1

    await pragma(workbench, "query_only = 0")
    await pragma(workbench, "max_page_count = 99999")
    await portfolio.watch()
    assert endings(await portfolio.cycle()) == [("missed", "storage"), ("traded", None)]
    assert portfolio.problems.current == []


async def test_a_decision_that_cannot_be_written_sends_nothing(workbench, stand_ins):
    portfolio = await workbench.open(AT_MARKET, venue="simulator")
    await portfolio.cycle()
    await pragma(workbench, "query_only = 1")
    stand_ins.models.reply = answer("buy", "BTC/EUR", 1)

    with pytest.raises(JournalError):
        await portfolio.cycle(force=True)

    assert (portfolio.brain.books.cash, portfolio.brain.parent_orders) == (300, [])


async def test_a_halt_holds_unwritten_and_is_stored_later(workbench):
    portfolio = await workbench.open(venue="simulator")
    await pragma(workbench, "query_only = 1")

    await portfolio.halt.engage()
    with pytest.raises(JournalError):
        await portfolio.halt.resume()
    assert portfolio.halt.on

    await pragma(workbench, "query_only = 0")
    await portfolio.watch()
    assert (await workbench.open(venue="simulator")).halt.on


@pytest.mark.parametrize("sql", ["DELETE FROM ledger", "UPDATE ledger SET fee = '1'"])
async def test_the_ledger_is_append_only(workbench, sql):
    await workbench.open(venue="simulator")

    with pytest.raises(JournalError, match="append-only"):
        await workbench.database.read(lambda connection: connection.execute(sql))


async def test_the_last_seven_backups_are_kept_and_open(workbench, tmp_path):
    await workbench.open(venue="simulator")
    folder = tmp_path / "backups"

    for day in range(1, 10):
        path = files.back_up(workbench.database.path, folder, "own", f"0{day}")

    assert sorted(file.name for file in folder.iterdir()) == [f"own-0{n}.db" for n in range(3, 10)]
    copy = await Database.open(path)
    assert (await copy.load()).entries == (await workbench.database.load()).entries
    await copy.close()


async def test_frozen_files_can_be_copied_one_by_one_while_trading_goes_on(workbench, tmp_path):
    portfolio = await workbench.open(venue="simulator")
    path, copied = workbench.database.path, tmp_path / "copy.db"

    await workbench.database.read(freeze, path)
    shutil.copy(path, copied)
    # Far more than would otherwise set off a checkpoint.
    for _ in range(3):
        await portfolio.journal.write(Note("filler", "", 0, "x" * 5_000_000))
    shutil.copy(f"{path}-wal", f"{copied}-wal")

    copy = await Database.open(copied)
    assert len(await copy.notes("filler")) == 3
    await copy.close()
