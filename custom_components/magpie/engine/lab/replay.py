"""Runs a portfolio through past time, as its host would have."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace

from ..adapters.exchange import Exchange
from ..adapters.memory import MemoryJournal
from ..data.candles import DEPTH
from ..data.feeds import open_feeds
from ..kernel import Portfolio, Setup, open_portfolio
from ..model.events import EventBus
from ..model.time import DAY, HOUR, Clock, ManualClock
from ..strategies.catalog import needs_model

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
        due = min(max(portfolio.cycle.next_due(), clock.time + 1), next_watch)
        clock.set(min(due + -due % grid, until))
        yield


async def replay(portfolio: Portfolio, clock: ManualClock, until: float, watch_every: int) -> None:
    """Take all the steps, on an event loop that has other work too."""
    taken = 0
    async for _ in steps(portfolio, clock, until, watch_every):
        taken += 1
        if taken % _BREATHE_EVERY == 0:
            await asyncio.sleep(0)


MAX_DAYS = 730


async def live_through(setup: Setup, days: int, exchange_on: Callable[[Clock], Exchange]) -> None:
    """Replay the last days with the rule traders, and store them all at once.

    Traders that ask a model join today: a rule's past must not pass for theirs.
    """
    until = setup.clock.now()
    clock = ManualClock((until // DAY - days) * DAY)
    exchange, batch = exchange_on(clock), MemoryJournal()
    portfolio = await open_portfolio(
        replace(
            setup,
            configs=[config for config in setup.configs if not needs_model(config.strategy)],
            exchange=exchange,
            feeds=open_feeds(exchange.prices, None, clock),
            journal=batch,
            halt_file=None,
            events=EventBus(),
            spawn=None,
            clock=clock,
        )
    )
    while clock.time < until:
        # Before the oldest hourly candle would drop out of reach.
        await portfolio.market.archive()
        await replay(portfolio, clock, min(until, clock.time + DEPTH * HOUR // 2), 6 * HOUR)
    await setup.journal.write(batch.records)
