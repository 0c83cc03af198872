"""Stops and limits, as a user sets, sees and clears them."""

from decimal import Decimal

from homeassistant.components.repairs import repairs_flow_manager
from homeassistant.config_entries import ConfigSubentry
from homeassistant.exceptions import HomeAssistantError
from homeassistant.setup import async_setup_component
import pytest

from custom_components.magpie.engine.execution import gateway
from custom_components.magpie.engine.model.policy import NO_POLICY
from custom_components.magpie.engine.model.retry import RetryPolicy
from custom_components.magpie.risk_options import GUARDED, has_limits, with_rules
from custom_components.magpie.traders import async_find_strategy
from tests.standins.models import answer

from .support import (
    action,
    add_portfolio,
    change_options,
    fix,
    repairs,
    settle,
    state,
    write_strategy,
)

ONE_SLEEVE = "orders: market\nfeeds: []\nsleeves: [{name: all, every: 6h, horizon: 3d}]\n"


@pytest.fixture
async def entry(hass, stand_ins):
    assert await async_setup_component(hass, "repairs", {})
    stand_ins.kraken.markets["BTC/EUR"].candles[1] = [(0, 60000, 60000, 60000, 60000, 1)]
    strategy = write_strategy(hass, ONE_SLEEVE)
    entry = await add_portfolio(hass, stand_ins, "kraken_paper", strategy=strategy)
    for arm in entry.get_subentries_of_type("arm"):
        hass.config_entries.async_remove_subentry(entry, arm.subentry_id)
        await settle(hass)
    return entry


async def buy(hass, stand_ins):
    stand_ins.models.script.append(answer("buy", "BTC/EUR", 0.9))
    rows = (await action(hass, "cycle", force=True))["rows"]
    return next(row for row in rows if row["trader_id"] == "brain")


async def test_stops_are_off_until_chosen_and_can_be_cancelled_and_restored(hass, stand_ins, entry):
    await buy(hass, stand_ins)
    assert (await action(hass, "get_state"))["stops"] == []
    assert state(hass, "sensor.magpie_stops") == "0"

    await change_options(hass, entry, "rules", {"stops": True})

    (stop,) = (await action(hass, "get_state"))["stops"]
    assert (stop["trader"], stop["sleeve"], stop["pair"]) == ("Magpie", "all", "BTC/EUR")
    assert (stop["level"], stop["confirmed"]) == ("55200", True)
    assert Decimal(stop["volume"]) == entry.runtime_data.portfolio.brain.books.volumes["BTC/EUR"]
    assert state(hass, "sensor.magpie_stops") == "1"
    assert hass.states.get("sensor.magpie_stops").attributes["stops"] == [stop]

    await entry.runtime_data.portfolio.halt.engage()
    assert await action(hass, "cancel_stops") == {"cancelled": 1}
    await hass.config_entries.async_reload(entry.entry_id)
    await settle(hass)
    assert state(hass, "sensor.magpie_stops") == "0"
    assert state(hass, "binary_sensor.magpie_problem") == "on"

    assert (await fix(hass, "stop_cancelled", {}))["type"] == "create_entry"
    assert [stop["level"] for stop in (await action(hass, "get_state"))["stops"]] == ["55200"]
    assert repairs(hass) == {}

    await entry.runtime_data.portfolio.halt.engage("restored", locked=True)
    with pytest.raises(HomeAssistantError, match="until the repair is done"):
        await action(hass, "cancel_stops")


async def test_the_breaker_blocks_buys_until_its_repair_is_done(hass, stand_ins, entry):
    await change_options(hass, entry, "rules", {"max_drawdown_pct": 10, "max_trade_pct": 50})
    row = await buy(hass, stand_ins)
    assert (row["outcome"], row["cause"]) == ("traded", "trade_limit")

    stand_ins.kraken.markets["BTC/EUR"].price = 45000
    assert (await buy(hass, stand_ins))["cause"] == "drawdown_breaker"
    step = await fix(hass, "drawdown_breaker")
    assert step["description_placeholders"]["limit"] == "10"
    await hass.config_entries.async_unload(entry.entry_id)
    step = await repairs_flow_manager(hass).async_configure(step["flow_id"], {})
    assert step["reason"] == "not_loaded"
    await hass.config_entries.async_setup(entry.entry_id)
    await settle(hass)

    assert (await fix(hass, "drawdown_breaker", {}))["type"] == "create_entry"
    assert (await buy(hass, stand_ins))["outcome"] == "traded"
    assert repairs(hass) == {}


async def test_the_options_reach_the_arms_that_follow_the_brain(hass, entry):
    own = write_strategy(hass, ONE_SLEEVE + "risk: {max_trade_pct: 5}", "own.yaml")
    for name, data in {"follows": {}, "own": {"strategy": own}}.items():
        arm = ConfigSubentry(
            data={"decider": "dca", **data}, subentry_type="arm", title=name, unique_id=None
        )
        hass.config_entries.async_add_subentry(entry, arm)
        await settle(hass)

    def policies():
        return {t.config.name: t.strategy.risk for t in entry.runtime_data.portfolio.traders}

    exits = {"take_profit_pct": 12.5, "trailing_stop_pct": 4, "max_open_positions": 2}
    await change_options(hass, entry, "rules", GUARDED | exits)

    brain = policies()["Magpie"]
    assert (brain.max_trade_pct, brain.cooldown, brain.max_open_positions) == (20, 6 * 3600, 2)
    assert brain.take_profit.value == Decimal("0.125")
    assert brain.trailing_stop.distance == Decimal("0.04")
    assert policies()["follows"] == brain
    assert (policies()["own"].max_trade_pct, policies()["own"].stop_loss) == (5, None)
    assert policies()["Hodler"] == NO_POLICY

    await change_options(hass, entry, "rules", {"stops": False})
    assert policies()["Magpie"] == NO_POLICY


async def test_an_arm_keeps_its_stop_while_its_file_is_broken(hass, entry):
    own = write_strategy(hass, ONE_SLEEVE + "risk: {stop_loss: {type: model}}", "own.yaml")
    data = {"decider": "dca", "strategy": own}
    arm = ConfigSubentry(data=data, subentry_type="arm", title="Own", unique_id=None)
    hass.config_entries.async_add_subentry(entry, arm)
    await settle(hass)
    (stop,) = (await action(hass, "get_state"))["stops"]

    write_strategy(hass, "risk: {stop_los: {type: model}}", own)
    await hass.config_entries.async_reload(entry.entry_id)
    await settle(hass)

    assert (await action(hass, "get_state"))["stops"] == [stop]
    assert state(hass, "sensor.magpie_stops") == "0"


async def test_a_stop_that_stays_is_an_error(hass, stand_ins, entry, monkeypatch):
    await change_options(hass, entry, "rules", {"stops": True})
    await buy(hass, stand_ins)
    monkeypatch.setattr(gateway, "CONFIRM_RETRY", RetryPolicy((0,), max_tries=0))

    with pytest.raises(HomeAssistantError, match="stops for BTC/EUR"):
        await action(hass, "cancel_stops")


async def test_a_strategy_keeps_its_own_stop_and_the_preset_has_no_rules(hass):
    text = "risk: {stop_loss: {type: fixed_pct, value: 0.05}}"
    own = await async_find_strategy(hass, write_strategy(hass, text))
    preset = await async_find_strategy(hass, "magpie")

    assert with_rules(own, {"stops": True}) == own
    assert (has_limits(own, {}), has_limits(preset, {})) == (False, False)
    assert has_limits(preset, GUARDED)
