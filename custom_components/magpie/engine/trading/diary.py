"""Builds every row of the diary, from decisions and from order events."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import count
from typing import Any

from ..accounting.journal import JournalWriter
from ..accounting.round_trips import PROFIT, sale_profit
from ..accounting.trader import ParentOrder, Trader
from ..adapters.sqlite.diary import OBSERVED
from ..execution.events import (
    REPLAYED,
    ExecutionEnded,
    OrderEvent,
    OrderReplayed,
    OrderSettled,
    SaleChecked,
    StopFired,
    stop_reason,
)
from ..model.decisions import Decision, DecisionContext, Proposal
from ..model.events import EventBus
from ..model.money import ZERO, plain, round_down
from ..model.orders import Fill, Order, OrderStatus, OrderType, Side
from ..model.outcomes import PASSING_CAUSES, Cause, Denial, Origin, Outcome
from ..model.records import DiaryRow, Note, Record, Transcript
from ..model.state import EXPERIMENT, Memory
from ..model.time import Clock
from ..risk.checks import RiskResult
from .failures import Failures
from .schedule import SLOT_RETRY, Schedules, Skipped, SleeveSchedule, SlotRun

_SHARED_ROWS = (Cause.HALTED, Cause.PAUSED, Cause.STANDING_ASIDE)
# The outcome when no order was placed. Once one was, these all leave it unfilled.
_NOT_FAILURES = {
    Cause.HALTED: Outcome.BLOCKED,
    Cause.PAUSED: Outcome.BLOCKED,
    Cause.PRICE_MOVED: Outcome.BLOCKED,
    Cause.UNRECONCILED: Outcome.BLOCKED,
    Cause.BELOW_MINIMUM: Outcome.REJECTED,
    Cause.NOTHING_TO_SELL: Outcome.REJECTED,
    Cause.INTERRUPTED: Outcome.FAILED,
    Cause.NOT_REACHED: Outcome.UNFILLED,
}


class DiaryWriter:
    """Slots in a row that were missed, halted, sat out or failed without a call share one line."""

    def __init__(
        self,
        journal: JournalWriter,
        memory: Memory,
        events: EventBus,
        schedules: Schedules,
        failures: Failures,
        clock: Clock,
        last_row_id: int,
    ) -> None:
        """Take the portfolio's memory, which names the running experiment."""
        self._journal = journal
        self._memory = memory
        self._events = events
        self._schedules = schedules
        self._failures = failures
        self._clock = clock
        self._ids = count(last_row_id + 1)
        self._started_at = clock.now()

    async def write_decision(
        self,
        trader: Trader,
        schedule: SleeveSchedule,
        run: SlotRun,
        decision: Decision,
        seen: DecisionContext | None,
    ) -> DiaryRow:
        """Store the row of a decision that has its outcome already. `seen` is what it was shown."""
        row_id, retry_at = next(self._ids), None
        if (
            decision.outcome is Outcome.FAILED
            and decision.cause in PASSING_CAUSES
            and not decision.proposals
        ):
            retry_at = schedule.retry_time(run, self._clock.now(), decision.retry_after)
        row = DiaryRow(
            row_id,
            seen.snapshot.time if seen else int(self._clock.now()),
            trader.id,
            schedule.sleeve.name,
            run.slot,
            decision.outcome,
            decision.cause,
            decision.message,
            run.origin,
            decision=row_id if decision.attempts or decision.proposals else None,
            model=decision.decided_by,
            confidence=decision.confidence,
            reason=decision.reason,
            tries=run.tries,
            retry_at=retry_at,
            missing=_missing(decision, seen),
            experiment=self._memory.get(EXPERIMENT),
            detail=decision.detail,
        )
        standing = schedule.is_standing_failure(row) and row.slot != schedule.last_slot
        if (standing or row.cause in _SHARED_ROWS) and not decision.proposals:
            row = _continued(schedule, row)
        await self._journal.write(row, *evidence_of(trader, decision, row.id))
        self.announce(row)
        return row

    async def write_missed(
        self, trader: Trader, schedule: SleeveSchedule, skipped: Skipped
    ) -> DiaryRow:
        """Store one row for the slots that passed without being run."""
        if skipped.first < self._started_at:
            cause = Cause.NOT_RUNNING
        else:
            cause = Cause.STORAGE if skipped.first <= self._journal.recovered_at else Cause.LATE
        row = self._new(trader.id, schedule.sleeve.name, skipped.last)._replace(
            slot=skipped.last,
            outcome=Outcome.MISSED,
            cause=cause,
            count=skipped.number,
            since=skipped.first,
        )
        await self._journal.write(row := _continued(schedule, row))
        self.announce(row)
        return row

    async def write_repeats(self, row: DiaryRow, skipped: Skipped, time: int) -> None:
        """Store one row for later slots, up to `time`, that end just as the slot of `row` did."""
        row = row._replace(
            id=next(self._ids),
            time=time,
            slot=skipped.last,
            since=skipped.first,
            count=skipped.number,
            decision=None,
            # A proposal's reason and price are those of its own candle.
            reason="" if row.pair else row.reason,
            price=None,
        )
        await self._journal.write(row)
        self.announce(row)

    async def write_switch(self, trader: str, cause: Cause | None, message: str) -> None:
        """Store who turned the halt or the pause on, which is then the `cause`, or off."""
        row = self._new(trader, "", self._clock.now())._replace(
            outcome=Outcome.SWITCHED, cause=cause, message=message, origin=Origin.MANUAL
        )
        await self._journal.write(row)
        self.announce(row)

    def proposal_row(
        self,
        run: SlotRun,
        decision: Decision,
        seen: DecisionContext,
        proposal: Proposal,
        first: int | None,
    ) -> DiaryRow:
        """Return a proposal's unchecked row. `first` is an earlier row of the same decision."""
        row_id, quote = next(self._ids), seen.snapshot.quotes.get(proposal.pair)
        # A decision with an outcome has its message in a row of its own.
        remark = "" if decision.outcome else decision.message
        return DiaryRow(
            row_id,
            seen.snapshot.time,
            seen.trader,
            seen.sleeve.name,
            run.slot,
            message=remark,
            origin=run.origin,
            decision=first or row_id,
            model=decision.decided_by,
            side=proposal.side,
            pair=proposal.pair,
            confidence=proposal.confidence,
            reason=proposal.reason,
            price=quote.mid if quote else None,
            tries=run.tries,
            missing=_missing(decision, seen),
            experiment=self._memory.get(EXPERIMENT),
            detail=proposal.detail or decision.detail,
        )

    def retirement_row(self, trader: str, sleeve: str) -> DiaryRow:
        """Return a removed trader's last row, so that a hold is not its last word."""
        return self._new(trader, sleeve, self._clock.now())._replace(
            outcome=Outcome.BLOCKED, cause=Cause.RETIRED, message="It was removed from the race."
        )

    def row_for(self, event: OrderEvent) -> DiaryRow:
        """Return the row as it reads after an order event. It stores nothing."""
        match event:
            case OrderSettled():
                return _settled(*event)
            case ExecutionEnded():
                return self._ended(*event)
            case SaleChecked(trader, sleeve, pair, origin, reason, price, result):
                return self._new(trader, sleeve, self._clock.now())._replace(
                    outcome=result.outcome,
                    cause=result.cause,
                    message=result.message,
                    origin=origin,
                    side=Side.SELL,
                    pair=pair,
                    reason=reason,
                    price=price,
                    asked=result.asked,
                    allowed=result.allowed,
                )
            case StopFired(order):
                worth = round_down(order.volume * order.price)
                return self._traded(order, order.closed_at or self._clock.now())._replace(
                    reason=stop_reason(order.price), price=order.price, asked=worth, allowed=worth
                )
            case OrderReplayed(order, time, slot):
                return self._traded(order, time)._replace(
                    slot=slot, message=REPLAYED, fill=order.fill
                )

    def note(self, row: DiaryRow) -> None:
        """Take in a row that has been stored, without telling anyone."""
        self._schedules[row.trader].note(row)
        self._failures[row.trader].note(row)

    def announce(self, row: DiaryRow) -> None:
        """Take in a row that has been stored, and emit it if it has an outcome."""
        self.note(row)
        if row.outcome:
            self._events.emit(row)

    def _new(self, trader: str, sleeve: str, time: float) -> DiaryRow:
        return DiaryRow(
            next(self._ids), int(time), trader, sleeve, experiment=self._memory.get(EXPERIMENT)
        )

    def _traded(self, order: Order, time: float) -> DiaryRow:
        return self._new(order.trader, order.sleeve, time)._replace(
            outcome=Outcome.TRADED, origin=order.origin, side=order.side, pair=order.pair
        )

    def _ended(self, parent: ParentOrder, denial: Denial | None, given_up: bool) -> DiaryRow:
        row = parent.row
        outcome, cause, message = _ending(parent, denial)
        # A full fill keeps the name of the limit that cut its size.
        if not cause and row.cause is not Cause.ORDER_UNKNOWN:
            cause, message = row.cause, row.message
        row = row._replace(outcome=outcome, cause=cause, message=_with_overrun(message, row.detail))
        if given_up and parent.settled and _cut_short(row):
            # Magpie itself gave the order up, so it owes the slot another try when it is back.
            return row._replace(retry_at=int(self._clock.now()))
        return row


