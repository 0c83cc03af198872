"""When a live portfolio starts again, and how it starts with a strategy that cannot be read."""

from homeassistant.config_entries import ConfigEntryState

from tests.shell.forms import traders
from tests.shell.support import action, change_options, reload, repairs, state, write_strategy

from .support import CONFIRM, answers, buy, switch_halt, up_to_the_stake

TWO_SLEEVES = """
orders: market
feeds: []
sleeves:
  - {name: one, share: 0.7, every: day, horizon: 3d}
  - {name: two, share: 0.3, every: day, horizon: 3d}
risk: {max_trade_pct: 10, stop_loss: {type: fixed_pct, value: 0.1}}
"""


async def test_only_a_change_that_the_engine_reads_starts_it_again(hass, stand_ins, kraken):
    step = await answers(hass, await up_to_the_stake(hass, stand_ins), {"stake": 300})
    entry = (await hass.config_entries.flow.async_configure(step["flow_id"], CONFIRM))["result"]
    first = entry.runtime_data

    await change_options(hass, entry, "notifications", {"digest_time": "07:00:00"})
    assert entry.data["tag"]
    assert entry.options["digest_time"] == "07:00:00"
    assert entry.runtime_data is first

    await change_options(hass, entry, "rules", {"max_trade_pct": 10})
    assert entry.runtime_data is not first


async def test_an_unreadable_brain_keeps_its_stops_and_can_be_liquidated(
    hass, hass_storage, stand_ins, kraken
):
    async def sleeves():
        return {
            name: [(each["name"], each["cash"]) for each in trader["sleeves"]]
            for name, trader in (await traders(hass)).items()
        }

    step = await up_to_the_stake(hass, stand_ins, strategy=TWO_SLEEVES)
    entry = (await answers(hass, step, {"stake": 300, "stops": False}, CONFIRM))["result"]
    await switch_halt(hass, "off")
    await buy(hass, stand_ins)
    stops, before = list(kraken.open_orders), await sleeves()
    write_strategy(hass, "orders: sideways")
    del hass_storage[f"magpie.{entry.entry_id}.strategies"]

    await reload(hass, entry)
    row = await buy(hass, stand_ins)

    assert (row["outcome"], row["cause"]) == ("failed", "bad_strategy")
    assert "orders" in repairs(hass)["brain_fault"].translation_placeholders["error"]
    assert (len(stops), kraken.open_orders, await sleeves()) == (2, stops, before)
    await action(hass, "liquidate", confirm=True)
    assert (kraken.open_orders, kraken.account.balance("ETH")) == ([], 0)
    assert state(hass, "switch.magpie_halt") == "on"

    write_strategy(hass, TWO_SLEEVES)
    await reload(hass, entry)
    assert repairs(hass) == {}


async def test_a_brain_with_neither_strategy_nor_books_does_not_start(hass, stand_ins, kraken):
    step = await answers(hass, await up_to_the_stake(hass, stand_ins), {"stake": 300})
    write_strategy(hass, "orders: sideways")

    entry = (await answers(hass, step, CONFIRM))["result"]

    assert (entry.state, list(repairs(hass))) == (ConfigEntryState.SETUP_ERROR, ["cannot_start"])
