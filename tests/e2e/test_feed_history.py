"""In the browser: fetch the past of Fear & Greed, after a first try that fails."""

from playwright.async_api import expect

from scripts.hass.dashboard import add_dashboard

from .browser import URL_PATH, card, chromium, dashboard, needs_chromium

pytestmark = needs_chromium


async def test_fear_and_greed_is_downloaded_from_the_card(boot, stand_ins):
    async with boot() as hass, chromium() as browser:
        entry = await hass.api.add_portfolio("simulator", {"provider": "none"}, {})
        await hass.api.until_state("switch.magpie_halt", "off")
        await add_dashboard(hass.api)

        async with dashboard(browser, hass.api, f"/{URL_PATH}/{entry.lower()}-lab") as page:
            lab = card(page, "backtest")
            await lab.get_by_role("button", name="History").click()
            stand_ins.feeds.faults["fear_greed"] = "rate_limited"
            await lab.get_by_role("button", name="Get Fear & Greed").click()
            await expect(lab).to_contain_text("It answered with HTTP 429.")
            stand_ins.feeds.faults.clear()
            await lab.get_by_role("button", name="Get Fear & Greed").click()
            await expect(lab).to_contain_text("400 days from alternative.me")
            await expect(lab).to_contain_text("Files: fear_greed.csv")
