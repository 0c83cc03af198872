"""Liquidating, removing, coming back, and taking the records along."""

import csv
from decimal import Decimal
from pathlib import Path

from homeassistant.components.persistent_notification import _async_get_or_create_notifications
from homeassistant.exceptions import HomeAssistantError, ServiceValidationError
import pytest

from custom_components.magpie.storage import database_path
from tests.shell.support import action, add_portfolio, fix, repairs, settle, state

from .support import CONFIRM, answers, buy, go_live, up_to_the_stake


async def remove(hass, entry):
    """Remove a portfolio, and return what the user is told."""
    await hass.config_entries.async_remove(entry.entry_id)
    await settle(hass)
    return _async_get_or_create_notifications(hass)[f"magpie_{entry.entry_id}_removed"]["message"]


async def exported(hass, **fields):
    reply = await action(hass, "export", **fields)
    text = await hass.async_add_executor_job(Path(reply["path"]).read_text)
    rows = list(csv.DictReader(text.splitlines(keepends=True)))
    assert len(rows) == reply["rows"]
    return rows


async def test_liquidating_sells_our_coins_and_cancels_our_orders_only(hass, stand_ins, kraken):
    kraken.account.deposit("ETH", 1)
    owners = kraken.owner_trades("ETH/EUR", "sell", "0.5", limit=9000)
    entry = await go_live(hass, stand_ins, stops=True)
    await buy(hass, stand_ins)
    await buy(hass, stand_ins, "BTC")
    with pytest.raises(ServiceValidationError, match="confirm"):
        await action(hass, "liquidate")
    assert state(hass, "switch.magpie_halt") == "off"

    kraken.faults.add("AddOrder", "EOrder:Insufficient funds")
    with pytest.raises(HomeAssistantError, match="not sold: ETH/EUR in all"):
        await action(hass, "liquidate", confirm=True)
    assert [order.kind for order in kraken.open_orders] == ["limit", "stop-loss"]
    reply = await action(hass, "liquidate", confirm=True)

    assert [(row["outcome"], row["origin"]) for row in reply["rows"]] == [("traded", "liquidation")]
    assert (kraken.account.balance("ETH"), kraken.account.balance("BTC")) == (1, 0)
    assert Decimal(reply["cash"]) == kraken.account.balance("EUR") - 700
    assert (kraken.open_orders, state(hass, "switch.magpie_halt")) == ([owners], "on")
    assert "It held no coins.\n\nIt left no order" in await remove(hass, entry)


async def test_a_liquidation_that_fills_only_in_part_fails(hass, stand_ins, kraken):
    await go_live(hass, stand_ins)
    await buy(hass, stand_ins)
    kraken.markets["ETH/EUR"].level_cost = Decimal("0.1")

    with pytest.raises(HomeAssistantError, match="not sold: ETH/EUR in all"):
        await action(hass, "liquidate", confirm=True)


async def test_the_dust_that_a_liquidation_leaves_is_named_at_removal(hass, stand_ins, kraken):
    entry = await go_live(hass, stand_ins)
    await buy(hass, stand_ins)
    await buy(hass, stand_ins, "BTC")
    kraken.account.withdraw("ETH", kraken.account.balance("ETH") - Decimal("0.00001"))
    await action(hass, "reconcile")
    await fix(hass, "books_differ", {})

    await action(hass, "liquidate", confirm=True)
    told = await remove(hass, entry)

    assert [kraken.account.balance(coin) for coin in ("BTC", "ETH")] == [0, Decimal("0.00001")]
    assert "0.00001 ETH" in told
    assert "BTC" not in told
    assert "Nothing was sold" not in told
    assert "0.00001 ETH" in repairs(hass)["left_at_exchange"].translation_placeholders["left"]


async def test_a_removed_portfolio_says_what_it_left_and_can_come_back(hass, stand_ins, kraken):
    entry = await go_live(hass, stand_ins, stops=True)
    await buy(hass, stand_ins)
    await action(hass, "backup")
    before = await action(hass, "get_state")
    (stop,) = kraken.open_orders
    path = database_path(hass, entry.entry_id)
    (path.parent / "notes.db").write_text("Not a database.")

    told = await remove(hass, entry)
    assert all(text in told for text in (str(path), stop.txid, f"{stop.volume.normalize()} ETH"))

    step = await up_to_the_stake(hass, stand_ins, {"database": path.name})
    # Clicking through must not cancel the stops that rest.
    step = await answers(hass, step, {})
    assert step["step_id"] == "live_reattach"
    await answers(hass, step, CONFIRM)

    after = await action(hass, "get_state")
    assert (after["halted"], after["reconciliation"]["agreed"]) == (True, True)
    assert [(t["id"], t["cash"]) for t in after["traders"]] == [
        (t["id"], t["cash"]) for t in before["traders"]
    ]
    assert (after["holdings"], kraken.open_orders) == (before["holdings"], [stop])
    assert set(repairs(hass)) == {"restored", "confirm_books"}


