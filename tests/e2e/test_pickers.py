"""The dashboard and the cards can be added by hand, in the newest supported Home Assistant."""

from playwright.async_api import expect
import pytest

from .browser import CARDS, card, chromium, dashboard, needs_chromium
from .support import complaints

pytestmark = needs_chromium

VIEWS = {
    "Overview": ("overview", "diary", "profit", "sleeves", "connections"),
    "Trades": ("trades", "scorecard"),
    "Lab": ("backtest", "experiments"),
    "Skill and race": ("skill", "race"),
}


@pytest.mark.parametrize("each_release", ["newest"], indirect=True)
async def test_the_pickers_offer_magpie(boot, each_release):
    # Without energy, one of Home Assistant's own previews in the card picker logs an error.
    async with boot(python=each_release, extra_yaml="energy:\n") as hass, chromium() as browser:
        await hass.api.add_portfolio("simulator", {"provider": "none", "history_days": 3}, {})
        async with dashboard(browser, hass.api, "/config/lovelace/dashboards") as page:
            await the_dashboard_is_added_in_one_step(page)
            await every_card_has_a_preview_and_an_editor(page, hass.api)
        assert complaints(hass) == []


async def the_dashboard_is_added_in_one_step(page):
    await page.get_by_role("button", name="Add dashboard").click()
    await page.locator("dashboard-card", has_text="Magpie").click()
    await page.get_by_role("textbox", name="Title").fill("My coins")
    await page.get_by_role("button", name="Create").click()
    await page.locator("#sidebar-panel-my-coins").click()
    for view, names in VIEWS.items():
        await page.get_by_role("tab", name=view, exact=True).click()
        for name in names:
            await expect(card(page, name).locator("header")).to_contain_text("SIMULATED")
    await expect(card(page, "race").locator("canvas")).to_be_visible()
    await page.get_by_role("tab", name="Lab", exact=True).click()
    await page.get_by_role("link", name="Start experiment").click()
    await expect(page.locator("ha-service-control")).to_contain_text("Hypothesis")


async def every_card_has_a_preview_and_an_editor(page, api):
    await api.command("lovelace/dashboards/create", url_path="by-hand", title="By hand")
    await api.command("lovelace/config/save", url_path="by-hand", config={"views": [{"cards": []}]})
    await page.goto("/by-hand/0?edit=1")
    await page.get_by_role("button", name="Add card").click()
    await page.get_by_role("tab", name="By card").click()
    picker = page.locator("hui-card-picker")
    await picker.get_by_placeholder("Search cards").fill("Magpie")
    for name in CARDS:
        await expect(card(picker, name).locator("header")).to_contain_text("SIMULATED")
    await picker.locator(".card", has=card(page, "diary")).locator(".overlay").click()
    editor = page.locator("hui-dialog-edit-card")
    await editor.get_by_role("textbox", name="Title").fill("My diary")
    await editor.get_by_role("spinbutton", name="Rows on a page").fill("2")
    await expect(card(editor, "diary").get_by_role("heading")).to_have_text("My diary")
    await expect(card(editor, "diary").locator(".entry")).to_have_count(2)
