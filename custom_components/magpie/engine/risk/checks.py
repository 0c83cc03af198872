"""The checks before a trade: the venue's minimums, the gates and the limits."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from statistics import fmean
from typing import Any, NamedTuple

from ..accounting.trader import Trader
from ..data.feeds.headlines import headlines_in
from ..data.indicators import atr
from ..model.decisions import Decision, DecisionContext, Proposal, blocked, failed, without_prices
from ..model.market import Listing, Pair, currency_of
from ..model.money import ONE, ZERO, plain, round_down
from ..model.orders import Side
from ..model.outcomes import Cause, Denial, Outcome
from ..model.policy import NO_POLICY, Policy
from ..model.status import BuyLimits, FeeBudget, Headroom
from ..model.time import DAY, format_duration, iso, misdated
from .breaker import breaker_drawdown, breaker_objection
from .exits import ATR_SPAN, EXIT_TERMS, TERMS, ExitTerms


class RiskResult(NamedTuple):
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


def denied(
    outcome: Outcome, cause: Cause, message: str, asked: Decimal | None = None
) -> RiskResult:
    """Return a ruling that allows nothing."""
    return RiskResult(asked, outcome=outcome, cause=cause, message=message)


def check_pair(proposal: Proposal, context: DecisionContext) -> RiskResult | None:
    """Deny a proposal for a pair that this trader cannot trade that way right now."""
    pair = proposal.pair
    if pair not in context.pairs:
        if pair not in context.book.holdings:
            message = f"{pair} is not on the list."
            if (quote := currency_of(pair)) != (own := context.currency):
                message = f"{pair} is priced in {quote}, and the portfolio trades in {own}."
            return denied(Outcome.REJECTED, Cause.UNKNOWN_PAIR, message)
        if proposal.side is Side.BUY:
            return denied(Outcome.REJECTED, Cause.SELL_ONLY, f"{pair} can only be sold.")
    if pair not in context.snapshot.quotes:
        return denied(Outcome.FAILED, Cause.NO_PRICES, f"There is no current price for {pair}.")
    return None


def buyable_volume(funds: Decimal, price: Decimal, fee: Decimal, listing: Listing) -> Decimal:
    """Return the most that `funds` pay for, fee included."""
    return round_down(funds / (ONE + fee) / price, listing.lot)


def size_buy(
    asked: Decimal, funds: Decimal, ask: Decimal, fee: Decimal, listing: Listing
) -> RiskResult:
    """Allow a buy with `funds`, unless they fall short of the venue's minimum."""
    if not listing.accepts(buyable_volume(funds, ask, fee, listing), ask):
        message = f"The smallest order costs {listing.smallest_cost(ask) * (1 + fee):.2f}."
        return denied(Outcome.REJECTED, Cause.BELOW_MINIMUM, message, asked)
    return RiskResult(asked, funds, funds=funds)


def size_sale(held: Decimal, fraction: Decimal, bid: Decimal, listing: Listing) -> RiskResult:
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
    return RiskResult(asked, round_down(volume * bid), volume=volume)


ATR_MEAN_CANDLES = 30
PAUSED: Denial = Cause.PAUSED, "The owner has paused buying."


def closed_to_all(context: DecisionContext) -> Denial | None:
    """Say why no pair at all may be bought, if none may."""
    if context.paused:
        return PAUSED
    if objection := breaker_objection(context) or _too_few_headlines(context):
        return objection
    priced = (pair for pair in context.pairs if pair in context.snapshot.quotes)
    for pair in priced:
        if not (objection := _by_atr(context, pair)):
            break
    return objection


def closed_to(context: DecisionContext, pair: Pair) -> Denial | None:
    """Say why a pair may not be bought, if it may not."""
    if context.paused:
        return PAUSED
    return breaker_objection(context) or _too_few_headlines(context) or _by_atr(context, pair)


def _too_few_headlines(context: DecisionContext) -> Denial | None:
    wanted = context.risk.min_news_count
    if wanted and (count := len(headlines_in(context.snapshot.readings, context.feeds))) < wanted:
        return Cause.TOO_FEW_HEADLINES, f"A buy needs {wanted} headlines, and there are {count}."
    return None


