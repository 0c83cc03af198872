"""Executes parent orders on any venue: clears their way, trades them, and ends their rows."""

import asyncio
from contextlib import AbstractContextManager
from decimal import Decimal
import logging

from ..accounting.journal import JournalWriter
from ..accounting.trader import ParentOrder, Trader
from ..data.market import Market
from ..model.errors import JournalError, VenueError
from ..model.events import Problem, Problems
from ..model.jobs import JobMonitor
from ..model.market import Pair
from ..model.money import ONE, round_down
from ..model.orders import OrderStyle, Side
from ..model.outcomes import Cause, Denial, Origin, Outcome
from ..model.records import DiaryRow
from ..risk.checks import check_sale, denied
from ..risk.engine import RiskEngine
from .algorithm import ExecutionAlgorithm
from .events import ExecutionEnded, OrderDiary, SaleChecked
from .exit_plans import Position
from .gateway import Guard, OrderGateway
from .stops import StopManager

_LOGGER = logging.getLogger(__name__)


class Activity:
    """A context that several tasks may be in at once."""

    def __init__(self) -> None:
        self._running = 0
        self._idle = asyncio.Event()

    def __enter__(self) -> None:
        self._running += 1

    def __exit__(self, *_: object) -> None:
        self._running -= 1
        if not self._running:
            self._idle.set()

    async def wait_until_idle(self) -> None:
        """Wait until no task is in it."""
        if self._running:
            self._idle.clear()
            await self._idle.wait()


class ExecutionEngine:
    """Every trade but that of a resting stop goes through here."""

    def __init__(
        self,
        algorithm: ExecutionAlgorithm,
        stops: StopManager,
        gateway: OrderGateway,
        risk: RiskEngine,
        diary: OrderDiary,
        journal: JournalWriter,
        problems: Problems,
        jobs: JobMonitor,
        market: Market,
    ) -> None:
        self._algorithm = algorithm
        self._stops = stops
        self._gateway = gateway
        self._risk = risk
        self._diary = diary
        self._journal = journal
        self._problems = problems
        self._jobs = jobs
        self._market = market
        # Work with a venue, which winding down waits for.
        self.busy = Activity()

    def guard_exits(self, trader: Trader, job: str) -> AbstractContextManager[None]:
        """Report an error in a trader's stops or exits, without stopping anybody else's."""
        problem = Problem("exits_failed", {"trader": trader.config.name}, arm=trader.is_arm)
        return self._jobs.guard(f"{trader.id}/{job}", problem)

    def account_guard(self, trader: Trader) -> Guard:
        """Return what will clear a trader's orders with the venue's account."""
        return self._gateway.guard_of(trader.id)

    async def execute(self, trader: Trader, parent: ParentOrder) -> None:
        """Trade a parent order, or finish one that was interrupted. Hold the sleeve's trading lock.

        Its row must be on disk. It stays with the trader until that row has its
        last word, so one that is cut short is finished by the next call. Only a JournalError
        gets out.
        """
        resumed = parent.started
        parent.start()
        try:
            with self.busy:
                denial = await self._attempt(trader, parent, resumed=resumed)
                await self._conclude(trader, parent, denial)
                # The watch that resumes one places the stops, once it has read the account.
                if not resumed and self._stops.applies_to(trader):
                    await self._protect(trader, parent)
        finally:
            parent.stop()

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
                quote = await self._market.quote(pair, origin)
            except VenueError as error:
                quote, result = None, denied(Outcome.FAILED, Cause.NO_PRICES, str(error))
            if quote:
                listing = self._market.listings[pair]
                result = check_sale(trader, sleeve, pair, fraction, quote.bid, listing)
            price = quote.mid if quote else None
            row = self._diary.row_for(
                SaleChecked(trader.id, sleeve, pair, origin, reason, price, result)
            )
            await self._journal.write(row)
            self._diary.announce(row)
            if row.outcome:
                return row
            parent = ParentOrder(row, Side.SELL, pair, OrderStyle.MARKET, volume=result.volume)
            trader.parent_orders.append(parent)
            await self.execute(trader, parent)
            return parent.row

    async def recover(self, *traders: Trader) -> None:
        """Settle the orders that a crash or a silent venue left open."""
        for trader in traders:
            for parent in list(trader.parent_orders):
                if parent.started and not parent.running:
                    async with trader.trading[parent.sleeve]:
                        if parent in trader.parent_orders:
                            await self.execute(trader, parent)

    async def _attempt(
        self, trader: Trader, parent: ParentOrder, *, resumed: bool
    ) -> Denial | None:
        try:
            if not resumed:
                return await self._clear_the_way(trader, parent) or await self._algorithm.trade(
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
                self._jobs.failed(f"{trader.id}/{parent.row.origin}", error, problem)
            return Cause.INTERNAL_ERROR, type(error).__name__
        return Cause.INTERRUPTED, ""

    async def _protect(self, trader: Trader, parent: ParentOrder) -> None:
        # One whose order is unknown stays, and from here on its position lacks a stop.
        parent.stop()
        with self.guard_exits(trader, "StopManager.protect"):
            # The account was read for the buy, and its stop should not wait for a second reading.
            bought = parent.side is Side.BUY and parent.row.fill is not None
            await self._stops.protect(trader, parent.pair, account_read=bought)

    async def _clear_the_way(self, trader: Trader, parent: ParentOrder) -> Denial | None:
        """Ask the risk engine and the guard, and for a sale cancel the stop on the coins."""
        if denial := self._risk.denial(parent.side, parent.row.origin):
            return denial
        if denial := await self._gateway.denial(trader.id, parent, parent.pair):
            return denial
        if parent.side is Side.BUY:
            return None
        if not await self._stops.cancel_for_sale(trader, Position(parent.sleeve, parent.pair)):
            return Cause.STOP_NOT_CANCELLED, "The coins are held by a stop that may still rest."
        # A stop that fired, or a correction, may have taken coins since they were reserved.
        if (missing := -trader.free_volume(parent.sleeve, parent.pair)) > 0:
            lot = self._market.listings[parent.pair].lot
            parent.reduce(volume=parent.volume - round_down(parent.volume - missing, lot))
        return None if parent.volume else (Cause.NOTHING_TO_SELL, "The coins have just been sold.")

    async def _conclude(self, trader: Trader, parent: ParentOrder, denial: Denial | None) -> None:
        row = self._diary.row_for(ExecutionEnded(parent, denial, self._risk.closing))
        if parent.settled or (row.outcome, row.cause) != (parent.row.outcome, parent.row.cause):
            await self._journal.write(row)
            parent.stored(row)
            if parent.settled:
                trader.parent_orders.remove(parent)
            self._diary.announce(row)
        unknown = [
            Problem(
                "order_unknown",
                {"sleeve": t.row.sleeve, "pair": t.pair},
                str(t.row.id),
                arm=trader.is_arm,
            )
            for t in trader.parent_orders
            if t.row.cause is Cause.ORDER_UNKNOWN
        ]
        self._problems.report(f"orders/{trader.id}", *unknown)
