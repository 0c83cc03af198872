"""Writes what came of each turn into the diary."""

from collections.abc import Sequence

from ...core.decisions import Decision, Situation
from ...core.outcomes import PASSING_CAUSES, Cause, Outcome
from ...core.records import Note, Record, Row, Transcript
from ...store.watching import OBSERVED
from ..state.desk import Desk, Skipped, TimedDesk, Turn
from ..state.keeper import Keeper
from ..state.trader import Trader

_SHARED_ROWS = (Cause.HALTED, Cause.STANDING_ASIDE)


class Diarist:
    """Slots in a row that were missed, halted, sat out or failed without a call share one line."""

    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper
        self._started_at = keeper.clock.now()

    def new_row(
        self, trader: Trader, desk: Desk, turn: Turn, decision: Decision, seen: Situation | None
    ) -> Row:
        """Start a row for a decision. `seen` is what its decider was shown."""
        time = seen.snapshot.time if seen else self._keeper.clock.now()
        row = self._keeper.new_row(trader.id, desk.sleeve.name, time, turn.slot)
        row.tries, row.origin, row.detail = turn.tries, turn.origin, decision.detail
        if decision.attempts:
            row.decision, row.model = row.id, decision.decided_by
            if seen:
                row.missing = [name for name in seen.feeds if name not in seen.snapshot.readings]
                if None in seen.snapshot.books.values():
                    row.missing.append("order_book")
        return row

    async def without_trade(
        self, trader: Trader, desk: Desk, turn: Turn, decision: Decision, seen: Situation | None
    ) -> Row:
        """Store the row of a decision that has its outcome already."""
        row = self.new_row(trader, desk, turn, decision, seen)
        row.outcome, row.cause, row.message = decision.outcome, decision.cause, decision.message
        row.reason, row.confidence = decision.reason, decision.confidence
        if decision.proposals:
            row.decision = row.id
        elif row.outcome is Outcome.FAILED:
            if row.cause in PASSING_CAUSES and isinstance(desk, TimedDesk):
                row.retry_at = desk.retry_time(turn, self._keeper.clock.now(), decision.retry_after)
            elif desk.is_standing_failure(row) and row.slot != desk.last_slot:
                _continue_run(desk, row)
        elif row.cause in _SHARED_ROWS:
            _continue_run(desk, row)
        await self._keeper.write(row, *evidence_of(trader, decision, row.id))
        self.announce(trader, row)
        return row

    async def missed(self, trader: Trader, desk: Desk, skipped: Skipped) -> Row:
        """Store one row for the slots that passed without being run."""
        row = self._keeper.new_row(trader.id, desk.sleeve.name, skipped.last, skipped.last)
        row.outcome, row.count, row.since = Outcome.MISSED, skipped.number, skipped.first
        if skipped.first < self._started_at:
            row.cause = Cause.NOT_RUNNING
        else:
            row.cause = Cause.STORAGE if skipped.first <= self._keeper.recovered_at else Cause.LATE
        _continue_run(desk, row)
        await self._keeper.write(row)
        self.announce(trader, row)
        return row

    def announce(self, trader: Trader, row: Row) -> None:
        """Hand a stored row to its trader, and if it has an outcome to the listeners."""
        trader.note(row)
        if row.outcome:
            self._keeper.events.emit(row)


def evidence_of(trader: Trader, decision: Decision, first_row: int) -> Sequence[Record]:
    """Return what is stored together with a decision's first row."""
    if not decision.attempts:
        return decision.records
    records = (Transcript(trader.id, decision.attempts, first_row), *decision.records)
    if trader.strategy.observe_only:
        return (*records, Note(OBSERVED, "", decision.attempts[0].time, first_row))
    return records


def _continue_run(desk: Desk, row: Row) -> None:
    """Let a row take the place of the one before, if both say the same of consecutive slots."""
    if not desk.recent or row.slot is None:
        return
    last = desk.recent[-1]
    same = (last.outcome, last.cause, last.experiment) == (row.outcome, row.cause, row.experiment)
    if same and last.slot and not (last.side or last.reason or last.decision or row.decision):
        row.id, row.since, row.count = last.id, last.since or last.slot, last.count + row.count
