"""In the browser alone: write a rule, sweep it, read its holdout, and race the winner."""

from playwright.async_api import expect

from scripts.hass.dashboard import add_dashboard
from tests.engine.backtest.support import walk, write_candles

from .browser import URL_PATH, card, chromium, dashboard, needs_chromium
from .support import complaints

pytestmark = needs_chromium


async def test_a_rule_is_swept_and_its_winner_raced(boot):
    async with boot() as hass, chromium() as browser:
        entry = await hass.api.add_portfolio("simulator", {"provider": "none"}, {})
        await hass.api.until_state("switch.magpie_halt", "off")
        await add_dashboard(hass.api)
        for seed, coin in enumerate(("BTC", "ETH")):
            write_candles(hass.config / "magpie" / "candles" / f"{coin}.csv", walk(9_000, seed))

        async with dashboard(
            browser, hass.api, f"/{URL_PATH}/{entry.lower()}-lab", height=1500
        ) as page:
            lab = card(page, "backtest")
            await lab.get_by_role("button", name="New").click()
            await lab.get_by_label("Candles", exact=True).select_option("files")
            for coin in ("BTC", "ETH"):
                await lab.get_by_label(f"{coin} file").last.select_option(f"{coin}.csv")
            await lab.get_by_label("Write a rule").check()
            await lab.get_by_label("Sweep a grid").check()
            await lab.get_by_label("Buy when").fill("rsx(n) < level")
            await lab.get_by_role("button", name="Estimate").click()
            await expect(lab).to_contain_text(
                "column 1, at 'rsx(n) < level': rsx is not a function"
            )
            await lab.get_by_label("Buy when").fill("rsi(n) < level")
            await lab.get_by_role("button", name="Estimate").click()
            await expect(lab).to_contain_text("so it is free")
            await lab.get_by_role("button", name="Start").click()

            await expect(lab).to_contain_text("the hodler at the same exposure", timeout=60_000)
            await expect(lab.locator(".heat i")).to_have_count(36)
            await lab.get_by_role("button", name="Add as an arm").click()
            await expect(lab).to_contain_text("has joined the race")
        async with dashboard(
            browser,
            hass.api,
            f"/{URL_PATH}/{entry.lower()}-lab",
            width=360,
            height=1700,
            color_scheme="dark",
        ) as page:
            await expect(card(page, "backtest").locator(".heat i")).to_have_count(36)
        async with dashboard(browser, hass.api, f"/{URL_PATH}/{entry.lower()}-race") as page:
            await expect(card(page, "race")).to_contain_text("My rule (n=")
        assert complaints(hass) == []
