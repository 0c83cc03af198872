"""A dashboard that is opened before Magpie has loaded, and cards that name their trader."""

import asyncio

from playwright.async_api import expect

from scripts.hass.client import eventually
from scripts.hass.dashboard import URL_PATH, add_dashboard
from scripts.hass.instance import free_port

from .browser import card, chromium, dashboard, needs_chromium

pytestmark = needs_chromium

# Home Assistant sets up `mqtt_eventstream` after the frontend and before Magpie.
SLOW_INTEGRATION = """
import asyncio, os

async def async_setup(hass, config):
    while not os.path.exists(hass.config.path("go")):
        await asyncio.sleep(0.1)
    return True
"""


def hold_up_the_start(config):
    folder = config / "custom_components" / "mqtt_eventstream"
    folder.mkdir()
    (folder / "__init__.py").write_text(SLOW_INTEGRATION)
    (folder / "manifest.json").write_text(
        '{"domain": "mqtt_eventstream", "name": "Slow", "version": "1.0"}'
    )
    with (config / "configuration.yaml").open("a") as file:
        file.write("mqtt_eventstream:\n")


async def test_a_dashboard_opened_during_the_start_comes_alive(boot):
    port = free_port()
    async with boot(port=port) as hass:
        await hass.api.add_portfolio("simulator", {"provider": "none"}, {})
        await hass.api.add_portfolio("simulator", {"name": "Second", "provider": "none"}, {})
        await add_dashboard(hass.api)
    hold_up_the_start(hass.config)

    async def frontend_is_up():
        try:
            _, writer = await asyncio.open_connection("127.0.0.1", port)
        except OSError:
            return False
        writer.close()
        return True

    async def watch_it_start(browser):
        try:
            await eventually(frontend_is_up, 120)
            async with dashboard(browser, hass.api) as page:
                await expect(page.locator("hui-view")).to_contain_text("Home Assistant is starting")
                (hass.config / "go").touch()
                await expect(page.get_by_role("tab", name="Second: lab")).to_be_attached()
                await card(page, "overview").get_by_role("button", name="Halt trading").click()
                await expect(card(page, "overview")).to_contain_text("Trading is halted")
        finally:
            (hass.config / "go").touch()

    async with chromium() as browser:
        watching = asyncio.create_task(watch_it_start(browser))
        async with boot(port=port):
            await watching


async def test_a_card_shows_no_trader_under_anothers_name(boot):
    async with boot() as hass, chromium() as browser:
        await hass.api.add_portfolio("simulator", {"provider": "none"}, {})
        await add_dashboard(hass.api)
        wanted = {"sleeves": "nobody", "diary": "nobody", "scorecard": "hodler"}
        cards = [{"type": f"custom:magpie-{name}-card", "trader": wanted[name]} for name in wanted]
        await hass.api.command(
            "lovelace/config/save", url_path=URL_PATH, config={"views": [{"cards": cards}]}
        )

        async with dashboard(browser, hass.api) as page:
            await expect(card(page, "scorecard")).to_contain_text("Round trips")
            assert await card(page, "scorecard").get_by_label("Trader").input_value() == "hodler"
            for name in ("sleeves", "diary"):
                await expect(card(page, name)).to_contain_text("There is no trader named nobody")
                await expect(card(page, name)).not_to_contain_text("€")
                await card(page, name).get_by_label("Trader").select_option("dca")
                await expect(card(page, name)).to_contain_text("€")
