"""Inputs that nothing else bounds are refused beyond their stated limit."""

from aiohttp import web
import pytest

from custom_components.magpie.engine.adapters.exchange import MAX_REPLY_BYTES
from custom_components.magpie.flows.draft import MAX_NAME
from custom_components.magpie.flows.provider import MAX_PROVIDERS
from custom_components.magpie.flows.saving import add_subentry as save_subentry
from tests.standins import server

from .forms import add_subentry
from .support import add_portfolio, run_config_flow, settle


async def test_a_portfolio_name_has_a_limit(hass):
    refused = await run_config_flow(hass, "simulator", {"name": "x" * (MAX_NAME + 1)})
    taken = await run_config_flow(hass, "simulator", {"name": "x" * MAX_NAME})

    assert (refused["errors"], taken["step_id"]) == ({"name": "long_name"}, "model")


async def test_a_portfolio_has_a_limited_number_of_providers(hass):
    entry = await add_portfolio(hass)
    await hass.config_entries.async_unload(entry.entry_id)
    for number in range(MAX_PROVIDERS):
        save_subentry(hass, entry, "provider", f"own{number}", {"provider": "openai"})
    await settle(hass)

    step = await add_subentry(hass, entry, "provider", {"provider": "openai"})

    assert step["errors"] == {"base": "provider_count"}


class Flood:
    def __init__(self):
        self.routes = [web.get("/{path:.*}", self._reply)]

    async def _reply(self, request):
        return web.Response(body=b" " * (MAX_REPLY_BYTES + 1))


@pytest.mark.parametrize("venue", ["kraken_paper", "bitfinex_paper"])
async def test_an_exchange_reply_has_a_limit(hass, monkeypatch, venue):
    key = {"exchange_key": "key", "exchange_secret": "secret"} if "bitfinex" in venue else {}
    async with server.serve(Flood()) as url:
        monkeypatch.setenv("MAGPIE_URL", url)
        step = await run_config_flow(hass, venue, key)

    assert "larger than 8 MB" in step["description_placeholders"]["detail"]