async def test_old_books_do_not_claim_coins_that_the_owner_bought_since(hass, stand_ins, kraken):
    entry = await go_live(hass, stand_ins, stops=True)
    await buy(hass, stand_ins)
    await remove(hass, entry)
    kraken.owner_cancels(*kraken.open_orders)
    kraken.account.withdraw("ETH", kraken.account.balance("ETH"))
    kraken.account.deposit("ETH", 1)

    books = {"database": database_path(hass, entry.entry_id).name}
    await answers(hass, await up_to_the_stake(hass, stand_ins, books), {}, CONFIRM)
    assert kraken.open_orders == []
    await fix(hass, "books_differ", {})

    report = await action(hass, "reconcile")
    assert (report["agreed"], report["unassigned"]["ETH"]) == (True, "1")
    assert (await action(hass, "get_state"))["holdings"] == []


async def test_removal_says_so_when_it_cannot_tell_what_is_left(hass, stand_ins, kraken):
    entry = await go_live(hass, stand_ins)
    await hass.config_entries.async_unload(entry.entry_id)
    database_path(hass, entry.entry_id).unlink()

    assert "Look at Kraken" in await remove(hass, entry)


async def test_the_exports(hass, stand_ins, kraken):
    await go_live(hass, stand_ins)
    await buy(hass, stand_ins, reason='=HYPERLINK("x");@SUM(1), café')
    await action(hass, "liquidate", confirm=True)
    bought, sold = (order.trades[0] for order in kraken.orders)

    fills = await exported(hass, records="fills")
    diary = await exported(hass, path="2027/diary.csv")
    ledger = await exported(hass, records="ledger")

    swaps = [
        [(Decimal(row[f"{side} Amount"]), row[f"{side} Currency"]) for row in fills]
        for side in ("Sent", "Received", "Fee")
    ]
    assert swaps == [
        [(bought.cost, "EUR"), (sold.volume, "ETH")],
        [(bought.volume, "ETH"), (sold.cost, "EUR")],
        [(bought.fee, "EUR"), (sold.fee, "EUR")],
    ]
    assert [row["TxHash"] for row in fills] == [order.txid for order in kraken.orders]
    assert fills[0]["Date"].endswith(" UTC")
    assert "'=HYPERLINK(\"x\");'@SUM(1), café" in [row["reason"] for row in diary]
    assert sum(Decimal(row["cash"]) for row in ledger) == kraken.account.balance("EUR") - 700
    assert await exported(hass, records="fills", end="2020-01-01 00:00") == []


async def test_what_a_paper_portfolio_and_a_bad_path_are_told(hass, tmp_path):
    await add_portfolio(hass)
    exports = tmp_path / "magpie" / "exports"
    (exports / "taken.csv").mkdir(parents=True)
    (exports / "link").symlink_to(tmp_path)

    for path in ("../a.csv", str(tmp_path / "a.csv"), "link/a.csv", "a\0.csv", "a" * 201, ""):
        with pytest.raises(ServiceValidationError, match="inside"):
            await action(hass, "export", path=path)
    for name, fields, words in (
        ("export", {"path": "a.db"}, r"\.csv"),
        ("export", {"path": "taken.csv"}, "could not be written"),
        ("export", {"records": "fills"}, "no real fills"),
        ("reconcile", {}, "no exchange account"),
    ):
        with pytest.raises(HomeAssistantError, match=words):
            await action(hass, name, **fields)
    assert sorted(path.name for path in exports.iterdir()) == ["link", "taken.csv"]


async def test_what_a_removed_portfolio_left_is_a_repair_until_it_is_read(hass, stand_ins, kraken):
    entry = await go_live(hass, stand_ins, stops=True)
    await buy(hass, stand_ins)

    told = await remove(hass, entry)

    issue = repairs(hass)["left_at_exchange"]
    assert issue.is_persistent
    assert kraken.open_orders[0].txid in issue.translation_placeholders["left"]
    # A liquidation may have sold all but this.
    assert "Nothing was sold" not in told
    await fix(hass, "left_at_exchange", {})
    assert repairs(hass) == {}