def checked(row: DiaryRow, result: RiskResult) -> DiaryRow:
    """Return a proposal's row with what the risk checks said of it."""
    return row._replace(
        outcome=result.outcome,
        cause=result.cause,
        message=f"{result.message} {row.message}".strip(),
        asked=result.asked,
        allowed=result.allowed,
        detail={**(row.detail or {}), **result.detail} if result.detail else row.detail,
    )


def evidence_of(trader: Trader, decision: Decision, first_row: int) -> Sequence[Record]:
    """Return what is stored together with a decision's first row."""
    if not decision.attempts:
        return decision.records
    records = (Transcript(trader.id, decision.attempts, first_row), *decision.records)
    if trader.strategy.observe_only:
        return (*records, Note(OBSERVED, "", decision.attempts[0].time, first_row))
    return records


def _missing(decision: Decision, seen: DecisionContext | None) -> Sequence[str]:
    """Return the feeds that a model should have been shown, and was not."""
    if not (decision.attempts and seen):
        return ()
    missing = [name for name in seen.feeds if name not in seen.snapshot.readings]
    return [*missing, "order_book"] if None in seen.snapshot.books.values() else missing


def _continued(schedule: SleeveSchedule, row: DiaryRow) -> DiaryRow:
    """Let a row take the place of the one before, if both say the same of consecutive slots."""
    if not schedule.recent or row.slot is None:
        return row
    last = schedule.recent[-1]
    same = (last.outcome, last.cause, last.experiment) == (row.outcome, row.cause, row.experiment)
    if same and last.slot and not (last.side or last.reason or last.decision or row.decision):
        return row._replace(id=last.id, since=last.since or last.slot, count=last.count + row.count)
    return row


