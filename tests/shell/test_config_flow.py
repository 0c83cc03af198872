"""Setting up a portfolio, changing its brain, and replacing a key."""

import pytest

from custom_components.magpie.engine.adapters.llm.pricing import EFFORT_GUESS
from custom_components.magpie.engine.adapters.llm.providers import PROVIDERS
from custom_components.magpie.helpers import async_texts
from custom_components.magpie.risk_options import guarded_limits
from tests.engine.llm.support import error, replying
from tests.standins.models import answer

from .forms import (
    add_arm,
    add_provider,
    change_brain,
    offered,
    paste_arms,
    remove_subentry,
    subentry,
    suggested,
    traders,
)
from .support import (
    KEY,
    action,
    add_portfolio,
    answer_flow,
    run_config_flow,
    settle,
    state,
    write_strategy,
)

LOCAL = {"provider": "openai_compatible"}
REFUSED = replying(401, error(f"Incorrect API key: {KEY}"))
NEW_KEY = "a-new-key-0123"


def reauth_flows(hass):
    flows = hass.config_entries.flow.async_progress()
    return [flow for flow in flows if flow["context"]["source"] == "reauth"]


@pytest.mark.parametrize("provider", ["gemini", "anthropic", "perplexity"])
async def test_a_key_is_all_that_a_newcomer_needs(hass, stand_ins, provider):
    step = await run_config_flow(hass, "simulator", {"provider": provider})
    entered = suggested(step) | {"api_key": f" {KEY} "}
    step = await answer_flow(hass.config_entries.flow, step, entered)
    await settle(hass)

    usual = PROVIDERS[provider]
    assert list(await traders(hass)) == ["Magpie", "ema", "dca", "random", "Hodler"]
    assert state(hass, "sensor.magpie_swing_decision") == "held"
    assert {(a.model, a.key) for a in stand_ins.models.asked} == {
        (usual.fast, KEY),
        (usual.deep, KEY),
    }
    assert step["description"] == "with_model"


@pytest.mark.parametrize(
    ("provider", "sleeves", "cost", "calls"),
    [
        # 152 calls at about 0.0015 USD and 5 at 0.0055.
        ("gemini", "name: Usual", "0.26 USD", "157"),
        ("gemini", "sleeves: [{name: a, every: 30s, horizon: 2m}]", "131.75 USD", "87,600"),
        ("gemini", "decider: {type: llm, effort: high}", f"0.76 USD ({EFFORT_GUESS})", "157"),
        ("gemini", "decider: {type: llm, candles: 100, timeframes: [1h, 4h]}", "0.40 USD", "157"),
        ("openai", "sleeves: [{name: a, every: month, horizon: 2m}]", "0.01 USD", "1"),
        ("perplexity", "name: Usual", "over 0.22 USD", "157"),
        ("ollama", "name: Usual", "0.00 USD", "157"),
        ("openai_compatible", "name: Usual", "unknown", "157"),
    ],
)
async def test_the_form_states_the_monthly_cost(hass, provider, sleeves, cost, calls):
    answers = {"provider": provider, "strategy": write_strategy(hass, sleeves)}

    texts = (await run_config_flow(hass, "simulator", answers))["description_placeholders"]

    assert (texts["cost"], texts["calls"]) == (cost, calls)


async def test_the_stated_cost_follows_the_coins_and_the_instructions(hass, stand_ins):
    async def cost(name, coins, **words):
        first = {"name": name, "provider": "gemini", "pairs": coins}
        done = await run_config_flow(hass, "simulator", first, {"api_key": KEY, **words})
        return float(done["description_placeholders"]["cost"].removesuffix(" USD"))

    two = await cost("Two", ["BTC", "ETH"])
    five = await cost("Five", ["BTC", "ETH", "SOL", "ADA", "XRP"])
    wordy = await cost("Wordy", ["BTC", "ETH"], instructions="Buy only dips. " * 250)

    # Some 950 and 1,040 tokens more, in 152 calls at 0.30 USD a million and 5 at 1.50.
    assert (five - two, wordy - two) == pytest.approx((0.05, 0.055), abs=0.011)


async def test_an_arm_is_priced_with_the_instructions_that_it_inherits(hass, stand_ins):
    words = {"instructions": "Buy only dips. " * 250}
    first = {"name": "Wordy", "provider": "gemini"}
    entry = (await run_config_flow(hass, "simulator", first, {"api_key": KEY, **words}))["result"]

    async def cost(name, **own):
        done = await add_arm(hass, entry, {"name": name}, {"model": "gemini-flash-latest", **own})
        return float(done["description_placeholders"]["cost"].removesuffix(" USD"))

    assert (
        await cost("Heir") == await cost("Same", **words) > await cost("Terse", instructions="Go.")
    )


