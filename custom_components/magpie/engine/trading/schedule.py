"""When each sleeve is due. A slot counts as run once a row for it is on disk."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import tzinfo
from math import inf
from typing import NamedTuple

from ..accounting.books import Books
from ..accounting.trader import Trader
from ..adapters.sqlite.reads import RECENT_ROWS
from ..model.decisions import Sleeve
from ..model.outcomes import SETUP_CAUSES, Cause, Origin, Outcome
from ..model.records import DiaryRow
from ..model.retry import RetryPolicy
from ..model.time import MINUTE, Cadence, Timetable

SLOT_RETRY = RetryPolicy((10 * MINUTE,), max_tries=4)
# How often a brisk sleeve asks again after a failure that only the user can end.
RECHECK_EVERY = 15 * MINUTE
# A purchase that ends with one of these, filled in part or not at all, can be made up later.
_CUT_SHORT = frozenset(
    {
        Cause.HALTED,
        Cause.PAUSED,
        Cause.PRICE_MOVED,
        Cause.ORDER_PENDING,
        Cause.INTERRUPTED,
        Cause.NOT_REACHED,
    }
)


class Skipped(NamedTuple):
    """Slots that passed without being run."""

    first: int
    last: int
    number: int


@dataclass(slots=True)
class SlotRun:
    """One attempt at deciding. A forced run has no slot."""

    slot: int | None
    tries: int = 1
    skipped: Skipped | None = None
    origin: Origin = Origin.DECISION


class SleeveSchedule(ABC):
    """A sleeve's place in time, and its latest rows."""

    def __init__(self, sleeve: Sleeve) -> None:
        self.sleeve = sleeve
        self.recent: deque[DiaryRow] = deque(maxlen=RECENT_ROWS)
        self.run: SlotRun | None = None
        self.asking = False
        self.last_slot: int | None = None
        self.next_slot: float = inf
        self.retry: tuple[float, SlotRun] | None = None

    @property
    def next_run(self) -> float:
        """When its next slot or retry comes."""
        return min(self.next_slot, self.retry[0]) if self.retry else self.next_slot

    @abstractmethod
    def due(self, now: float, *, force: bool, halted: bool) -> SlotRun | None:
        """Return the run to take now, if any."""

    def is_standing_failure(self, row: DiaryRow) -> bool:
        """Say whether a brisk sleeve's row holds only a failure that each slot would repeat."""
        if row.cause not in SETUP_CAUSES or row.reason or row.detail:
            return False
        return bool(self.sleeve.cadence and self.sleeve.cadence.brisk)

    def standing_failure(self, slot: float | None) -> DiaryRow | None:
        """Return the failure that a slot repeats without asking the venue or the model, if any."""
        if not (slot and self.recent) or self.retry:
            return None
        last = self.recent[-1]
        if not (self.is_standing_failure(last) and last.slot):
            return None
        return last if last.slot // RECHECK_EVERY == slot // RECHECK_EVERY else None

    def begin(self, run: SlotRun) -> None:
        """Mark the sleeve as deciding."""
        self.run = run

    def ask(self) -> None:
        """Mark the run as having its prices, so that its decider is asked."""
        self.asking = True

    def end(self) -> None:
        """Mark the sleeve as free to decide again."""
        self.run, self.asking = None, False

    @abstractmethod
    def note(self, row: DiaryRow) -> None:
        """Take in a row that has been stored, for the first time or again."""

    def _keep(self, row: DiaryRow) -> bool:
        """Put a row among the recent ones, and say whether it is the latest."""
        recent, latest = self.recent, self.recent[-1].id if self.recent else 0
        if row.id > latest:
            recent.append(row)
        elif row.id == latest:
            recent[-1] = row
        else:
            for place in [place for place, kept in enumerate(recent) if kept.id == row.id]:
                recent[place] = row
        return row.id >= latest

    def retry_time(self, run: SlotRun, now: float, wait: float | None) -> int | None:
        """Return when to try a failed run again, if a row should promise that."""
        return None

    def ask_again(self, failure: DiaryRow, now: float) -> None:
        """Make a failed run due at once, if the sleeve keeps to a cadence."""
        return

    def resume(self, cadence: str | None, now: float) -> None:
        """Adjust to a start, given the cadence that was in force before it."""
        return

    def start_over(self, now: float) -> None:
        """Make the latest slot the next to run, whatever came before."""
        return


