"""Holds the monthly reviews inside a backtest, with the parts that hold them live."""

from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ...adapters.llm.budget import Budget
from ...adapters.memory import MemoryJournal
from ...adapters.sqlite.database import Database
from ...analytics.review import Reviews
from ...data.candles import ARCHIVED_TIMEFRAMES
from ...kernel import Portfolio, open_analytics
from ...model.market import Pair
from ...model.money import ZERO
from ...model.records import Archive, Record, Transcript
from ...model.time import Clock
from ..table import Table


class BufferedJournal(MemoryJournal):
    """Also keeps, until they are taken, the records that a review reads."""

    def __init__(self, kinds: Collection[type]) -> None:
        super().__init__(kinds)
        self._unstored: list[Record] = []

    async def write(self, records: Sequence[Record]) -> None:
        """Keep the records."""
        await super().write(records)
        self._unstored += (record for record in records if type(record) is not Transcript)

    def take(self) -> list[Record]:
        """Return what has been written since the last call."""
        taken, self._unstored = self._unstored, []
        return taken


class ReplayedReviews:
    """Fills a database just before each review, so that it never holds a later candle."""

    def __init__(
        self,
        reviews: Reviews,
        database: Database,
        journal: BufferedJournal,
        tables: Mapping[Pair, Table],
        clock: Clock,
    ) -> None:
        self._reviews = reviews
        self._database = database
        self._journal = journal
        self._clock = clock
        self._stored_at = clock.now()
        self._tables = [
            (pair, table.rolled_up(size))
            for pair, table in tables.items()
            for size in ARCHIVED_TIMEFRAMES
            if size % table.interval == 0
        ]

    async def run_due(self) -> None:
        """Hold the month's review, if it is owed."""
        if self._reviews.due():
            await self._database.write([*self._journal.take(), *self._new_candles()])
            self._stored_at = self._clock.now()
            await self._reviews.run_due()

    def _new_candles(self) -> Iterator[Archive]:
        for pair, table in self._tables:
            closed = (at - table.interval + 1 for at in (self._stored_at, self._clock.now()))
            new = table.between(*closed)
            yield Archive(pair, table.interval, list(map(new.candle, range(len(new)))))


@asynccontextmanager
async def replayed_reviews(
    portfolio: Portfolio, journal: BufferedJournal, tables: Mapping[Pair, Table], folder: Path
) -> AsyncIterator[ReplayedReviews]:
    """Give a portfolio that has just been opened its reviews, on a scratch file in a folder."""
    clock = portfolio.clock
    with TemporaryDirectory(dir=folder) as scratch:
        database = await Database.open(Path(scratch, "reviews.db"))
        try:
            await database.write(journal.take())
            # It only adds up: the run's own cap is what limits the calls.
            budget = Budget(ZERO, clock, portfolio.setup.zone, {}, {})
            analytics = await open_analytics(portfolio, database, budget)
            yield ReplayedReviews(analytics.reviews, database, journal, tables, clock)
        finally:
            await database.close()
