"""A portfolio's life in Home Assistant, from setup to removal."""

import asyncio
from pathlib import Path

from aiohttp import web
from homeassistant.config_entries import ConfigEntryState

from custom_components.magpie.diagnostics import async_get_config_entry_diagnostics
from scripts.hass.client import eventually
from tests.standins.models import answer

from .support import KEY, action, add_portfolio, pass_time, settle, state, write_strategy


async def test_a_fill_reaches_the_sensors(hass, stand_ins):
    stand_ins.models.reply = answer("buy", "BTC/EUR", 0.5)

    await add_portfolio(hass, stand_ins, "kraken_paper")

    assert state(hass, "sensor.magpie_last_decision") == "traded"
    assert state(hass, "sensor.magpie_cash") == "150.0015"
    assert state(hass, "sensor.magpie_fees") == "1.1905"
    assert state(hass, "sensor.magpie_btc_value") == "148.8079"
    assert state(hass, "sensor.magpie_vault_decision") == "blocked"
    assert state(hass, "binary_sensor.magpie_problem") == "off"


async def test_a_simulator_can_start_with_a_past_that_the_model_does_not_claim(hass, stand_ins):
    await add_portfolio(hass, stand_ins, history_days=20)

    traders = {t["name"]: t for t in (await action(hass, "get_state"))["traders"]}
    rows = (await action(hass, "get_diary", trader="random", sleeve="swing", limit=200))["rows"]

    assert list(traders) == ["Magpie", "ema", "dca", "random", "Hodler"]
    assert traders["ema"]["joined"] < traders["Magpie"]["joined"]
    assert traders["Magpie"]["return_pct"] == 0
    assert len(rows) >= 80
    assert "missed" not in {row["outcome"] for row in rows}


async def test_slots_fire_from_the_timers(hass, freezer):
    freezer.move_to("2027-01-05T23:00-08:00")
    await add_portfolio(hass)
    assert state(hass, "sensor.magpie_next_cycle") == "2027-01-06T08:00:00+00:00"

    for _ in range(14):
        await pass_time(hass, freezer, minutes=30)

    rows = (await action(hass, "get_diary", trader="dca", sleeve="swing"))["rows"]
    assert [row["slot"][11:16] for row in rows] == ["14:00", "08:00", "02:00"]
    assert len(list(Path(hass.config.path("magpie", "backups")).iterdir())) == 1


async def test_a_quiet_watch_publishes_the_state_once(hass, freezer):
    freezer.move_to("2027-01-05T22:10-08:00")
    entry, published = await add_portfolio(hass), []
    await pass_time(hass, freezer, seconds=1)
    entry.async_on_unload(
        entry.runtime_data.coordinator.async_add_listener(lambda: published.append(True))
    )

    await pass_time(hass, freezer, minutes=5)
    await pass_time(hass, freezer, seconds=1)

    assert len(published) == 1


async def test_a_new_time_zone_moves_the_slots(hass, freezer):
    freezer.move_to("2027-01-05T23:00-08:00")
    await add_portfolio(hass)

    await hass.config.async_update(time_zone="Asia/Tokyo")
    await settle(hass)

    assert state(hass, "sensor.magpie_next_cycle") == "2027-01-06T09:00:00+00:00"


async def test_coin_sensors_come_and_go_with_the_holdings(hass, stand_ins):
    stand_ins.models.reply = answer("buy", "ETH/EUR", 0.5)
    await add_portfolio(hass, stand_ins)
    assert hass.states.get("sensor.magpie_eth_value")

    stand_ins.models.reply = answer("sell", "ETH/EUR", 1)
    await action(hass, "cycle", force=True)
    await settle(hass)

    assert hass.states.get("sensor.magpie_eth_value") is None


