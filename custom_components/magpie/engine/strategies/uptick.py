"""The simplest rule that places real orders often: buy a little after each rise."""

from dataclasses import dataclass
from decimal import ROUND_UP, Context, Decimal
from operator import gt, mul

import probatio

from ..data.formulas import CLOSE, combine, earlier, field
from ..model import validators
from ..model.decisions import (
    Decider,
    Decision,
    DecisionContext,
    Proposal,
    Signal,
    blocked,
    hold,
    propose,
)
from ..model.market import Pair
from ..model.money import ONE
from ..model.orders import Side
from ..model.outcomes import Cause
from ..model.state import StateKey
from ..model.time import MINUTE, format_duration
from .base import DeciderKind

# When the last candle that was acted on opened, by pair.
_BOUGHT = StateKey("uptick", dict[Pair, int])
# Rounded up, so that the share of the cash comes to the whole amount again.
_UP = Context(prec=20, rounding=ROUND_UP)
# The time of each candle that closed above the one before, and 0 for the others.
_RISES = combine(mul, combine(gt, CLOSE, earlier(CLOSE, 1)), field("times"))


@dataclass(frozen=True, slots=True)
class Uptick(Decider):
    """Spends `amount` on each pair whose last close is above the one before. It never sells."""

    remembers = True

    timeframe: int = MINUTE
    amount: Decimal = Decimal(10)

    @property
    def label(self) -> str:
        """For example `uptick (1m)`."""
        return f"uptick ({format_duration(self.timeframe)})"

    @property
    def timeframes(self) -> tuple[int]:
        """Its one candle size."""
        return (self.timeframe,)

    def signal(self, *, held: bool) -> Signal:
        """Return the rises, whatever is held."""
        return Signal(self.timeframe, _RISES)

    async def decide(self, context: DecisionContext) -> Decision:
        """Buy each rise once, however often it is asked during the next candle."""
        snapshot, cash = context.snapshot, context.book.cash
        key = _BOUGHT.for_sleeve(context.sleeve.name)
        rises = {
            pair: int(time)
            for pair in context.pairs
            if pair in snapshot.quotes
            and (time := snapshot.candles(pair, self.timeframe).latest(_RISES)) is not None
        }
        if not rises:
            return blocked(Cause.WARMING_UP, "It needs two finished candles.")
        if not cash:
            return blocked(Cause.EMPTY_SLEEVE, "It has no cash left.")
        risen = {pair: time for pair, time in rises.items() if time}
        bought = context.memory.get(key) or {}
        if not (new := [pair for pair, time in risen.items() if bought.get(pair) != time]):
            return hold("It has acted on this candle." if risen else "No close has risen.")
        share = min(ONE, _UP.divide(self.amount, cash))
        reason = "The last close is above the one before."
        decision = propose(*(Proposal(Side.BUY, pair, share, reason) for pair in new))
        return decision._replace(records=(key.record(bought | risen, context.trader),))


KIND = DeciderKind(
    lambda options, _: Uptick(**options),
    {
        probatio.Optional("timeframe"): validators.timeframe,
        probatio.Optional("amount"): validators.number(0.01, 1_000_000),
    },
)
