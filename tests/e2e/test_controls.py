"""The pause and the sale of a holding on the Sleeves card, and the lessons on the Scorecard."""

import re

from playwright.async_api import expect

from scripts.hass.dashboard import URL_PATH, add_dashboard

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
            # A row of no sleeve has no dot after its time.
            paused = card(page, "diary").get_by_role("button", name="Buying was paused")
            await expect(paused).to_have_accessible_name(re.compile(r"[AP]M$"))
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


async def test_an_admin_writes_and_clears_the_lessons(boot, stand_ins, tmp_path):
    note = "Wait for <b>volume</b>."
    async with chromium() as browser, boot() as hass:
        api, brain = hass.api, {"base_url": f"{stand_ins.url}/v1", "model": "fast"}
        entry = await api.add_portfolio("simulator", {"provider": "openai_compatible"}, brain)
        await api.until_state("sensor.magpie_last_decision", "held")
        await add_dashboard(api)

        async def prompt():
            return str(await api.action("magpie.preview_prompt", sleeve="swing"))

        view = f"/{URL_PATH}/{entry.lower()}-trades"
        async with dashboard(browser, api, view, width=360, color_scheme="dark") as page:
            scorecard = card(page, "scorecard")

            async def press(name):
                await scorecard.get_by_role("button", name=name, exact=True).click()

            await press("Write a note")
            await scorecard.get_by_label("Lessons").fill(note)
            # A new state must not wipe what has been typed.
            await api.action("magpie.cycle", force=True)
            await scorecard.screenshot(path=tmp_path / "editing.png")
            await press("Save")
            await expect(scorecard.get_by_role("button", name="Edit")).to_be_visible()
            await expect(scorecard).to_contain_text(note)
            await scorecard.screenshot(path=tmp_path / "saved.png")
            assert note in await prompt()

            await press("Edit")
            await expect(scorecard.get_by_label("Lessons")).to_have_value(note)
            await press("Cancel")
            await press("Clear")
            await expect(scorecard).to_contain_text("1 earlier note")
            assert "YOUR LESSONS" not in await prompt()
        assert not complaints(hass)


async def traded(api):
    return (await api.action("magpie.get_diary", trader="brain", outcome="traded"))["rows"]
