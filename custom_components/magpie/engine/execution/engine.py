"""Sees a parent order through on any venue: clears its way, trades it, and finishes its row."""

import asyncio
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from decimal import Decimal
import logging

from ..accounting.journal import JournalWriter
from ..accounting.trader import ParentOrder, Trader, ending
from ..data.market import Market
from ..model.errors import JournalError, VenueError
from ..model.events import Problem
from ..model.market import Pair
from ..model.money import ONE, ZERO, round_down
from ..model.orders import OrderStyle, Side
from ..model.outcomes import Cause, Denial, Origin, Outcome
from ..model.records import DiaryRow
from ..risk.checks import check_sale, denied
from ..risk.engine import Halt
from ..trading.schedule import MAX_TRIES
from .algorithm import ExecutionAlgorithm
from .booking import with_overrun
from .exit_plans import Position
from .gateway import OrderGateway
from .stops import Stops

_LOGGER = logging.getLogger(__name__)


class ExecutionEngine:
    """Every trade but that of a resting stop goes through here."""

    def __init__(
        self,
        journal: JournalWriter,
        halt: Halt,
        gateway: OrderGateway,
        market: Market,
        stops: Stops,
    ) -> None:
        self._journal = journal
        self._halt = halt
        self._gateway = gateway
        self._market = market
        self._stops = stops
        self._algorithm = ExecutionAlgorithm(journal, halt, gateway, market, stops.plans)
        self._running = 0
        self.idle = asyncio.Event()
        self.idle.set()

    @property
    def closing(self) -> bool:
        """Whether the portfolio is winding down."""
        return self._gateway.closing

    @contextmanager
    def busy(self) -> Iterator[None]:
        """Mark work with a venue that winding down waits for."""
        self._running += 1
        self.idle.clear()
        try:
            yield
        finally:
            self._running -= 1
            if not self._running:
                self.idle.set()

    def guard_exits(self, trader: Trader, job: str) -> AbstractContextManager[None]:
        """Report an error in a trader's stops or exits, without stopping anybody else's."""
        problem = Problem("exits_failed", {"trader": trader.config.name}, arm=trader.is_arm)
        return self._journal.jobs.guard(f"{trader.id}/{job}", problem)

    async def run(self, trader: Trader, parent: ParentOrder) -> None:
        """Trade a parent order, or finish one that was interrupted. Hold the sleeve's trading lock.

        The parent order's row must be on disk. The parent order stays with the trader until that row has its
        last word, so one that is cut short is finished by the next call. Only a JournalError
        gets out.
        """
        resumed, parent.started, parent.running = parent.started, True, True
        try:
            with self.busy():
                denial = await self._attempt(trader, parent, resumed=resumed)
                await self._conclude(trader, parent, denial)
                # The watch that resumes a parent order sees to the stops, once its chores have run.
                if not resumed and self._stops.concern(trader):
                    await self._protect(trader, parent)
        finally:
            parent.running = False

    async def sell(
        self,
        trader: Trader,
        sleeve: str,
        pair: Pair,
        origin: Origin,
        reason: str,
        *,
        fraction: Decimal = ONE,
    ) -> DiaryRow:
        """Sell a fraction of a sleeve's holding at market, and return the row that tells of it.

        It takes the sleeve's trading lock. Of these sales the halt lets only a liquidation pass.
        """
        async with trader.trading[sleeve]:
            try:
                quote = await self._market.quote(pair)
            except VenueError as error:
                quote, risk_result = None, denied(Outcome.FAILED, Cause.NO_PRICES, str(error))
            if quote:
                listing = self._market.listings[pair]
                risk_result = check_sale(trader, sleeve, pair, fraction, quote.bid, listing)
            row = self._journal.new_row(trader.id, sleeve, self._journal.clock.now())
            row.origin, row.side, row.pair, row.reason = origin, Side.SELL, pair, reason
            row.price = quote.mid if quote else None
            row.asked, row.allowed = risk_result.asked, risk_result.allowed
            row.outcome, row.cause, row.message = (
                risk_result.outcome,
                risk_result.cause,
                risk_result.message,
            )
            await self._journal.write(row)
            trader.note(row)
            if row.outcome:
                self._journal.events.emit(row)
            else:
                parent = ParentOrder(
                    row, Side.SELL, pair, OrderStyle.MARKET, volume=risk_result.volume
                )
                trader.parent_orders.append(parent)
                await self.run(trader, parent)
        return row

    async def _attempt(
        self, trader: Trader, parent: ParentOrder, *, resumed: bool
    ) -> Denial | None:
        try:
            if not resumed:
                return await self._make_way(trader, parent) or await self._algorithm.trade(
                    trader, parent
                )
            if parent.order:
                await self._algorithm.settle(trader, parent, parent.order)
        except JournalError:
            raise
        except Exception as error:
            if parent.row.origin is Origin.DECISION:
                # Its row fails the slot, which is a problem already.
                _LOGGER.exception("An order for %s broke", parent.pair)
            else:
                problem = Problem("internal_error", arm=trader.is_arm)
                self._journal.jobs.failed(f"{trader.id}/{parent.row.origin}", error, problem)
            return Cause.INTERNAL_ERROR, type(error).__name__
        return Cause.INTERRUPTED, ""

    async def _protect(self, trader: Trader, parent: ParentOrder) -> None:
        # One whose order is unknown stays, and from here on its position lacks a stop.
        parent.running = False
        with self.guard_exits(trader, "Stops.protect"):
            await self._stops.protect(trader, parent.pair)

    async def _make_way(self, trader: Trader, parent: ParentOrder) -> Denial | None:
        """Get the account's clearance, and for a sale cancel the stop that holds the coins."""
        if self._gateway.closing:
            return Cause.INTERRUPTED, ""
        if self._halt.on and (self._halt.locked or parent.row.origin is not Origin.LIQUIDATION):
            return Cause.HALTED, ""
        if trader.clearance and (denial := await trader.clearance(parent, parent.pair)):
            return denial
        if parent.side is Side.BUY:
            return None
        if not await self._stops.lift(trader, Position(parent.row.sleeve, parent.pair)):
            return Cause.STOP_NOT_CANCELLED, "The coins are held by a stop that may still rest."
        # A stop that fired, or a correction, may have taken coins since they were reserved.
        if (missing := -trader.free_volume(parent.row.sleeve, parent.pair)) > 0:
            lot = self._market.listings[parent.pair].lot
            parent.volume = round_down(max(ZERO, parent.volume - missing), lot)
        return None if parent.volume else (Cause.NOTHING_TO_SELL, "The coins have just been sold.")

    async def _conclude(self, trader: Trader, parent: ParentOrder, denial: Denial | None) -> None:
        row, order = parent.row, parent.order
        before = row.outcome, row.cause
        outcome, cause, message = ending(parent, denial)
        # A full fill keeps the name of the limit that cut its size.
        if cause or row.cause is Cause.ORDER_UNKNOWN:
            row.cause, row.message = cause, message
        row.outcome, row.message = outcome, with_overrun(row)
        settled = order is None or order is parent.booked
        if self.closing and settled and _cut_short(row):
            # Magpie itself gave the order up, so it owes the slot another try when it is back.
            row.retry_at = int(self._journal.clock.now())
        if settled or before != (row.outcome, row.cause):
            await self._journal.write(row)
            if settled:
                trader.parent_orders.remove(parent)
            trader.note(row)
            self._journal.events.emit(row)
        unknown = (
            Problem(
                "order_unknown",
                {"sleeve": t.row.sleeve, "pair": t.pair},
                str(t.row.id),
                arm=trader.is_arm,
            )
            for t in trader.parent_orders
            if t.row.cause is Cause.ORDER_UNKNOWN
        )
        self._journal.problems.report(f"orders/{trader.id}", *unknown)


def _cut_short(row: DiaryRow) -> bool:
    """Say whether a slot's trade was stopped before anything filled, with a try to spare."""
    again = row.origin is Origin.DECISION and row.slot is not None and row.tries < MAX_TRIES
    return again and row.cause is Cause.INTERRUPTED and row.fill is None
