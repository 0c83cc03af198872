"""The check step: what becomes of each proposal before anything is sent."""

from decimal import Decimal

from ...core.decisions import Proposal, Situation
from ...core.market import Listing, Pair
from ...core.money import ZERO, round_down
from ...core.orders import Side
from ...core.outcomes import Cause, Obstacle, Outcome
from ...core.policy import NO_POLICY
from ...core.time import DAY, misdated
from ...risk.gates import closed_to, closed_to_all
from ...risk.limits import Exposure, is_scrap, tightest
from ...risk.plan import Terms
from ...risk.sizing import Ruling, buyable_volume, check_pair, denied, size_buy, size_sale
from ..state.trader import Trader
from .plans import TERMS

_PENDING = denied(Outcome.BLOCKED, Cause.ORDER_PENDING, "An earlier order is not settled.")


def cannot_act(trader: Trader, situation: Situation) -> Obstacle | None:
    """Say why asking the decider would be pointless, if it would."""
    if trader.tickets and trader.unsettled(situation.sleeve.name):
        return Cause.ORDER_PENDING, "An earlier order has not been settled."
    book, snapshot = situation.book, situation.snapshot
    for pair in book.holdings:
        if situation.position(pair):
            return None
    fee = situation.style.worst_fee(snapshot.fees)
    for pair in situation.pairs:
        if quote := snapshot.quotes.get(pair):
            listing = snapshot.listings[pair]
            if listing.accepts(buyable_volume(book.cash, quote.ask, fee, listing), quote.ask):
                return None if situation.risk is NO_POLICY else closed_to_all(situation)
    return Cause.EMPTY_SLEEVE, "It has nothing to sell, and too little cash for an order."


def rule_on(trader: Trader, proposal: Proposal, situation: Situation) -> Ruling:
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
    funds, fee = min(asked, trader.free_cash(sleeve)), situation.style.worst_fee(snapshot.fees)
    ruling = size_buy(asked, funds, quote.ask, fee, listing)
    if ruling.outcome or situation.risk is NO_POLICY:
        return ruling
    return _under_policy(trader, proposal, situation, ruling)


def rule_on_sale(
    trader: Trader, sleeve: str, pair: Pair, fraction: Decimal, bid: Decimal, listing: Listing
) -> Ruling:
    """Decide how much of a sale may go ahead. No limit, gate or veto has a say in it."""
    if trader.unsettled(sleeve):
        return _PENDING
    return size_sale(trader.free_volume(sleeve, pair), fraction, bid, listing)


def _under_policy(
    trader: Trader, proposal: Proposal, situation: Situation, ruling: Ruling
) -> Ruling:
    """Block a buy, or cut it down, as the strategy's gates and limits demand."""
    policy, snapshot, pair = situation.risk, situation.snapshot, proposal.pair
    asked = ruling.asked or ZERO
    if objection := closed_to(situation, pair):
        return denied(Outcome.BLOCKED, *objection, asked)
    if (exposure := _exposure(trader, situation)) is None:
        return denied(Outcome.FAILED, Cause.NO_PRICES, "A coin that is held has no price.", asked)
    if (room := tightest(policy, exposure, pair, snapshot.time)) and room.funds < ruling.funds:
        ask, fee = snapshot.quotes[pair].ask, situation.style.worst_fee(snapshot.fees)
        scrap = is_scrap(policy, exposure.equity, ruling.funds, room)
        ruling = size_buy(asked, room.funds, ask, fee, snapshot.listings[pair])
        if scrap or ruling.outcome:
            return denied(Outcome.BLOCKED, room.cause, room.message, asked)
        ruling = ruling._replace(cause=room.cause, message=room.message)
    terms = Terms.at(policy, snapshot, pair, proposal.stop).as_json()
    return ruling._replace(detail={TERMS: terms}) if terms else ruling


def _exposure(trader: Trader, situation: Situation) -> Exposure | None:
    books, mids, snapshot = trader.books, situation.mids, situation.snapshot
    if (equity := books.equity(mids)) is None:
        return None
    volumes, listings = books.volumes, snapshot.listings
    values = {pair: volume * mids[pair] for pair, volume in volumes.items()}
    held = {p for p in volumes if p not in listings or listings[p].accepts(volumes[p], mids[p])}
    now = snapshot.time
    buys = (
        cash for time, cash in books.recent_buys if time > now - DAY and not misdated(time, now)
    )
    spent = sum(buys, ZERO)
    sold_at: dict[Pair, float] = {
        pair: time for pair, time in books.last_sale.items() if not misdated(time, now)
    }
    for ticket in trader.tickets:
        if ticket.side is Side.SELL:
            sold_at[ticket.pair] = snapshot.time
        else:
            values[ticket.pair] = values.get(ticket.pair, ZERO) + ticket.funds
            held.add(ticket.pair)
            spent += ticket.funds
    return Exposure(equity, values, held, spent, sold_at)
