"""Gathers the candles for a backtest from a portfolio's archive and its venue."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import replace

from ...data.candles import DEPTH
from ...model.candles import Candle
from ...model.errors import RefusalError
from ...model.market import Listing, Pair
from ...model.time import HOUR
from ..table import Table
from .job import Job, timeframes_of, too_coarse
from .tape import Recording, listing_of

# For each pair and size. That is eleven years of hours.
MAX_FETCHED = 100_000

# Takes a pair, a candle size and a start. It gives what it has from there on.
type Fetch = Callable[[Pair, int, int], Awaitable[Sequence[Candle]]]


class History:
    """Joins several sources. Each is asked only for what those before it lack."""

    def __init__(self, sources: Sequence[Fetch], sizes: Collection[int], now: int) -> None:
        self._sources = sources
        self._sizes = sorted(sizes)
        self._now = now

    async def recordings(
        self, job: Job, pairs: Sequence[Pair], listings: Mapping[Pair, Listing]
    ) -> dict[Pair, Recording]:
        """Return each pair's candles for a job that has a start, with those that warm it up."""
        start = job.start or self._now
        job = replace(job, configs=await asyncio.to_thread(lambda: job.readers), grid=None)
        read = {size for config in job.configs for size in timeframes_of(config)}
        served = {
            max((s for s in self._sizes if size % s == 0), default=0): size for size in sorted(read)
        }
        recordings = {}
        for pair in pairs:
            older = [
                await self._table(pair, size, start - DEPTH * wanted)
                for size, wanted in served.items()
                if size
            ]
            table = await self._finest(job, pair, start, min(read, default=HOUR))
            recordings[pair] = Recording(table, listing_of(pair, listings), older)
        return recordings

    async def _finest(self, job: Job, pair: Pair, start: int, finest_read: int) -> Table:
        """Take hours, or less if the job needs it, unless larger candles reach further back."""
        fitting = [s for s in self._sizes if not any(too_coarse(e, s) for e in job.configs)]
        fine_enough = [size for size in fitting if size <= min(HOUR, finest_read)]
        found = []
        for size in [*fine_enough[-1:], *fitting[len(fine_enough) :]] or self._sizes[:1]:
            if table := await self._table(pair, size, start - start % size - size):
                if table.start < start:
                    return table
                found.append(table)
        if not found:
            raise RefusalError("backtest_no_candles", pair=pair)
        return min(found, key=lambda table: table.start)

    async def _table(self, pair: Pair, size: int, since: int) -> Table:
        since = max(0, since, self._now - MAX_FETCHED * size)
        table = Table.of(size, [])
        for fetch in self._sources:
            reaches_back = table and table.start <= since + size
            if (wanted := table.end if reaches_back else since) + size <= self._now:
                candles = await fetch(pair, size, wanted)
                table = (await asyncio.to_thread(Table.of, size, candles)).after(table)
        return table
