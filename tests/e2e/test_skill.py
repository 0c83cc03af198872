"""The Skill card, from the first offer to a verdict, in a real Home Assistant."""

import json
from random import Random
import re

from aiohttp import web
from playwright.async_api import expect

from scripts.hass.dashboard import URL_PATH, add_dashboard
from tests.standins.models import answer
from tests.standins.rankers import answers_with_edge

from .browser import card, chromium, dashboard, needs_chromium
from .support import KEY, complaints

pytestmark = needs_chromium


async def test_a_guesser_is_too_weak_and_a_partly_informed_model_beats_chance(boot, stand_ins):
    known = {"fast": {}, "deep": {}}

    def reply(asked):
        if not (shown := re.search(r"Rank these \d+ coins: (.*)\.", asked.user)):
            return answer()
        guess = json.dumps({"ranking": Random(asked.user).sample(shown[1].split(", "), 12)})
        return known[asked.model].get(asked.user, guess)

    stand_ins.models.reply = reply
    async with boot() as hass, chromium() as browser:
        brain = {"base_url": f"{stand_ins.url}/v1", "api_key": KEY, "model": "fast"}
        entry = await hass.api.add_portfolio(
            "simulator", {"provider": "openai_compatible"}, brain | {"max_parallel": 16}
        )
        await add_dashboard(hass.api)
        await hass.api.action("magpie.audition", estimate=True)
        # Each portfolio has other prices, on which one plain guesser in fifty would be lucky.
        known["fast"] = answers_with_edge(hass.config, 0, days=100)
        known["deep"] = answers_with_edge(hass.config, 2, days=100)
        async with dashboard(browser, hass.api) as page:
            skill = card(page, "skill")
            await expect(skill).to_contain_text("Up to 400 model calls, price unknown")
            await skill.get_by_label("Cap on model calls").fill("1")
            stand_ins.models.script.append(web.Response(status=402))
            await skill.get_by_role("button", name="Start audition").click()
            await expect(skill).to_contain_text("The audition of fast stopped early")
            # It got no answer, so the offer stands.
            await page.reload()
            await skill.get_by_label("Compare with another model").select_option(
                "openai_compatible@deep"
            )
            await expect(skill).to_contain_text("Up to 800 model calls, price unknown")
            await expect(skill.get_by_label("Cap on model calls")).to_have_value("800")
            await skill.get_by_role("button", name="Start audition").click()
            await expect(skill.get_by_role("button", name="Cancel")).to_be_visible()
            auditions = skill.get_by_role("region", name="Audition")
            await expect(auditions.locator(".entry")).to_have_count(2, timeout=180_000)
            await expect(skill.locator(".lead")).to_have_text("Too weak to pay its fees")
            other = auditions.locator(".entry", has_text="deep")
            await expect(other).to_contain_text(re.compile("Good enough|Better than chance"))

            await page.goto(f"/{URL_PATH}/{entry.lower()}-race")
            await skill.get_by_role("button", name="Rank now").click()
            await expect(skill.get_by_role("region", name="Live")).to_contain_text("best first")
        assert complaints(hass) == []
