"""Uses every feature that stores something, and keeps what is left. `scripts/fixture` runs it."""

from contextlib import closing
from decimal import Decimal
import json
from pathlib import Path
import re
import shutil
import sqlite3

from homeassistant.helpers.json import json_dumps
from homeassistant.util import dt as dt_util
import pytest

from tests.shell.forms import add_arm, remove_subentry
from tests.shell.live.support import CONFIRM, answers, key_of
from tests.shell.notifications.conftest import Inbox
from tests.shell.support import (
    action,
    add_portfolio,
    change_options,
    pass_time,
    run_config_flow,
    settle,
    write_strategy,
)
from tests.standins.kraken.markets import Market
from tests.standins.models import answer
from tests.standins.strategists import agreeable
from tests.test_metadata import MANIFEST

from .support import (
    FOLDER,
    STEPS,
    ZONE,
    bundle_prompts,
    facts,
    later_facts,
    stand_in_values,
    switch,
)

DAILY = "orders: market\nsleeves: [{name: all, every: day, at: '07:00', horizon: 1d}]\n"
BRAIN = """
name: Mine
orders: market
feeds: [fear_greed, coindesk, "http://127.0.0.1:1/dead.rss"]
sleeves:
  - {name: all, every: day, at: "07:00", horizon: 1d}
  - {name: vault, share: 0, every: month, horizon: 365d}
risk:
  max_drawdown_pct: 60
  stop_loss: {type: fixed_pct, value: 0.07}
  partial_take_profit: {at: 0.05, fraction: 0.5}
  trailing_stop: {distance: 0.04, after: 0.05}
"""
ARMS = {
    "analyst": f"extends: analyst\n{DAILY}feeds: []\ndecider: {{volume_floor_usd: 100000}}",
    "council": f"extends: council\n{DAILY}feeds: []",
    "watcher": f"extends: watcher\n{DAILY}",
    "uptick": f"decider: {{type: uptick, timeframe: 1h}}\n{DAILY}",
}
# What the story below could stop leaving behind, with no other sign.
HARD_WON = {
    *("auditions", "discovered", "lessons", "pause", "plans", "promotions", "ranking"),
    *("rankings", "reflections", "tally", "tuning"),
}
# With the stand-in's own four, enough for a ranking.
MORE_COINS = "XRP", "ADA", "DOT", "LTC", "LINK", "AVAX", "ATOM", "UNI"
OLD_CANDLES = "DELETE FROM candles WHERE time < (SELECT max(time) FROM prices) - 5 * timeframe"
# The readers put their own folder in its place.
NO_PATH = """UPDATE state SET value = '"elsewhere"' WHERE key = 'location'"""


def reply(asked):
    """Rank coins as they are shown, give a buy a target, and otherwise agree."""
    if shown := re.search(r"Rank these \d+ coins: (.*)\.", asked.user):
        return json.dumps({"ranking": shown[1].split(", ")})
    if "- fraction:" in asked.system:
        plan = {"stop_pct": 6, "target_pct": 30, "exit_plan": "Sell when the trend breaks."}
        return answer("buy", "BTC/EUR", 0.5, reason="A clean breakout.", **plan)
    return agreeable(asked)


def move_prices(kraken, factor):
    for pair in ("BTC/EUR", "ETH/EUR", "SOL/EUR"):
        kraken.markets[pair].price = round(kraken.markets[pair].price * Decimal(factor), 1)


async def race_on_paper(hass, stand_ins, freezer):
    entry = await add_portfolio(
        hass, stand_ins, "kraken_paper", strategy=write_strategy(hass, BRAIN)
    )
    await change_options(hass, entry, "notifications", {"notify_targets": ["notify.chat"]})
    await change_options(hass, entry, "rules", {"max_trade_pct": 60})
    stand_ins.feeds.ranking = [("dogecoin", "doge", 0.15)]
    await change_options(hass, entry, "coins", {"pinned": ["BTC"], "dynamic": True, "top": 1})
    await action(hass, "start_experiment", name="First", hypothesis="It lasts.")
    for name, text in ARMS.items():
        arm = {"name": name, "strategy": write_strategy(hass, text, f"{name}.yaml")}
        model = () if name == "uptick" else ({"model": name},)
        assert (await add_arm(hass, entry, arm, *model))["type"] == "create_entry"
    await add_arm(hass, entry, {"name": "rival"}, {"model": "rival"})
    await action(hass, "top_up", amount=50)
    await settle(hass)
    # Long enough for the analyst to adjust itself. Then a take-profit, and a stop.
    for factor in (*["1.005"] * 7, "1.2", "0.85", "1.01"):
        move_prices(stand_ins.kraken, factor)
        await pass_time(hass, freezer, days=1)
        await pass_time(hass, freezer, minutes=6)
    await remove_subentry(hass, entry, "dca")
    await action(hass, "release", amount=10)
    await action(hass, "review", trader="brain")
    await action(hass, "weekly_summary")
    await action(hass, "audition", max_calls=3, wait=True)
    await action(hass, "promote", trader="rival")
    await settle(hass)
    await action(hass, "set_lessons", lessons="Wait for the close.")
    await action(hass, "cycle", force=True, sleeve="all")
    await action(hass, "sell", pair="BTC", fraction=0.5)
    await action(hass, "probe", scenario="bullish_breakout")
    stand_ins.models.script.append("No idea.")
    await action(hass, "cycle", force=True, sleeve="all")
    await switch(hass, "magpie", "on")
    return entry