def _settled(row: DiaryRow, fill: Fill, overrun: str, profit: Decimal | None) -> DiaryRow:
    # A row that said the order was unknown has no outcome again, so that a crash before its last
    # word leaves it to be finished.
    outcome = None if row.cause is Cause.ORDER_UNKNOWN else row.outcome
    if not fill.volume:
        return row._replace(outcome=None)
    detail = {**(row.detail or {}), "overrun": overrun} if overrun else row.detail
    if profit is not None:
        detail = {**(detail or {}), PROFIT: plain(profit + (sale_profit(row) or ZERO))}
    return row._replace(
        outcome=outcome,
        message=_with_overrun(row.message, detail),
        fill=row.fill.plus(fill) if row.fill else fill,
        detail=detail,
    )


def _with_overrun(message: str, detail: Mapping[str, Any] | None) -> str:
    """Return a message, with what there is to say about a fill that did not fit."""
    remark = detail.get("overrun", "") if detail else ""
    return message if remark in message else f"{message} {remark}".strip()


def _ending(parent: ParentOrder, denial: Denial | None) -> tuple[Outcome, Cause | None, str]:
    """Say what came of a parent order, from its fills, its last order and what stood in the way."""
    order, traded = parent.order, parent.row.fill is not None
    if order and order is not parent.booked:
        return Outcome.TRADED if traded else Outcome.FAILED, Cause.ORDER_UNKNOWN, order.remark
    if order and order.cause:
        denial = order.cause, order.remark
    cause, message = denial or (Cause.NOT_REACHED, order.remark if order else "")
    if traded:
        quiet = (order and _filled_in_full(order)) or cause is Cause.BELOW_MINIMUM
        return (Outcome.TRADED, None, "") if quiet else (Outcome.TRADED, cause, message)
    if cause not in _NOT_FAILURES:
        return Outcome.FAILED, cause, message
    placed = order and (order.status is OrderStatus.CLOSED or order.venue_id)
    return Outcome.UNFILLED if placed else _NOT_FAILURES[cause], cause, message


def _filled_in_full(order: Order) -> bool:
    # A market buy's volume is an estimate, so only the venue's remark shows that it was cut.
    if order.kind is OrderType.MARKET and order.side is Side.BUY:
        return bool(order.fill.volume) and not order.remark
    return order.fill.volume >= order.volume


def _cut_short(row: DiaryRow) -> bool:
    """Say whether a slot's trade was stopped before anything filled, with a try to spare."""
    again = (
        row.origin is Origin.DECISION
        and row.slot is not None
        and SLOT_RETRY.allows_retry(row.tries)
    )
    return again and row.cause is Cause.INTERRUPTED and row.fill is None
