"""What guards real money unless its owner says otherwise, and what the last form says of it."""

from contextlib import closing
from decimal import Decimal
import json
from pathlib import Path
import sqlite3

import pytest

from custom_components import magpie
from custom_components.magpie.storage import database_path
from tests.shell.forms import change_brain, suggested
from tests.shell.support import (
    action,
    add_portfolio,
    change_options,
    fix,
    go_on,
    reload,
    repairs,
    run_config_flow,
    settle,
    write_strategy,
)
from tests.standins.kraken.markets import Market

from .support import CONFIRM, STRATEGY, answers, buy, go_live, key_of, switch_halt, up_to_the_stake

TEXT = json.loads((Path(magpie.__file__).parent / "translations" / "en.json").read_text())
UNGUARDED = {"stops": False, "guarded": False}


def page(step):
    """Return a form's text as the user reads it."""
    text = TEXT["config"]["step"][step["step_id"]]["description"]
    return text.format_map(step["description_placeholders"])


async def test_clicking_through_gives_stops_and_limits(hass, stand_ins, kraken):
    step = await answers(hass, await up_to_the_stake(hass, stand_ins), {"stake": 200})
    await answers(hass, step, CONFIRM)
    await switch_halt(hass, "off")

    row = await buy(hass, stand_ins, fraction=1)

    assert (row["cause"], Decimal(row["allowed"])) == ("trade_limit", 40)
    assert [order.kind for order in kraken.open_orders] == ["stop-loss"]
    for words in (
        "**200.00 EUR**",
        "**BTC, ETH**",
        "2% to 30% under",
        "One buy takes at most 20%",
        "One coin takes at most 40%",
        "together take at most 80%",
        "24 hours take at most 50%",
        "not bought for 6h",
        "fall of 25%",
    ):
        assert words in page(step)


@pytest.mark.parametrize(
    ("risk", "words"),
    [
        ("trailing_stop: {distance: 0.04, after: 0.05}", "5% above its cost, a stop rests"),
        ("take_profit: {type: fixed_pct, value: 0.125}", "sold at 12.5% above its cost"),
        ("cooldown: 90m", "not bought for 90m"),
    ],
)
async def test_an_exit_is_neither_a_stop_loss_nor_a_limit(hass, stand_ins, kraken, risk, words):
    step = await up_to_the_stake(hass, stand_ins, strategy=f"{STRATEGY}\nrisk: {{{risk}}}")
    assert step["step_id"] == "live_stake_unguarded"

    text = page(await answers(hass, step, {"stake": 200, **UNGUARDED}))

    assert "No stop-loss is placed" in text
    assert "Nothing limits the size of a buy" in text
    assert words in text


async def test_the_guarded_set_replaces_no_rule_of_the_strategy(hass, stand_ins, kraken):
    strategy = f"{STRATEGY}\nrisk: {{max_drawdown_pct: 10}}"
    step = await up_to_the_stake(hass, stand_ins, strategy=strategy)

    text = page(await answers(hass, step, {"stake": 200}))

    assert "fall of 10%" in text
    assert "One buy takes at most 20%" in text


async def test_every_rule_of_a_policy_is_told_with_its_number(hass, stand_ins, kraken):
    strategy = f"""{STRATEGY}
pairs: [ETH]
risk:
  max_trade_pct: 21
  max_open_positions: 3
  one_position_per_coin: true
  min_news_count: 4
  atr_spike_multiplier: 2.5
  atr_timeframe: 4h
  stop_loss: {{type: atr_multiple, value: 1.5}}
  take_profit: {{type: atr_multiple, value: 3.5}}
  partial_take_profit: {{at: 0.06, fraction: 0.25}}
"""
    step = await up_to_the_stake(hass, stand_ins, strategy=strategy)

    text = page(await answers(hass, step, {"stake": 200, "sole_account": True}))

    for words in ("**ETH**", "21%", "most 3", "already held", "4 headlines", "2.5 times", "4h"):
        assert words in text
    for words in ("1.5 ATRs", "3.5 ATRs", "25% of a position", "6% above", "later cash deposit"):
        assert words in text


