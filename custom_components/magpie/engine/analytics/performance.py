"""Keeps every trader's record up to date, by reading on in the database from where it stopped.

All that it knows follows from what is stored, so it saves its place only now and then, and a
replayed past is scored like any other.
"""

import asyncio
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from typing import Any

from ..accounting.journal import JournalWriter
from ..accounting.trader import PROFILE, Trader
from ..accounting.valuation import Valuer
from ..adapters.sqlite.database import Database
from ..adapters.sqlite.performance import (
    PAGE,
    charges_after,
    decisions_after,
    entries_after,
    valuations_after,
)
from ..data.market import Market
from ..model.events import EventBus, Scored
from ..model.state import StateKey, StateStore
from ..model.time import HOUR, Clock, misdated, within
from ..trading.schedule import Schedules
from .grades import Bookmark, grade_page
from .track_record import TrackRecord, WindowTotals, earlier_fingerprint, fingerprint

STEP = 6 * HOUR
SAVE_EVERY = 6 * HOUR


@dataclass(slots=True)
class Cursor:
    """The time of the last valuation that was read, and the ids of the last entry and call."""

    valuation: int = 0
    entry: int = 0
    charge: int = 0


_RECORD = StateKey("record", dict[str, Any])
_PLACE = StateKey("scored_until", Cursor)