def _by_atr(context: DecisionContext, pair: Pair) -> Denial | None:
    """Object to a spike, and to a pair too young for the rules that read its ATR."""
    policy = context.risk
    if not policy.timeframes:
        return None
    multiple = policy.atr_spike_multiplier
    needed = ATR_MEAN_CANDLES if multiple else 1
    candles = context.snapshot.candles(pair, policy.atr_timeframe)
    values = (candles.value(atr, ATR_SPAN, ago) for ago in range(needed))
    ranges = [value for value in values if value is not None]
    if len(ranges) < needed:
        return Cause.WARMING_UP, f"The ATR of {pair} needs {ATR_SPAN + needed} finished candles."
    if multiple and ranges[0] > float(multiple) * (mean := fmean(ranges)):
        return Cause.VOLATILITY, f"The ATR of {pair} is {ranges[0] / mean:.1f} times its mean."
    return None


# The least part of its usual size to which a cap may cut a buy.
SMALLEST_CUT = Decimal("0.25")


class Exposure(NamedTuple):
    """What a trader has at stake, its buys in flight included.

    `values` has each coin's worth, `held` the coins of which it has more than dust, `spent` the
    cash that went on buys in the last 24 hours, and `sold_at` when each coin was last sold.
    `fees` are those of 30 days, and `fee_rate` the most that its next buy can be charged.
    """

    equity: Decimal
    values: Mapping[Pair, Decimal]
    held: Collection[Pair]
    spent: Decimal
    sold_at: Mapping[Pair, float]
    fees: Decimal
    fee_rate: Decimal


def tightest(policy: Policy, exposure: Exposure, pair: Pair, now: float) -> Headroom | None:
    """Return the limit that leaves a buy the least room, or None if no limit applies."""
    rooms = (
        *_bars(policy, exposure, pair, now),
        *_caps(policy, exposure, pair),
        *_fee_cap(policy, exposure),
    )
    return min(rooms, key=lambda room: room.funds, default=None)


def is_scrap(policy: Policy, exposure: Exposure, wanted: Decimal, room: Headroom) -> bool:
    """Say whether a cap is so nearly used up that the rest is not worth buying with.

    Such a buy would count as a position, and could keep the real one out.
    """
    largest = exposure.equity * (policy.largest_buy_pct or 100) / 100
    unused = _fee_cap(policy, exposure._replace(fees=ZERO))
    usual = min(wanted, largest, *(cap.funds for cap in unused))
    return room.funds < usual * SMALLEST_CUT


def _bars(policy: Policy, exposure: Exposure, pair: Pair, now: float) -> Iterator[Headroom]:
    most, sold_at = policy.max_open_positions, exposure.sold_at.get(pair)
    if policy.cooldown and sold_at is not None and now < (until := sold_at + policy.cooldown):
        yield Headroom(ZERO, Cause.COOLDOWN, f"{pair} was sold, and rests until {iso(until)}.")
    if pair in exposure.held:
        if policy.one_position_per_coin:
            yield Headroom(ZERO, Cause.ALREADY_HELD, f"There is a position in {pair} already.")
    elif most and len(exposure.held) >= most:
        yield Headroom(ZERO, Cause.OPEN_POSITIONS, f"The limit on open positions is {most}.")


def _caps(policy: Policy, exposure: Exposure, pair: Pair) -> Iterator[Headroom]:
    in_coin, in_all = exposure.values.get(pair, ZERO), sum(exposure.values.values(), ZERO)
    caps = (
        (policy.max_trade_pct, ZERO, Cause.TRADE_LIMIT, "One buy"),
        (policy.max_position_pct, in_coin, Cause.POSITION_LIMIT, "One coin"),
        (policy.max_exposure_pct, in_all, Cause.EXPOSURE_LIMIT, "All coins together"),
        (policy.max_daily_spend_pct, exposure.spent, Cause.DAILY_LIMIT, "The buys of 24 hours"),
    )
    for percentage, used, cause, what in caps:
        if percentage:
            funds = max(ZERO, round_down(exposure.equity * percentage / 100 - used))
            yield Headroom(funds, cause, f"{what} may take {plain(percentage)}% of equity.")


