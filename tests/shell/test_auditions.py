"""Auditions inside Home Assistant."""

import asyncio
import json
from random import Random
import re

from homeassistant.exceptions import ServiceValidationError
import pytest

from custom_components.magpie.engine.lab.audition import run

from .support import action, add_portfolio, settle
from .test_backtests import Gate


@pytest.fixture(autouse=True)
def few_questions(monkeypatch):
    monkeypatch.setattr(run, "MOST_QUESTIONS", 40)


class Guesser:
    """Ranks at random, and holds back its answers after the first `at_once`."""

    def __init__(self, at_once=1_000):
        self.at_once, self.answered = at_once, []
        self.held, self.open = asyncio.Event(), asyncio.Event()

    async def __call__(self, asked):
        if not (shown := re.search(r"Rank these \d+ coins: (COIN.*)\.", asked.user)):
            return '{"action": "hold"}'
        if len(self.answered) >= self.at_once:
            self.held.set()
            await self.open.wait()
        else:
            self.answered.append(asked.user)
        return json.dumps({"ranking": Random(asked.user).sample(shown[1].split(", "), 12)})


async def auditions(hass):
    return (await action(hass, "get_state"))["skill"]["auditions"]


async def test_two_models_sit_it_under_one_cap_and_a_second_go_is_free(hass, stand_ins):
    await add_portfolio(hass, stand_ins)
    stand_ins.models.reply = guesser = Guesser()
    both = {"model": ["fast", "deep"]}

    estimate = await action(hass, "audition", estimate=True, **both)
    with pytest.raises(ServiceValidationError, match="max_calls"):
        await action(hass, "audition", **both)
    fast, deep = (await action(hass, "audition", max_calls=50, wait=True, **both))["results"]
    again = await action(hass, "audition", max_calls=0, wait=True)

    assert (estimate["calls"], estimate["needs"], len(estimate["pairs"])) == (80, ["max_calls"], 12)
    assert "invented" in estimate["warnings"][0]
    assert (fast["status"], fast["asked"], fast["tried"]) == ("done", 40, 2)
    assert (deep["status"], deep["asked"], len(guesser.answered)) == ("stopped", 10, 50)
    assert "cap of 50 calls" in deep["message"]
    assert fast["controls"].keys() == {"random", "momentum"}
    assert (again["edge_pct"], again["calls"], again["cached"]) == (fast["edge_pct"], 0, 40)
    assert [each["model"] for each in await auditions(hass)] == ["fast", "deep"]


async def test_it_carries_on_after_a_reload_on_a_later_day(hass, stand_ins, freezer):
    entry = await add_portfolio(hass, stand_ins)
    stand_ins.models.reply = first = Guesser(at_once=19)
    stand_ins.models.script.append("No ranking.")
    await action(hass, "audition", max_calls=100)
    await first.held.wait()
    while entry.runtime_data.auditions.progress()[0]["spending"]["calls"] < 20:
        await hass.async_add_executor_job(int)

    await hass.config_entries.async_unload(entry.entry_id)
    first.open.set()
    stand_ins.models.reply = second = Guesser()
    freezer.tick(3 * 86_400)
    await hass.config_entries.async_setup(entry.entry_id)
    await settle(hass)

    (result,) = await auditions(hass)
    assert (result["status"], result["answered"]) == ("done", 39)
    assert len(second.answered) == len({*second.answered} - {*first.answered}) == 20


async def test_a_reload_does_not_renew_the_cap(hass, stand_ins):
    entry = await add_portfolio(hass, stand_ins)
    stand_ins.models.reply = first = Guesser(at_once=0)
    stand_ins.models.asked.clear()
    await action(hass, "audition", max_calls=1)
    await first.held.wait()

    await hass.config_entries.async_reload(entry.entry_id)
    first.open.set()
    await settle(hass)

    (result,) = await auditions(hass)
    assert (result["status"], len(stand_ins.models.asked)) == ("stopped", 1)


async def test_the_card_follows_and_cancels_for_good(hass, stand_ins, hass_ws_client):
    entry = await add_portfolio(hass, stand_ins)
    stand_ins.models.reply = guesser = Guesser(at_once=5)
    socket = await hass_ws_client(hass)

    async def ask(name, **fields):
        await socket.send_json_auto_id({"type": f"magpie/audition/{name}", **fields})
        reply = await socket.receive_json()
        return reply["result"] if reply["success"] else reply["error"]["translation_key"]

    models = (await ask("choices"))["models"]
    assert [each["model"] for each in models] == ["fast", "deep"]
    assert await ask("estimate", models=[{"provider": "x", "model": "y"}]) == "provider_missing"
    await ask("start", models=models, max_calls=80)
    await guesser.held.wait()
    assert [each["model"] for each in (await ask("runs"))["running"]] == ["fast", "deep"]
    assert await ask("start", models=models, max_calls=80) == "audition_running"

    await ask("cancel")
    guesser.open.set()
    await hass.config_entries.async_reload(entry.entry_id)
    await settle(hass)

    assert ((await ask("runs"))["running"], await ask("cancel")) == ([], "no_audition")
    assert [(e["model"], e["status"]) for e in await auditions(hass)] == [("fast", "cancelled")]


async def test_the_price_comes_during_a_slot_and_the_run_says_that_it_waits(
    hass, stand_ins, hass_ws_client
):
    await add_portfolio(hass, stand_ins)
    socket = await hass_ws_client(hass)
    stand_ins.models.reply = Guesser()
    stand_ins.models.script.append(gate := Gate())
    slot = asyncio.create_task(action(hass, "cycle", force=True))
    await gate.reached.wait()

    started = await action(hass, "audition", max_calls=40)
    await socket.send_json_auto_id({"type": "magpie/audition/runs"})
    runs = (await socket.receive_json())["result"]
    gate.open.set()
    await slot
    await settle(hass)

    assert (started["calls"], runs["giving_way"], runs["running"][0]["asked"]) == (40, True, 0)
    assert (await auditions(hass))[0]["status"] == "done"


async def test_a_rule_has_no_model_to_audition(hass):
    await add_portfolio(hass)

    with pytest.raises(ServiceValidationError, match="Name a provider"):
        await action(hass, "audition")


async def test_too_few_coins_are_refused_unless_the_venue_has_them_in_dollars(hass, stand_ins):
    entry = await add_portfolio(hass, stand_ins, venue="kraken_paper")
    with pytest.raises(ServiceValidationError, match="at least 6 coins"):
        await action(hass, "audition", estimate=True)

    stand_ins.kraken.list_in_dollars([*(coins := [f"C{n}" for n in range(12)]), "USDT", "WBTC"])
    await hass.config_entries.async_reload(entry.entry_id)
    estimate = await action(hass, "audition", estimate=True)

    assert (estimate["pairs"], estimate["warnings"]) == (sorted(f"{c}/USD" for c in coins), [])
