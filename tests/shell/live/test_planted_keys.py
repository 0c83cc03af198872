"""A key goes to its own service and nowhere else, even if that service quotes it back."""

from contextlib import closing
from datetime import timedelta
import logging
from pathlib import Path
import sqlite3
from unittest.mock import AsyncMock

from aiohttp import web
from homeassistant.const import MATCH_ALL
from homeassistant.exceptions import HomeAssistantError
from homeassistant.util import dt as dt_util
import pytest
from pytest_homeassistant_custom_component.common import async_capture_events

from custom_components.magpie.diagnostics import async_get_config_entry_diagnostics
from custom_components.magpie.engine.adapters.bitfinex import prices
from custom_components.magpie.engine.adapters.exchange import Pacer
from custom_components.magpie.engine.adapters.llm.providers import PROVIDERS
from custom_components.magpie.engine.adapters.sqlite.texts import texts_of
from custom_components.magpie.engine.data.feeds.catalog import FEEDS
from custom_components.magpie.factory import KEY_OPTIONS
from tests.shell.everything import actions, command_replies
from tests.shell.forms import add_provider, paste_arms
from tests.shell.support import KEY, action, add_portfolio, change_options, settle, write_strategy
from tests.standins import bitfinex
from tests.standins.models import answer

from .support import go_live

# Every key that this file makes up starts with it.
MARK = "planted-7"
# What makes an action leave more behind than it does by default.
THOROUGH = {
    "cycle": {"force": True},
    "get_diary": {"prompts": True},
    "probe": {"prompts": True, "scenario": "headline_gives_orders"},
    "report": {"path": "report.md"},
}


@pytest.fixture(autouse=True)
def debug_logging(caplog):
    # The harness logs the config entries that it is asked to store.
    caplog.set_level(logging.INFO, "pytest_homeassistant_custom_component")
    caplog.set_level(logging.DEBUG)


@pytest.fixture(autouse=True)
def unpaced(monkeypatch):
    """Among the actions is a download of years of candles, with real seconds between its pages."""
    monkeypatch.setattr(Pacer, "wait", AsyncMock())


def agreeing(asked):
    return answer("buy", "BTC/EUR", 0.2, reason=f"Says {asked.key}.")


def refusing(asked):
    return web.json_response({"error": {"message": f"Bad request by {asked.key}"}}, status=400)


def stored(hass, entry):
    """Yield every file but the user's own strategies, and the texts that a database compresses."""
    for path in Path(hass.config.path("magpie")).rglob("*"):
        if path.is_file() and path.parent.name != "strategies":
            yield path.name, path.read_bytes().decode(errors="replace")
        if path.match(f"{entry.entry_id}*.db"):
            with closing(sqlite3.connect(path)) as connection:
                numbers = [number for (number,) in connection.execute("SELECT id FROM attempts")]
                found = texts_of(connection, numbers)
            yield f"texts of {path.name}", str(found)


async def search(hass, entry, client, caplog, events, *keys):
    """Use everything, and return the places that then hold a key."""
    shown = {}
    for name, data in actions(hass).items():
        try:
            shown[name] = await action(hass, name, **data, **THOROUGH.get(name, {}))
        except HomeAssistantError as error:
            shown[name] = str(error)
        await settle(hass)
    shown |= await command_replies(hass, client)
    await settle(hass)
    shown["diagnostics"] = await async_get_config_entry_diagnostics(hass, entry)
    # The recorder stores no more than these: each change of state is an event.
    shown |= {"events": [event.as_dict() for event in events], "log": caplog.text}
    shown |= dict(stored(hass, entry))
    assert "[key]" in shown[f"texts of {entry.entry_id}.db"]
    return [name for name, text in shown.items() if any(key in str(text) for key in (KEY, *keys))]


async def test_providers_feeds_and_notify_targets(hass, stand_ins, hass_ws_client, caplog):
    events, feeds = async_capture_events(hass, MATCH_ALL), stand_ins.feeds
    address = f"{stand_ins.url}/feed?token={MARK}-rss"
    feeds.quotes_keys = True
    strategy = "orders: market\nsleeves: [{name: all, every: day, horizon: 3d}]\n"
    strategy += f"feeds: [{', '.join(FEEDS)}, '{address}']"
    entry = await add_portfolio(
        hass, stand_ins, "kraken_paper", strategy=write_strategy(hass, strategy)
    )
    hosted = [name for name, provider in PROVIDERS.items() if provider.base_url]
    for name in hosted:
        await add_provider(hass, entry, name, f"{MARK}-{name}")
    await paste_arms(hass, entry, ",".join(f"{name}:llm:{name}" for name in hosted))
    await change_options(hass, entry, "feed_keys", {o: f"{MARK}-{o}" for o in KEY_OPTIONS.values()})
    await change_options(hass, entry, "coins", {"dynamic": True})

    async def broken_target(call):
        raise OSError(f"https://chat.example/{MARK}-hook")

    hass.services.async_register("notify", "chat", broken_target)
    await change_options(hass, entry, "notifications", {"notify_targets": ["notify.chat"]})
    stand_ins.models.reply = refusing
    await action(hass, "cycle", force=True)
    stand_ins.models.reply = agreeing
    start = dt_util.utcnow().date() - timedelta(days=3)
    await action(hass, "backtest", start=start, max_calls=9, wait=True)

    assert await search(hass, entry, await hass_ws_client(hass), caplog, events, MARK) == []
    sent = str([(request.query, request.headers) for _, request in feeds.requests])
    assert all(f"{MARK}-{name}" in sent for name in (*KEY_OPTIONS.values(), "rss"))
    assert {f"{MARK}-{name}" for name in hosted} < {asked.key for asked in stand_ins.models.asked}
    assert "Bitcoin news for [key]" in str(stand_ins.models.asked)


async def test_kraken(hass, stand_ins, kraken, hass_ws_client, caplog):
    events, entry = async_capture_events(hass, MATCH_ALL), await go_live(hass, stand_ins)
    stand_ins.models.reply = agreeing
    kraken.faults.choose = lambda name: f"EGeneral:Invalid arguments:{kraken.key}"

    client = await hass_ws_client(hass)
    assert await search(hass, entry, client, caplog, events, kraken.key, kraken.secret) == []
    assert "Invalid arguments:[key]" in caplog.text


async def test_bitfinex(hass, stand_ins, hass_ws_client, caplog, monkeypatch):
    for name in ("PACE", "CANDLE_PACE", "SETTLE"):
        monkeypatch.setattr(prices, name, 0)
    events, keys = async_capture_events(hass, MATCH_ALL), (bitfinex.PAPER_KEY, bitfinex.SECRET)
    given = dict(zip(("exchange_key", "exchange_secret"), keys, strict=True))
    entry = await add_portfolio(hass, stand_ins, "bitfinex_paper", **given)
    stand_ins.models.reply = lambda asked: answer("buy", "BTC/USD", 0.5, reason=asked.key)
    stand_ins.bitfinex.faults["submit"] = web.json_response(["error", 10001, keys[0]], status=500)

    assert await search(hass, entry, await hass_ws_client(hass), caplog, events, *keys) == []
    assert "Bitfinex: [key]" in str(await action(hass, "get_diary"))