async def test_a_rule_is_not_said_to_pick_its_stops(hass, kraken):
    portfolio = {"provider": "none"}
    step = await run_config_flow(hass, "kraken_live", key_of(kraken), portfolio, {"decider": "dca"})

    assert "rests at Kraken 8% under" in page(await answers(hass, step, {"stake": 200}))


async def test_a_copy_buys_only_coins_that_were_shown_and_tested(hass, stand_ins, kraken):
    paper = await add_portfolio(hass, stand_ins, "kraken_paper", pairs=["BTC"])
    await change_options(hass, paper, "coins", {"pinned": ["DOGE"], "dynamic": True})
    kraken.account.deposit("USD", 500)
    kraken.markets["BTC/USD"] = Market(
        "XXBTZUSD", "XBTUSD", "XBT/USD", "XXBT", Decimal(66000), 1, "0.00005", "ZUSD"
    )
    kraken.markets["DOGE/USD"] = Market(
        "XDGUSD", "XDGUSD", "XDG/USD", "XXDG", Decimal("0.16"), 7, "15", "ZUSD"
    )

    step = await run_config_flow(hass, "kraken_live", key_of(kraken), {})
    assert suggested(step) == {"pinned": ["DOGE"]}
    step = await answers(hass, step, {"currency": "USD", "pinned": ["DOGE"]}, {"stake": 200})
    assert "**BTC, DOGE**" in page(step)
    entry = (await answers(hass, step, CONFIRM))["result"]

    shown = await action(hass, "get_state", config_entry_id=entry.entry_id)
    assert [each["pair"] for each in shown["universe"]] == ["BTC/USD", "DOGE/USD"]
    assert shown["ranking"] is None
    assert [call["validate"] for call in kraken.calls("AddOrder")] == ["true", "true"]


async def test_kept_books_are_stated_before_they_are_taken_back(hass, stand_ins, kraken):
    entry = await go_live(hass, stand_ins)
    await buy(hass, stand_ins)
    cash, coins = kraken.account.balance("EUR") - 700, kraken.account.balance("ETH")
    await hass.config_entries.async_remove(entry.entry_id)
    await settle(hass)
    kraken.faults.add("AddOrder", "EAccount:Invalid permissions:BTC trading restricted")

    books = {"database": database_path(hass, entry.entry_id).name}
    step = await answers(hass, await up_to_the_stake(hass, stand_ins, books), {})
    assert step["errors"] == {"base": "preflight_order_refused"}

    assert f"**{cash:.2f} EUR, {coins.normalize()} ETH**" in page(await answers(hass, step, {}))


async def test_the_smallest_stake_lets_a_buy_through_the_limits(hass, stand_ins, kraken):
    step = await up_to_the_stake(hass, stand_ins, strategy=STRATEGY + "\nrisk: {max_trade_pct: 5}")

    step = await answers(hass, step, {"stake": 30})
    assert step["errors"] == {"stake": "stake_too_small"}
    smallest = float(step["description_placeholders"]["detail"].split()[0])
    await answers(hass, step, {"stake": smallest}, CONFIRM)
    await switch_halt(hass, "off")

    assert (await buy(hass, stand_ins, "BTC"))["outcome"] == "traded"


async def test_another_strategy_does_not_drop_the_guards_unseen(hass, stand_ins, kraken):
    step = await up_to_the_stake(hass, stand_ins, strategy=STRATEGY + "\nrisk: {max_trade_pct: 9}")
    entry = (await answers(hass, step, {"stake": 300}, CONFIRM))["result"]
    brain = {"provider": "none", "strategy": write_strategy(hass, STRATEGY, "free.yaml")}

    step = await change_brain(hass, entry, {"next_step_id": "live_brain"}, brain, {})
    assert (step["type"], entry.options["strategy"]) == ("form", "mine.yaml")
    step = await answers(hass, step, {})
    assert "One buy takes at most 20%" in page(step)
    await answers(hass, step, {})

    assert (entry.options["strategy"], entry.options["max_trade_pct"]) == ("free.yaml", 20)
    assert entry.options["pairs"] == ["BTC/EUR", "ETH/EUR"]


