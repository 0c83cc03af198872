"""The pause and the sale of a holding, on the Sleeves card."""

from playwright.async_api import expect

from scripts.hass.dashboard import add_dashboard

from .browser import card, chromium, dashboard, needs_chromium
from .support import complaints

pytestmark = needs_chromium


async def test_an_admin_pauses_sells_and_unpauses(boot):
    async with chromium() as browser, boot() as hass:
        api = hass.api
        await api.add_portfolio(
            "simulator", {"provider": "none", "history_days": 5}, {"decider": "dca"}
        )
        await api.until_state("sensor.magpie_btc_value")
        await add_dashboard(api)
        async with dashboard(browser, api, width=360, color_scheme="dark") as page:
            sleeves = card(page, "sleeves")

            async def press(name):
                await sleeves.get_by_role("button", name=name, exact=True).click()

            await press("Pause buying")
            await expect(card(page, "overview")).to_contain_text("Buying is paused")
            await press("Sell BTC in swing")
            await press("Keep")
            assert not [row for row in await traded(api) if row["origin"] == "manual"]
            await press("Sell BTC in swing")
            await press("Yes, sell")
            await expect(sleeves.get_by_role("button", name="Sell BTC in swing")).to_have_count(0)
            await press("Unpause")
            await press("Yes, allow buying")
            await expect(sleeves).to_contain_text("Pause buying")

        (sale,) = [row for row in await traded(api) if row["origin"] == "manual"]
        assert (sale["sleeve"], sale["pair"]) == ("swing", "BTC/EUR")
        assert not complaints(hass)


async def traded(api):
    return (await api.action("magpie.get_diary", trader="brain", outcome="traded"))["rows"]
