"""Keeps every trader's record up to date from the database.

A record follows from what is stored, so it is saved only now and then, and a
replayed past is scored like any other.
"""

import asyncio
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo

from ..accounting.journal import JournalWriter
from ..accounting.trader import PROFILE, Role, Trader
from ..accounting.valuation import Valuer
from ..adapters.sqlite.costs import charges_after
from ..adapters.sqlite.database import Database
from ..adapters.sqlite.performance import PAGE, decisions_after, entries_after, valuations_after
from ..data.market import Market
from ..execution.forced_sales import INTERVENTIONS
from ..model.events import EventBus, Problems, Scored
from ..model.records import Note, State
from ..model.state import StateKey, StateStore
from ..model.time import HOUR, Clock, misdated, within
from ..trading.health import clock_is_behind
from ..trading.promotions import swaps
from ..trading.schedule import Schedules
from .evidence import Evidence
from .grades import Grades, grade_page
from .track_record import TrackRecord, WindowTotals, earlier_fingerprint, fingerprint

STEP = 6 * HOUR
SAVE_EVERY = 6 * HOUR


@dataclass(frozen=True, slots=True)
class Cursor:
    """The time of the last valuation read, the ids of the last entry and call, and the swaps."""

    valuation: int = 0
    entry: int = 0
    charge: int = 0
    swaps: int = 0


@dataclass(frozen=True, slots=True)
class Inheritance:
    """What a trader brings from another portfolio, where it was one of `entered` records."""

    evidence: Evidence
    grades: Grades
    since: int
    entered: int


# Its name is also the kind of the notes that keep the records which have ended.
RECORD = StateKey("record", TrackRecord)
_CURSOR = StateKey("scored_until", Cursor)
_INHERITED = StateKey("inherited", Inheritance)


