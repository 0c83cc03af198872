"""The brain and 8 LLM arms, 3 sleeves each, and a model that takes a second."""

import asyncio
from collections import Counter
from statistics import median

from .figure import Figure, at_most
from .history import FIVE_YEARS, folder_of
from .house import House, new_house
from .requests import action, browser_of

ROUNDS = 5
# Kraken takes one call a second, and a real slot has hours of quiet before it.
QUIET = 1.1


async def measure() -> list[Figure]:
    """Time `magpie.cycle`, from the request to the reply with every row.

    On Kraken a fill waits for the exchange's pace, so there the models hold.
    """
    async with new_house() as house:
        await house.add_race("simulator")
        trading = await _cycles("cycle", house, 0.3)
    async with new_house(await folder_of(FIVE_YEARS)) as house:
        return [trading, await _cycles("cycle_kraken_5_years", house, 0)]


async def _cycles(name: str, house: House, trading: float) -> Figure:
    house.pundit.seconds, house.pundit.trading = 1, trading
    times, outcomes = [], Counter[str]()
    async with browser_of(house.api) as browser:
        # Candles and feeds are fetched ahead of a slot, which a forced cycle does not have.
        await browser.ask(action("cycle", force=True))
        for _ in range(ROUNDS):
            await asyncio.sleep(QUIET)
            reply = await browser.ask(action("cycle", force=True))
            times.append(reply.seconds)
            outcomes.update(row["outcome"] for row in reply.result["response"]["rows"])
    if outcomes["failed"] or outcomes.total() - outcomes["blocked"] < 20 * ROUNDS:
        raise RuntimeError(f"The traders did not all decide: {outcomes}")
    note = f"the median of {ROUNDS}, from {min(times):.2f} to {max(times):.2f} s; {dict(outcomes)}"
    return at_most(name, median(times), "s", 1.25, note)
