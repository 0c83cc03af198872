"""An arm becomes the brain: on paper, with real money, and when going live."""

from dataclasses import replace
import json

from homeassistant.exceptions import ServiceValidationError
import pytest

from custom_components.magpie.engine.analytics.auditions import (
    AUDITIONS,
    AuditionResult,
    AuditionStatus,
)
from custom_components.magpie.engine.analytics.daily_ranking import RANKINGS
from custom_components.magpie.engine.analytics.edge import RankingTest
from custom_components.magpie.engine.lab.audition import run
from custom_components.magpie.engine.strategies.ranking import prompt_id
from tests.shell.support import (
    action,
    add_portfolio,
    answer_flow,
    pass_time,
    reload,
    run_config_flow,
    settle,
    write_strategy,
)
from tests.shell.test_auditions import Guesser
from tests.standins.models import answer

from .support import CONFIRM, answers, buy, go_live, key_of

BOLD = "name: Bold\norders: market\nfeeds: []\nsleeves: [{name: bold, every: 6h, horizon: 3d}]"


async def add_rival(hass, entry, stand_ins):
    """Add an arm with its own model and strategy, and have each model write its lessons."""

    def reply(asked):
        reviewing = "lessons note" in asked.system
        return json.dumps({"lessons": f"By {asked.model}."}) if reviewing else answer()

    stand_ins.models.reply = reply
    flows = hass.config_entries.subentries
    step = await flows.async_init((entry.entry_id, "arm"), context={"source": "user"})
    arm = {"name": "rival", "strategy": write_strategy(hass, BOLD, "bold.yaml")}
    await answer_flow(flows, step, {"next_step_id": "arm"}, arm, {"model": "other"})
    await settle(hass)
    await action(hass, "review")
    return next(key for key, each in entry.subentries.items() if each.title == "rival")


async def race(hass):
    """Return what belongs to each model or rule, and what belongs to each set of books."""
    await settle(hass)
    now = await action(hass, "get_state")
    runtime = hass.config_entries.async_loaded_entries("magpie")[0].runtime_data
    board = await runtime.analytics.leaderboards.over(
        runtime.coordinator.data.portfolio.everyone, 9, None
    )
    rows, own = {row.id: row for row in board.rows}, {}
    for trader in now["traders"]:
        card, row = await action(hass, "get_scorecard", trader=trader["id"]), rows[trader["id"]]
        own[trader["model"]] = (
            *(trader["strategy"], card["lessons"], card["evidence"]),
            *(row.since, row.return_pct, row.trades),
        )
    return own, {trader["id"]: (trader["cash"], trader["equity"]) for trader in now["traders"]}


async def test_all_but_the_money_changes_places_and_a_kill_splits_nothing(hass, stand_ins, freezer):
    entry = await add_portfolio(hass, stand_ins)
    await buy(hass, stand_ins)
    for _ in range(2):
        await pass_time(hass, freezer, hours=7)
    rival = await add_rival(hass, entry, stand_ins)
    await pass_time(hass, freezer, hours=7)
    before = await race(hass)
    assert before[0]["other"][1] == "By other."
    assert before[0]["other"][2]["steps"] != before[0]["fast"][2]["steps"]
    data, options, subentries = entry.data, entry.options, dict(entry.subentries)
    arms = {key: (each.title, each.data) for key, each in subentries.items()}
    with pytest.raises(ServiceValidationError, match="Only an arm"):
        await action(hass, "promote", trader="hodler")
    assert not (await action(hass, "promote", trader="rival", preview=True))["promoted"]
    assert entry.options == options

    await action(hass, "promote", trader="rival")
    traders = {each["id"]: each for each in (await action(hass, "get_state"))["traders"]}
    assert traders["brain"]["model"] == "other"
    assert (traders[rival]["name"], traders[rival]["model"]) == ("Former brain", "fast")
    assert await race(hass) == before
    await reload(hass, entry)
    assert await race(hass) == before

    # What a kill leaves if the database was written and the config entry was not.
    hass.config_entries.async_update_entry(entry, data=data, options=options)
    for key, (title, held) in arms.items():
        hass.config_entries.async_update_subentry(entry, subentries[key], title=title, data=held)
    assert await race(hass) == before
    assert (await action(hass, "get_state"))["traders"][0]["model"] == "fast"


