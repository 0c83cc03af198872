"""Runs a portfolio through past time, as its host would have."""

import asyncio
from collections.abc import AsyncGenerator

from ..core.time import ManualClock
from .portfolio import Portfolio

# Steps between two chances for whatever else is on the event loop.
_BREATHE_EVERY = 20


async def steps(
    portfolio: Portfolio, clock: ManualClock, until: float, watch_every: int, grid: int = 1
) -> AsyncGenerator[None]:
    """Run every slot before `until`, and a watch at each multiple of `watch_every`.

    It yields whenever the clock has moved, which it does only to multiples of `grid`.
    """
    while (now := clock.time) < until:
        await portfolio.cycle()
        if now % watch_every == 0:
            await portfolio.watch()
        next_watch = now - now % watch_every + watch_every
        due = min(max(portfolio.next_due(), clock.time + 1), next_watch)
        clock.time = min(due + -due % grid, until)
        yield


async def replay(portfolio: Portfolio, clock: ManualClock, until: float, watch_every: int) -> None:
    """Take all the steps, on an event loop that has other work too."""
    taken = 0
    async for _ in steps(portfolio, clock, until, watch_every):
        taken += 1
        if taken % _BREATHE_EVERY == 0:
            await asyncio.sleep(0)
