"""The Connections card in Chromium, on a live portfolio at the stand-in."""

from aiohttp import web
from playwright.async_api import expect

from scripts.hass.dashboard import add_dashboard

from .browser import card, chromium, dashboard, needs_chromium
from .support import complaints
from .test_cards import HOSTILE
from .test_live_recovery import boot_unpaced, go_live  # noqa: F401 - a fixture

pytestmark = needs_chromium


async def test_an_admin_learns_what_works_and_what_to_do(boot_unpaced, stand_ins):  # noqa: F811
    async with boot_unpaced() as hass, chromium() as browser:
        await go_live(hass, stand_ins)
        await add_dashboard(hass.api)
        refusal = {"error": {"message": HOSTILE}}
        stand_ins.models.reply = lambda _: web.json_response(refusal, status=402)

        async with dashboard(browser, hass.api) as page:
            connections = card(page, "connections")
            await connections.get_by_role("button", name="Check connections").click()
            for words in ("attention", "cannot withdraw", "Add credit with the provider."):
                await expect(connections).to_contain_text(words)
            assert await page.evaluate("window.hacked") is None

        async with dashboard(browser, await hass.api.ordinary_user(), width=360) as phone:
            await expect(card(phone, "overview")).to_contain_text("LIVE")
            await expect(card(phone, "connections")).to_be_hidden()
        assert complaints(hass) == []