class PerformanceTracker:
    """Scores all traders, retired ones included. It never trades."""

    def __init__(
        self,
        traders: Sequence[Trader],
        schedules: Schedules,
        valuer: Valuer,
        market: Market,
        database: Database,
        journal: JournalWriter,
        state: StateStore,
        events: EventBus,
        clock: Clock,
        zone: tzinfo,
    ) -> None:
        self._traders = traders
        self._schedules = schedules
        self._valuer = valuer
        self._market = market
        self._database = database
        self._journal = journal
        self._state = state
        self._events = events
        self._clock = clock
        self._zone = zone
        self.records = {
            owner: TrackRecord.restored(deepcopy(held))
            for owner, held in state.every(_RECORD).items()
        }
        self._place = state.of().get(_PLACE) or Cursor()
        self._saved_at = 0.0
        self._lock = asyncio.Lock()

    async def start(self) -> None:
        """Start a record for each trader that is new or has been changed."""
        # A missing provider or a broken file is not a change: the record waits for the repair.
        prints = {t.id: fingerprint(t.config) for t in self._traders if not t.config.fault}
        joined = {key: profile.joined for key, profile in self._state.every(PROFILE).items()}
        newcomers = joined.keys() - self.records.keys()
        for key in newcomers:
            tallies = {joined[key]: WindowTotals(base=1)}
            self.records[key] = TrackRecord(prints.get(key, ""), joined[key], tallies=tallies)
        for trader in self._traders:
            record = self.records[trader.id]
            if trader.id in prints and record.fingerprint == earlier_fingerprint(trader.config):
                self.records[trader.id] = replace(record, fingerprint=prints[trader.id])
        changed = [key for key, digest in prints.items() if self.records[key].fingerprint != digest]
        if changed:
            # What happened before the change belongs to the old records.
            await self._read_on()
        for key in changed:
            self.records[key] = self.records[key].successor(prints[key], int(self._clock.now()))
        self._place_bookmarks()
        self._open_windows()
        if newcomers or changed:
            await self._save()

    @property
    def entered(self) -> int:
        """How many records there have ever been."""
        return sum(record.number for record in self.records.values())

    @property
    def window(self) -> int:
        """When the youngest record began that is still running."""
        return max(self.records[trader.id].since for trader in self._traders)

    async def update(self) -> None:
        """Take in what has been stored since the last call. Raises JournalError."""
        async with self._lock:
            await self._read_on()
            if not within(SAVE_EVERY, self._saved_at, self._clock.now()):
                await self._save()
        self._events.emit(Scored())

    def _place_bookmarks(self) -> None:
        for trader in self._traders:
            bookmarks = self.records[trader.id].bookmarks
            for sleeve in trader.strategy.sleeves:
                bookmarks.setdefault(sleeve.name, Bookmark(sleeve.horizon)).horizon = sleeve.horizon

    def _open_windows(self) -> None:
        """Keep a tally from each running record's start, since any may become the youngest."""
        running = [self.records[trader.id] for trader in self._traders]
        starts = {record.since for record in running}
        for record in running:
            shared = (start for start in starts if start >= record.since)
            record.tallies = {
                start: record.tallies.get(start) or WindowTotals() for start in shared
            }

    async def value_at_start(self) -> None:
        """Value everyone as a window opens, rather than up to an hour into it."""
        market, standings = self._market, self._valuer
        last, priced = standings.last, len(market.stale) < len(market.pairs)
        if priced and last and last.time < self.window <= self._clock.now():
            await standings.record(market.mids)

    async def _read_on(self) -> None:
        await self._read_valuations()
        await self._read_ledger()
        await self._read_charges()
        latest = {
            (trader.id, sleeve): schedule.recent[-1].id if schedule.recent else 0
            for trader in self._traders
            for sleeve, schedule in self._schedules[trader.id].sleeves.items()
        }
        for trader, record in self.records.items():
            for sleeve, mark in record.bookmarks.items():
                if latest.get((trader, sleeve)) != mark.tallied:
                    await self._read_diary(trader, sleeve)
                await self._grade(trader, sleeve)

    async def _read_valuations(self) -> None:
        place, now = self._place, self._clock.now()
        if misdated(place.valuation, now):
            # The clock was ahead, and waiting for it could take years.
            place.valuation = int(now)
        while page := await self._database.read(valuations_after, place.valuation, now):
            for place.valuation, valuation in page.items():
                step = self._step_of(valuation.time)
                for trader, record in self.records.items():
                    record.value(trader, valuation, step)

    def _step_of(self, time: int) -> int:
        """Return the step of a moment. One begins an hour after the usual slots, past the fills."""
        offset = datetime.fromtimestamp(time, self._zone).utcoffset()
        return int(time + (offset.total_seconds() if offset else 0) - HOUR) // STEP

    async def _read_ledger(self) -> None:
        place = self._place
        while page := await self._database.read(entries_after, place.entry):
            for place.entry, entry in page.items():
                if record := self.records.get(entry.trader):
                    record.book(entry)

    async def _read_charges(self) -> None:
        place = self._place
        # Empty books have no return for a cost to come off.
        books = {t.id: t.books for t in self._traders if t.books.cash or t.books.volumes}
        while page := await self._database.read(charges_after, place.charge, PAGE):
            for place.charge, charge in page.items():
                if charge and (record := self.records.get(charge.trader)):
                    payer = books.get(charge.trader)
                    drag = payer.growth(charge.usd) if payer and charge.usd else 0
                    for tally in record.tallies_at(charge.time):
                        tally.charge(charge, float(drag))

    async def _read_diary(self, trader: str, sleeve: str) -> None:
        record = self.records[trader]
        mark, more = record.bookmarks[sleeve], True
        while more:
            rows = await self._database.read(decisions_after, trader, sleeve, mark.tallied)
            for row in rows:
                mark.tallied = row.id
                for tally in record.tallies_at(row.time):
                    tally.hear(row)
            more = len(rows) == PAGE

    async def _grade(self, trader: str, sleeve: str) -> None:
        record, now = self.records[trader], self._clock.now()
        schedule, pairs = (trader, sleeve), self._market.pairs
        mark = record.bookmarks[sleeve]
        while mark.graded < mark.tallied and (
            mark.due <= now or misdated(mark.due - mark.horizon, now)
        ):
            page = await self._database.read(grade_page, schedule, mark, pairs, record.since, now)
            page.enter(record.grades, sleeve)
            mark = record.bookmarks[sleeve] = page.bookmark
            if mark.due:
                return

    async def _save(self) -> None:
        records = (_RECORD.record(record.stored(), key) for key, record in self.records.items())
        await self._journal.write(_PLACE.record(self._place), *records)
        self._saved_at = self._clock.now()
