"""The hodler's rule, against which every trader is measured."""

from collections.abc import Sequence
from decimal import Decimal

from ..core.decisions import Decision, Proposal, Situation, propose, without_prices
from ..core.market import Pair
from ..core.money import ZERO
from ..core.orders import Side
from .kind import DeciderKind, even_part


class Hodl:
    """Spends its cash so that the same has gone into each pair."""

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
        owed, held = _shortfalls(situation, pairs), situation.book.holdings
        # Rounding leaves crumbs beside a purchase that has gone through.
        due = [p for p in owed if p not in held or owed[p] >= situation.smallest_buy(p)]
        total, reason = sum(owed.values()), "An equal part of the cash, to keep."
        return propose(*(Proposal(Side.BUY, p, owed[p] / total, reason) for p in due or owed))


def _shortfalls(situation: Situation, pairs: Sequence[Pair]) -> dict[Pair, Decimal]:
    """Return what each pair lacks of an equal part of the cash and of what has been spent."""
    holdings = situation.book.holdings
    # A holding's cost leaves out its fee, which the cash must cover too.
    gross = 1 + situation.style.worst_fee(situation.snapshot.fees)
    spent = {pair: holdings[pair].cost * gross if pair in holdings else ZERO for pair in pairs}
    part = sum(spent.values(), situation.book.cash) / len(pairs)
    return {pair: part - cost for pair, cost in spent.items() if cost < part}


KIND = DeciderKind(lambda *_: Hodl(), least_buy=even_part)
