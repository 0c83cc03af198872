"""The savings rule: keep buying the first pair, and never sell."""

from decimal import Decimal

from ..core.decisions import Decision, Proposal, Situation, propose, without_prices
from ..core.orders import Side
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
            return without_prices([pair])
        return propose(Proposal(Side.BUY, pair, FRACTION, "A fifth of the cash that is left."))


KIND = DeciderKind(lambda *_: Dca())
