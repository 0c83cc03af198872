"""A Bitfinex paper portfolio and the watcher, inside Home Assistant."""

from collections import Counter
from decimal import Decimal

import pytest
from pytest_homeassistant_custom_component.common import async_capture_events

from custom_components.magpie.engine.adapters.bitfinex import prices
from tests.standins.bitfinex import OTHER_PAPER_KEY, PAPER_KEY, REAL_KEY, SECRET
from tests.standins.models import answer

from .support import action, add_portfolio, answer_flow, pass_time, run_config_flow, settle, state

VENUE = "bitfinex_paper"


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    for name in ("PACE", "CANDLE_PACE", "SETTLE"):
        monkeypatch.setattr(prices, name, 0)


def keys(key=PAPER_KEY, secret=SECRET):
    return {"exchange_key": key, "exchange_secret": secret}


async def test_it_is_the_fourth_venue_and_takes_only_a_funded_paper_key(hass, stand_ins):
    manager = hass.config_entries.flow
    menu = await manager.async_init("magpie", context={"source": "user"})
    assert menu["menu_options"][3] == VENUE
    step = await answer_flow(manager, menu, {"next_step_id": VENUE})

    for answers, errors in (
        (keys(REAL_KEY), {"base": "not_paper"}),
        (keys(secret="wrong"), {"base": "paper_key_refused"}),
        (keys() | {"stake": 1001}, {"stake": "paper_stake_too_large"}),
        (keys() | {"pairs": ["SOL"]}, {"pairs": "unknown_pair"}),
    ):
        assert (await answer_flow(manager, step, answers))["errors"] == errors

    entry = await add_portfolio(hass, None, VENUE, **keys(f" {PAPER_KEY} "))
    fees = entry.runtime_data.portfolio.market.prices.fees
    assert (entry.data["currency"], fees.taker) == ("USD", Decimal("0.002"))
    assert (await answer_flow(manager, step, keys() | {"name": "Two"}))["errors"] == {
        "base": "key_taken"
    }


async def test_a_key_that_is_not_a_paper_key_at_a_start_is_replaced(hass, stand_ins):
    bitfinex, manager = stand_ins.bitfinex, hass.config_entries.flow
    entry = await add_portfolio(hass, stand_ins, VENUE, **keys())
    hass.config_entries.async_update_entry(entry, data={**entry.data, **keys(REAL_KEY)})
    await settle(hass)
    assert state(hass, "binary_sensor.magpie_problem") == "on"
    stand_ins.models.reply = answer("buy", "ETH/USD", 0.5)

    async def causes():
        rows = (await action(hass, "cycle", force=True, sleeve="swing"))["rows"]
        return [row["cause"] for row in rows if row["trader_id"] == "brain"]

    assert (await causes(), bitfinex.orders) == (["venue_bad_key"], [])
    (step,) = manager.async_progress()
    assert (await answer_flow(manager, step, keys(REAL_KEY)))["errors"] == {"base": "not_paper"}
    bitfinex.down = True
    assert (await answer_flow(manager, step, keys()))["errors"] == {"base": "cannot_connect"}
    bitfinex.down = False
    done = await answer_flow(manager, step, keys(OTHER_PAPER_KEY))
    await settle(hass)
    assert (done["reason"], await causes()) == ("reauth_successful", [None])


async def test_the_flow_shows_what_the_watchers_cadence_costs(hass):
    step = await run_config_flow(
        hass, "simulator", {"strategy": "watcher", "provider": "anthropic"}
    )

    texts = step["description_placeholders"]
    assert texts["calls"] == "88,330"
    assert float(texts["cost"].removesuffix(" USD").replace(",", "")) > 10


async def test_a_watcher_is_reviewed_is_quiet_and_lets_its_bulk_expire(hass, stand_ins, freezer):
    freezer.move_to("2027-01-05 07:00:01+00:00")
    lines = async_capture_events(hass, "magpie_logbook_entry")
    entry = await add_portfolio(hass, stand_ins, VENUE, strategy="watcher", **keys())

    for reply in (answer(), answer(), *[answer("buy", "ETH/USD", 0.5)] * 3):
        stand_ins.models.reply = reply
        for market in stand_ins.bitfinex.markets.values():
            market.price -= market.tick
        await pass_time(hass, freezer, seconds=30)

    async def first_row():
        rows = (await action(hass, "get_diary", trader="brain", prompts=True))["rows"]
        return rows[-1]

    row = await first_row()
    assert row["detail"]["watch"]["review"]["right"] is True
    assert list(row["order_books"]) == ["BTC/USD", "ETH/USD"]
    assert ["wait" in line.data["summary"] for line in lines] == [True, False]
    assert not entry.get_subentries_of_type("arm")
    assert "| Magpie | hold | 2 | 2 |" in (await action(hass, "report"))["markdown"]

    await hass.services.async_call("switch", "turn_on", {"entity_id": "switch.magpie_halt"}, True)
    await pass_time(hass, freezer, days=31)

    row = await first_row()
    assert (row["order_books"], row["attempts"][0]["user"], row["outcome"]) == (None, "", "held")


async def test_a_watchers_sensors_spare_the_recorder_but_show_news_at_once(
    hass, stand_ins, freezer
):
    freezer.move_to("2027-01-05 07:00:01+00:00")
    await add_portfolio(hass, stand_ins, VENUE, strategy="watcher", **keys())
    changes = async_capture_events(hass, "state_changed")

    for _ in range(21):
        stand_ins.bitfinex.markets["ETH/USD"].price += 1
        await pass_time(hass, freezer, seconds=30)

    written = Counter(change.data["entity_id"] for change in changes)
    assert written["sensor.magpie_hodler_equity"] >= 2
    assert max(written.values()) <= 3, written
    stand_ins.models.reply = answer("buy", "ETH/USD", 0.5)
    await pass_time(hass, freezer, seconds=30)
    assert state(hass, "sensor.magpie_last_decision") == "observed"
    before = Decimal(state(hass, "sensor.magpie_cash"))
    await hass.services.async_call("magpie", "top_up", {"amount": 50}, blocking=True)
    await pass_time(hass, freezer, seconds=1)
    assert Decimal(state(hass, "sensor.magpie_cash")) == before + 50
