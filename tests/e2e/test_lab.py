"""The Backtest card in a browser: from a download to the race, and a run with a model."""

from itertools import cycle
import re
import time

from aiohttp import web
from playwright.async_api import expect
import pytest

from custom_components.magpie.engine.lab.candle_files.reader import read_candles
from custom_components.magpie.engine.model.time import DAY, HOUR, iso
from scripts.hass.dashboard import add_dashboard
from tests.engine.backtest.support import FIRST, rule, walk, write_candles
from tests.standins.models import answer

from .browser import URL_PATH, card, chromium, dashboard, needs_chromium
from .support import complaints, write_strategy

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


async def test_a_models_run_shows_its_outage_failures_and_review(boot, stand_ins):
    async with boot() as hass, chromium() as browser:
        candles = walk(12 * 24, first=FIRST + 20 * DAY)
        write_candles(hass.config / "magpie" / "candles" / "binance_BTC-EUR_1h.csv", candles)
        strategy = write_strategy(hass, rule("{type: llm}", "day"))
        portfolio = {"provider": "openai_compatible", "strategy": strategy, "pairs": ["BTC"]}
        brain = {"base_url": f"{stand_ins.url}/v1", "model": "fast"}
        entry = await hass.api.add_portfolio("simulator", portfolio, brain)
        await hass.api.until_state("sensor.magpie_last_decision", "held")
        await add_dashboard(hass.api)
        replies = cycle([answer(), "Hm.", "Hm."])
        stand_ins.models.reply = lambda asked: (
            '{"lessons": "Buy less."}' if "review of your own" in asked.system else next(replies)
        )

        async with dashboard(browser, hass.api, f"/{URL_PATH}/{entry.lower()}-lab") as page:
            lab = card(page, "backtest")
            await lab.get_by_role("button", name="New").click()
            await lab.get_by_label("Candles", exact=True).select_option("files")
            await lab.get_by_placeholder("The usual one").fill("deep")
            await lab.get_by_role("button", name="Estimate").click()
            await lab.get_by_label("Cap on model calls").fill("99")
            stand_ins.models.script.extend(web.Response(status=503) for _ in range(99))
            await lab.get_by_role("button", name="Start").click()

            outage = lab.get_by_text("Waiting to ask the model again")
            colour = "line => getComputedStyle(line).color"
            assert await outage.evaluate(colour) != await lab.get_by_text("0 model calls").evaluate(
                colour
            )
            stand_ins.models.script.clear()
            await expect(lab).to_contain_text("Mostly failed")
            await lab.get_by_text("1 monthly review").click()
            await expect(lab.get_by_text("Buy less.")).to_be_visible()
            await expect(lab.get_by_label("What was tested")).to_contain_text("deep")