async def test_a_refused_key_is_shown_everywhere_and_leaks_nowhere(
    hass, stand_ins, issue_registry, caplog
):
    said = {"error": {"message": f"Bad key {KEY}, see ![x](http://127.0.0.1/x)"}}
    stand_ins.models.reply = lambda _: web.json_response(said, status=401)

    entry = await add_portfolio(hass, stand_ins)

    assert state(hass, "sensor.magpie_last_decision") == "failed"
    assert state(hass, "sensor.magpie_status") == "not_answering"
    assert state(hass, "binary_sensor.magpie_problem") == "on"
    (issue,) = (issue for issue in issue_registry.issues.values() if issue.domain == "magpie")
    assert r"!\[x\]" in issue.translation_placeholders["error"]
    assert list(entry.async_get_active_flows(hass, {"reauth"}))
    diagnostics = await async_get_config_entry_diagnostics(hass, entry)
    assert diagnostics["problems"] == ["model_bad_key"]
    shown = diagnostics, await action(hass, "get_diary", prompts=True), hass.states.async_all()
    assert KEY not in f"{shown}{caplog.text}"
    assert stand_ins.url not in str(diagnostics)


async def test_an_outage_keeps_the_last_values_marked_and_passes(hass, stand_ins, freezer):
    freezer.move_to("2027-01-05T13:00-08:00")
    stand_ins.models.reply = answer("buy", "BTC/EUR", 0.5)
    await add_portfolio(hass, stand_ins, "kraken_paper")
    equity = state(hass, "sensor.magpie_equity")
    stand_ins.kraken.public.down = True

    for _ in range(2):
        await pass_time(hass, freezer, minutes=5, seconds=1)

    assert state(hass, "sensor.magpie_equity") == equity
    assert hass.states.get("sensor.magpie_equity").attributes["stale"]
    assert "no_prices" in hass.states.get("binary_sensor.magpie_problem").attributes["kinds"]
    stand_ins.kraken.public.down = False
    await pass_time(hass, freezer, minutes=5, seconds=1)
    assert state(hass, "binary_sensor.magpie_problem") == "off"


async def test_a_damaged_database_raises_a_repair_and_is_kept(hass, issue_registry):
    entry = await add_portfolio(hass)
    await hass.config_entries.async_unload(entry.entry_id)
    path = Path(hass.config.path("magpie", f"{entry.entry_id}.db"))
    path.write_bytes(b"rubbish" * 999)

    await hass.config_entries.async_setup(entry.entry_id)

    assert entry.state is ConfigEntryState.SETUP_ERROR
    assert issue_registry.async_get_issue("magpie", f"{entry.entry_id}_database_corrupt")
    assert "diary" not in await async_get_config_entry_diagnostics(hass, entry)
    await hass.config_entries.async_remove(entry.entry_id)
    assert not issue_registry.async_get_issue("magpie", f"{entry.entry_id}_database_corrupt")
    assert path.read_bytes() == b"rubbish" * 999


async def test_unloading_ends_an_order_in_flight_with_a_true_row(hass, stand_ins):
    entry = await add_portfolio(hass, stand_ins, "kraken_paper")
    write_strategy(hass, "orders: maker_then_market", "at-market.yaml")
    await hass.config_entries.async_reload(entry.entry_id)
    await settle(hass)
    stand_ins.models.reply = answer("buy", "BTC/EUR", 0.5)
    call = asyncio.create_task(action(hass, "cycle", force=True, sleeve="swing"))

    async def is_working():
        parent_orders = entry.runtime_data.portfolio.brain.parent_orders
        return parent_orders and parent_orders[0].order and parent_orders[0].order.venue_id

    await eventually(is_working)
    await hass.config_entries.async_reload(entry.entry_id)
    await asyncio.gather(call, return_exceptions=True)

    row = (await action(hass, "get_diary", trader="brain"))["rows"][0]
    assert (row["outcome"], row["cause"]) == ("unfilled", "interrupted")
    assert float(state(hass, "sensor.magpie_cash")) == 300


async def test_no_codec_is_generated_on_the_event_loop(hass, stand_ins, monkeypatch):
    generated = []
    for name in ("BasicEncoder", "BasicDecoder"):
        target = f"custom_components.magpie.engine.model.json.{name}"
        monkeypatch.setattr(target, lambda shape, **_: generated.append(shape))

    await add_portfolio(hass, stand_ins)
    await action(hass, "start_experiment", name="One", hypothesis="It holds.")
    for name in ("get_state", "review", "get_scorecard", "report"):
        await action(hass, name)

    assert generated == []
