"""Real money goes only into coins that the user has agreed to."""

from tests.shell.support import action, change_options
from tests.standins.strategists import agreeable

from .support import CONFIRM, answers, switch_halt, up_to_the_stake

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

    await change_options(hass, entry, "coins", {"discovery": True})
    assert await buyable(hass) > {"BTC/EUR", "ETH/EUR"}

    await change_options(hass, entry, "coins", {"discovery": False})
    assert await buyable(hass) == {"BTC/EUR", "ETH/EUR"}
