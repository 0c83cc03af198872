"""The previous release trades in a real Home Assistant, is killed, and this one takes over.

It needs the git history and takes some minutes, so it runs only with MAGPIE_INSTALL=1.
"""

import asyncio
from decimal import Decimal
import io
import json
import os
import re
import shutil
import subprocess
import tarfile

from playwright.async_api import expect
import pytest
import yaml

from scripts.hass.client import eventually
from scripts.hass.dashboard import add_dashboard
from scripts.hass.instance import INTEGRATION, running
from tests.e2e.browser import card, chromium, dashboard, needs_chromium
from tests.e2e.support import KEY, complaints, write_strategy
from tests.standins.kraken import Fault
from tests.standins.models import answer
from tests.standins.strategists import agreeable
from tests.test_metadata import ROOT

from .stored.support import diary, picked, row_facts

pytestmark = [
    pytest.mark.skipif(not os.environ.get("MAGPIE_INSTALL"), reason="set MAGPIE_INSTALL=1"),
    pytest.mark.timeout(900),
    needs_chromium,
]

PREVIOUS = "25773a3"
BRAIN = """
name: Mine
orders: {orders}
feeds: [fear_greed]
sleeves:
  - {{name: swing, share: 1, every: month, horizon: 3d}}
  - {{name: core, share: 1, every: month, horizon: 8w}}
  - {{name: vault, share: 0, every: month, horizon: 365d}}
"""
OWN_RULE = """
decider: {type: ema, timeframe: 6h, span: 80}
orders: market
sleeves: [{name: all, every: month, horizon: 3d}]
"""
CARDS = "overview", "race", "sleeves", "diary", "scorecard", "markets", "backtest"
HALT = {"entity_id": "switch.magpie_halt"}
OWNERS = {"EUR": "700", "ETH": "1"}
# Kraken's call counter would make this test wait for minutes.
UNPACED = """
try:
    from custom_components.magpie.engine.venues.kraken import limits
except ImportError:
    from custom_components.magpie.engine.adapters.kraken import private as limits

async def async_setup(hass, config):
    limits.CEILING = float("inf")
    return True
"""


