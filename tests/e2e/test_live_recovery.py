"""A real Home Assistant with real orders at the stand-in loses power, and then its recent past."""

import asyncio
from decimal import Decimal
import json
import shutil

import pytest

from custom_components.magpie.engine.adapters.kraken.public import BOOK_LIFE
from scripts.hass.client import ApiError, eventually
from tests.standins.kraken import Fault
from tests.standins.models import answer

from .support import KEY, complaints, write_strategy

STRATEGY = """
orders: market
feeds: []
sleeves:
  - {name: swing, share: 1, every: month, horizon: 3d}
  - {name: vault, share: 0, every: month, horizon: 365d}
"""
# Kraken's call counter would make this test wait for minutes.
UNPACED = """
from custom_components.magpie.engine.adapters.kraken import private

async def async_setup(hass, config):
    private.CEILING = float("inf")
    return True
"""
HALT = {"entity_id": "switch.magpie_halt"}
OWNERS = {"EUR": "700", "ETH": "1"}


@pytest.fixture
def boot_unpaced(boot, tmp_path, stand_ins):
    stand_ins.kraken.quirks.private_limits = False
    helper = tmp_path / "config" / "custom_components" / "unpaced"
    helper.mkdir(parents=True)
    (helper / "__init__.py").write_text(UNPACED)
    manifest = {"domain": "unpaced", "name": "Unpaced", "version": "1.0.0"}
    (helper / "manifest.json").write_text(json.dumps(manifest))
    return lambda: boot(extra_yaml="unpaced:\n")


async def go_live(hass, stand_ins):
    kraken = stand_ins.kraken
    stand_ins.models.reply = '{"action": "hold"}'
    await hass.api.add_portfolio(
        "kraken_live",
        {"exchange_key": kraken.key, "exchange_secret": kraken.secret},
        {"provider": "gemini", "strategy": write_strategy(hass, STRATEGY)},
        {"api_key": KEY},
        {"stake": 300, "guarded": False},
        {"confirmation": "REAL MONEY"},
    )
    stand_ins.models.reply = answer()
    await hass.api.until_state("sensor.magpie_swing_decision", "blocked")
    await hass.api.action("switch.turn_off", **HALT)
    entries = hass.config / ".storage" / "core.config_entries"
    await eventually(lambda: asyncio.to_thread(lambda: '"tag"' in entries.read_text()))


async def decide(hass, stand_ins, sleeve, *decision):
    stand_ins.models.reply = answer(*decision)
    await hass.api.action("magpie.cycle", force=True, sleeve=sleeve)
    stand_ins.models.reply = answer()


async def true_books(hass, kraken):
    """Return the brain's sleeves, having held them against the stand-in's own balances."""
    report = await hass.api.action("magpie.reconcile")
    state = await hass.api.action("magpie.get_state")
    books = {coin["pair"][:3]: coin["volume"] for coin in state["holdings"]}
    books["EUR"] = state["traders"][0]["cash"]
    assert (report["agreed"], report["unassigned"], report["drift"]) == (True, OWNERS, {})
    for asset in ("EUR", "ETH", "BTC"):
        assert Decimal(books[asset]) + Decimal(OWNERS.get(asset, 0)) == kraken.account.balance(
            asset
        )
    stops = sorted(order.volume for order in kraken.open_orders)
    assert stops == sorted(Decimal(books[coin]) for coin in ("ETH", "BTC"))
    return {
        sleeve["name"]: (
            round(Decimal(sleeve["cash"]), 2),
            [h["volume"] for h in sleeve["holdings"]],
        )
        for sleeve in state["traders"][0]["sleeves"]
    }


async def test_a_kill_mid_order_and_a_restored_folder_end_with_true_books(
    boot_unpaced, stand_ins, tmp_path
):
    kraken, copy = stand_ins.kraken, tmp_path / "copy"
    kraken.account.deposit("ETH", 1)
    async with boot_unpaced() as hass:
        await go_live(hass, stand_ins)
        await decide(hass, stand_ins, "swing", "buy", "ETH/EUR", 1)
        shutil.copytree(hass.config, copy, symlinks=True)

        kraken.markets["ETH/EUR"].price = 4000
        # Such a jump is believed only if the order book agrees, and the last one is kept a while.
        await asyncio.sleep(BOOK_LIFE)
        await decide(hass, stand_ins, "swing", "sell", "ETH/EUR", 0.5)
        placed = len(kraken.orders)
        kraken.faults.add("AddOrder", Fault.NO_REPLY)
        buying = asyncio.create_task(decide(hass, stand_ins, "vault", "buy", "BTC/EUR", 0.5))
        await eventually(lambda: asyncio.sleep(0, len(kraken.matching.orders) > placed))
        await hass.kill()
        await asyncio.gather(buying, return_exceptions=True)

    stand_ins.models.reply = answer()
    async with boot_unpaced() as hass:
        await hass.api.until_state("sensor.magpie_stops", "2")
        before = await true_books(hass, kraken)
        assert complaints(hass) == []
    kinds = [(order.side, order.kind, order.status) for order in kraken.orders]
    assert kinds == [
        *(("buy", "market", "closed"), ("sell", "stop-loss", "canceled")),
        *(("sell", "market", "closed"), ("sell", "stop-loss", "open")),
        *(("buy", "market", "closed"), ("sell", "stop-loss", "open")),
    ]

    shutil.rmtree(hass.config)
    copy.rename(hass.config)
    async with boot_unpaced() as hass:
        api = hass.api
        await api.until_state("switch.magpie_halt", "on")

        async def repairs():
            issues = (await api.command("repairs/list_issues"))["issues"]
            return [each for each in issues if each["translation_key"] == "unknown_orders"] or None

        # Copied books are halted at once, and locked when Kraken has been asked.
        (issue,) = await eventually(repairs)
        with pytest.raises(ApiError, match="repair"):
            await api.action("switch.turn_off", **HALT)
        start = {"handler": "magpie", "issue_id": issue["issue_id"]}
        step = await api.flow("/api/repairs/issues/fix", start, {})
        cash = {"EUR": float(step["description_placeholders"]["cash"])}
        await api.rest("POST", f"/api/repairs/issues/fix/{step['flow_id']}", json=cash)
        await api.action("switch.turn_off", **HALT)
        await decide(hass, stand_ins, "swing", "hold")

        assert await true_books(hass, kraken) == before
        await api.until_state("binary_sensor.magpie_problem", "off")
    assert [(order.side, order.kind, order.status) for order in kraken.orders] == kinds
    stored = b"".join(path.read_bytes() for path in (hass.config / "magpie").glob("*.db*"))
    assert not any(
        part.encode() in stored + hass.log.encode() for part in (kraken.key, kraken.secret)
    )
