"""The reference lists the entities that a portfolio really has."""

from tests.release.test_docs import names, table_rows
from tests.standins.models import answer

from .support import action, add_portfolio

STANDARD = {"friendly_name", "device_class", "state_class", "unit_of_measurement", "options"}


async def test_the_reference_has_every_entity_with_its_attributes(hass, stand_ins):
    stand_ins.models.reply = answer("buy", "BTC/EUR", 0.5)
    await add_portfolio(hass, stand_ins)
    brain, *arms = (await action(hass, "get_state"))["traders"]
    kinds = {
        "<sleeve>": [sleeve["name"] for sleeve in brain["sleeves"]],
        "<arm>": [arm["name"].lower() for arm in arms],
        "<coin>": ["btc"],
    }

    listed = {}
    for row in table_rows("reference.md", "Entities"):
        (entity,) = names(row[0])
        kind = next((kind for kind in kinds if kind in entity), "")
        each = ["btc", "eth"] if entity.endswith("_price") else kinds.get(kind, [""])
        listed |= {entity.replace(kind, one): names(row[2]) for one in each}

    assert listed == {
        state.entity_id: set() if state.domain == "event" else state.attributes.keys() - STANDARD
        for state in hass.states.async_all()
    }


async def test_responses_have_the_keys_that_the_reference_names(hass, stand_ins):
    stand_ins.models.reply = answer("buy", "BTC/EUR", 0.5)
    await add_portfolio(hass, stand_ins)
    await action(hass, "sell", pair="BTC/EUR")
    state = await action(hass, "get_state")
    (row,) = (await action(hass, "get_diary", outcome="traded", trader="brain", limit=1))["rows"]
    responses = {
        "The state": state,
        "A trader": state["traders"][0],
        "A diary row": row | row["fill"],
        "A leaderboard row": state["leaderboard"]["rows"][0],
        "A scorecard": await action(hass, "get_scorecard"),
        "A closed trade": (await action(hass, "get_trades"))["trades"][0],
    }

    listed = {row[0]: names(row[1]) for row in table_rows("reference.md", "Responses")}

    assert {key for name, given in responses.items() for key in listed[name] - set(given)} == set()