async def test_rankings_auditions_and_instructions_go_with_the_model(hass, stand_ins, monkeypatch):
    async def own():
        """Return each model's number of ranked days, and whether it is told to be bold."""
        found = {}
        for each in (await action(hass, "get_state"))["traders"]:
            if each["model"] in ("fast", "other"):
                prompt = json.dumps(await action(hass, "preview_prompt", trader=each["id"]))
                found[each["model"]] = each["edge"]["asked"], "Be bold." in prompt
        return found

    monkeypatch.setattr(run, "MOST_QUESTIONS", 12)
    entry = await add_portfolio(hass, stand_ins)
    rival = await add_rival(hass, entry, stand_ins)
    arm = entry.subentries[rival]
    told = {name: arm.data[name] for name in arm.data if name != "strategy"}
    hass.config_entries.async_update_subentry(entry, arm, data=told | {"instructions": "Be bold."})
    await settle(hass)
    runtime = entry.runtime_data
    ranked = replace(runtime.analytics.rankings.of(rival), scores=[0.005, -0.005] * 40)
    await runtime.portfolio.journal.write(RANKINGS.record(ranked, rival))
    await reload(hass, entry)
    stand_ins.models.reply = Guesser()
    await action(hass, "audition", max_calls=12, wait=True)
    before = await own()
    assert (before["fast"], before["other"][1]) == ((0, False), True)
    assert before["other"][0]

    changes = (await action(hass, "promote", trader="rival"))["changes"]
    assert "In its audition: Not tested yet. In the daily ranking: Too weak" in " ".join(changes)
    assert await own() == before
    assert (await action(hass, "get_state"))["skill"]["audition"] is None
    await action(hass, "promote", trader="Former brain")
    assert await own() == before
    assert (await action(hass, "get_state"))["skill"]["audition"]["asked"] == 12


async def test_real_money_is_confirmed_and_keeps_its_stop(hass, stand_ins, kraken):
    entry = await go_live(hass, stand_ins, stops=True)
    await buy(hass, stand_ins)
    await add_rival(hass, entry, stand_ins)

    async def stops():
        found = (await action(hass, "get_state"))["stops"]
        return [(s["sleeve"], s["volume"], s["level"]) for s in found if s["trader_id"] == "brain"]

    ((_, *stop),) = await stops()
    with pytest.raises(ServiceValidationError, match=r"real money.*Bold.*20%"):
        await action(hass, "promote", trader="rival")
    with pytest.raises(ServiceValidationError, match="lose their stops"):
        await action(hass, "promote", trader="rival", confirm=True, stops=False)
    await action(hass, "promote", trader="rival", confirm=True)
    await settle(hass)
    assert await stops() == [("bold", *stop)]
    assert entry.runtime_data.portfolio.brain.strategy.risk.max_trade_pct == 20


async def test_going_live_with_an_arm_brings_what_it_learned(hass, stand_ins, kraken, freezer):
    paper = await add_portfolio(hass, stand_ins, "kraken_paper")
    rival = await add_rival(hass, paper, stand_ins)
    for _ in range(2):
        await pass_time(hass, freezer, hours=7)
    await settle(hass)
    before = await action(hass, "get_scorecard", trader="rival")
    assert before["evidence"]["steps"]
    runtime = paper.runtime_data
    arm = next(each for each in runtime.portfolio.traders if each.id == rival)
    sat = AuditionResult(
        *("openai_compatible", "other", prompt_id(arm.strategy), "Bold", 0, AuditionStatus.DONE),
        *("", RankingTest(0.01, 1).result(), {}, 1, [], 0, 0, 0, 0, None),
    )
    await runtime.portfolio.journal.write(AUDITIONS.record([sat]))

    step = await run_config_flow(hass, "kraken_live", key_of(kraken), {}, {"trader": rival})
    live = {
        "config_entry_id": (await answers(hass, step, {"stake": 300}, CONFIRM))["result"].entry_id
    }
    card = await action(hass, "get_scorecard", **live)
    assert (card["lessons"], card["evidence"]) == ("By other.", before["evidence"])
    former = await action(hass, "get_scorecard", trader="Former brain", **live)
    assert former["lessons"] == "By deep."
    brain = (await action(hass, "get_state", **live))["traders"][0]
    assert (brain["model"], brain["strategy"], brain["funded"]) == ("other", "Bold", "300")
    assert (await action(hass, "get_state", **live))["skill"]["audition"]["model"] == "other"
