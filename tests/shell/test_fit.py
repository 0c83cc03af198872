"""A strategy must fit its portfolio: forms refuse one that does not, and a start says so."""

import pytest

from tests.standins.models import answer
from tests.standins.strategists import agreeable

from .forms import add_arm, change_brain, traders
from .support import (
    action,
    add_portfolio,
    change_options,
    reload,
    repairs,
    run_config_flow,
    settle,
    state,
    write_strategy,
)

RULE = "decider: {type: dca}\norders: market\nsleeves: [{name: all, every: day, horizon: 3d}]\n"


def refusal(step):
    assert step.get("errors"), step
    return step["description_placeholders"]["detail"]


@pytest.mark.parametrize(
    ("pairs", "words"),
    [("[SOL]", "SOL"), ("[BTC, EHT]", "EHT"), ("[ETH/USD]", "trades in EUR")],
)
async def test_every_form_refuses_a_coin_that_the_portfolio_lacks(hass, pairs, words):
    chosen = {"provider": "none", "strategy": write_strategy(hass, f"{RULE}pairs: {pairs}")}

    assert words in refusal(await run_config_flow(hass, "simulator", chosen))
    entry = await add_portfolio(hass)
    assert words in refusal(await change_brain(hass, entry, chosen))
    assert words in refusal(await add_arm(hass, entry, {"name": "a", "strategy": "mine.yaml"}))


async def test_the_options_keep_the_coins_that_strategies_name(hass, stand_ins):
    stand_ins.models.reply = agreeable
    entry = await add_portfolio(hass, stand_ins, strategy="council")
    assert "BTC" in refusal(await change_options(hass, entry, "market", {"pairs": ["ETH"]}))

    await change_options(hass, entry, "coins", {"pinned": ["SOL"]})
    arm = {"name": "sol", "strategy": write_strategy(hass, RULE + "pairs: [SOL]")}
    assert (await add_arm(hass, entry, arm))["type"] == "create_entry"
    assert (await traders(hass))["sol"]["status"] == "active"
    assert "SOL" in refusal(await change_options(hass, entry, "coins", {}))


async def test_a_portfolio_starts_although_its_strategy_does_not_fit(hass):
    text = RULE + "pairs: [BTC]\nrisk: {stop_loss: {type: model}}"
    entry = await add_portfolio(hass, strategy=write_strategy(hass, text))
    stops = (await action(hass, "get_state"))["stops"]

    hass.config_entries.async_update_entry(entry, options={**entry.options, "pairs": ["ETH/EUR"]})
    await settle(hass)

    assert "BTC" in repairs(hass)["brain_fault"].translation_placeholders["error"]
    rows = (await action(hass, "cycle", force=True))["rows"]
    assert {row["cause"] for row in rows if row["trader_id"] != "hodler"} == {"bad_strategy"}
    assert (await action(hass, "get_state"))["stops"] == stops != []
    (sale,) = (await action(hass, "liquidate", confirm=True))["rows"]
    assert (sale["outcome"], state(hass, "switch.magpie_halt")) == ("traded", "on")

    await change_options(hass, entry, "market", {"pairs": ["BTC"]})
    assert repairs(hass) == {}


async def test_an_edit_that_misspells_one_coin_raises_a_repair(hass):
    entry = await add_portfolio(hass, strategy=write_strategy(hass, RULE))
    write_strategy(hass, RULE + "pairs: [BTC, EHT]")
    await reload(hass, entry)

    assert [issue.translation_placeholders["pairs"] for issue in repairs(hass).values()] == [
        "EHT/EUR"
    ]


async def test_with_the_largest_altcoins_a_strategy_may_name_any_listed_coin(hass, stand_ins):
    stand_ins.feeds.ranking = [("solana", "sol", 120), ("dogecoin", "doge", 0.15)]
    entry = await add_portfolio(hass, venue="kraken_paper")
    await change_options(hass, entry, "coins", {"dynamic": True, "top": 1})
    chosen = {"provider": "none", "strategy": write_strategy(hass, RULE + "pairs: [BTC, EHT]")}
    assert "EHT" in refusal(await change_brain(hass, entry, chosen))

    write_strategy(hass, RULE + "pairs: [BTC, DOGE]")
    assert (await change_brain(hass, entry, chosen))["reason"] == "reconfigure_successful"
    assert repairs(hass) == {}


@pytest.mark.parametrize("rule", [{"max_trade_pct": 1}, {"max_monthly_fees_pct": 0.1}])
async def test_limits_that_let_no_order_through_are_a_problem(hass, rule):
    entry = await add_portfolio(hass, stake=6, strategy=write_strategy(hass, "skim: 0"))

    await change_options(hass, entry, "rules", rule)
    assert (await traders(hass))["Magpie"]["status"] == "failing"
    assert list(repairs(hass)) == ["limits_too_tight"]

    await change_options(hass, entry, "rules", dict.fromkeys(rule, 50))
    assert ((await traders(hass))["Magpie"]["status"], repairs(hass)) == ("active", {})


async def test_rule_arms_stand_aside_while_the_brain_only_watches(hass, stand_ins, entry):
    async def statuses(strategy):
        stand_ins.models.script.appendleft('{"action": "hold"}')
        chosen = {"provider": "openai_compatible", "strategy": strategy}
        model = {"base_url": f"{stand_ins.url}/v1", "model": "fast"}
        assert (await change_brain(hass, entry, chosen, model))["type"] == "abort"
        found = await traders(hass)
        return {found[name]["status"] for name in ("ema", "dca", "random")}

    assert await statuses("watcher") == {"standing_aside"}
    assert await statuses("magpie") == {"active"}


async def test_a_pair_in_another_currency_is_refused_for_that(hass, stand_ins):
    entry = await add_portfolio(hass, stand_ins, currency="USD")
    stand_ins.models.reply = answer("buy", "ETH/EUR", 0.5)

    rows = (await action(hass, "cycle", force=True, sleeve="swing"))["rows"]
    refused = await change_options(hass, entry, "market", {"pairs": ["ETH/EUR"]})

    (message,) = (row["message"] for row in rows if row["trader_id"] == "brain")
    assert message == "ETH/EUR is priced in EUR, and the portfolio trades in USD."
    assert refused["errors"] == {"pairs": "other_currency"}


async def test_an_escaped_emoji_runs_and_a_bad_escape_is_a_broken_file(hass):
    entry = await add_portfolio(
        hass, strategy=write_strategy(hass, RULE + r'name: "Moon \ud83d\ude80"')
    )
    write_strategy(hass, RULE + r'name: "\U00110000"')
    await reload(hass, entry)

    assert (await traders(hass))["Magpie"]["strategy"] == "Moon 🚀"
    assert "line 4, name" in repairs(hass)["strategy_broken"].translation_placeholders["error"]


async def test_a_file_that_ran_with_a_capital_m_still_starts_and_is_told(hass, hass_storage):
    entry = await add_portfolio(hass, strategy=write_strategy(hass, RULE))
    await hass.config_entries.async_unload(entry.entry_id)
    shelf = hass_storage[f"magpie.{entry.entry_id}.strategies"]
    shelf["minor_version"] = 1
    shelf["data"]["mine.yaml"]["sleeves"][0]["horizon"] = "3M"
    write_strategy(hass, RULE.replace("3d", "3M"))

    await reload(hass, entry)

    assert "3M" in repairs(hass)["strategy_broken"].translation_placeholders["error"]
    assert (await traders(hass))["Magpie"]["status"] == "active"
