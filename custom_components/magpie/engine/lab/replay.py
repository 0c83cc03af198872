"""Runs a portfolio through past time, as its host would have."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import replace

from ..adapters.exchange import Exchange
from ..adapters.memory import MemoryJournal
from ..data.candles import DEPTH
from ..data.feeds import open_feeds
from ..kernel import Portfolio, Setup, open_portfolio
from ..model.events import EventBus
from ..model.records import DiaryRow, Record
from ..model.time import DAY, HOUR, Clock, ManualClock
from ..strategies.catalog import needs_model

# Steps between two chances for whatever else is on the event loop.
_BREATHE_EVERY = 20
# The longest simulated past.
MAX_DAYS = 730


class Replay:
    """Runs every slot, and a watch at each multiple of `watch_every`.

    It sets the clock only to multiples of `grid`.
    """

    def __init__(
        self,
        portfolio: Portfolio,
        clock: ManualClock,
        watch_every: int,
        grid: int = 1,
        after_watch: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self.portfolio = portfolio
        self.clock = clock
        self.grid = grid
        self._watch_every = watch_every
        self._after_watch = after_watch
        self._began = clock.time

    async def step(self, until: float) -> None:
        """Do what is due now, and move the clock on, at most to `until`."""
        self._began = self.clock.time
        await self.cycle()
        if self._began % self._watch_every == 0:
            await self.watch()
        await self.advance(until)

    async def cycle(self) -> Sequence[DiaryRow]:
        """Run the slots that are due."""
        return await self.portfolio.cycle()

    async def watch(self) -> None:
        """Take the watch that is due."""
        await self.portfolio.watch()
        if self._after_watch:
            await self._after_watch()

    async def advance(self, until: float) -> None:
        """Go to the next slot or watch."""
        slot = max(self.portfolio.cycle.next_due(), self.clock.time + 1)
        self.move_to(min(slot, self.next_watch(self._began)), until)

    def next_watch(self, moment: float) -> float:
        """Return the time of the first watch after a moment."""
        return moment - moment % self._watch_every + self._watch_every

    def move_to(self, due: float, until: float) -> None:
        """Set the clock to the first time on the grid from `due` on, at most to `until`."""
        self.clock.set(min(due + -due % self.grid, until))


async def replay(portfolio: Portfolio, clock: ManualClock, until: float, watch_every: int) -> None:
    """Take every step before `until`, on an event loop that has other work too."""
    steps, taken = Replay(portfolio, clock, watch_every), 0
    while clock.time < until:
        await steps.step(until)
        taken += 1
        if taken % _BREATHE_EVERY == 0:
            await asyncio.sleep(0)


async def live_through(
    setup: Setup, days: int, exchange_on: Callable[[Clock], Exchange]
) -> AsyncIterator[Sequence[Record]]:
    """Replay the last days with the rule traders, and yield the records of each fortnight or so.

    Years of them in memory would set off a full garbage collection, which stalls the event loop.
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
            pause_file=None,
            events=EventBus(),
            spawn=None,
            clock=clock,
        )
    )
    while clock.time < until:
        # Before the oldest hourly candle would drop out of reach.
        await portfolio.market.archive()
        await replay(portfolio, clock, min(until, clock.time + DEPTH * HOUR // 2), 6 * HOUR)
        yield batch.take()
