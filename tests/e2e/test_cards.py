"""The cards in Chromium, used step by step in one real Home Assistant."""

import asyncio
from datetime import UTC, datetime, timedelta
import re

from playwright.async_api import expect

from scripts.hass.dashboard import URL_PATH, add_dashboard
from tests.standins.models import answer
from tests.standins.strategists import agreeable, veto

from .browser import CARDS, card, chromium, dashboard, needs_chromium
from .support import complaints

pytestmark = needs_chromium

HOSTILE = "<script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'> [a](b)"


async def test_the_dashboard(boot, stand_ins):
    async with boot() as hass, chromium() as browser:
        api = hass.api
        stand_ins.models.script.append(answer())
        stand_ins.models.reply = answer("buy", "BTC/EUR", 0.5, 0.8, HOSTILE)
        brain = {"base_url": f"{stand_ins.url}/v1", "model": "fast"}
        portfolio = {"provider": "openai_compatible", "history_days": 20}
        entry = await api.add_portfolio("simulator", portfolio, brain)
        await api.until_state("sensor.magpie_last_decision", "traded")
        await add_dashboard(api)
        # On one view, so that each step can look at any card.
        cards = [{"type": f"custom:magpie-{name}-card"} for name in CARDS]
        view = {"type": "sections", "sections": [{"column_span": 2, "cards": cards}]}
        await api.command("lovelace/config/save", url_path=URL_PATH, config={"views": [view]})

        async with dashboard(browser, api, "/") as page:
            await it_shows_where_the_money_is(page)
            await the_race_can_be_read_with_the_keyboard(page)
            await a_row_tells_its_story_as_text(page)
            await the_diary_filters_and_pages(page)
            await the_scorecard_grades_a_trader(page)
            await drop_the_connection(page)
            await a_failure_arrives_live(page, api, stand_ins)
            guest = await api.ordinary_user()
            async with dashboard(browser, guest, width=360, color_scheme="dark") as phone:
                await a_guest_can_halt_but_not_resume_or_pry(phone, api)
                await nothing_sticks_out(phone)
            await an_admin_resumes_after_confirming(page, api)
            await three_strategies_race_and_explain_themselves(page, api, entry, stand_ins)
            await page.reload()
            await a_backtest_is_cancelled_and_another_finishes(page, stand_ins)
            await it_follows_the_users_profile(page, api)
            await it_says_when_the_portfolio_is_not_running(page, api, entry)
        assert complaints(hass, "made no sense") == []


async def test_a_portfolio_that_cannot_start_can_be_halted_from_its_card(boot):
    async with boot() as hass:
        await hass.api.add_portfolio("simulator", {"provider": "none"}, {})
        await hass.api.until_state("switch.magpie_halt", "off")
        await add_dashboard(hass.api)
    for path in (hass.config / "magpie").glob("*.db*"):
        path.unlink()

    async with boot() as hass, chromium() as browser, dashboard(browser, hass.api) as page:
        overview = card(page, "overview")
        await expect(overview).to_contain_text("is not running")
        await overview.get_by_role("button", name="Halt trading").click()
        await hass.api.until_state("switch.magpie_halt", "on")
        await expect(overview).to_contain_text("stays so once it runs")


async def test_the_fast_models_hold_does_not_hide_that_the_deep_one_fails(boot, stand_ins):
    stand_ins.models.reply = lambda asked: "Well, hm." if asked.model == "deep" else answer()
    brain = {"base_url": f"{stand_ins.url}/v1", "model": "fast", "deep_model": "deep"}
    stand_ins.models.script.extend([answer()] * 2)
    async with boot() as hass, chromium() as browser:
        api = hass.api
        await api.add_portfolio("simulator", {"provider": "openai_compatible"}, brain)
        await api.until_state("sensor.magpie_status", "not_answering")
        # Among the rows of one second, a failure would be shown first.
        await asyncio.sleep(1)
        await api.action("magpie.cycle", force=True, sleeve="swing")
        await api.until_state("sensor.magpie_last_decision", "held")
        await add_dashboard(api)

        async with dashboard(browser, api) as page:
            overview = card(page, "overview")
            await expect(overview).to_contain_text("Held")
            await expect(overview.locator("header")).to_contain_text("Not answering")


