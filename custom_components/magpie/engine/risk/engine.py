"""The risk engine: the one state that says what may be sent, and the checks on each trade."""

from enum import StrEnum

from ..accounting.journal import JournalWriter
from ..accounting.trader import Trader
from ..model.decisions import Decision, DecisionContext, Proposal
from ..model.orders import Order, OrderType, Side
from ..model.outcomes import Cause, Denial, Origin
from .checks import PAUSED, RiskResult, check_proposal, check_sleeve
from .halt import Halt, Pause


class TradingState(StrEnum):
    """What may be sent to a venue."""

    ACTIVE = "active"  # Everything.
    PAUSED = "paused"  # Everything but buys.
    HALTED = "halted"  # Stops, cancels and a liquidation.
    LOCKED = "locked"  # Nothing: the venue has orders that the books do not know.
    CLOSING = "closing"  # Stops and cancels, while the orders in flight are seen to their end.


class RiskEngine:
    """Every decision, order, cancel and background job asks here first."""

    def __init__(self, halt: Halt, pause: Pause, journal: JournalWriter) -> None:
        self.closing = False
        self._halt = halt
        self._pause = pause
        self._journal = journal

    @property
    def state(self) -> TradingState:
        """The strictest state that applies."""
        if (halted := self._halt.on) and self._halt.locked:
            return TradingState.LOCKED
        if self.closing:
            return TradingState.CLOSING
        if halted:
            return TradingState.HALTED
        return TradingState.PAUSED if self._pause.on else TradingState.ACTIVE

    @property
    def halted(self) -> bool:
        """Whether the halt is on, whatever else applies."""
        return self._halt.on

    @property
    def paused(self) -> bool:
        """Whether buying is paused, whatever else applies."""
        return self._pause.on

    @property
    def may_trade(self) -> bool:
        """Whether deciders are asked, and exits and forced sales are made."""
        return self.state in (TradingState.ACTIVE, TradingState.PAUSED)

    @property
    def may_buy(self) -> bool:
        """Whether a buy may be sent."""
        return self.state is TradingState.ACTIVE

    @property
    def may_manage_orders(self) -> bool:
        """Whether orders may be cancelled, and stops placed and moved."""
        return self.state is not TradingState.LOCKED

    @property
    def may_run_jobs(self) -> bool:
        """Whether work between the slots goes on, and with it the bill for models."""
        return self.may_trade and not self._journal.failing

    def close(self) -> None:
        """Send no new trade from now on."""
        self.closing = True

    def denial(self, side: Side, origin: Origin) -> Denial | None:
        """Say why a trade may not be sent right now, if it may not."""
        match self.state:
            case TradingState.ACTIVE:
                return None
            case TradingState.PAUSED:
                return PAUSED if side is Side.BUY else None
            case TradingState.HALTED if origin is Origin.LIQUIDATION:
                return None
            case TradingState.CLOSING if not self._halt.on:
                return Cause.INTERRUPTED, ""
        return Cause.HALTED, ""

    def order_denial(self, order: Order) -> Denial | None:
        """Say why an order may not be sent right now, if it may not."""
        if order.kind is OrderType.STOP:
            return None if self.may_manage_orders else (Cause.HALTED, "")
        return self.denial(order.side, order.origin)

    def check_sleeve(self, trader: Trader, context: DecisionContext) -> Decision | None:
        """Return why a sleeve's decider is not asked, if it is not."""
        return check_sleeve(trader, context)

    def check(self, trader: Trader, proposal: Proposal, context: DecisionContext) -> RiskResult:
        """Decide how much of a proposal may go ahead, given the books as they are now."""
        return check_proposal(trader, proposal, context)