async def go_live(hass, stand_ins, paper):
    source, portfolio = {"copy_from": paper.entry_id}, {"name": "Live"}
    step = await run_config_flow(hass, "kraken_live", key_of(stand_ins.kraken), source, portfolio)
    step = await answers(hass, step, {"stake": 300, "stops": True})
    assert not step["errors"], step["description_placeholders"]
    entry = (await answers(hass, step, CONFIRM))["result"]
    await switch(hass, "live", "off")
    await action(hass, "cycle", config_entry_id=entry.entry_id, force=True)
    await action(hass, "reconcile", config_entry_id=entry.entry_id)
    await switch(hass, "live", "on")
    pause = {"entity_id": "switch.live_pause_buying"}
    await hass.services.async_call("switch", "turn_on", pause, blocking=True)
    return entry


def keep_files(hass, entries, target):
    """Copy the strategies and the databases, and return the keys of the stored states."""
    keys = set()
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(hass.config.path("magpie", "strategies"), target / "magpie" / "strategies")
    for entry in entries:
        name = f"{entry.entry_id}.db"
        with closing(sqlite3.connect(Path(hass.config.path("magpie", name)))) as connection:
            # Most of the file would be the stand-in's invented past.
            with connection:
                connection.execute(OLD_CANDLES)
                connection.execute(NO_PATH)
            connection.execute("VACUUM INTO ?", (str(target / "magpie" / name),))
            keys |= {key for (key,) in connection.execute("SELECT key FROM state")}
    return keys


# The clock must run, or Kraken would get the same nonce twice.
@pytest.mark.freeze_time("2027-01-04 08:00:00+01:00", tick=True)
async def test_write(hass, hass_storage, stand_ins, kraken, freezer, monkeypatch):
    await hass.config.async_set_time_zone(ZONE)
    Inbox(hass, "chat")
    monkeypatch.setattr("custom_components.magpie.traders.DEFAULT_DAILY_RANKING", True)
    for coin in MORE_COINS:
        names = f"{coin}EUR", f"{coin}EUR", f"{coin}/EUR"
        kraken.markets[f"{coin}/EUR"] = Market(*names, coin, Decimal(100), 2, "0.02")
    stand_ins.models.reply = reply
    paper = await race_on_paper(hass, stand_ins, freezer)
    entries = paper, await go_live(hass, stand_ins, paper)
    await pass_time(hass, freezer, minutes=6)

    stopped = dt_util.utcnow().isoformat()
    seen = {entry.entry_id: await facts(hass, entry.entry_id, stopped) for entry in entries}
    later = {entry.entry_id: await later_facts(hass, entry.entry_id) for entry in entries}
    await bundle_prompts(paper, monkeypatch)
    for entry in entries:
        await hass.config_entries.async_unload(entry.entry_id)
    written = {
        "time": dt_util.utcnow().isoformat(),
        "migrations": STEPS,
        "entries": [entry.as_dict() for entry in entries],
        "storage": {key: store for key, store in hass_storage.items() if key.startswith("magpie")},
    }
    target = FOLDER / MANIFEST["version"]
    assert HARD_WON - keep_files(hass, entries, target) == set()
    text = json.dumps(json.loads(json_dumps(written)), indent=1)
    for name, value in stand_in_values(stand_ins).items():
        text = text.replace(value, name)
    (target / "home.json").write_text(text + "\n")
    (target / "facts.json").write_text(json_dumps(seen) + "\n")
    (target / "later_facts.json").write_text(json_dumps(later) + "\n")