async def it_shows_where_the_money_is(page):
    for name in CARDS:
        await expect(card(page, name).locator("header")).to_contain_text("SIMULATED")
    await expect(card(page, "overview").locator(".equity")).to_have_text(
        re.compile(r"€\d{3}\.\d\d")
    )
    await expect(card(page, "overview")).to_contain_text("Bought BTC for €49.60")
    await expect(card(page, "overview")).not_to_contain_text("had to do without")
    sleeves = card(page, "sleeves")
    await expect(sleeves.get_by_label("Allocation")).to_have_text(re.compile(r"BTC \d\d%\s*Cash"))
    swing = sleeves.locator(".sleeve", has_text="Swing")
    await expect(swing).to_contain_text(
        re.compile(r"Mark €100\.00.*BTC.*Cash\s*€50\.00", re.DOTALL)
    )
    await expect(sleeves.get_by_role("row", name="ETH")).to_contain_text("Base pair")


async def the_race_can_be_read_with_the_keyboard(page):
    race = card(page, "race")
    await expect(race.get_by_role("listitem")).to_have_count(5)
    plot, tooltip = race.get_by_role("img"), race.locator(".tooltip")
    await plot.press("End")
    await expect(tooltip).to_contain_text("Bought BTC ×3")  # noqa: RUF001
    await plot.press("Home")
    await expect(tooltip).to_contain_text("Hodler")
    await expect(tooltip).not_to_contain_text("Magpie")
    beginning = await tooltip.locator("p").first.inner_text()

    await race.get_by_role("button", name="Week").press("Enter")
    await expect(race.locator("magpie-chart")).to_have_js_property("data.lines.4.values.0", 0)
    await plot.press("Home")
    await expect(tooltip.locator("p").first).not_to_have_text(beginning)
    await race.get_by_role("button", name="dca").press("Enter")
    await expect(race.locator(".figures")).to_contain_text("Cannot tell from luck yet")


async def open_a_trade(page):
    diary = card(page, "diary")
    await diary.get_by_role("button", name="Traded: Bought BTC").first.click()
    opened = diary.locator("magpie-opened-row")
    await expect(opened.locator("blockquote")).to_have_text(HOSTILE)
    return opened


async def a_row_tells_its_story_as_text(page):
    opened = await open_a_trade(page)
    for step in ("Buy BTC for €50.00 · 80% confident", "All €50.00", "€49.60 · fee €0.40"):
        await expect(opened).to_contain_text(step)
    await opened.get_by_text("Prompt", exact=True).click()
    await expect(opened.get_by_text("Idle cash: 100.00")).to_be_visible()
    await opened.get_by_text("Raw reply").click()
    await expect(opened.locator("pre").last).to_contain_text("<script>")
    assert await page.evaluate("window.hacked") is None
    await expect(card(page, "diary").locator("script, img, a")).to_have_count(0)


async def the_diary_filters_and_pages(page):
    diary = card(page, "diary")
    entries = diary.locator(".entry")
    await diary.get_by_label("Outcome").select_option("Missed")
    await expect(diary).to_contain_text("Nothing matches these filters.")
    await diary.get_by_label("Trader").select_option("random")
    await diary.get_by_label("Sleeve").select_option("Swing")
    await diary.get_by_label("Outcome").select_option("Held")
    await expect(entries).to_have_text([re.compile("Held: Chose to wait.*Swing", re.DOTALL)] * 10)
    newest = await entries.first.locator(".when").text_content()
    await diary.get_by_role("button", name="Older").click()
    await expect(entries.first.locator(".when")).not_to_have_text(newest)
    await diary.get_by_role("button", name="Newer").click()
    await expect(entries.first.locator(".when")).to_have_text(newest)
    await diary.get_by_label("Trader").select_option("Magpie")
    await diary.get_by_label("Outcome").select_option("All outcomes")


