"""Runs the rules that need no decider: at every watch, and just before a trader's turn."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress

from ...core.errors import VenueError
from ...core.jobs import job_name
from ...core.tasks import side_by_side
from ...market.market import Market
from ..execution.executor import Executor
from ..execution.stops import Stops, rules_unknown
from ..state.halt import Halt
from ..state.keeper import Keeper
from ..state.standings import Standings
from ..state.trader import Trader
from .breakers import Breakers
from .exits import Exits


class Sentry:
    """Stops, exits and breakers. A trader that has none of them costs it nothing."""

    def __init__(
        self,
        keeper: Keeper,
        halt: Halt,
        market: Market,
        stops: Stops,
        executor: Executor,
        standings: Standings,
        traders: Sequence[Trader],
    ) -> None:
        self.breakers = Breakers(keeper, market, standings, traders)
        self._traders = traders
        self._keeper = keeper
        self._halt = halt
        self._market = market
        self._stops = stops
        self._executor = executor
        self._exits = Exits(keeper.clock, halt, market, stops, executor)
        self._following: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.breakers.report()
        # Known in advance, so that a cycle without any rules need not ask.
        self.needed = bool(self._concerned(traders))

    async def look(self) -> None:
        """Book the stops that have fired. It places nothing."""
        await self._each(self._concerned(self._traders), self._stops.look)

    async def act(self) -> None:
        """Take profits, place and raise stops, and trip breakers, on the last prices."""
        await self._act(self._concerned(self._traders))

    async def before_turns(self, due: Iterable[Trader]) -> None:
        """Do both, so that no decider is asked about a position that has already been left."""
        if self._halt.on or not (traders := self._concerned(dict.fromkeys(due))):
            return
        # The turn's own snapshot will say so if there are no prices.
        with suppress(VenueError):
            await self._market.look()
        await self._each(traders, self._stops.look)
        await self._act(traders)

    async def protect(self) -> None:
        """Fit every stop to its holding, after the books have changed without a trade."""
        await self.look()
        await self._each(self._concerned(self._traders), self._stops.protect)

    def _concerned(self, traders: Iterable[Trader]) -> list[Trader]:
        return [t for t in traders if self._stops.concern(t) or self.breakers.concern(t)]

    async def _act(self, traders: Sequence[Trader]) -> None:
        if not (traders := [trader for trader in traders if not rules_unknown(trader)]):
            return
        await self._each(traders, self._follow)
        # One commit for all, to spare the memory card.
        async with self._keeper.lock:
            records = [
                record
                for trader in traders
                for record in (*self._stops.unsaved(trader), *self.breakers.record(trader))
            ]
            if records:
                await self._keeper.write(*records)
        self.breakers.report()

    async def _follow(self, trader: Trader) -> None:
        async with self._following[trader.id]:
            await self._exits.follow(trader)

    async def _each(
        self, traders: Sequence[Trader], job: Callable[[Trader], Awaitable[None]]
    ) -> None:
        async def guarded(trader: Trader) -> None:
            with self._executor.guard_exits(trader, job_name(job)), self._executor.busy():
                await job(trader)

        if traders and not self._executor.closing:
            await side_by_side([guarded(trader) for trader in traders])
