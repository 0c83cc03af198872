"""Turns a proposal into an amount that the sleeve and the venue allow."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from ..core.decisions import Proposal, Situation
from ..core.market import Listing, currency_of
from ..core.money import ONE, ZERO, plain, round_down
from ..core.orders import Side
from ..core.outcomes import Cause, Outcome


class Ruling(NamedTuple):
    """What may be traded: `funds` for a buy, fee included, or `volume` for a sale.

    With an outcome nothing may. A cause without one names the limit that cut the size.
    `detail` is JSON for the diary row.
    """

    asked: Decimal | None = None
    allowed: Decimal = ZERO
    funds: Decimal = ZERO
    volume: Decimal = ZERO
    outcome: Outcome | None = None
    cause: Cause | None = None
    message: str = ""
    detail: Mapping[str, Any] | None = None


def denied(outcome: Outcome, cause: Cause, message: str, asked: Decimal | None = None) -> Ruling:
    """Return a ruling that allows nothing."""
    return Ruling(asked, outcome=outcome, cause=cause, message=message)


def check_pair(proposal: Proposal, situation: Situation) -> Ruling | None:
    """Deny a proposal for a pair that this trader cannot trade that way right now."""
    pair = proposal.pair
    if pair not in situation.pairs:
        if pair not in situation.book.holdings:
            message = f"{pair} is not on the list."
            if (quote := currency_of(pair)) != (own := situation.currency):
                message = f"{pair} is priced in {quote}, and the portfolio trades in {own}."
            return denied(Outcome.REJECTED, Cause.UNKNOWN_PAIR, message)
        if proposal.side is Side.BUY:
            return denied(Outcome.REJECTED, Cause.SELL_ONLY, f"{pair} can only be sold.")
    if pair not in situation.snapshot.quotes:
        return denied(Outcome.FAILED, Cause.NO_PRICES, f"There is no current price for {pair}.")
    return None


def buyable_volume(funds: Decimal, price: Decimal, fee: Decimal, listing: Listing) -> Decimal:
    """Return the most that `funds` pay for, fee included."""
    return round_down(funds / (ONE + fee) / price, listing.lot)


def size_buy(
    asked: Decimal, funds: Decimal, ask: Decimal, fee: Decimal, listing: Listing
) -> Ruling:
    """Allow a buy with `funds`, unless they fall short of the venue's minimum."""
    if not listing.accepts(buyable_volume(funds, ask, fee, listing), ask):
        message = f"The smallest order costs {listing.smallest_cost(ask) * (1 + fee):.2f}."
        return denied(Outcome.REJECTED, Cause.BELOW_MINIMUM, message, asked)
    return Ruling(asked, funds, funds=funds)


def size_sale(held: Decimal, fraction: Decimal, bid: Decimal, listing: Listing) -> Ruling:
    """Allow a sale. One that would leave less than the venue's minimum sells the rest too."""
    asked = round_down(held * fraction * bid)
    if not held:
        return denied(Outcome.REJECTED, Cause.NOTHING_TO_SELL, "The sleeve holds none.", asked)
    volume = round_down(held * fraction, listing.lot)
    if volume and not listing.accepts(held - volume, bid):
        volume = round_down(held, listing.lot)
    if not listing.accepts(volume, bid):
        smallest = f"{plain(listing.min_volume)} coins, worth at least {plain(listing.min_cost)}"
        message = f"The smallest order is {smallest}."
        return denied(Outcome.REJECTED, Cause.BELOW_MINIMUM, message, asked)
    return Ruling(asked, round_down(volume * bid), volume=volume)
