"""The longest block of the event loop, with as many coins, arms and past days as are allowed."""

from functools import partial

from custom_components.magpie.engine.lab.replay import MAX_DAYS
from custom_components.magpie.engine.strategies import briefing
from tests.standins import lifelike

from .figure import Figure, at_most
from .house import FLOWS, House, new_house
from .stall import TARGET, Pause, longest_pause

COINS = 30
ARMS = [
    *(f"{rule}-{n}:rule:{rule}" for rule in ("ema20", "dca", "random") for n in range(7)),
    *(f"model-{n}:llm:gemini" for n in range(9)),
]
ENTITY = "sensor.power_price"
LONGEST_PROMPT = f"""\
decider:
  type: llm
  instructions: {"Buy low. " * (briefing.MAX_INSTRUCTIONS // 9)}
  timeframes: [15m, 1h, 4h, 1d]
  candles: {briefing.MAX_CANDLES}
orders: market
feeds: [fear_greed, depth, funding, {ENTITY}]
"""


async def measure() -> list[Figure]:
    """Set up a simulator with the longest past, and live through a day of the largest race."""
    async with new_house() as house:
        # The first setup also loads Home Assistant's own platforms and translations.
        await house.add_portfolio("simulator", name="First")
        past = await longest_pause(house, partial(_set_up_past, house))
    async with new_house() as house:
        await _set_up_race(house)
        day = await longest_pause(house, partial(house.meter, "live_for", hours=25))
        state = await house.api.action("magpie.get_state")
    if state["problems"] or not state["traders"][0]["edge"]["answered"]:
        raise RuntimeError(f"The day did not go as it should: {state['problems']}")
    return [
        _figure("wide_stall_setup", past, f"{MAX_DAYS} simulated days"),
        _figure("wide_stall_day", day, f"{2 * COINS} coins and {len(ARMS)} arms"),
    ]


def _figure(name: str, pause: Pause, size: str) -> Figure:
    note = f"{size}; without full garbage collections, {pause.own:.3g} ms"
    return at_most(name, pause.longest, "ms", TARGET, note)


async def _set_up_past(house: House) -> None:
    await house.add_portfolio("simulator", history_days=MAX_DAYS)
    await house.settled()


async def _set_up_race(house: House) -> None:
    """Race with the longest prompt, an entity as a feed, daily rankings and an experiment."""
    (strategy := house.hass.config / "magpie" / "strategies" / "long.yaml").write_text(
        LONGEST_PROMPT
    )
    await house.api.rest("POST", f"/api/states/{ENTITY}", json={"state": "0.31"})
    # Or the first candles would take minutes, at Kraken's pace. This also imports Magpie.
    await house.api.flow(f"{FLOWS}/flow", {"handler": "magpie"})
    await house.meter("live_for", hours=0)
    coins = lifelike.coins_in_euros(2 * COINS)
    entry_id = await house.add_race(
        "kraken_paper", ARMS, strategy=strategy.name, pairs=coins[:COINS], stake=30_000
    )
    pinned = {"next_step_id": "coins"}, {"pinned": coins[COINS:]}
    await house.api.flow(f"{FLOWS}/options/flow", {"handler": entry_id}, *pinned)
    await house.settled()
    await house.api.action("magpie.start_experiment", name="Bench", hypothesis="It is quick.")
