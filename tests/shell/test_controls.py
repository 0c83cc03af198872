"""Control short of a halt: the pause, and the sale of one holding."""

from homeassistant.core import Context
from homeassistant.exceptions import HomeAssistantError, ServiceValidationError, Unauthorized
from homeassistant.helpers import entity_registry as er
from homeassistant.setup import async_setup_component
import pytest

from tests.standins.models import answer

from .support import action, add_portfolio, reload, settle, state
from .test_halt import HALT, call, fill_the_disk, restart

PAUSE = "switch.magpie_pause_buying"


async def diary(hass, **filters):
    return (await action(hass, "get_diary", trader="brain", **filters))["rows"]


@pytest.fixture
async def holding(hass, stand_ins):
    """Three sleeves hold bitcoin."""
    stand_ins.models.reply = answer("buy", "BTC/EUR", 0.5)
    return await add_portfolio(hass, stand_ins)


async def test_anyone_pauses_only_an_admin_unpauses_and_the_diary_says_who(
    hass, entry, hass_read_only_user, hass_admin_user
):
    await hass.auth.async_update_user(hass_read_only_user, name="Guest", group_ids=["system-users"])
    await hass.auth.async_update_user(hass_admin_user, name="Admin")

    async def turn(to, user):
        data, context = {"entity_id": PAUSE}, Context(user_id=user.id)
        await hass.services.async_call("switch", f"turn_{to}", data, True, context)

    for _ in range(2):
        await turn("on", hass_read_only_user)
    with pytest.raises(Unauthorized):
        await turn("off", hass_read_only_user)
    for blanket in ("all", [PAUSE, HALT]):
        await call(hass, "switch.turn_off", entity_id=blanket)
    await reload(hass, entry)
    assert (state(hass, PAUSE), (await action(hass, "get_state"))["paused"]) == ("on", True)
    await turn("off", hass_admin_user)

    assert state(hass, PAUSE) == "off"
    assert [row["message"] for row in await diary(hass, outcome="switched")] == [
        "Buying was unpaused by Admin.",
        "Buying was paused by Guest.",
    ]


async def test_the_diary_names_an_automation(hass, entry):
    automation = {
        "alias": "Storm",
        "triggers": {"trigger": "event", "event_type": "storm"},
        "actions": {"action": "switch.turn_on", "target": {"entity_id": PAUSE}},
    }
    assert await async_setup_component(hass, "automation", {"automation": automation})

    hass.bus.async_fire("storm")
    await settle(hass)

    assert (await diary(hass))[0]["message"] == "Buying was paused by the automation Storm."


async def test_a_pause_on_a_full_disk_outlasts_a_restart_and_a_halt(hass):
    entry = await add_portfolio(hass)
    await fill_the_disk(entry)

    await call(hass, "switch.turn_on", entity_id=PAUSE)
    await restart(hass, entry)
    for turn in ("on", "off"):
        await call(hass, f"switch.turn_{turn}", entity_id=HALT)

    assert (state(hass, PAUSE), state(hass, HALT)) == ("on", "off")
    assert entry.runtime_data.portfolio.risk.state == "paused"


async def test_a_pause_while_it_is_not_running_holds_and_gets_its_row(hass, entry):
    await hass.config_entries.async_unload(entry.entry_id)

    await call(hass, "switch.turn_on", entity_id=PAUSE)
    with pytest.raises(HomeAssistantError, match="not running"):
        await call(hass, "switch.turn_off", entity_id=PAUSE)
    await reload(hass, entry)

    assert entry.runtime_data.portfolio.risk.paused
    assert [row["cause"] for row in await diary(hass, outcome="switched")] == ["paused"]


async def test_one_switch_comes_back_after_it_was_disabled(hass, entry, entity_registry):
    for disabled_by in (er.RegistryEntryDisabler.USER, None):
        entity_registry.async_update_entity(PAUSE, disabled_by=disabled_by)
        await reload(hass, entry)

    assert (state(hass, PAUSE), state(hass, HALT)) == ("off", "off")


async def test_the_hodler_buys_a_top_up_once_it_is_unpaused(hass, entry):
    hodler = entry.runtime_data.portfolio.traders[-1].books
    await call(hass, "switch.turn_on", entity_id=PAUSE)
    await call(hass, "magpie.top_up", amount=100)
    assert hodler.cash >= 100

    await call(hass, "switch.turn_off", entity_id=PAUSE)

    assert hodler.cash < 1


async def test_a_sale_in_one_sleeve_and_then_in_all(hass, holding, hass_admin_user):
    context = Context(user_id=hass_admin_user.id)

    (row,) = (await action(hass, "sell", context, pair="btc", sleeve="swing", fraction=0.5))["rows"]

    assert (row["outcome"], row["origin"], row["model"]) == ("traded", "manual", None)
    assert row["reason"] == f"Asked for by {hass_admin_user.name}."
    assert (await action(hass, "get_state"))["last_decision"]["action"] == "buy"
    assert len((await action(hass, "sell", pair="BTC/EUR"))["rows"]) == 3
    assert (await action(hass, "get_state"))["holdings"] == []


async def test_a_sale_that_cannot_be_made_says_why(hass, holding):
    for data, why in (
        ({"pair": "ETH"}, "no ETH/EUR to sell"),
        ({"pair": "BTC", "sleeve": "vault"}, "no BTC/EUR to sell"),
        ({"pair": "BTC", "sleeve": "socks"}, "no sleeve named socks"),
        ({"pair": "BTC", "fraction": 0.01}, "smallest order"),
    ):
        with pytest.raises(HomeAssistantError, match=why):
            await action(hass, "sell", **data)
    await call(hass, "switch.turn_on", entity_id=HALT)

    with pytest.raises(ServiceValidationError, match="halted"):
        await action(hass, "sell", pair="BTC")

    assert holding.runtime_data.portfolio.brain.books.sells == 0