@pytest.fixture
def previous(tmp_path):
    """The previous release's integration and manual."""
    command = ["git", "archive", PREVIOUS, "custom_components", "docs"]
    archive = subprocess.run(command, cwd=ROOT, check=True, capture_output=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(tmp_path / "previous", filter="data")
    return tmp_path / "previous"


@pytest.fixture
def boot(tmp_path, previous, stand_ins):
    """Installs a release over whichever was there, and runs Home Assistant."""
    stand_ins.kraken.quirks.private_limits = False
    config = tmp_path / "config"
    (helper := config / "custom_components" / "unpaced").mkdir(parents=True)
    (helper / "__init__.py").write_text(UNPACED)
    manifest = {"domain": "unpaced", "name": "Unpaced", "version": "1.0.0"}
    (helper / "manifest.json").write_text(json.dumps(manifest))
    shutil.copytree(previous / "docs" / "blueprints", config / "blueprints" / "automation")
    (config / "automations.yaml").write_text(yaml.safe_dump(automations(previous)))

    def boot(integration):
        (config / "custom_components" / "magpie").unlink(missing_ok=True)
        extra = "unpaced:\nautomation: !include automations.yaml\n"
        return running(config, extra_yaml=extra, integration=integration)

    return boot


def examples(previous, page):
    text = (previous / "docs" / f"{page}.md").read_text()
    return re.findall(r"^```yaml\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def automations(previous):
    """Return the manual's example, and one automation from each blueprint."""
    inputs = {
        "announce": {"voice": "tts.voice", "speakers": ["media_player.kitchen"]},
        "cycle": {"portfolio": "$ENTRY", "at": "04:00:00"},
        "drawdown": {"limit": 15},
    }
    files = [path.name for path in (previous / "docs" / "blueprints").glob("*.yaml")]
    found = [{"alias": "failures", **yaml.safe_load(examples(previous, "automations")[0])}]
    for word, given in inputs.items():
        (path,) = (name for name in files if word in name)
        found.append({"alias": word, "use_blueprint": {"path": path, "input": given}})
    # There is no speaker.
    found[1]["initial_state"] = False
    return found


def in_the_old_shape(action="hold", pair="none", fraction=0):
    """Return a model that gives this answer as the previous release asks for it."""
    fields = {"action": action, "pair": pair, "fraction": fraction}
    text = json.dumps(fields | {"confidence": 0.6, "reason": "As it looks."})
    return lambda asked: text if "- fraction:" in asked.system else agreeable(asked)


async def set_up(hass, stand_ins, previous, orders):
    """Go live, with arms on the manual's strategy files, its automations and its cards."""
    api, kraken = hass.api, stand_ins.kraken
    stand_ins.models.reply = in_the_old_shape()
    entry = await api.add_portfolio(
        "kraken_live",
        {"exchange_key": kraken.key, "exchange_secret": kraken.secret},
        {"provider": "gemini", "strategy": write_strategy(hass, BRAIN.format(orders=orders))},
        {"api_key": KEY},
        {"stake": 300, "stops": True},
        {"confirmation": "REAL MONEY"},
    )
    patient, steady, _ = examples(previous, "strategies")
    _, uptick = examples(previous, "watcher")
    arms = {"patient": patient, "steady": steady, "uptick": uptick, "slow": OWN_RULE}
    for name, text in arms.items():
        await api.until_state("sensor.magpie_equity")
        model = [{"model": "fast"}] if name in ("patient", "steady") else []
        await api.flow(
            "/api/config/config_entries/subentries/flow",
            {"handler": [entry, "arm"]},
            {"next_step_id": "arm"},
            {"name": name, "strategy": write_strategy(hass, text, f"{name}.yaml")},
            *model,
        )
        await api.until_state(f"sensor.magpie_{name}_equity")

    listed = hass.config / "automations.yaml"
    listed.write_text(listed.read_text().replace("$ENTRY", entry))
    await api.action("automation.reload")
    await add_dashboard(api)
    cards = [{"type": f"custom:magpie-{name}-card"} for name in CARDS if name != "diary"]
    cards.append(yaml.safe_load(examples(previous, "dashboard")[0]))
    await api.command("lovelace/dashboards/create", url_path="my-cards", title="Mine")
    view = {"title": "Mine", "cards": cards}
    await api.command("lovelace/config/save", url_path="my-cards", config={"views": [view]})
    await api.action("switch.turn_off", **HALT)
    await api.action("magpie.cycle", force=True)
    for sleeve in ("swing", "core"):
        await api.until_state(f"sensor.magpie_{sleeve}_decision", "held")
    return entry


async def decide(hass, stand_ins, sleeve, reply):
    stand_ins.models.reply = reply
    await hass.api.action("magpie.cycle", force=True, sleeve=sleeve)


async def seen(hass):
    """Return what must be the same after the upgrade."""
    api = hass.api

    async def ask(name, **data):
        return await api.action(f"magpie.{name}", **data)

    traders = (await ask("get_state"))["traders"]
    cards = {each["name"]: await ask("get_scorecard", trader=each["id"]) for each in traders}
    registry = await api.command("config/entity_registry/list")
    return {
        "entities": {
            each["entity_id"]: (each["unique_id"], each["disabled_by"])
            for each in registry
            if each["platform"] == "magpie"
        },
        "traders": [picked(each, "id name role strategy joined funded") for each in traders],
        "records": {name: each["evidence"]["since"] for name, each in cards.items()},
        "diary": {row["id"]: row_facts(row) for row in await diary(ask) if row["outcome"]},
    }


async def assert_true_books(hass, kraken):
    """Hold the books and the stops against the stand-in's own account."""
    report = await hass.api.action("magpie.reconcile")
    state = await hass.api.action("magpie.get_state")
    books = {coin["pair"][:3]: Decimal(coin["volume"]) for coin in state["holdings"]}
    assert (report["agreed"], report["unassigned"], report["drift"]) == (True, OWNERS, {})
    assert sorted(order.volume for order in kraken.open_orders) == sorted(books.values())
    books["EUR"] = Decimal(state["traders"][0]["cash"])
    for asset, amount in books.items():
        assert amount + Decimal(OWNERS.get(asset, 0)) == kraken.account.balance(asset)
    assert (state["halted"], state["problems"]) == (False, [])


async def assert_cards_render(api, tmp_path):
    async with chromium() as browser:
        async with dashboard(browser, api, "/my-cards") as page:
            for name in CARDS:
                money = "SIMULATED" if name == "backtest" else "LIVE"
                await expect(card(page, name).locator("header")).to_contain_text(money)
            await expect(card(page, "diary")).to_contain_text("What the coin flip did")
            await expect(card(page, "sleeves").get_by_text("Stop at €")).to_have_count(2)
            await page.screenshot(path=tmp_path / "cards.png")
        async with dashboard(browser, api) as page:
            await expect(card(page, "overview").locator("header")).to_contain_text("LIVE")


@pytest.mark.parametrize("orders", ["market", "maker_then_market"])
async def test_it_takes_over_a_live_portfolio_mid_order(
    boot, previous, stand_ins, tmp_path, orders
):
    kraken = stand_ins.kraken
    kraken.account.deposit("ETH", 1)

    def fill_what_rests():
        for order in kraken.open_orders:
            if order.kind == "limit":
                kraken.fill(order)

    async with boot(previous / "custom_components" / "magpie") as hass:
        entry = await set_up(hass, stand_ins, previous, orders)
        buy = in_the_old_shape("buy", "ETH/EUR", 0.5)
        buying = asyncio.create_task(decide(hass, stand_ins, "swing", buy))
        await eventually(lambda: asyncio.sleep(0, kraken.orders))
        fill_what_rests()
        await buying
        await hass.api.until_state("sensor.magpie_stops", "1")
        await assert_true_books(hass, kraken)
        (stop,), before = kraken.open_orders, await seen(hass)
        # Home Assistant writes its registries some seconds late.
        stored = hass.config / ".storage" / "core.entity_registry"
        await eventually(
            lambda: asyncio.to_thread(lambda: "slow_equity" in stored.read_text()), 240
        )

        kraken.faults.add("AddOrder", Fault.NO_REPLY)
        buy = in_the_old_shape("buy", "BTC/EUR", 0.5)
        buying = asyncio.create_task(decide(hass, stand_ins, "core", buy))
        await eventually(lambda: asyncio.sleep(0, len(kraken.matching.orders) == 3))
        await hass.kill()
        await asyncio.gather(buying, return_exceptions=True)
    fill_what_rests()

    stand_ins.models.reply = lambda a: answer() if "- fraction:" in a.system else agreeable(a)
    async with boot(INTEGRATION) as hass:
        api = hass.api
        await api.until_state("sensor.magpie_stops", "2")
        await assert_true_books(hass, kraken)
        after = await seen(hass)
        assert (stop.status, stop.amended) == ("open", False)
        assert [order.side for order in kraken.orders] == ["buy", "sell", "buy", "sell"]
        assert after["traders"] == before["traders"]
        for kept in ("entities", "diary"):
            assert {key: after[kept].get(key) for key in before[kept]} == before[kept]
        bought = [r for r in after["diary"].values() if r["trader_id"] == "brain" and r["fill"]]
        assert [row["pair"] for row in bought] == ["BTC/EUR", "ETH/EUR"]
        renewed = {name for name, since in after["records"].items() - before["records"].items()}
        assert renewed == {"Magpie", "patient", "steady"}
        states = {each["entity_id"]: each["state"] for each in await api.rest("GET", "/api/states")}
        enabled = [name for name, (_, disabled) in before["entities"].items() if not disabled]
        assert [name for name in enabled if states[name] == "unavailable"] == []
        aliases = "failures", "announce", "cycle", "drawdown"
        assert [states[f"automation.{each}"] for each in aliases] == ["on", "off", "on", "on"]
        issues = (await api.command("repairs/list_issues"))["issues"]
        assert [each for each in issues if each["domain"] in ("magpie", "automation")] == []
        await assert_cards_render(api, tmp_path)
        assert complaints(hass) == []

        # The stop is still its own: when it fires, the sale is booked.
        kraken.markets["ETH/EUR"].price = stop.price * Decimal("0.999")
        await api.action("magpie.reconcile")
        await api.until_state("sensor.magpie_stops", "1")
        await assert_true_books(hass, kraken)
        (trade,) = (await api.action("magpie.get_trades"))["trades"]
        assert (trade["pair"], trade["origin"]) == ("ETH/EUR", "stop")

        stand_ins.models.reply = "No idea."
        await api.action("automation.trigger", entity_id="automation.cycle")
        notices = await eventually(lambda: api.command("persistent_notification/get"))
        assert "swing" in notices[0]["message"].lower()
        await api.action("automation.trigger", entity_id="automation.drawdown")
        await api.until_state("switch.magpie_halt", "on")

    # The changelog's way back: the file is refused, and the copy of it starts halted.
    orders_before, database = len(kraken.orders), hass.config / "magpie" / f"{entry}.db"
    (hass.config / ".storage" / f"magpie.notifications.{entry}").unlink()
    async with boot(previous / "custom_components" / "magpie") as hass:
        issues = (await hass.api.command("repairs/list_issues"))["issues"]
        assert "database_newer" in [each["translation_key"] for each in issues]
        for part in database.parent.glob(f"{database.name}*"):
            part.unlink()
        shutil.copy(database.parent / "backups" / f"format-1-{database.name}", database)
        await hass.api.rest("POST", f"/api/config/config_entries/entry/{entry}/reload")
        await hass.api.until_state("switch.magpie_halt", "on")
        assert (await seen(hass))["records"] == before["records"]
    assert len(kraken.orders) == orders_before