@pytest.mark.parametrize(
    ("provider", "strategy", "words"),
    [
        # 104 orders of 300, at 0.4% as maker and 0.8% as taker.
        ("gemini", "name: Usual", "300.00 EUR would cost **124.80\N{EN DASH}249.60 EUR a year**"),
        ("none", "orders: market", "**249.60 EUR a year** in fees, which is 83.2% of it, at 0.8%"),
        ("none", "orders: maker_only", "**124.80 EUR a year**"),
        ("none", "{orders: maker_only, risk: {stop_loss: {type: model}}}", "187.20 EUR a year"),
        ("none", "risk: {max_monthly_fees_pct: 0.5}", "reach 0.5% of equity"),
    ],
)
async def test_the_form_states_the_yearly_fees(hass, provider, strategy, words):
    answers = {"provider": provider, "strategy": write_strategy(hass, strategy)}

    step = await run_config_flow(hass, "simulator", answers)

    assert words in step["description_placeholders"]["fees"]


@pytest.mark.parametrize(
    ("answers", "errors"),
    [
        ({"pairs": []}, {"pairs": "pair_count"}),
        ({"pairs": ["BTC", "NOPE"]}, {"pairs": "unknown_pair"}),
        ({"strategy": "mine.yaml"}, {"base": "bad_strategy"}),
    ],
)
async def test_a_bad_portfolio_comes_back_as_it_was_typed(hass, answers, errors):
    write_strategy(hass, "skim: 7")

    step = await run_config_flow(hass, "simulator", {"name": "Mine", **answers})

    assert step["errors"] == errors
    assert suggested(step)["name"] == "Mine"


async def test_two_portfolios_cannot_share_a_name(hass):
    await add_portfolio(hass, name=" ", history_days=1)

    step = await run_config_flow(hass, "simulator", {"name": "magpie"})

    assert step["errors"] == {"name": "name_taken"}


async def test_kraken_must_be_reachable(hass):
    assert (await run_config_flow(hass, "kraken_paper", {}))["errors"] == {"base": "cannot_connect"}


async def test_a_strategy_that_asks_no_model_needs_no_second_form(hass):
    answers = {"strategy": write_strategy(hass, "decider: {type: dca}")}

    assert (await run_config_flow(hass, "simulator", answers))["type"] == "create_entry"
    await settle(hass)


async def test_each_mistake_at_the_model_form_is_named_and_can_be_put_right(hass, stand_ins):
    good = {"base_url": f"{stand_ins.url}/v1", "api_key": KEY, "model": "any-name"}
    step = await run_config_flow(hass, "simulator", LOCAL)

    for mistake, reply, errors in [
        ({"base_url": "homeassistant.local"}, None, {"base_url": "bad_url"}),
        ({"base_url": "http://:secret@127.0.0.1:1/v1"}, None, {"base_url": "bad_url"}),
        ({"base_url": "http://127.0.0.1:port"}, None, {"base_url": "bad_url"}),
        ({"api_key": "sleutel\nmet regels"}, None, {"api_key": "not_a_key"}),
        ({"model": "m" * 201}, None, {"model": "bad_model"}),
        ({"deep_model": "anthropic@claude"}, None, {"deep_model": "provider_missing"}),
        ({"base_url": "http://127.0.0.1:1", "model": ""}, None, {"model": "no_models"}),
        ({}, REFUSED, {"base": "bad_key"}),
        ({}, replying(402, error("Empty.")), {"base": "no_credit"}),
        ({}, "Hello there!", {"base": "malformed"}),
        ({"model": ""}, None, {"model": "pick_model"}),
    ]:
        stand_ins.models.reply = reply
        step = await answer_flow(hass.config_entries.flow, step, good | mistake)
        assert step["errors"] == errors
        assert KEY not in str(step["description_placeholders"])

    assert offered(step, "model") == ["deep", "fast"]
    stand_ins.models.reply, stand_ins.models.listed = answer(), ["only"]
    step = await answer_flow(
        hass.config_entries.flow, step, good | {"model": "", "api": "messages"}
    )
    await settle(hass)
    assert step["options"]["model"] == "only"
    assert stand_ins.models.asked[-1].path == "/v1/messages"


async def test_the_brain_changes_without_a_restart_and_keeps_its_books(hass, stand_ins):
    entry = await add_portfolio(hass, stand_ins)
    await action(hass, "top_up", amount=30)

    step = await change_brain(hass, entry, {"provider": "none"}, {"decider": "random"})
    assert step["reason"] == "reconfigure_successful"
    assert (await traders(hass))["Magpie"]["model"] == "random"

    models = {"api_key": NEW_KEY, "deep_model": "openai_compatible@deep", "api": "responses"}
    step = await change_brain(hass, entry, {"provider": "openai"}, models)
    assert step["reason"] == "model_changed"
    await action(hass, "top_up", amount=30)
    stand_ins.models.asked.clear()
    await action(hass, "cycle", force=True)

    assert (await traders(hass))["Magpie"]["funded"] == "360"
    assert {(asked.model, asked.key, asked.path) for asked in stand_ins.models.asked} == {
        ("gpt-6-luna", NEW_KEY, "/v1/responses"),
        ("deep", KEY, "/v1/chat/completions"),
    }


