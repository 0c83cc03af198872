"""Limits on what a trader may buy, counted across its sleeves and its orders in flight."""

from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple

from ..core.market import Pair
from ..core.money import ZERO, plain, round_down
from ..core.outcomes import Cause
from ..core.policy import Policy
from ..core.time import iso

# The least part of its usual size to which a cap may cut a buy.
SMALLEST_CUT = Decimal("0.25")


class Exposure(NamedTuple):
    """What a trader has at stake, its buys in flight included.

    `values` has each coin's worth, `held` the coins of which it has more than dust, `spent` the
    cash that went on buys in the last 24 hours, and `sold_at` when each coin was last sold.
    """

    equity: Decimal
    values: Mapping[Pair, Decimal]
    held: Collection[Pair]
    spent: Decimal
    sold_at: Mapping[Pair, float]


class Room(NamedTuple):
    """The most that one limit lets a buy spend, fee included."""

    funds: Decimal
    cause: Cause
    message: str


def tightest(policy: Policy, exposure: Exposure, pair: Pair, now: float) -> Room | None:
    """Return the limit that leaves a buy the least room, or None if no limit applies."""
    rooms = (*_bars(policy, exposure, pair, now), *_caps(policy, exposure, pair))
    return min(rooms, key=lambda room: room.funds, default=None)


def is_scrap(policy: Policy, equity: Decimal, wanted: Decimal, room: Room) -> bool:
    """Say whether a cap is so nearly used up that the rest is not worth buying with.

    Such a buy would count as a position, and could keep the real one out.
    """
    usual = min(wanted, equity * (policy.largest_buy_pct or 100) / 100)
    return room.funds < usual * SMALLEST_CUT


def _bars(policy: Policy, exposure: Exposure, pair: Pair, now: float) -> Iterator[Room]:
    most, sold_at = policy.max_open_positions, exposure.sold_at.get(pair)
    if policy.cooldown and sold_at is not None and now < (until := sold_at + policy.cooldown):
        yield Room(ZERO, Cause.COOLDOWN, f"{pair} was sold, and rests until {iso(until)}.")
    if pair in exposure.held:
        if policy.one_position_per_coin:
            yield Room(ZERO, Cause.ALREADY_HELD, f"There is a position in {pair} already.")
    elif most and len(exposure.held) >= most:
        yield Room(ZERO, Cause.OPEN_POSITIONS, f"The limit on open positions is {most}.")


def _caps(policy: Policy, exposure: Exposure, pair: Pair) -> Iterator[Room]:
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
            yield Room(funds, cause, f"{what} may take {plain(percentage)}% of equity.")