class TimedSchedule(SleeveSchedule):
    """A sleeve that is due on a cadence."""

    def __init__(self, sleeve: Sleeve, cadence: Cadence, zone: tzinfo, now: float) -> None:
        super().__init__(sleeve)
        self._timetable = Timetable(cadence, zone)
        self.next_slot = self._timetable.latest(now)

    def due(self, now: float, *, force: bool, halted: bool) -> SlotRun | None:
        """Return the latest slot that has not run, a retry, or else a forced run."""
        if now >= self.next_slot:
            first = int(self.next_slot)
            if now == first or now < self._timetable.after(first):
                return SlotRun(first)
            slot = self._timetable.latest(now)
            last = self._timetable.latest(slot - 1)
            return SlotRun(slot, skipped=Skipped(first, last, self._timetable.count(first, last)))
        if self.retry and now >= self.retry[0]:
            return self.retry[1]
        return SlotRun(None) if force else None

    def note(self, row: DiaryRow) -> None:
        """Move past the row's slot, and keep the retry that it promises."""
        if not self._keep(row) or row.origin is not Origin.DECISION:
            return
        if row.slot is not None:
            if row.slot != self.last_slot:
                self.last_slot, self.next_slot = row.slot, self._timetable.after(row.slot)
            if row.retry_at:
                self.retry = row.retry_at, SlotRun(row.slot, row.tries + 1)
            elif self.retry and self.retry[1] != SlotRun(row.slot, row.tries + 1):
                # Unless another row of the same decision promised it.
                self.retry = None
        elif row.tries > 1 or row.outcome not in (Outcome.FAILED, Outcome.BLOCKED):
            # It was the retry, or a forced run whose answer makes one needless.
            self.retry = None

    def retry_time(self, run: SlotRun, now: float, wait: float | None) -> int | None:
        """Return when to try a failed run again: never a fifth time, nor past the next slot."""
        if run.slot is None or not SLOT_RETRY.allows_retry(run.tries):
            return None
        moment = now + max(SLOT_RETRY.pause(run.tries), wait or 0)
        return int(moment) if moment < self._timetable.after(run.slot) else None

    def resume(self, cadence: str | None, now: float) -> None:
        """Forget the slots of a cadence that was not in force yet: they were not missed."""
        if cadence != str(self.sleeve.cadence) and self.next_slot <= now:
            self.start_over(now)

    def ask_again(self, failure: DiaryRow, now: float) -> None:
        """Make a failed run due at once, unless it has a retry coming."""
        # Going back to an older slot would make those after it due again.
        slot = failure.slot if failure.slot == self.last_slot else None
        self.retry = self.retry or (now, SlotRun(slot, failure.tries + 1))

    def start_over(self, now: float) -> None:
        """Make the latest slot the next to run, whatever came before."""
        self.last_slot = self.retry = None
        self.next_slot = self._timetable.latest(now)


class FundedSchedule(SleeveSchedule):
    """A sleeve that is due once after each top-up, and stays due until it has been able to act."""

    def __init__(self, sleeve: Sleeve, books: Books) -> None:
        super().__init__(sleeve)
        self._books = books
        self._spent = 0
        self._not_before = 0

    def due(self, now: float, *, force: bool, halted: bool) -> SlotRun | None:
        """Return a run while there is new cash."""
        if self._books.funded_at > self._spent and not halted and now >= self._not_before:
            return SlotRun(self._books.funded_at)
        return None

    def note(self, row: DiaryRow) -> None:
        """Count the funding as spent, unless the row says that it could not be."""
        self._keep(row)
        if row.slot is None or row.outcome is None:
            return
        if row.outcome in (Outcome.FAILED, Outcome.UNFILLED) or row.cause in _CUT_SHORT:
            self._spent = 0
            self._not_before = row.time + SLOT_RETRY.pause(1)
        elif row.time >= self._not_before:
            self._spent = row.slot


class TraderSchedule:
    """The schedule of each of a trader's sleeves."""

    def __init__(self, trader: Trader, zone: tzinfo, now: float) -> None:
        self.zone = zone
        self.sleeves: dict[str, SleeveSchedule] = {
            sleeve.name: TimedSchedule(sleeve, sleeve.cadence, zone, now)
            if sleeve.cadence
            else FundedSchedule(sleeve, trader.books)
            for sleeve in trader.strategy.sleeves
        }

    def note(self, row: DiaryRow) -> None:
        """Take in a row that has been stored."""
        if schedule := self.sleeves.get(row.sleeve):
            schedule.note(row)


# By trader id.
type Schedules = Mapping[str, TraderSchedule]
