"""Closed trades, reports and downloads in Chromium, on a live portfolio at the stand-in."""

import csv

from playwright.async_api import expect

from scripts.hass.dashboard import URL_PATH, add_dashboard

from .browser import card, chromium, dashboard, needs_chromium
from .support import complaints
from .test_cards import HOSTILE
from .test_live_recovery import boot_unpaced, decide, go_live  # noqa: F401 - a fixture

pytestmark = needs_chromium


async def downloaded(page, within, label):
    async with page.expect_download() as coming:
        await within.get_by_role("button", name=f"Download: {label}").click()
    file = await coming.value
    return file.suggested_filename, (await file.path()).read_text()


async def test_a_trade_is_shown_and_the_tax_file_arrives(boot_unpaced, stand_ins):  # noqa: F811
    async with boot_unpaced() as hass, chromium() as browser:
        api = hass.api
        await go_live(hass, stand_ins)
        await decide(hass, stand_ins, "swing", "buy", "BTC/EUR", 0.4, 0.8, HOSTILE)
        await decide(hass, stand_ins, "swing", "sell", "BTC/EUR", 1, 0.8, "Enough.")
        await api.action("magpie.start_experiment", name="Bolder", hypothesis=HOSTILE)
        await add_dashboard(api)
        entry = (await api.action("magpie.get_state"))["config_entry_id"]
        view = f"/{URL_PATH}/{entry.lower()}"

        async with dashboard(browser, api, f"{view}-trades") as page:
            trades = card(page, "trades")
            await trades.get_by_label("Closed trades", exact=True).get_by_role("button").click()
            for words in (HOSTILE, "Enough.", "Entry €", "Exit €", "Last stop €"):
                await expect(trades).to_contain_text(words)
            name, text = await downloaded(page, trades, "Tax file")
            assert name == "magpie-fills.csv"
            fills = csv.DictReader(text.splitlines())
            assert [line["Received Currency"] for line in fills] == ["BTC", "EUR"]

            await page.goto(f"{view}-lab")
            experiments = card(page, "experiments")
            await experiments.get_by_role("button", name="Bolder").click()
            await expect(experiments.locator("section").first).to_contain_text(HOSTILE)
            assert "<h2>Hypothesis</h2>" in (await downloaded(page, experiments, "Report"))[1]
            assert await page.evaluate("window.hacked") is None

        guest = await api.ordinary_user()
        async with dashboard(browser, guest, f"{view}-trades", width=360) as phone:
            await expect(card(phone, "trades")).to_contain_text("Net result")
            await expect(phone.locator("magpie-download")).to_have_count(0)
        file = f"{api.url}/api/magpie/files/exports/downloads/{entry}/{name}"
        for user, status in ((api, 200), (guest, 403)):
            headers = {"Authorization": f"Bearer {user.tokens['access_token']}"}
            async with api.session.get(file, headers=headers) as response:
                assert response.status == status
        assert complaints(hass) == []
