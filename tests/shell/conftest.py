"""Fixtures for tests of the integration inside Home Assistant's test harness."""

import pytest

from custom_components.magpie.engine.adapters.kraken import public as prices
from custom_components.magpie.engine.model.time import WallClock
from tests.standins import server

from .support import add_portfolio


@pytest.fixture(autouse=True)
async def home(hass, enable_custom_integrations, tmp_path, monkeypatch, only_loopback):
    """Give Home Assistant a folder of its own, and close Magpie when the test is over."""
    hass.config.config_dir = str(tmp_path)
    hass.config.currency = "EUR"
    # Real seconds would pass between calls to the stand-in.
    monkeypatch.setattr(prices, "PACE", 0)
    monkeypatch.setattr(prices, "QUOTE_LIFE", 0)
    monkeypatch.setattr(prices, "BOOK_LIFE", 0)
    # It calls the model and the venue, which other tests count. Its own switch it on.
    monkeypatch.setattr("custom_components.magpie.traders.DEFAULT_DAILY_RANKING", False)
    # The same invented market in every run.
    monkeypatch.setattr("custom_components.magpie.flows.paper.randbelow", lambda _: 7)
    yield
    for entry in hass.config_entries.async_entries("magpie"):
        await hass.config_entries.async_unload(entry.entry_id)


@pytest.fixture
async def stand_ins(monkeypatch, only_loopback):
    async with server.stand_ins(WallClock()) as running:
        monkeypatch.setenv("MAGPIE_URL", running.url)
        yield running


@pytest.fixture
async def entry(hass, stand_ins):
    """A simulator portfolio whose brain is a stand-in model."""
    return await add_portfolio(hass, stand_ins)
