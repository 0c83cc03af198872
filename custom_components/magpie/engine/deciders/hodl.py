"""The hodler's rule, against which every trader is measured."""

from ..core.decisions import Decision, Proposal, Situation, failed, propose
from ..core.money import ONE
from ..core.orders import Side
from ..core.outcomes import Cause
from .kind import DeciderKind


class Hodl:
    """Spreads its cash evenly over the pairs."""

    label = "hodl"
    timeframes = ()

    async def decide(self, situation: Situation) -> Decision:
        """Buy all the pairs, or wait until all have a price."""
        if unpriced := [pair for pair in situation.pairs if pair not in situation.snapshot.quotes]:
            return failed(Cause.NO_PRICES, f"There is no current price for {', '.join(unpriced)}.")
        share = ONE / len(situation.pairs)
        reason = "An equal part of the new cash, to keep."
        return propose(*(Proposal(Side.BUY, pair, share, reason) for pair in situation.pairs))


KIND = DeciderKind(lambda *_: Hodl())
