"""The check step: what becomes of each proposal before anything is sent."""

from collections.abc import Callable
from decimal import Decimal

from ..core.decisions import Proposal, Situation
from ..core.market import Listing, Pair
from ..core.money import round_down
from ..core.orders import Side
from ..core.outcomes import Cause, Outcome
from ..risk.sizing import Ruling, buyable_volume, check_pair, denied, size_buy, size_sale
from .trader import Trader

# Says why a trader may not buy right now, or None. Sales never pass through one.
type BuyGuard = Callable[[Trader], tuple[Cause, str] | None]

_PENDING = denied(Outcome.BLOCKED, Cause.ORDER_PENDING, "An earlier order is not settled.")


def cannot_act(trader: Trader, situation: Situation) -> tuple[Cause, str] | None:
    """Say why asking the decider would be pointless, if it would."""
    if trader.tickets and trader.unsettled(situation.sleeve.name):
        return Cause.ORDER_PENDING, "An earlier order has not been settled."
    book, snapshot = situation.book, situation.snapshot
    if any(map(situation.position, book.holdings)):
        return None
    fee = situation.style.worst_fee(snapshot.fees)
    for pair in situation.pairs:
        if quote := snapshot.quotes.get(pair):
            listing = snapshot.listings[pair]
            if listing.accepts(buyable_volume(book.cash, quote.ask, fee, listing), quote.ask):
                return None
    return Cause.EMPTY_SLEEVE, "It has nothing to sell, and too little cash for an order."


def rule_on(
    trader: Trader, proposal: Proposal, situation: Situation, guards: list[BuyGuard]
) -> Ruling:
    """Decide how much of a proposal may go ahead, given the books as they are now."""
    if denial := check_pair(proposal, situation):
        return denial
    sleeve, snapshot = situation.sleeve.name, situation.snapshot
    quote, listing = snapshot.quotes[proposal.pair], snapshot.listings[proposal.pair]
    if proposal.side is Side.SELL:
        return rule_on_sale(trader, sleeve, proposal.pair, proposal.fraction, quote.bid, listing)
    if trader.unsettled(sleeve):
        return _PENDING
    asked = round_down(situation.book.cash * proposal.fraction)
    if proposal.vetoed is not None:
        return denied(Outcome.BLOCKED, Cause.VETO, proposal.vetoed, asked)
    for guard in guards:
        if objection := guard(trader):
            return denied(Outcome.BLOCKED, *objection, asked)
    funds = min(asked, trader.free_cash(sleeve))
    return size_buy(asked, funds, quote.ask, situation.style.worst_fee(snapshot.fees), listing)


def rule_on_sale(
    trader: Trader, sleeve: str, pair: Pair, fraction: Decimal, bid: Decimal, listing: Listing
) -> Ruling:
    """Decide how much of a sale may go ahead. No limit, gate or guard has a say in it."""
    if trader.unsettled(sleeve):
        return _PENDING
    return size_sale(trader.free_volume(sleeve, pair), fraction, bid, listing)
