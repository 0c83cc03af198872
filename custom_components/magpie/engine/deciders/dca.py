"""The savings rule: keep buying the first pair, and never sell."""

from decimal import Decimal

from ..core.decisions import Decision, Proposal, Situation, failed, propose
from ..core.orders import Side
from ..core.outcomes import Cause
from .kind import DeciderKind

FRACTION = Decimal("0.2")


class Dca:
    """Puts a fifth of the remaining cash into the first pair."""

    label = "dca"
    timeframes = ()

    async def decide(self, situation: Situation) -> Decision:
        """Buy."""
        pair = situation.pairs[0]
        if pair not in situation.snapshot.quotes:
            return failed(Cause.NO_PRICES, f"There is no current price for {pair}.")
        return propose(Proposal(Side.BUY, pair, FRACTION, "A fifth of the cash that is left."))


KIND = DeciderKind(lambda *_: Dca())
