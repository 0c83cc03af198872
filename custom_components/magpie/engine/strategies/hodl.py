"""The hodler's rule, against which every trader is measured."""

from collections.abc import Sequence
from decimal import Decimal

from ..model.decisions import Decider, Decision, DecisionContext, Proposal, propose, without_prices
from ..model.market import Pair
from ..model.money import ZERO
from ..model.orders import Side
from .base import DeciderKind, even_part


class Hodl(Decider):
    """Spends its cash so that the same has gone into each pair."""

    label = "hodl"

    async def decide(self, context: DecisionContext) -> Decision:
        """Buy all the pairs that are still listed, or wait until all of them have a price."""
        listings = context.snapshot.listings
        pairs = [p for p in context.pairs if p in listings and listings[p].status != "delisted"]
        if unpriced := [
            pair for pair in pairs or context.pairs if pair not in context.snapshot.quotes
        ]:
            return without_prices(unpriced)
        owed, held = _shortfalls(context, pairs), context.book.holdings
        # Rounding leaves crumbs beside a purchase that has gone through.
        due = [p for p in owed if p not in held or owed[p] >= context.smallest_buy(p)]
        total, reason = sum(owed.values()), "An equal part of the cash, to keep."
        return propose(*(Proposal(Side.BUY, p, owed[p] / total, reason) for p in due or owed))


def _shortfalls(context: DecisionContext, pairs: Sequence[Pair]) -> dict[Pair, Decimal]:
    """Return what each pair lacks of an equal part of the cash and of what has been spent."""
    holdings = context.book.holdings
    # A holding's cost leaves out its fee, which the cash must cover too.
    gross = 1 + context.style.worst_fee(context.snapshot.fees)
    spent = {pair: holdings[pair].cost * gross if pair in holdings else ZERO for pair in pairs}
    part = sum(spent.values(), context.book.cash) / len(pairs)
    return {pair: part - cost for pair, cost in spent.items() if cost < part}


KIND = DeciderKind(lambda *_: Hodl(), least_buy=even_part)
