"""Runs a portfolio through past time, as its host would have."""

import asyncio

from ..core.time import ManualClock
from .portfolio import Portfolio

# Steps between two chances for whatever else is on the event loop.
_BREATHE_EVERY = 20


async def replay(portfolio: Portfolio, clock: ManualClock, until: float, watch_every: int) -> None:
    """Run every slot before `until`, and a watch at each multiple of `watch_every`."""
    steps = 0
    while clock.time < until:
        await portfolio.cycle()
        if clock.time % watch_every == 0:
            await portfolio.watch()
        next_watch = (clock.time // watch_every + 1) * watch_every
        clock.time = min(max(portfolio.next_due(), clock.time + 1), next_watch, until)
        steps += 1
        if steps % _BREATHE_EVERY == 0:
            await asyncio.sleep(0)
