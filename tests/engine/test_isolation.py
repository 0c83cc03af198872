"""What breaks is shown, is not tried again in a loop, and takes nothing else with it."""

from contextlib import closing
import sqlite3

from aiohttp import web
import pytest

from custom_components.magpie.engine.model.errors import JournalError
from custom_components.magpie.engine.model.time import HOUR

from .workbench import ONE_SLEEVE, START, endings, problems

DCA = ONE_SLEEVE + "decider: {type: dca}\n"
BROKE = ("failed", "internal_error")


async def broken(*_):
    raise KeyError("a bug")


async def test_a_step_that_breaks_stops_no_other_part_of_the_watch(workbench, monkeypatch):
    portfolio = await workbench.open(DCA, venue="simulator")
    monkeypatch.setattr(portfolio.market, "refresh_dollar_rate", broken)

    await portfolio.watch()

    assert portfolio.valuer.last.time == START
    assert problems(portfolio) == ["internal_error"]
    monkeypatch.undo()
    await portfolio.watch()
    assert problems(portfolio) == []


async def test_a_check_that_breaks_fails_the_slot_once_and_reserves_nothing(workbench, monkeypatch):
    portfolio = await workbench.open(DCA, venue="simulator")
    checked, check_as_usual = [], portfolio.risk.check

    def check(trader, *proposed):
        checked.append(trader.id)
        if checked.count(trader.id) == 2:
            raise KeyError("a bug")
        return check_as_usual(trader, *proposed)

    monkeypatch.setattr(portfolio.risk, "check", check)
    first = await portfolio.cycle()
    workbench.clock.time += 5 * HOUR
    second = await portfolio.cycle()

    assert (endings(first), endings(first, "hodler")) == ([("traded", None)], [BROKE])
    assert (endings(second), endings(second, "hodler")) == ([BROKE], [("traded", None)] * 2)
    assert not any(trader.parent_orders for trader in portfolio.traders)
    assert await portfolio.cycle() == []
    assert problems(portfolio) == ["slot_failed"]


async def test_a_snapshot_that_breaks_leaves_a_row(workbench):
    class Feeds:
        read = broken

    portfolio = await workbench.open(ONE_SLEEVE, venue="simulator", feeds=Feeds())

    assert endings(await portfolio.cycle()) == [BROKE]
    assert problems(portfolio) == ["slot_failed"]


async def test_damage_that_only_a_read_meets_is_reported(workbench):
    await workbench.open(ONE_SLEEVE, venue="simulator")
    await workbench.resources.aclose()
    with closing(sqlite3.connect(path := workbench.database.path)) as connection:
        sql = "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = ?"
        page, size = connection.execute(sql, ("candles",)).fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"x" * size)
    portfolio = await workbench.open(ONE_SLEEVE, venue="simulator")

    with pytest.raises(JournalError):
        await portfolio.cycle()

    assert problems(portfolio) == ["database_corrupt"]


@pytest.mark.parametrize("halted", [False, True])
async def test_a_restart_asks_a_failed_forced_turn_again_only_once(workbench, stand_ins, halted):
    portfolio = await workbench.open(ONE_SLEEVE, venue="simulator")
    await portfolio.cycle()
    stand_ins.models.reply = lambda _: web.Response(status=401)
    await portfolio.cycle(force=True)
    if halted:
        await portfolio.halt.engage()

    portfolio = await workbench.open(ONE_SLEEVE, venue="simulator")

    assert len(await portfolio.cycle()) == 1
    assert portfolio.cycle.next_due() == START + 5 * HOUR


async def test_asking_again_after_a_restart_rewinds_no_slot(workbench, stand_ins, clock):
    stand_ins.models.script.append(web.Response(status=401))
    portfolio = await workbench.open(ONE_SLEEVE, venue="simulator")
    await portfolio.cycle()
    await portfolio.halt.engage()
    for _ in range(3):
        clock.time += 6 * HOUR
        await portfolio.cycle()
    await portfolio.halt.resume()

    portfolio = await workbench.open(ONE_SLEEVE, venue="simulator")

    assert endings(await portfolio.cycle()) == [("held", None)]
    assert await portfolio.cycle() == []