def fees_left(policy: Policy, equity: Decimal, fees: Decimal) -> Decimal | None:
    """Return what is left of the fee budget after the `fees` of 30 days, if there is a budget."""
    percentage = policy.max_monthly_fees_pct
    return max(ZERO, equity * percentage / 100 - fees) if percentage else None


def _fee_cap(policy: Policy, exposure: Exposure) -> Iterator[Headroom]:
    """Yield the largest buy whose own fee fits into what is left of the fee budget."""
    left, rate = fees_left(policy, exposure.equity, exposure.fees), exposure.fee_rate
    if left is not None and (rate > 0 or not left):
        funds = round_down(left * (ONE + rate) / rate) if left else ZERO
        limit = plain(policy.max_monthly_fees_pct or ZERO)
        yield Headroom(funds, Cause.FEE_LIMIT, f"The fees of 30 days may take {limit}% of equity.")


def _fees_used_up(trader: Trader, context: DecisionContext) -> Denial | None:
    if context.risk.max_monthly_fees_pct and (exposure := _exposure(trader, context)):
        caps = _fee_cap(context.risk, exposure)
        return next(((cap.cause, cap.message) for cap in caps if not cap.funds), None)
    return None


_UNPRICED = Cause.NO_PRICES, "A coin that is held has no price."
_LIFTED_BY_SALES = (Cause.EXPOSURE_LIMIT, Cause.OPEN_POSITIONS)
_PENDING = denied(Outcome.BLOCKED, Cause.ORDER_PENDING, "An earlier order is not settled.")


def check_sleeve(trader: Trader, context: DecisionContext) -> Decision | None:
    """Return why the decider is not asked, if it is not."""
    if (late := context.snapshot.late) and any(s in late for s in trader.decider.timeframes):
        return failed(Cause.NO_PRICES, "The venue has not served the candle that has just closed.")
    priced, book = context.snapshot.quotes.keys(), context.book
    unpriced = priced.isdisjoint(context.pairs) and priced.isdisjoint(book.holdings)
    if unpriced and (book.cash or book.holdings):
        return failed(Cause.NO_PRICES, "None of its pairs has fresh prices.")
    if denial := _cannot_act(trader, context):
        if denial[0] is Cause.EMPTY_SLEEVE and (awaited := _awaited(context)):
            return without_prices(awaited)
        return blocked(*denial)
    # Told that it may buy nothing, and with nothing to sell, a model could only seem to wait.
    if (status := context.status) and (closed := status.limits.closed):
        sellable = (pair for pair in book.holdings if pair not in status.unsellable)
        if not any(map(context.position, sellable)):
            ending = failed if closed.cause is Cause.NO_PRICES else blocked
            return ending(closed.cause, closed.message)
    return None


def _awaited(context: DecisionContext) -> list[Pair]:
    """Return the pairs that a sleeve could trade if they had a price."""
    book, listings = context.book, context.snapshot.listings
    return [
        pair
        for pair in context.unpriced()
        if pair in book.holdings
        or book.cash > listings[pair].smallest_cost(context.mids.get(pair, ZERO))
    ]


def _cannot_act(trader: Trader, context: DecisionContext) -> Denial | None:
    """Say why asking the decider would be pointless, if it would."""
    if trader.unsettled(context.sleeve.name):
        return Cause.ORDER_PENDING, "An earlier order has not been settled."
    book, snapshot = context.book, context.snapshot
    for pair in book.holdings:
        if context.position(pair):
            return None
    fee = context.style.worst_fee(snapshot.fees)
    for pair in context.pairs:
        if quote := snapshot.quotes.get(pair):
            listing = snapshot.listings[pair]
            if listing.accepts(buyable_volume(book.cash, quote.ask, fee, listing), quote.ask):
                if context.risk is NO_POLICY and not context.paused:
                    return None
                return closed_to_all(context) or _fees_used_up(trader, context)
    return Cause.EMPTY_SLEEVE, "It has nothing to sell, and too little cash for an order."