async def the_scorecard_grades_a_trader(page):
    scorecard = card(page, "scorecard")
    await expect(scorecard).to_contain_text("None has been graded yet.")
    await scorecard.get_by_label("Trader").select_option("random")
    await expect(scorecard).to_contain_text(re.compile(r"Right in \d+ of \d+ call"))
    await expect(scorecard).to_contain_text("Average loss")


async def drop_the_connection(page):
    await page.evaluate("""() => new Promise((done) => {
        const { connection } = document.querySelector("home-assistant").hass;
        connection.addEventListener("ready", () => done());
        connection.socket.close();
    })""")


async def a_failure_arrives_live(page, api, stand_ins):
    stand_ins.models.reply = "babble"
    await api.action("magpie.cycle", force=True, sleeve="swing")
    words = "The model's answer made no sense"
    await expect(card(page, "overview").get_by_role("alert")).to_contain_text(words)
    await expect(card(page, "overview").get_by_role("alert")).to_contain_text("choose another")
    await expect(card(page, "diary").locator(".entry").first).to_contain_text(f"Failed: {words}")
    standing = card(page, "race").get_by_role("listitem").filter(has_text="Magpie")
    await expect(standing).to_contain_text(re.compile(f"Not answering.*{words}", re.DOTALL))
    await card(page, "race").get_by_role("img").press("End")
    tooltip = card(page, "race").locator(".tooltip")
    await expect(tooltip).to_contain_text(words)
    await (
        card(page, "race")
        .locator("magpie-chart")
        .evaluate("""async (chart) => {
        chart.data = { ...chart.data };
        await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    }""")
    )
    await expect(tooltip).to_contain_text(words)


async def a_guest_can_halt_but_not_resume_or_pry(page, api):
    opened = await open_a_trade(page)
    await expect(opened).to_contain_text("Prompts and raw replies are for administrators.")
    await expect(opened.locator("pre")).to_have_count(0)
    await expect(card(page, "backtest")).to_contain_text("None has run yet.")
    await expect(card(page, "backtest").get_by_role("button")).to_have_count(0)
    overview = card(page, "overview")
    await overview.get_by_role("button", name="Halt trading").click()
    await api.until_state("switch.magpie_halt", "on")
    await expect(overview).to_contain_text("Only an administrator can resume")
    await expect(overview.get_by_role("button")).to_have_count(0)


async def nothing_sticks_out(page):
    cards = page.locator("ha-card")
    assert await cards.count() >= len(CARDS)
    too_wide = "cards => cards.filter(c => c.scrollWidth > c.clientWidth).map(c => c.innerText)"
    assert await cards.evaluate_all(too_wide) == []


async def an_admin_resumes_after_confirming(page, api):
    overview = card(page, "overview")
    await expect(overview).to_contain_text("Trading is halted")
    await overview.get_by_role("button", name="Resume").click()
    confirm = overview.get_by_role("button", name="Yes, resume trading")
    await expect(confirm).to_be_visible()
    assert (await api.state("switch.magpie_halt"))["state"] == "on"
    await confirm.click()
    await api.until_state("switch.magpie_halt", "off")
    await expect(overview.get_by_role("button", name="Halt trading")).to_be_visible()