def inheritance(source: StateStore, trader: str, heir: str) -> State:
    """Return what makes `heir` start from the evidence of a trader in another portfolio."""
    records = source.every(RECORD)
    if (record := records.get(trader)) is None:
        return _INHERITED.record(None, heir)
    # The recent calls point into the other portfolio's diary.
    grades, since = replace(record.grades, recent=[]), record.evidence_since
    entered = sum(each.number for each in records.values())
    return _INHERITED.record(Inheritance(record.evidence, grades, since, entered), heir)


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
        problems: Problems,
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
        self._problems = problems
        self._clock = clock
        self._zone = zone
        self.records = deepcopy(state.every(RECORD))
        self._cursor = state.of().get(_CURSOR) or Cursor()
        self._saved_at = 0.0
        self._lock = asyncio.Lock()

    async def start(self) -> None:
        """Start a record for each trader that is new or has been changed."""
        # A missing provider or a broken file is not a change: the record waits for the repair.
        prints = {t.id: fingerprint(t.config) for t in self._traders if not t.config.fault}
        joined = {key: profile.joined for key, profile in self._state.every(PROFILE).items()}
        newcomers = joined.keys() - self.records.keys()
        for key in newcomers:
            windows = {joined[key]: WindowTotals(base=1)}
            self.records[key] = TrackRecord(prints.get(key, ""), joined[key], windows=windows)
        for key in sorted(newcomers):
            self._inherit(key)
        swapped = await self._follow_swaps()
        for trader in self._traders:
            record = self.records[trader.id]
            # The portfolio's limits apply to whoever is the brain, and end nobody's record.
            moved = trader.id in swapped
            if trader.id in prints and (
                moved or record.fingerprint == earlier_fingerprint(trader.config)
            ):
                self.records[trader.id] = replace(record, fingerprint=prints[trader.id])
        changed = [key for key, digest in prints.items() if self.records[key].fingerprint != digest]
        if changed:
            # What happened before the change belongs to the old records.
            await self._catch_up()
        now = int(self._clock.now())
        ended = [Note(RECORD.name, key, now, RECORD.encode(self.records[key])) for key in changed]
        for key in changed:
            self.records[key] = self.records[key].successor(prints[key], now)
        # Totals from each running record's start, since any may be ranked or compared from.
        starts = {self.records[trader.id].since for trader in self._traders}
        for trader in self._traders:
            horizons = {sleeve.name: sleeve.horizon for sleeve in trader.strategy.sleeves}
            record = self.records[trader.id]
            if trader.config.fault:
                # Its file may be unreadable, and then its sleeves' horizons are only placeholders.
                horizons |= {name: mark.horizon for name, mark in record.bookmarks.items()}
            record.follow(horizons, starts)
        if newcomers or changed or swapped:
            await self._save(*ended)

    def _inherit(self, trader: str) -> None:
        if brought := deepcopy(self._state.of(trader).get(_INHERITED)):
            record = self.records[trader]
            self.records[trader] = replace(
                record,
                # The best of many must clear the same bar here as it had to there.
                number=record.number + max(0, brought.entered - self.entered),
                evidence=brought.evidence,
                grades=brought.grades,
                copied_since=brought.since,
            )

    async def _follow_swaps(self) -> set[str]:
        """Move the records of traders that have changed places, and return their ids."""
        if not (pending := swaps(self._state)[self._cursor.swaps :]):
            return set()
        await self._catch_up()
        for swap in pending:
            brain, arm = self.records[Role.BRAIN], self.records[swap.arm]
            self.records[Role.BRAIN] = arm.moved_to(brain, swap.ratio, swap.arm)
            self.records[swap.arm] = brain.moved_to(arm, 1 / swap.ratio, Role.BRAIN)
        self._cursor = replace(self._cursor, swaps=self._cursor.swaps + len(pending))
        return {Role.BRAIN, *(swap.arm for swap in pending)}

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
            before = self._progress()
            await self._catch_up()
            if self._progress() != before:
                self._events.emit(Scored())
            if not within(SAVE_EVERY, self._saved_at, self._clock.now()):
                await self._save()

    async def store(self) -> None:
        """Bring the stored records up to date, for another portfolio to read."""
        async with self._lock:
            await self._catch_up()
            await self._save()

    async def correct_dates(self) -> None:
        """Date from now each record that began while the clock was far ahead."""
        now = int(self._clock.now())
        if misdated(self.window, now) and not clock_is_behind(self._problems):
            async with self._lock:
                for trader in self._traders:
                    self.records[trader.id].correct_dates(now)
                await self._save()

    async def value_at_start(self) -> None:
        """Value everyone as a window opens, rather than up to an hour into it."""
        market, valuer = self._market, self._valuer
        last, priced = valuer.last, len(market.stale) < len(market.pairs)
        if priced and last and last.time < self.window <= self._clock.now():
            await valuer.record(market.mids)

    def _progress(self) -> list[object]:
        """Return how far everything has been read."""
        marks = (
            mark
            for record in self.records.values()
            for mark in (*record.bookmarks.values(), *record.pending)
        )
        return [self._cursor, *marks]

    async def _catch_up(self) -> None:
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
                if latest.get((trader, sleeve)) != mark.counted:
                    await self._read_diary(trader, sleeve)
                await self._grade(trader, sleeve)

    async def _read_valuations(self) -> None:
        now = self._clock.now()
        if misdated(self._cursor.valuation, now):
            # The clock was ahead, and waiting for it could take years.
            self._cursor = replace(self._cursor, valuation=int(now))
        while page := await self._database.read(valuations_after, self._cursor.valuation, now):
            for valuation in page.values():
                self._cursor = replace(self._cursor, valuation=valuation.time)
                step = self._step_of(valuation.time)
                for trader, record in self.records.items():
                    interventions = self._state.of(trader).get(INTERVENTIONS) or ()
                    record.value(trader, valuation, step, interventions)

    def _step_of(self, time: int) -> int:
        """Return the step of a moment. One begins an hour after the usual slots, past the fills."""
        offset = datetime.fromtimestamp(time, self._zone).utcoffset()
        return int(time + (offset.total_seconds() if offset else 0) - HOUR) // STEP

    async def _read_ledger(self) -> None:
        while page := await self._database.read(entries_after, self._cursor.entry):
            for number, entry in page.items():
                self._cursor = replace(self._cursor, entry=number)
                if record := self.records.get(entry.trader):
                    record.book(entry)

    async def _read_charges(self) -> None:
        # Empty books have no return for a cost to come off.
        books = {t.id: t.books for t in self._traders if t.books.cash or t.books.volumes}
        while page := await self._database.read(charges_after, self._cursor.charge, PAGE):
            for number, charge in page.items():
                self._cursor = replace(self._cursor, charge=number)
                if charge and (record := self.records.get(charge.trader)):
                    payer = books.get(charge.trader)
                    drag = payer.growth(charge.usd) if payer and charge.usd else 0
                    for totals in record.windows_at(charge.time):
                        totals.charge(charge, float(drag))

    async def _read_diary(self, trader: str, sleeve: str) -> None:
        record, more = self.records[trader], True
        while more:
            after = record.bookmarks[sleeve].counted
            rows = await self._database.read(decisions_after, trader, sleeve, after)
            record.count_slots(sleeve, rows)
            more = len(rows) == PAGE

    async def _grade(self, trader: str, sleeve: str) -> None:
        record, now = self.records[trader], self._clock.now()
        pairs = self._market.pairs
        while (rows := record.next_to_grade(trader, sleeve)).bookmark.can_grade(now):
            schedule, mark = (rows.books, sleeve), rows.bookmark
            page = await self._database.read(grade_page, schedule, mark, pairs, record.since, now)
            record.grade(rows, page)
            if page.bookmark.due:
                return

    async def _save(self, *ended: Note) -> None:
        records = (RECORD.record(record, key) for key, record in self.records.items())
        await self._journal.write(_CURSOR.record(self._cursor), *records, *ended)
        self._saved_at = self._clock.now()
