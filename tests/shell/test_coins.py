"""Pinned coins, the dynamic universe and feed keys, as a user sets them up."""

import logging

from homeassistant.exceptions import ServiceValidationError
from homeassistant.helpers import issue_registry as ir
from homeassistant.util import dt as dt_util
import pytest

from custom_components.magpie.diagnostics import async_get_config_entry_diagnostics
from tests.standins.models import answer

from .support import action, add_portfolio, change_options, pass_time, state, write_strategy

KEY = "planted-feed-key"
SOL, DOGE = ("solana", "sol", 120), ("dogecoin", "doge", 0.15)


async def whys(hass):
    return {entry["pair"]: entry["why"] for entry in (await action(hass, "get_state"))["universe"]}


async def test_pinned_coins_resolve_and_are_checked(hass, stand_ins):
    entry = await add_portfolio(hass, venue="kraken_paper")

    refused = await change_options(hass, entry, "coins", {"pinned": ["doge", "nope"]})
    assert refused["errors"] == {"pinned": "unknown_pair"}
    refused = await change_options(hass, entry, "coins", {"top": 5, "sell_floor": 4})
    assert refused["errors"] == {"sell_floor": "floor_above_top"}
    await change_options(hass, entry, "coins", {"pinned": ["btc", "XBT", "BTC/EUR", "doge"]})
    assert await whys(hass) == {"BTC/EUR": "base", "ETH/EUR": "base", "DOGE/EUR": "pinned"}
    await change_options(hass, entry, "coins", {})
    assert list(await whys(hass)) == ["BTC/EUR", "ETH/EUR"]


async def test_the_simulator_has_no_ranking_and_no_outside_feeds(hass, stand_ins):
    entry = await add_portfolio(hass, stand_ins)

    await change_options(hass, entry, "coins", {"pinned": ["sol"]})

    shown = await action(hass, "get_state")
    assert (shown["ranking"], shown["universe"][2]["why"]) == (None, "pinned")
    assert [f["name"] for f in shown["feeds"] if f["status"] == "offline"] == [
        "fear_greed",
        "funding",
    ]
    assert stand_ins.feeds.requests == []
    with pytest.raises(ServiceValidationError, match="does not follow the largest altcoins"):
        await action(hass, "refresh_universe")


async def test_a_coin_comes_by_rank_and_goes_with_its_sensor(hass, stand_ins):
    stand_ins.feeds.ranking = [SOL, DOGE]
    entry = await add_portfolio(hass, stand_ins, "kraken_paper")
    await change_options(hass, entry, "coins", {"dynamic": True, "top": 1, "sell_floor": 1})
    stand_ins.models.reply = answer("buy", "SOL/EUR", 0.5)
    await action(hass, "cycle", force=True, sleeve="swing")
    assert float(state(hass, "sensor.magpie_sol_value")) > 49
    stand_ins.feeds.ranking, stand_ins.feeds.down = [DOGE, SOL], True

    with pytest.raises(ServiceValidationError, match=r"nothing has changed.*HTTP 502"):
        await action(hass, "refresh_universe")
    stand_ins.feeds.down = False
    change = await action(hass, "refresh_universe")

    assert (change["added"], change["sell_only"]) == (["DOGE/EUR"], ["SOL/EUR"])
    assert hass.states.get("sensor.magpie_sol_value") is None
    (row,) = (await action(hass, "get_diary", trader="Magpie", limit=1))["rows"]
    assert (row["origin"], row["outcome"]) == ("forced_sale", "traded")
    assert (await action(hass, "get_state"))["ranking"]["error"] is None


async def test_feeds_are_fetched_before_the_slot_and_a_delisting_is_a_repair(
    hass, stand_ins, freezer
):
    await hass.config.async_set_time_zone("UTC")
    freezer.move_to("2027-01-05 11:57:00+00:00")
    stand_ins.models.reply = answer("buy", "ETH/EUR", 0.5)
    await add_portfolio(hass, stand_ins, "kraken_paper")
    calls = stand_ins.kraken.public.calls
    await pass_time(hass, freezer, minutes=5)
    freezer.move_to("2027-01-05 17:58:00+00:00")
    await pass_time(hass, freezer, seconds=1)
    asked = len(stand_ins.models.asked)
    calls.clear()

    await pass_time(hass, freezer, seconds=100)
    assert [name for _, name in calls] == ["Depth", "Depth"]
    assert len(stand_ins.models.asked) == asked
    await pass_time(hass, freezer, seconds=19)
    assert dt_util.utcnow().minute == 0
    assert len(stand_ins.models.asked) == asked + 1

    del stand_ins.kraken.markets["ETH/EUR"]
    await pass_time(hass, freezer, minutes=5)
    assert [i.translation_key for i in ir.async_get(hass).issues.values()] == ["pair_unavailable"]


async def test_feed_keys_are_used_kept_hidden_and_forgotten(hass, stand_ins, caplog):
    caplog.set_level(logging.DEBUG, "custom_components.magpie")
    strategy = write_strategy(hass, "orders: market\nfeeds: [cryptopanic, glassnode]")
    entry = await add_portfolio(hass, stand_ins, "kraken_paper", strategy=strategy)

    async def statuses():
        await action(hass, "cycle", force=True, sleeve="swing")
        return [feed["status"] for feed in (await action(hass, "get_state"))["feeds"]]

    refused = await change_options(hass, entry, "feed_keys", {"glassnode_key": "two\nlines"})
    assert refused["errors"] == {"glassnode_key": "bad_feed_key"}
    await change_options(hass, entry, "feed_keys", {"cryptopanic_key": f" {KEY} "})
    await change_options(hass, entry, "feed_keys", {"cryptopanic_plan": "enterprise"})
    assert await statuses() == ["ok", "no_key"]
    request = dict(stand_ins.feeds.requests)["cryptopanic"]
    assert (request.path, request.query["auth_token"]) == ("/api/enterprise/v2/posts/", KEY)
    assert KEY not in str(await async_get_config_entry_diagnostics(hass, entry))
    assert not any(KEY in r.getMessage() for r in caplog.records if "magpie" in r.name)
    await change_options(hass, entry, "feed_keys", {"forget": True, "glassnode_key": KEY})
    assert await statuses() == ["no_key", "ok"]


async def test_a_base_coin_that_is_removed_can_still_be_sold(hass, stand_ins):
    entry = await add_portfolio(hass, venue="kraken_paper")

    refused = await change_options(hass, entry, "market", {"pairs": ["nope"]})
    assert refused["errors"] == {"pairs": "unknown_pair"}
    await change_options(hass, entry, "market", {"pairs": ["xbt"], "taker_fee": 0.5})

    assert await whys(hass) == {"BTC/EUR": "base", "ETH/EUR": "sell_only"}
    assert str(entry.runtime_data.portfolio.market.prices.fees.taker) == "0.005"
