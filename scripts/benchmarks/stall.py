"""The longest block of the event loop, on 5 years of history and 10 traders."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from .figure import Figure, at_most, listed
from .history import FIVE_YEARS, folder_of
from .house import House, new_house
from .job import write_job
from .requests import browser_of, card_requests

TARGET = 25
_ABOVE = "(close > ema(n))"


class Pause(NamedTuple):
    """The longest pause in milliseconds, and the longest without a full garbage collection."""

    longest: float
    own: float


async def measure() -> list[Figure]:
    """Do each job once, with what follows from it, while the meter's heart beats."""
    async with new_house(await folder_of(FIVE_YEARS)) as house:
        house.pundit.seconds, act = 0.2, house.api.action
        (folder := house.hass.config / "magpie" / "candles").mkdir(exist_ok=True)
        job = write_job(folder, 1)
        strategy = job.strategy.move_into(folder.with_name("strategies")).name
        files = {pair: file.name for pair, file in job.candles.items()}
        backtest = {"strategy": strategy, "candles": files, "wait": True}
        rule = {"timeframe": "1h", "params": {"n": "480"}, "buy": _ABOVE, "sell": f"not {_ABOVE}"}
        sweep = {"rule": rule, "sweep": {"n": "120,240,480,720"}, "candles": files, "wait": True}
        jobs = {
            "cycle": partial(act, "magpie.cycle", force=True),
            "ranking": partial(house.api.command, "magpie/rank"),
            "dashboard": partial(_load_dashboard, house),
            "backup": partial(act, "magpie.backup"),
            "review": partial(act, "magpie.review"),
            "backtest": partial(act, "magpie.backtest", **backtest),
            "sweep": partial(act, "magpie.backtest", **sweep),
            "report": partial(act, "magpie.report"),
        }
        pauses = {name: (await longest_pause(house, job)).longest for name, job in jobs.items()}
        quiet = await longest_pause(house, partial(asyncio.sleep, 3))
    note = f"{listed(pauses, 'ms')}; with nothing to do, {quiet.longest:.2g} ms"
    return [at_most("stall", max(pauses.values()), "ms", TARGET, note)]


async def longest_pause(house: House, job: Callable[[], Awaitable[object]]) -> Pause:
    """Return the longest pause that a job causes."""
    # This collects garbage, so that a full collection during the job is one that the job caused.
    await house.meter("gauges")
    await asyncio.sleep(0.1)
    await house.meter("longest_pause")
    await job()
    await house.meter("rest")
    # The entities are written a moment later.
    await asyncio.sleep(0.5)
    seen = await house.meter("longest_pause")
    return Pause(1000 * seen["seconds"], 1000 * seen["own"])


async def _load_dashboard(house: House) -> None:
    async with browser_of(house.api) as browser:
        requests = (await card_requests(browser)).values()

    async def card(request: dict[str, object]) -> None:
        async with browser_of(house.api) as own:
            await own.ask(request)

    await asyncio.gather(*map(card, requests))
