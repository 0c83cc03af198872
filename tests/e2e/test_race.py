"""The dashboard's views, the folded diary and a promotion, in Chromium."""

import re

from playwright.async_api import expect

from scripts.hass.dashboard import add_dashboard

from .browser import card, chromium, dashboard, needs_chromium
from .support import write_strategy

pytestmark = needs_chromium


async def test_an_arm_is_promoted_from_the_race(boot, tmp_path):
    async with boot() as hass, chromium() as browser:
        api = hass.api
        entry = await api.add_portfolio("simulator", {"provider": "none", "history_days": 10}, {})
        await api.until_state("switch.magpie_halt", "off")
        arms = {"next_step_id": "paste"}, {"arms": "late:rule:ema5"}
        await api.flow(
            "/api/config/config_entries/subentries/flow", {"handler": [entry, "arm"]}, *arms
        )
        await add_dashboard(api)

        async with dashboard(browser, api) as page:
            diary, race = card(page, "diary"), card(page, "race")
            await diary.get_by_label("Sleeve").select_option("Swing")
            await diary.get_by_role("button", name=re.compile(r"Held \d+ times")).first.click()
            await expect(diary.locator(".run .entry").first).to_contain_text("Held: Chose to wait")
            await expect(card(page, "markets")).to_be_hidden()
            await page.screenshot(path=tmp_path / "overview.png")

            await page.get_by_role("tab", name="Skill and race").click()
            late = race.get_by_role("button", name="late")
            await expect(late).to_contain_text(re.compile(r"Provisional\s+Since .* vs brain"))
            caption = await race.locator(".caption").inner_text()
            await race.get_by_role("button", name="Week").click()
            await expect(race.locator(".caption")).not_to_have_text(caption)
            await race.get_by_role("button", name="random").click()
            await race.get_by_role("button", name="Make this the brain").click()
            await expect(race.get_by_label("What changes")).to_contain_text("No money moves")
            await page.screenshot(path=tmp_path / "race.png")
            await race.get_by_role("button", name="Yes, promote it").click()
            await expect(race.get_by_role("button", name="Former brain")).to_contain_text("trend")
            await expect(race.get_by_role("button", name="Magpie")).to_contain_text("tosses a coin")

        async with dashboard(browser, api, width=380, color_scheme="dark") as phone:
            await phone.get_by_role("tab", name="Skill and race").click()
            await card(phone, "race").get_by_role("button", name="late").click()
            await phone.screenshot(path=tmp_path / "phone.png")
            await api.add_portfolio("kraken_paper", {"name": "Second", "provider": "none"}, {})
            await phone.get_by_role("tab", name="Second: skill and race").click()
            await expect(card(phone, "race")).to_contain_text("The race has just begun.")


async def test_a_model_and_an_entity_keep_their_ids(boot, stand_ins):
    async with boot() as hass, chromium() as browser:
        strategy = write_strategy(hass, "feeds: [sensor.gold_price]")
        entry = await hass.api.add_portfolio(
            "kraken_paper",
            {"provider": "openai_compatible", "strategy": strategy},
            {"base_url": f"{stand_ins.url}/v1", "model": "qwen-q4_k"},
        )
        await hass.api.until_state("sensor.magpie_last_decision", "held")
        twin = {"next_step_id": "paste"}, {"arms": "twin:llm:openai_compatible@qwen-q4_k"}
        await hass.api.flow(
            "/api/config/config_entries/subentries/flow", {"handler": [entry, "arm"]}, *twin
        )
        await add_dashboard(hass.api)

        async with dashboard(browser, hass.api) as page:
            await expect(card(page, "overview")).to_contain_text("without: sensor.gold_price")
            await page.get_by_role("tab", name="Skill and race").click()
            await expect(card(page, "race")).to_contain_text("qwen-q4_k is the brain's own model.")
