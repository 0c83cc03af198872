"""The ranking test where the user meets it: the sensor, the phone, the digest and the options."""

import json
import re

import pytest

from custom_components.magpie.engine.model.events import Auditioned, EdgeFound
from tests.standins.models import answer

from ..support import action, add_portfolio, change_options, pass_time
from .support import emit


def rank_or_hold(asked):
    shown = re.search(r"Rank these \d+ coins: (.*)\.", asked.user)
    return json.dumps({"ranking": shown[1].split(", ")}) if shown else answer()


@pytest.fixture
async def ranked(hass, morning, stand_ins, chat, monkeypatch):
    monkeypatch.setattr("custom_components.magpie.traders.DEFAULT_DAILY_RANKING", True)
    monkeypatch.setattr("custom_components.magpie.engine.analytics.ranking_market.HISTORY", 32)
    stand_ins.models.reply = rank_or_hold
    entry = await add_portfolio(hass, stand_ins)
    await change_options(hass, entry, "notifications", {"notify_targets": ["notify.chat"]})
    return entry


async def test_the_sensor_and_the_digest_follow_it(hass, ranked, stand_ins, chat, freezer):
    calls = (await action(hass, "get_state"))["ai_cost"]["month"]["calls"]
    await pass_time(hass, freezer, minutes=20)
    assert (await action(hass, "get_state"))["ai_cost"]["month"]["calls"] == calls + 1

    stand_ins.models.reply = answer()
    await pass_time(hass, freezer, days=1)
    await pass_time(hass, freezer, minutes=5)
    chat.take()
    await pass_time(hass, freezer, hours=10, minutes=45)
    brain, rule, *_ = (await action(hass, "get_state"))["traders"]
    sensor = hass.states.get("sensor.magpie_edge")
    assert float(sensor.state) == brain["edge"]["edge_pct"]
    assert (sensor.attributes["asked"], sensor.attributes["status"]) == (2, "failed")
    assert (brain["status"], rule["edge"]["status"]) == ("active", "no_model")
    (digest,) = (text for text in chat.take() if "Equity" in text)
    assert f"daily ranking: {sensor.attributes['sentence']}. The daily ranking failed" in digest


async def test_switched_off_it_is_neither_asked_nor_priced(hass, ranked, stand_ins, freezer):
    async def monthly_calls():
        step = await change_options(hass, ranked, "models")
        return int(step["description_placeholders"]["calls"])

    before = await monthly_calls()
    await change_options(hass, ranked, "models", {"daily_ranking": False})
    await pass_time(hass, freezer, minutes=20)
    assert before - await monthly_calls() == 30
    assert not any("Rank these" in asked.user for asked in stand_ins.models.asked)
    assert hass.states.get("sensor.magpie_edge").attributes["status"] == "off"


async def test_the_phone_hears_verdicts_and_nothing_less(hass, entry, chat):
    chat.take()
    await emit(
        hass,
        entry,
        Auditioned("local", "fast", "p", "cancelled", "undecided", "undecided"),
        Auditioned("local", "fast", "p", "done", "undecided", "no"),
        EdgeFound("brain", "fast", "yes", "undecided"),
    )
    assert "\n".join(chat.take()).splitlines() == [
        "PAPER: fast, in its audition: Too weak to pay its fees.",
        "PAPER: fast, in the daily ranking: Better than chance, not yet shown to pay its fees.",
    ]