async def test_a_stored_key_is_never_shown_and_never_sent_to_a_new_address(hass, stand_ins):
    entry = await add_portfolio(hass, stand_ins)
    step = await change_brain(hass, entry, LOCAL)
    shown = suggested(step)
    assert (shown["model"], shown["deep_model"], "api_key" in shown) == ("fast", "deep", False)

    await answer_flow(hass.config_entries.flow, step, shown | {"model": "other"})
    await settle(hass)
    assert stand_ins.models.asked[-1].key == KEY

    await change_brain(hass, entry, LOCAL, shown | {"base_url": f"{stand_ins.url}/elsewhere/v1"})
    assert stand_ins.models.asked[-1].key == ""


async def test_a_brain_without_a_strategy_can_be_replaced(hass, hass_storage):
    entry = await add_portfolio(hass, strategy=write_strategy(hass, "name: Mine"))
    write_strategy(hass, "skim: 7")
    # With its last good version it would carry on.
    del hass_storage[f"magpie.{entry.entry_id}.strategies"]
    await hass.config_entries.async_reload(entry.entry_id)
    assert state(hass, "sensor.magpie_status") == "failing"

    await change_brain(hass, entry, {"strategy": "magpie", "provider": "none"}, {})

    assert state(hass, "sensor.magpie_status") == "active"


@pytest.mark.parametrize(
    ("provider", "label", "old_key", "trader"),
    [
        ("openai_compatible", "OpenAI-compatible server", KEY, "Magpie"),
        ("anthropic", "Anthropic", "the-arms-key-0123", "rival"),
    ],
)
async def test_the_provider_whose_key_was_refused_asks_for_a_new_one(
    hass, stand_ins, provider, label, old_key, trader
):
    entry = await add_portfolio(hass, stand_ins)
    await add_provider(hass, entry, "anthropic", "the-arms-key-0123")
    await paste_arms(hass, entry, "rival:llm:anthropic")
    stand_ins.models.reply = lambda asked: REFUSED(asked) if asked.key == old_key else answer()
    await hass.services.async_call("magpie", "cycle", {"force": True}, blocking=True)
    await settle(hass)
    assert (await traders(hass))[trader]["status_reason"] == "bad_key"
    (flow,) = reauth_flows(hass)

    step = await answer_flow(hass.config_entries.flow, flow, {"api_key": old_key})
    assert (step["errors"], step["description_placeholders"]["provider"]) == (
        {"base": "bad_key"},
        label,
    )
    step = await answer_flow(hass.config_entries.flow, step, {"api_key": NEW_KEY})
    await settle(hass)

    assert step["reason"] == "reauth_successful"
    assert subentry(entry, provider).data["api_key"] == NEW_KEY
    assert (await traders(hass))[trader]["status"] == "active"
    assert reauth_flows(hass) == []


async def test_a_removed_provider_needs_no_key(hass, stand_ins):
    entry = await add_portfolio(hass, stand_ins)
    await remove_subentry(hass, entry, "openai_compatible")

    context = {"source": "reauth", "entry_id": entry.entry_id}
    step = await hass.config_entries.flow.async_init("magpie", context=context, data=entry.data)

    assert step["reason"] == "provider_removed"


@pytest.mark.parametrize("preset", ["magpie", "patient"])
async def test_two_presets_are_offered_with_each_ones_cost(hass, preset, monkeypatch):
    monkeypatch.setattr("custom_components.magpie.traders.DEFAULT_DAILY_RANKING", True)
    step = await run_config_flow(hass, "simulator", {"provider": "gemini", "strategy": preset})

    texts = step["description_placeholders"]
    usual, patient = texts["presets"].splitlines()[-2:]
    assert f"**{preset.title()}**: {texts['cost']} for about {texts['calls']}" in texts["presets"]
    assert "Nothing limits its fees" in usual
    assert "0.75% of equity" in patient
    label = (await async_texts(hass, "selector.strategy.options"))[preset]
    assert f"about {texts['calls']} calls" in label
    assert ("0.75%" in label) == (preset == "patient")


async def test_the_patient_preset_guards_a_small_stake(hass, stand_ins):
    stand_ins.models.reply = answer("buy", "BTC/EUR", 1)

    entry = await add_portfolio(hass, stand_ins, strategy="patient", stake=100)

    brain = entry.runtime_data.portfolio.brain
    assert {asked.model for asked in stand_ins.models.asked[2:]} == {"deep"}
    assert 59 < brain.books.cash < 81
    assert len(entry.runtime_data.portfolio.stops.of(brain)) == brain.books.buys
    assert guarded_limits(brain.strategy, {}) == {}