async def three_strategies_race_and_explain_themselves(page, api, entry, stand_ins):
    objection = veto(True, HOSTILE)
    stand_ins.models.reply = lambda ask: objection if "- veto:" in ask.system else agreeable(ask)
    diary, markets = card(page, "diary"), card(page, "markets")
    opened = diary.locator("magpie-opened-row")
    await diary.get_by_label("Sleeve").select_option("All sleeves")
    await expect(markets).to_contain_text("Forecasts appear here once")

    async def race(strategy):
        start, menu = {"handler": [entry, "arm"]}, {"next_step_id": "arm"}
        arm, model = {"name": strategy, "strategy": strategy}, {"model": f"for-{strategy}"}
        await api.flow("/api/config/config_entries/subentries/flow", start, menu, arm, model)
        await diary.get_by_label("Trader").select_option(strategy)

    await race("council")
    await diary.get_by_role("button", name="Blocked: Wanted to buy BTC. The veto").click()
    votes = ["Technical.*0.4.*Buy 70%", "Sentiment.*Buy 70%", "Fundamental.*Buy 70%", "Risk.*Veto"]
    await expect(opened.get_by_label("Votes").get_by_role("listitem")).to_have_text(
        [re.compile(vote, re.DOTALL) for vote in votes]
    )
    await expect(opened).to_contain_text("Score +1 for BTC")
    await expect(opened.get_by_label("Votes")).to_contain_text(HOSTILE)

    await race("analyst")
    await diary.get_by_role("button", name="Traded: Bought BTC").click()
    await expect(opened.get_by_label("BTC")).to_contain_text("Model weight 2 +8.0% at 80%")
    await expect(opened.get_by_label("BTC")).to_contain_text("Momentum weight 1")
    await expect(markets.get_by_label("BTC")).to_contain_text("Model trust 1 +8.0% at 80%")
    await expect(markets.get_by_label("ETH")).to_contain_text("ETH has news.")
    await expect(card(page, "race").get_by_text("own rules")).to_have_count(2)
    await card(page, "sleeves").get_by_label("Trader").select_option("analyst")
    await expect(card(page, "sleeves")).to_contain_text("Stop at €")


async def a_backtest_is_cancelled_and_another_finishes(page, stand_ins):
    backtest = card(page, "backtest")
    runs = backtest.get_by_label("Past runs").get_by_role("listitem")

    async def press(name):
        await backtest.get_by_role("button", name=name, exact=True).click()

    async def start():
        day = datetime.now(UTC).date() - timedelta(days=2)
        await backtest.get_by_label("From", exact=True).fill(day.isoformat())
        await press("Estimate")
        await expect(backtest).to_contain_text(re.compile(r"\d+ model calls, at an unknown price"))
        await backtest.get_by_label("Cap on model calls").fill("100")
        await press("Start")

    await press("New")
    await backtest.get_by_label("From", exact=True).fill("2999-01-01")
    await press("Estimate")
    await expect(backtest.get_by_role("alert")).to_contain_text("This cannot be run")
    stand_ins.models.reply = lambda _: asyncio.Event().wait()
    await start()
    await expect(backtest.get_by_role("progressbar")).to_be_visible()
    await press("Cancel")
    await expect(runs).to_contain_text(["Cancelled"])

    stand_ins.models.reply = answer()
    await press("New")
    await backtest.get_by_label("Hide coins and dates").uncheck()
    await start()
    await expect(runs).to_contain_text(["Contaminated", "Masked"])
    await expect(runs.first.locator("canvas")).to_be_visible()
    await expect(runs.first).to_contain_text(re.compile(r"Sharpe.*Held \d+.*Hodler", re.DOTALL))
    await expect(runs.first).to_contain_text("The sleeve had nothing to trade with (")


async def it_follows_the_users_profile(page, api):
    profile = {"number_format": "decimal_comma", "time_format": "24", "time_zone": "server"}
    await api.command("frontend/set_user_data", key="language", value={"language": "en", **profile})
    overview = card(page, "overview")
    await expect(overview.locator(".equity")).to_have_text(re.compile(r"\d{3},\d\d\s€"))
    # The slots are at these hours in Home Assistant's zone, and in no hour of the browser's.
    await expect(overview.locator(".stats")).to_contain_text(re.compile(r"(00|06|12|18):00"))


async def it_says_when_the_portfolio_is_not_running(page, api, entry):
    await api.command("config_entries/disable", entry_id=entry, disabled_by="user")
    await expect(card(page, "overview")).to_contain_text("Magpie is disabled and is not trading.")
    await api.command("config_entries/disable", entry_id=entry, disabled_by=None)
    await expect(card(page, "overview").locator(".equity")).to_be_visible()
