"""The profit on the cards, against the ledger."""

from contextlib import closing
from decimal import ROUND_HALF_UP, Decimal
import re
import sqlite3

from playwright.async_api import expect

from custom_components.magpie.engine.adapters.sqlite.reads import entries
from scripts.hass.client import eventually
from scripts.hass.dashboard import add_dashboard

from .browser import card, chromium, dashboard, needs_chromium
from .support import complaints

pytestmark = needs_chromium

PHONE = {"width": 360, "color_scheme": "dark"}


def euros(text):
    return Decimal(re.sub(r"[^-\d.]", "", text))


def cents(amount):
    return amount.quantize(Decimal("0.01"), ROUND_HALF_UP)


async def it_agrees_with_the_ledger(page, hass, put_in):
    overview, chart = card(page, "overview"), card(page, "profit").locator(".waterfall")
    await expect(overview).to_contain_text(re.compile(rf"Put in\s*€{put_in:,}\.00"))
    (path,) = (hass.config / "magpie").glob("*.db")

    async def agrees():
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as connection:
            ledger = entries(connection, "brain")
        state = await hass.api.action("magpie.get_state")
        prices = {coin["pair"]: Decimal(coin["price"] or 0) for coin in state["universe"]}
        postings = [posting for entry in ledger for posting in entry.postings]
        profit = cents(sum(p.cash + p.volume * prices.get(p.pair, 0) for p in postings) - put_in)
        headline = await overview.locator(".profit").inner_text()
        shown = [headline, *await chart.locator(".number").all_inner_texts()]
        if len(shown) < 5 or "—" in shown[:5]:
            return None
        headline, market, timing, fees, total = map(euros, shown[:5])
        assert market + timing + fees == total
        assert fees == -cents(sum(entry.fee for entry in ledger)) < 0
        sensor = Decimal((await hass.api.state("sensor.magpie_profit"))["state"])
        return (headline == total == profit and abs(sensor - profit) < 0.0051) or None

    # The prices may move between two of the readings.
    await eventually(agrees)


async def test_the_profit_follows_top_ups_releases_and_a_restart(boot):
    async with chromium() as browser:
        async with boot() as hass:
            api, past = hass.api, {"provider": "none", "history_days": 20}
            await api.add_portfolio("simulator", past, {"decider": "random"})
            await api.until_state("sensor.magpie_profit")
            await api.action("switch.turn_on", entity_id="switch.magpie_halt")
            await add_dashboard(api)
            async with dashboard(browser, api) as page:
                await it_agrees_with_the_ledger(page, hass, 300)
                await api.action("magpie.top_up", amount=3000)
                await it_agrees_with_the_ledger(page, hass, 3300)
                await api.action("magpie.release", amount=1200)
                await it_agrees_with_the_ledger(page, hass, 2100)

        async with boot() as hass, dashboard(browser, hass.api, **PHONE) as phone:
            await it_agrees_with_the_ledger(phone, hass, 2100)
            profit = card(phone, "profit")
            await expect(profit).to_contain_text(re.compile(r"cost\s*€[\d.]+ a year"))
            whole = await profit.locator(".period").inner_text()
            await profit.get_by_role("button", name="Week").click()
            await expect(profit.locator(".period")).not_to_have_text(whole)
            await profit.get_by_label("Trader").select_option(label="Hodler")
            await expect(profit).to_contain_text(re.compile(r"Timing\s*€0\.00"))
            assert complaints(hass) == []
