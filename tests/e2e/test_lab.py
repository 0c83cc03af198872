"""In the browser alone: download two coins, sweep a rule, read its holdout, race the winner."""

import re
import time

from playwright.async_api import expect
import pytest

from custom_components.magpie.engine.lab.candle_files.reader import read_candles
from custom_components.magpie.engine.model.time import DAY, HOUR, iso
from scripts.hass.dashboard import add_dashboard
from tests.engine.backtest.support import walk, write_candles

from .browser import URL_PATH, card, chromium, dashboard, needs_chromium
from .support import complaints

pytestmark = needs_chromium
COINS = ("BTC", "ETH")


@pytest.fixture
def first_day(request, stand_ins):
    """Have Binance serve the recorded candles, or else invented ones, and return where to begin."""
    try:
        recorded = request.getfixturevalue("shared_data") / "market"
    except pytest.skip.Exception:
        recorded = None
    first = int(time.time()) // DAY * DAY - 400 * DAY
    for seed, coin in enumerate(COINS):
        stand_ins.history.candles[f"{coin}USDT", HOUR] = (
            list(read_candles(recorded / f"binance_{coin}-USDT_1h.csv.gz").table.series())
            if recorded
            else walk(401 * 24, seed, first=first)
        )
    return "2022-01-01" if recorded else iso(first)[:10]


async def test_history_is_downloaded_a_rule_swept_and_its_winner_raced(boot, first_day, tmp_path):
    async with boot() as hass, chromium() as browser:
        entry = await hass.api.add_portfolio("simulator", {"provider": "none"}, {})
        await hass.api.until_state("switch.magpie_halt", "off")
        await add_dashboard(hass.api)
        views = f"/{URL_PATH}/{entry.lower()}"

        async with dashboard(browser, hass.api, f"{views}-lab", height=1900) as page:
            lab = card(page, "backtest")
            await lab.get_by_role("button", name="History").click()
            await lab.get_by_label("Coins").fill(", ".join(COINS))
            await lab.get_by_label("Since").fill(first_day)
            await lab.get_by_role("button", name="Download").click()
            await expect(lab.get_by_role("progressbar")).to_be_visible()
            await expect(lab).to_contain_text("ETH from Binance ETH/USDT")
            await lab.get_by_text("Upload a file").click()
            own = write_candles(tmp_path / "own.csv", walk(30))
            await lab.get_by_label("CSV or JSON").set_input_files(own)
            await expect(lab).to_contain_text("own.csv is under My files")

            await lab.get_by_role("button", name="Backtest these").click()
            await lab.get_by_label("Stake").fill("2500")
            await lab.get_by_label("Fee").fill("0.25")
            await lab.get_by_label("Write a rule").check()
            await lab.get_by_label("Sweep a grid").check()
            await lab.get_by_label("Buy when").fill("rsi(n) < level")
            await lab.get_by_role("button", name="Estimate").click()
            await expect(lab).to_contain_text("18 variants · held out from")
            await expect(lab).to_contain_text("They are in USDT, not EUR")
            await lab.get_by_role("button", name="Start").click()

            await expect(lab).to_contain_text("the hodler at the same exposure")
            await expect(lab.get_by_label("What was tested")).to_contain_text(
                re.compile(r"rsi\(n\) < level.*BTC/USDT.*ETH/USDT.*€2,500.*0\.25%", re.DOTALL)
            )
            await lab.get_by_role("button", name="Add as an arm").click()
            await expect(lab).to_contain_text("has joined the race")
            await page.goto(f"{views}-race")
            await expect(card(page, "race")).to_contain_text("My rule (n=")
        assert complaints(hass) == []
