"""The hodler's rule, against which every trader is measured."""

from ..core.decisions import Decision, Proposal, Situation, propose, without_prices
from ..core.money import ONE
from ..core.orders import Side
from .kind import DeciderKind


class Hodl:
    """Spreads its cash evenly over the pairs."""

    label = "hodl"
    timeframes = ()

    async def decide(self, situation: Situation) -> Decision:
        """Buy all the pairs that are still listed, or wait until all of them have a price."""
        listings = situation.snapshot.listings
        pairs = [p for p in situation.pairs if p in listings and listings[p].status != "delisted"]
        if unpriced := [
            pair for pair in pairs or situation.pairs if pair not in situation.snapshot.quotes
        ]:
            return without_prices(unpriced)
        share = ONE / len(pairs)
        reason = "An equal part of the new cash, to keep."
        return propose(*(Proposal(Side.BUY, pair, share, reason) for pair in pairs))


KIND = DeciderKind(lambda *_: Hodl())
