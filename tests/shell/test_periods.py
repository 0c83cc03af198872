"""Periods that the user names, the day, and a clock that was wrong."""

from pathlib import Path

from homeassistant.exceptions import ServiceValidationError
import pytest

from tests.standins.models import answer

from .support import action, add_portfolio, pass_time, reload, settle

START = "2027-03-24 07:00:00+00:00"


@pytest.fixture
async def entry(hass, stand_ins, freezer):
    """A simulator portfolio whose brain has bought."""
    await hass.config.async_set_time_zone("UTC")
    freezer.move_to(START)
    entry = await add_portfolio(hass, stand_ins)
    await buy(hass, stand_ins)
    return entry


async def buy(hass, stand_ins):
    stand_ins.models.reply = answer("buy", "BTC/EUR", 0.5)
    await action(hass, "cycle", force=True, sleeve="swing")
    stand_ins.models.reply = answer()
    await settle(hass)


@pytest.mark.parametrize("name", ["export", "get_diary", "report"])
async def test_a_period_must_start_before_it_ends(hass, entry, name):
    with pytest.raises(ServiceValidationError, match="must start before it ends"):
        await action(hass, name, start="2027-03-02 00:00", end="2027-03-01 00:00")
    assert not list(Path(hass.config.path("magpie")).glob("exports/*"))

    assert await action(hass, name, start="0001-01-01 00:00+01:00", end="9999-12-31 23:00-05:00")


async def test_a_days_result_leaves_out_the_earlier_days_of_an_outage(hass, entry, freezer):
    await hass.config_entries.async_unload(entry.entry_id)
    freezer.move_to("2027-03-29 09:00:00+00:00")
    await reload(hass, entry)
    await pass_time(hass, freezer, minutes=5)

    now = await action(hass, "get_state")
    (coin,) = now["holdings"]
    midnight = 1_806_278_400
    prices = entry.runtime_data.portfolio.setup.exchange.prices
    candles = await prices.candles("BTC/EUR", 3_600, midnight - 7_200)
    (close,) = (candle.close for candle in candles if candle.time == midnight - 3_600)
    expected = float(coin["volume"]) * (float(coin["price"]) - close)
    assert float(now["profit_today"]) == pytest.approx(expected, abs=0.01)
    report = await action(hass, "report", start="2027-03-29 00:00", format="json")
    assert report["traders"][0]["return_pct"] == pytest.approx(expected / 3, abs=0.03)


@pytest.fixture
async def set_right(hass, entry, freezer):
    """The clock has been a year ahead for a moment, and right again for over an hour."""
    await pass_time(hass, freezer, days=365)
    freezer.move_to("2027-03-24 13:00:00+00:00")
    portfolio = entry.runtime_data.portfolio
    for _ in range(3):
        await portfolio.watch()
        await portfolio.cycle()
        await settle(hass)
        freezer.tick(3_600)


@pytest.mark.usefixtures("set_right")
async def test_slots_of_a_wrong_year_were_not_missed(hass, entry, freezer, hass_ws_client):
    assert "Missed" not in (await action(hass, "digest", send=False))["text"]
    socket = await hass_ws_client(hass)
    await socket.send_json_auto_id({"type": "magpie/curves"})
    assert (await socket.receive_json())["result"]["traders"]["brain"]["unable"][-1] is None
    report = await action(hass, "report", format="json")
    assert not report["traders"][0]["outcomes"].get("missed")


@pytest.mark.usefixtures("set_right")
async def test_nor_were_they_missed_when_that_year_comes(hass, entry, freezer):
    freezer.move_to("2028-03-23 07:30:00+00:00")

    assert "Missed" not in (await action(hass, "digest", send=False))["text"]


@pytest.mark.usefixtures("set_right")
async def test_a_start_takes_the_valuation_that_was_made_last(hass, entry):
    last = entry.runtime_data.portfolio.valuer.last

    assert (await entry.runtime_data.database.load()).valuation.time == last.time


@pytest.mark.usefixtures("set_right")
async def test_grades_and_reviews_go_on_after_a_wrong_year(hass, entry, stand_ins, freezer):
    await buy(hass, stand_ins)
    await reload(hass, entry)
    await pass_time(hass, freezer, days=9)
    await pass_time(hass, freezer, minutes=5)

    card = await action(hass, "get_scorecard")
    assert len(card["grades"]["recent"]) == 2
    assert card["last_review"]["time"].startswith("2027-04-02")


async def test_the_budgets_month_follows_the_clock_back(hass, entry, freezer):
    async def calls():
        return (await action(hass, "get_state"))["ai_cost"]["month"]["calls"]

    in_march = await calls()
    await pass_time(hass, freezer, days=365)
    freezer.move_to(START)
    assert await calls() == in_march
    await reload(hass, entry)
    assert await calls() == in_march

    freezer.tick(365 * 86_400)
    await reload(hass, entry)
    freezer.move_to(START)
    assert await calls() == in_march
