"""Writes what came of each turn into the diary."""

from collections.abc import Sequence

from ..accounting.journal import JournalWriter
from ..accounting.trader import Trader
from ..adapters.sqlite.diary import OBSERVED
from ..model.decisions import Decision, DecisionContext
from ..model.outcomes import PASSING_CAUSES, Cause, Outcome
from ..model.records import DiaryRow, Note, Record, Transcript
from .schedule import Skipped, SleeveSchedule, SlotRun, TimedSchedule

_SHARED_ROWS = (Cause.HALTED, Cause.STANDING_ASIDE)


class DiaryWriter:
    """Slots in a row that were missed, halted, sat out or failed without a call share one line."""

    def __init__(self, journal: JournalWriter) -> None:
        self._journal = journal
        self._started_at = journal.clock.now()

    def new_row(
        self,
        trader: Trader,
        schedule: SleeveSchedule,
        turn: SlotRun,
        decision: Decision,
        seen: DecisionContext | None,
    ) -> DiaryRow:
        """Start a row for a decision. `seen` is what its decider was shown."""
        time = seen.snapshot.time if seen else self._journal.clock.now()
        row = self._journal.new_row(trader.id, schedule.sleeve.name, time, turn.slot)
        row.tries, row.origin, row.detail = turn.tries, turn.origin, decision.detail
        if decision.attempts:
            row.decision, row.model = row.id, decision.decided_by
            if seen:
                row.missing = [name for name in seen.feeds if name not in seen.snapshot.readings]
                if None in seen.snapshot.books.values():
                    row.missing.append("order_book")
        return row

    async def without_trade(
        self,
        trader: Trader,
        schedule: SleeveSchedule,
        turn: SlotRun,
        decision: Decision,
        seen: DecisionContext | None,
    ) -> DiaryRow:
        """Store the row of a decision that has its outcome already."""
        row = self.new_row(trader, schedule, turn, decision, seen)
        row.outcome, row.cause, row.message = decision.outcome, decision.cause, decision.message
        row.reason, row.confidence = decision.reason, decision.confidence
        if decision.proposals:
            row.decision = row.id
        elif row.outcome is Outcome.FAILED:
            if row.cause in PASSING_CAUSES and isinstance(schedule, TimedSchedule):
                row.retry_at = schedule.retry_time(
                    turn, self._journal.clock.now(), decision.retry_after
                )
            elif schedule.is_standing_failure(row) and row.slot != schedule.last_slot:
                _continue_run(schedule, row)
        elif row.cause in _SHARED_ROWS:
            _continue_run(schedule, row)
        await self._journal.write(row, *evidence_of(trader, decision, row.id))
        self.announce(trader, row)
        return row

    async def missed(self, trader: Trader, schedule: SleeveSchedule, skipped: Skipped) -> DiaryRow:
        """Store one row for the slots that passed without being run."""
        row = self._journal.new_row(trader.id, schedule.sleeve.name, skipped.last, skipped.last)
        row.outcome, row.count, row.since = Outcome.MISSED, skipped.number, skipped.first
        if skipped.first < self._started_at:
            row.cause = Cause.NOT_RUNNING
        else:
            row.cause = Cause.STORAGE if skipped.first <= self._journal.recovered_at else Cause.LATE
        _continue_run(schedule, row)
        await self._journal.write(row)
        self.announce(trader, row)
        return row

    def announce(self, trader: Trader, row: DiaryRow) -> None:
        """Hand a stored row to its trader, and if it has an outcome to the listeners."""
        trader.note(row)
        if row.outcome:
            self._journal.events.emit(row)


def evidence_of(trader: Trader, decision: Decision, first_row: int) -> Sequence[Record]:
    """Return what is stored together with a decision's first row."""
    if not decision.attempts:
        return decision.records
    records = (Transcript(trader.id, decision.attempts, first_row), *decision.records)
    if trader.strategy.observe_only:
        return (*records, Note(OBSERVED, "", decision.attempts[0].time, first_row))
    return records


def _continue_run(schedule: SleeveSchedule, row: DiaryRow) -> None:
    """Let a row take the place of the one before, if both say the same of consecutive slots."""
    if not schedule.recent or row.slot is None:
        return
    last = schedule.recent[-1]
    same = (last.outcome, last.cause, last.experiment) == (row.outcome, row.cause, row.experiment)
    if same and last.slot and not (last.side or last.reason or last.decision or row.decision):
        row.id, row.since, row.count = last.id, last.since or last.slot, last.count + row.count