def check_proposal(trader: Trader, proposal: Proposal, context: DecisionContext) -> RiskResult:
    """Decide how much of a proposal may go ahead, given the books as they are now."""
    if denial := check_pair(proposal, context):
        return denial
    sleeve, snapshot = context.sleeve.name, context.snapshot
    quote, listing = snapshot.quotes[proposal.pair], snapshot.listings[proposal.pair]
    if proposal.side is Side.SELL:
        return check_sale(trader, sleeve, proposal.pair, proposal.fraction, quote.bid, listing)
    if trader.unsettled(sleeve):
        return _PENDING
    asked = round_down(context.book.cash * proposal.fraction)
    if context.paused:
        return denied(Outcome.BLOCKED, *PAUSED, asked)
    if proposal.vetoed is not None:
        return denied(Outcome.BLOCKED, Cause.VETO, proposal.vetoed, asked)
    funds, fee = min(asked, trader.free_cash(sleeve)), context.style.worst_fee(snapshot.fees)
    risk_result = size_buy(asked, funds, quote.ask, fee, listing)
    if not risk_result.outcome and context.risk is not NO_POLICY:
        risk_result = _under_policy(trader, proposal, context, risk_result)
    if risk_result.outcome or (context.risk is NO_POLICY and not trader.decider.writes_orders):
        return risk_result
    terms = EXIT_TERMS.encode(ExitTerms.at(context.risk, snapshot, proposal.pair, proposal))
    return risk_result._replace(detail={TERMS: terms}) if terms else risk_result


def check_sale(
    trader: Trader, sleeve: str, pair: Pair, fraction: Decimal, bid: Decimal, listing: Listing
) -> RiskResult:
    """Decide how much of a sale may go ahead. No limit, gate or veto has a say in it."""
    if trader.unsettled(sleeve):
        return _PENDING
    return size_sale(trader.free_volume(sleeve, pair), fraction, bid, listing)


def _under_policy(
    trader: Trader, proposal: Proposal, context: DecisionContext, risk_result: RiskResult
) -> RiskResult:
    """Block a buy, or cut it down, as the strategy's gates and limits demand."""
    policy, snapshot, pair = context.risk, context.snapshot, proposal.pair
    asked = risk_result.asked or ZERO
    if objection := closed_to(context, pair):
        return denied(Outcome.BLOCKED, *objection, asked)
    if (exposure := _exposure(trader, context)) is None:
        return denied(Outcome.FAILED, *_UNPRICED, asked)
    if (room := tightest(policy, exposure, pair, snapshot.time)) and room.funds < risk_result.funds:
        ask, fee = snapshot.quotes[pair].ask, context.style.worst_fee(snapshot.fees)
        scrap = is_scrap(policy, exposure, risk_result.funds, room)
        risk_result = size_buy(asked, room.funds, ask, fee, snapshot.listings[pair])
        if scrap or risk_result.outcome:
            return denied(Outcome.BLOCKED, room.cause, room.message, asked)
        risk_result = risk_result._replace(cause=room.cause, message=room.message)
    return risk_result


