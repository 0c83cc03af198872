"""Sees a ticket through on any venue: clears its way, trades it, and finishes its row."""

import asyncio
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from decimal import Decimal
import logging

from ...core.errors import JournalError, VenueError
from ...core.events import Problem
from ...core.market import Pair
from ...core.money import ONE, ZERO, round_down
from ...core.orders import Side, Style
from ...core.outcomes import Cause, Obstacle, Origin, Outcome
from ...core.records import Row
from ...market.market import Market
from ...risk.sizing import denied
from ..state.desk import MAX_TRIES
from ..state.halt import Halt
from ..state.keeper import Keeper
from ..state.ticket import Ticket, ending
from ..state.trader import Trader
from .booking import with_overrun
from .broker import Broker
from .checks import rule_on_sale
from .legs import Legs
from .plans import Position
from .stops import Stops

_LOGGER = logging.getLogger(__name__)


class Executor:
    """Every trade but that of a resting stop goes through here."""

    def __init__(
        self, keeper: Keeper, halt: Halt, broker: Broker, market: Market, stops: Stops
    ) -> None:
        self._keeper = keeper
        self._halt = halt
        self._broker = broker
        self._market = market
        self._stops = stops
        self._legs = Legs(keeper, halt, broker, market, stops.plans)
        self._running = 0
        self.idle = asyncio.Event()
        self.idle.set()

    @property
    def closing(self) -> bool:
        """Whether the portfolio is winding down."""
        return self._broker.closing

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
        problem = Problem("exits_failed", {"trader": trader.entrant.name}, arm=trader.is_arm)
        return self._keeper.jobs.guard(f"{trader.id}/{job}", problem)

    async def run(self, trader: Trader, ticket: Ticket) -> None:
        """Trade a ticket, or finish one that was interrupted. Hold the sleeve's trading lock.

        The ticket's row must be on disk. The ticket stays with the trader until that row has its
        last word, so one that is cut short is finished by the next call. Only a JournalError
        gets out.
        """
        resumed, ticket.started, ticket.running = ticket.started, True, True
        try:
            with self.busy():
                obstacle = await self._attempt(trader, ticket, resumed=resumed)
                await self._conclude(trader, ticket, obstacle)
                # The watch that resumes a ticket sees to the stops, once its chores have run.
                if not resumed and self._stops.concern(trader):
                    await self._protect(trader, ticket)
        finally:
            ticket.running = False

    async def sell(
        self,
        trader: Trader,
        sleeve: str,
        pair: Pair,
        origin: Origin,
        reason: str,
        *,
        fraction: Decimal = ONE,
    ) -> Row:
        """Sell a fraction of a sleeve's holding at market, and return the row that tells of it.

        It takes the sleeve's trading lock. Of these sales the halt lets only a liquidation pass.
        """
        async with trader.trading[sleeve]:
            try:
                quote = await self._market.quote(pair)
            except VenueError as error:
                quote, ruling = None, denied(Outcome.FAILED, Cause.NO_PRICES, str(error))
            if quote:
                listing = self._market.listings[pair]
                ruling = rule_on_sale(trader, sleeve, pair, fraction, quote.bid, listing)
            row = self._keeper.new_row(trader.id, sleeve, self._keeper.clock.now())
            row.origin, row.side, row.pair, row.reason = origin, Side.SELL, pair, reason
            row.price = quote.mid if quote else None
            row.asked, row.allowed = ruling.asked, ruling.allowed
            row.outcome, row.cause, row.message = ruling.outcome, ruling.cause, ruling.message
            await self._keeper.write(row)
            trader.note(row)
            if row.outcome:
                self._keeper.events.emit(row)
            else:
                ticket = Ticket(row, Side.SELL, pair, Style.MARKET, volume=ruling.volume)
                trader.tickets.append(ticket)
                await self.run(trader, ticket)
        return row

    async def _attempt(self, trader: Trader, ticket: Ticket, *, resumed: bool) -> Obstacle | None:
        try:
            if not resumed:
                return await self._make_way(trader, ticket) or await self._legs.trade(
                    trader, ticket
                )
            if ticket.order:
                await self._legs.settle(trader, ticket, ticket.order)
        except JournalError:
            raise
        except Exception as error:
            if ticket.row.origin is Origin.DECISION:
                # Its row fails the slot, which is a problem already.
                _LOGGER.exception("An order for %s broke", ticket.pair)
            else:
                problem = Problem("internal_error", arm=trader.is_arm)
                self._keeper.jobs.failed(f"{trader.id}/{ticket.row.origin}", error, problem)
            return Cause.INTERNAL_ERROR, type(error).__name__
        return Cause.INTERRUPTED, ""

    async def _protect(self, trader: Trader, ticket: Ticket) -> None:
        # One whose order is unknown stays, and from here on its position lacks a stop.
        ticket.running = False
        with self.guard_exits(trader, "Stops.protect"):
            await self._stops.protect(trader, ticket.pair)

    async def _make_way(self, trader: Trader, ticket: Ticket) -> Obstacle | None:
        """Get the account's clearance, and for a sale cancel the stop that holds the coins."""
        if self._broker.closing:
            return Cause.INTERRUPTED, ""
        if self._halt.on and (self._halt.locked or ticket.row.origin is not Origin.LIQUIDATION):
            return Cause.HALTED, ""
        if trader.clearance and (obstacle := await trader.clearance(ticket, ticket.pair)):
            return obstacle
        if ticket.side is Side.BUY:
            return None
        if not await self._stops.lift(trader, Position(ticket.row.sleeve, ticket.pair)):
            return Cause.STOP_NOT_CANCELLED, "The coins are held by a stop that may still rest."
        # A stop that fired, or a correction, may have taken coins since they were reserved.
        if (missing := -trader.free_volume(ticket.row.sleeve, ticket.pair)) > 0:
            lot = self._market.listings[ticket.pair].lot
            ticket.volume = round_down(max(ZERO, ticket.volume - missing), lot)
        return None if ticket.volume else (Cause.NOTHING_TO_SELL, "The coins have just been sold.")

    async def _conclude(self, trader: Trader, ticket: Ticket, obstacle: Obstacle | None) -> None:
        row, order = ticket.row, ticket.order
        before = row.outcome, row.cause
        outcome, cause, message = ending(ticket, obstacle)
        # A full fill keeps the name of the limit that cut its size.
        if cause or row.cause is Cause.ORDER_UNKNOWN:
            row.cause, row.message = cause, message
        row.outcome, row.message = outcome, with_overrun(row)
        settled = order is None or order is ticket.booked
        if self.closing and settled and _cut_short(row):
            # Magpie itself gave the order up, so it owes the slot another try when it is back.
            row.retry_at = int(self._keeper.clock.now())
        if settled or before != (row.outcome, row.cause):
            await self._keeper.write(row)
            if settled:
                trader.tickets.remove(ticket)
            trader.note(row)
            self._keeper.events.emit(row)
        unknown = (
            Problem(
                "order_unknown",
                {"sleeve": t.row.sleeve, "pair": t.pair},
                str(t.row.id),
                arm=trader.is_arm,
            )
            for t in trader.tickets
            if t.row.cause is Cause.ORDER_UNKNOWN
        )
        self._keeper.problems.report(f"orders/{trader.id}", *unknown)


def _cut_short(row: Row) -> bool:
    """Say whether a slot's trade was stopped before anything filled, with a try to spare."""
    again = row.origin is Origin.DECISION and row.slot is not None and row.tries < MAX_TRIES
    return again and row.cause is Cause.INTERRUPTED and row.fill is None
