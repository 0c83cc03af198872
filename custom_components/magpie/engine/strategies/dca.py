"""The savings rule: keep buying the first pair, and never sell."""

from decimal import Decimal

from ..model.decisions import (
    Decider,
    Decision,
    DecisionContext,
    Proposal,
    blocked,
    propose,
    without_prices,
)
from ..model.money import ONE
from ..model.orders import Side
from ..model.outcomes import Cause
from ..risk.checks import size_buy
from .base import DeciderKind

FRACTION = Decimal("0.2")
# Above the smallest order, so that a price that moves before the fill does not spoil it.
HEADROOM = Decimal("1.05")


class Dca(Decider):
    """Puts a fifth of the remaining cash into the first pair, and at least the smallest order."""

    label = "dca"

    async def decide(self, context: DecisionContext) -> Decision:
        """Buy, leaving no cash that is too little for another order."""
        pair, snapshot, cash = context.pairs[0], context.snapshot, context.book.cash
        if pair not in snapshot.quotes:
            return without_prices([pair])
        ask, listing = snapshot.quotes[pair].ask, snapshot.listings[pair]
        whole = size_buy(cash, cash, ask, context.style.worst_fee(snapshot.fees), listing)
        if whole.outcome:
            return blocked(Cause.EMPTY_SLEEVE, f"Its cash is spent. {whole.message}")
        least = (context.smallest_buy(pair) + listing.lot * ask) * HEADROOM
        if cash < 2 * least:
            fraction, reason = ONE, "All the cash, which is too little for two orders."
        elif cash * FRACTION < least:
            fraction, reason = least / cash, "The smallest order, which is more than a fifth."
        else:
            fraction, reason = FRACTION, "A fifth of the cash that is left."
        return propose(Proposal(Side.BUY, pair, fraction, reason))


KIND = DeciderKind(lambda *_: Dca())
