"""A new portfolio trades at once and shows it."""

from tests.standins.models import answer

from .support import action, add_portfolio, state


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