async def test_a_new_strategy_s_terms_include_the_coins_that_the_options_leave_open(
    hass, stand_ins, kraken
):
    entry = await go_live(hass, stand_ins)
    await change_options(hass, entry, "coins", {"dynamic": True, "top": 3, "discovery": True}, {})
    strategy = write_strategy(hass, "extends: analyst\nobserve_only: true", "new.yaml")
    brain = {"provider": "openai_compatible", "strategy": strategy}
    model = {"base_url": f"{stand_ins.url}/v1", "model": "fast"}

    step = await change_brain(hass, entry, {"next_step_id": "live_brain"}, brain, model, {})

    for words in ("the 3 largest altcoins", "up to 9", "only observes", "7% under"):
        assert words in page(step)


async def test_kept_books_that_cannot_be_read_are_refused(hass, stand_ins, kraken):
    entry = await go_live(hass, stand_ins)
    await hass.config_entries.async_remove(entry.entry_id)
    await settle(hass)
    path = database_path(hass, entry.entry_id)
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("INSERT INTO state VALUES ('brain', 'books_3', '{\"entries\": 1}')")

    step = await run_config_flow(hass, "kraken_live", key_of(kraken), {"database": path.name})

    assert step["errors"] == {"database": "books_unreadable"}


@pytest.mark.parametrize(
    "caps",
    [
        "max_exposure_pct: 99",
        "max_trade_pct: 60, max_position_pct: 70, max_exposure_pct: 80, max_daily_spend_pct: 90",
    ],
)
async def test_a_loose_cap_does_not_count_as_guarded(hass, stand_ins, kraken, caps):
    step = await up_to_the_stake(hass, stand_ins, strategy=f"{STRATEGY}\nrisk: {{{caps}}}")

    assert "One buy takes at most 20%" in page(await answers(hass, step, {"stake": 200}))


@pytest.mark.parametrize(
    ("guarded", "words", "allowed"),
    [(True, "One buy takes at most 20%", 40), (False, "Nothing limits the size of a buy", 100)],
)
async def test_an_edit_that_drops_the_last_cap_waits_for_its_terms(
    hass, stand_ins, kraken, guarded, words, allowed
):
    step = await up_to_the_stake(hass, stand_ins, strategy=STRATEGY + "\nrisk: {max_trade_pct: 9}")
    entry = (await answers(hass, step, {"stake": 200, "stops": False}, CONFIRM))["result"]
    await switch_halt(hass, "off")
    write_strategy(hass, STRATEGY)

    await reload(hass, entry)
    await reload(hass, entry)
    assert Decimal((await buy(hass, stand_ins, "BTC"))["allowed"]) == 18

    step = await fix(hass, "limits_dropped", {"stops": False, "guarded": guarded})
    assert words in step["description_placeholders"]["guards"]
    await go_on(hass, step, {})

    assert repairs(hass) == {}
    assert allowed * 0.9 < Decimal((await buy(hass, stand_ins))["allowed"]) <= allowed


async def test_an_edit_that_leaves_a_cap_is_taken_and_a_broken_one_is_not_offered(
    hass, stand_ins, kraken
):
    step = await up_to_the_stake(hass, stand_ins, strategy=STRATEGY + "\nrisk: {max_trade_pct: 9}")
    entry = (await answers(hass, step, {"stake": 200}, CONFIRM))["result"]
    write_strategy(hass, STRATEGY + "\nrisk: {max_trade_pct: 50}")
    await reload(hass, entry)
    assert repairs(hass) == {}

    write_strategy(hass, STRATEGY + "\nrisk: {max_trade_pct: 51}")
    await reload(hass, entry)
    write_strategy(hass, "orders: sideways")

    assert (await fix(hass, "limits_dropped"))["reason"] == "file_changed"
    assert list(repairs(hass)) == ["strategy_broken"]