def buy_limits(
    trader: Trader, context: DecisionContext, denials: Mapping[Pair, Denial]
) -> BuyLimits:
    """Return what `check_proposal` will let each pair's buy spend at least, given enough cash.

    `denials` has what stands in a pair's way apart from the policy.
    """
    policy, snapshot = context.risk, context.snapshot
    present, fee = _exposure(trader, context), context.style.worst_fee(snapshot.fees)
    exposure = present and present._replace(equity=present.equity - _fees_to_come(trader, context))
    rooms: dict[Pair, Headroom | None] = {}
    for pair in filter(snapshot.quotes.__contains__, context.pairs):
        unpriced = _UNPRICED if exposure is None and policy is not NO_POLICY else None
        if denial := denials.get(pair) or closed_to(context, pair) or unpriced:
            rooms[pair] = Headroom(ZERO, *denial)
            continue
        room = tightest(policy, exposure, pair, snapshot.time) if exposure else None
        ask, listing = snapshot.quotes[pair].ask, snapshot.listings[pair]
        too_small = room and size_buy(room.funds, room.funds, ask, fee, listing).outcome
        rooms[pair] = room._replace(funds=ZERO) if room and too_small else room
    if not (present and exposure):
        return BuyLimits(rooms)
    shared = replace(policy, max_trade_pct=None, max_position_pct=None)
    caps = (*_caps(shared, exposure, ""), *_fee_cap(policy, exposure))
    together = min(caps, key=lambda room: room.funds, default=None)
    most = policy.max_open_positions
    new_coins = max(0, most - len(exposure.held)) if most else None
    after_sales = None
    if context.book.holdings and any(
        room and room.cause in _LIFTED_BY_SALES for room in (*rooms.values(), together)
    ):
        lasting = replace(policy, max_exposure_pct=None, max_open_positions=None)
        after_sales = buy_limits(trader, replace(context, risk=lasting), denials)
    allowed = exposure.equity * (policy.max_exposure_pct or 100) / 100
    left = fees_left(policy, exposure.equity, exposure.fees)
    return BuyLimits(
        rooms,
        together,
        new_coins,
        sorted(exposure.held),
        after_sales,
        max(ZERO, sum(exposure.values.values(), -allowed)) if policy.max_exposure_pct else ZERO,
        FeeBudget(left, left / fee) if left is not None and fee > 0 else None,
        breaker_drawdown(context, float(trader.books.growth(present.equity))),
    )


def _fees_to_come(trader: Trader, context: DecisionContext) -> Decimal:
    """Return what orders in flight, and an answer's sales, can cost before its buys are checked."""
    mids, holdings = context.mids, context.book.holdings
    worths = (
        *(holding.volume * mids.get(pair, ZERO) for pair, holding in holdings.items()),
        *(each.funds + each.volume * mids.get(each.pair, ZERO) for each in trader.parent_orders),
    )
    return sum(worths, ZERO) * max(context.snapshot.fees)


def rules_on_buying(policy: Policy) -> Iterator[str]:
    """Word every limit and gate of a policy. A cap has the words that a blocked buy gets."""
    unused = Exposure(ONE, {}, (), ZERO, {}, ZERO, ONE)
    yield from (cap.message for cap in _caps(policy, unused, ""))
    for cap in _fee_cap(policy, unused):
        yield f"{cap.message} Sales count, but are never blocked."
    if most := policy.max_open_positions:
        yield f"At most {most} coins may be held. A coin counts until no sleeve has any."
    if policy.one_position_per_coin:
        yield "A coin that is held cannot be bought."
    if policy.cooldown:
        rest = format_duration(policy.cooldown)
        yield f"A coin cannot be bought for {rest} after any sale of it."
    if limit := policy.max_drawdown_pct:
        yield f"At {plain(limit)}% under its peak equity, buying ends until the owner resets it."
    if wanted := policy.min_news_count:
        yield f"A buy needs {wanted} headlines."
    if multiple := policy.atr_spike_multiplier:
        size, times = format_duration(policy.atr_timeframe), plain(multiple)
        yield f"A coin cannot be bought while its {size} ATR is over {times} times its mean."


def _exposure(trader: Trader, context: DecisionContext) -> Exposure | None:
    books, mids, snapshot = trader.books, context.mids, context.snapshot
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
    fees = books.monthly_fees(now) if context.risk.max_monthly_fees_pct else ZERO
    for parent in trader.parent_orders:
        rate = parent.style.worst_fee(snapshot.fees)
        if parent.side is Side.SELL:
            fees += parent.volume * mids.get(parent.pair, ZERO) * rate
            sold_at[parent.pair] = snapshot.time
        else:
            values[parent.pair] = values.get(parent.pair, ZERO) + parent.funds
            held.add(parent.pair)
            spent += parent.funds
            fees += parent.funds * rate / (ONE + rate)
    fee_rate = context.style.worst_fee(snapshot.fees)
    return Exposure(equity, values, held, spent, sold_at, fees, fee_rate)
