"""Who is in the race: traders join, carry on where they were, and retire."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from ..accounting.entries import regroup_entry, top_up_entry
from ..accounting.journal import JournalWriter
from ..accounting.trader import PROFILE, ParentOrder, Profile, Retirement, Trader
from ..model.events import Problems
from ..model.money import CENT, ZERO, plain
from ..model.orders import OrderType
from ..model.outcomes import SETUP_CAUSES
from ..model.ports import Saved
from ..model.records import Record, Valuation
from ..model.state import StateStore
from ..model.time import Clock, misdated
from .diary import DiaryWriter
from .failures import Failures
from .health import clock_is_behind
from .schedule import Schedules


class Roster:
    """Brings the stored traders in line with those that are configured."""

    def __init__(
        self,
        traders: Sequence[Trader],
        schedules: Schedules,
        failures: Failures,
        diary: DiaryWriter,
        journal: JournalWriter,
        state: StateStore,
        problems: Problems,
        clock: Clock,
    ) -> None:
        self._traders = traders
        self._schedules = schedules
        self._failures = failures
        self._diary = diary
        self._journal = journal
        self._state = state
        self._problems = problems
        self._clock = clock

    async def start(self, saved: Saved, stake: Decimal) -> None:
        """Restore, retire and enrol traders. Starting is recovering from a crash."""
        for trader in self._traders:
            self._restore(trader, saved)
        await self._retire(saved.valuation)
        await self._enrol(stake)
        await self.regroup()

    async def regroup(self) -> None:
        """Fit each trader's books to its strategy's sleeves, as soon as no order is in flight."""
        for trader in self._traders:
            shares, sleeves = trader.strategy.shares, trader.books.sleeves
            stranded = any(
                name not in shares and (b.cash or b.holdings) for name, b in sleeves.items()
            )
            unfunded = any(share and name not in sleeves for name, share in shares.items())
            if stranded or unfunded:
                async with self._journal.transaction() as transaction:
                    if not trader.parent_orders:
                        entry = regroup_entry(trader.books, shares, int(self._clock.now()))
                        await transaction.post((trader.books, entry))

    async def correct_dates(self) -> None:
        """Date from now each trader that joined while the clock was far ahead."""
        now = int(self._clock.now())
        records = [
            PROFILE.record(replace(profile, joined=now), owner)
            for owner, profile in self._state.every(PROFILE).items()
            if misdated(profile.joined, now) and not profile.retired
        ]
        if records and not clock_is_behind(self._problems):
            await self._journal.write(*records)

    def _restore(self, trader: Trader, saved: Saved) -> None:
        """Put a trader back where the journal left it."""
        schedule, failures = self._schedules[trader.id], self._failures[trader.id].by_sleeve
        working = {
            order.row_id: order for order in saved.orders if order.kind is not OrderType.STOP
        }
        for row in saved.rows:
            if row.trader != trader.id:
                continue
            self._diary.note(row)
            order = working.get(row.id)
            if (order or not row.outcome) and row.side and row.pair:
                trader.parent_orders.append(ParentOrder.interrupted(row, row.side, row.pair, order))
        profile = self._state.of(trader.id).get(PROFILE)
        for name, sleeve in schedule.sleeves.items():
            cadence = profile.cadences.get(name) if profile else None
            sleeve.resume(cadence, now := self._clock.now())
            # A start may follow a new key or model, and the user should see at once if it works.
            if (failure := failures.get(name)) and failure.cause in SETUP_CAUSES:
                sleeve.ask_again(failure, now)

    async def _enrol(self, stake: Decimal) -> None:
        """Fund the traders that are new, all with the same, and keep every profile up to date."""
        now, traders = int(self._clock.now()), self._traders
        brain = next((trader.books for trader in traders if not trader.is_arm), None)
        if brain and brain.sleeves:
            stake = sum((book.banked for book in brain.sleeves.values()), ZERO).quantize(CENT)
        entries = [
            (trader.books, top_up_entry(trader.books, stake, trader.strategy.shares, {}, now))
            for trader in traders
            if not trader.books.sleeves
        ]
        profiles = []
        for trader in traders:
            old, config = self._state.of(trader.id).get(PROFILE), trader.config
            cadences = {sleeve.name: str(sleeve.cadence) for sleeve in trader.strategy.sleeves}
            joined = old.joined if old else now
            profile = Profile(
                config.name, config.role, trader.decider.label, config.own_rules, joined, cadences
            )
            if profile != old:
                profiles.append(PROFILE.record(profile, trader.id))
        if entries or profiles:
            async with self._journal.transaction() as transaction:
                await transaction.post(*entries, also=profiles)

    async def _retire(self, last: Valuation | None) -> None:
        """Mark the traders that are no longer configured. Their history stays."""
        present = {trader.id for trader in self._traders}
        records: list[Record] = []
        for owner, profile in self._state.every(PROFILE).items():
            if owner not in present and not profile.retired:
                standing = last.standings.get(owner) if last else None
                retirement = Retirement(
                    int(self._clock.now()),
                    "removed",
                    plain(standing.equity) if standing else None,
                    standing.growth if standing else None,
                )
                records.append(PROFILE.record(replace(profile, retired=retirement), owner))
                records.append(self._diary.retirement_row(owner, next(iter(profile.cadences))))
        if records:
            await self._journal.write(*records)
