"""Real money goes only into coins that the user has agreed to."""

import pytest

from tests.shell.support import action, change_options, write_strategy
from tests.standins.strategists import agreeable

from .support import CONFIRM, answers, go_live, switch_halt, up_to_the_stake

ANALYST = "extends: analyst\norders: market\nfeeds: []\ndecider: {volume_floor_usd: 100000}"


async def buyable(hass):
    universe = (await action(hass, "get_state"))["universe"]
    return {entry["pair"] for entry in universe if entry["why"] != "sell_only"}


async def test_a_live_analyst_finds_coins_only_while_it_is_allowed_to(hass, stand_ins, kraken):
    step = await up_to_the_stake(hass, stand_ins, strategy=ANALYST)
    entry = (await answers(hass, step, {"stake": 300}, CONFIRM))["result"]
    stand_ins.models.reply = agreeable
    await switch_halt(hass, "off")
    await change_options(hass, entry, "coins", {})
    assert await buyable(hass) == {"BTC/EUR", "ETH/EUR"}

    await change_options(hass, entry, "coins", {"discovery": True}, {})
    assert await buyable(hass) > {"BTC/EUR", "ETH/EUR"}

    await change_options(hass, entry, "coins", {"discovery": False})
    assert await buyable(hass) == {"BTC/EUR", "ETH/EUR"}


@pytest.mark.parametrize(
    ("page", "added"),
    [("market", {"pairs": ["BTC", "ETH", "SOL"]}), ("coins", {"pinned": ["SOL"]})],
)
async def test_a_coin_added_later_gets_a_test_order_and_the_terms(
    hass, stand_ins, kraken, page, added
):
    entry = await go_live(hass, stand_ins, guarded=True)
    before = len(kraken.calls("AddOrder"))
    kraken.faults.add("AddOrder", "EAccount:Invalid permissions:SOL trading restricted")

    refused = await change_options(hass, entry, page, added)
    shown = await change_options(hass, entry, page, added)

    assert refused["errors"] == {"base": "preflight_order_refused"}
    assert "**BTC, ETH, SOL**" in shown["description_placeholders"]["guards"]
    assert "One buy takes at most 20%" in shown["description_placeholders"]["guards"]
    tested = kraken.calls("AddOrder")[before:]
    assert [("SOL" in call["pair"], call["validate"]) for call in tested] == [(True, "true")] * 2
    assert await buyable(hass) == {"BTC/EUR", "ETH/EUR"}

    await change_options(hass, entry, page, added, {})
    assert await buyable(hass) == {"BTC/EUR", "ETH/EUR", "SOL/EUR"}


async def test_only_a_wider_choice_of_coins_is_confirmed(hass, stand_ins, kraken):
    entry = await go_live(hass, stand_ins)

    fewer = await change_options(hass, entry, "market", {"pairs": ["BTC"]})
    ranked = await change_options(hass, entry, "coins", {"dynamic": True, "top": 3})

    assert fewer["type"] == "create_entry"
    assert "the 3 largest altcoins" in ranked["description_placeholders"]["guards"]
    assert not entry.options.get("dynamic")


async def test_no_coin_is_added_while_the_terms_cannot_be_known(
    hass, hass_storage, stand_ins, kraken
):
    entry = await go_live(hass, stand_ins)
    write_strategy(hass, "orders: sideways")
    del hass_storage[f"magpie.{entry.entry_id}.strategies"]

    step = await change_options(hass, entry, "coins", {"pinned": ["SOL"]})

    assert step["errors"] == {"base": "bad_strategy"}
