"""The checks before a portfolio goes live. None of them trades."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from secrets import token_hex
from typing import NamedTuple

from ...model.account import Account, Balance, Key
from ...model.errors import VenueError, VenueRefusalError
from ...model.events import Problem
from ...model.market import Fees, Listing, Pair, Quote
from ...model.money import CENT, round_down
from ...model.orders import Order, OrderType, Side
from ...model.ports import Prices
from ...model.time import DAY, Clock, iso
from ...risk.checks import buyable_volume

EXPIRY_NOTICE = 14 * DAY


def key_faults(key: Key) -> dict[str, str]:
    """Return why a key must not be used: a name for each fault, and a detail."""
    faults = {}
    if key.can_withdraw:
        faults["can_withdraw"] = ""
    elif key.can_withdraw is None:
        faults["may_withdraw"] = ""
    if key.missing:
        faults["lacks_permission"] = ", ".join(key.missing)
    if key.limited_history:
        faults["limited_history"] = ""
    return faults


def expiry_problems(key: Key, now: float) -> list[Problem]:
    """Warn of a key that will soon stop working, and with it every sale."""
    if key.expires_at is None or key.expires_at > now + EXPIRY_NOTICE:
        return []
    return [Problem("key_expiring", {"date": iso(key.expires_at)[:10]}, repair=True)]


# Seconds. An order's deadline is by our clock, and the venue refuses one that is far off.
CLOCK_SLACK = 5


class Survey(NamedTuple):
    """What the account and the market say, before a stake is chosen."""

    cash: Decimal
    fees: Fees
    listings: Mapping[Pair, Listing]
    quotes: Mapping[Pair, Quote]


class PreflightError(Exception):
    """Checks have failed. `faults` has a name for each, and a detail."""

    def __init__(self, faults: Mapping[str, str]) -> None:
        super().__init__(faults)
        self.faults = faults


async def check_key(account: Account, clock: Clock) -> Key:
    """Return a key that is fit to be used on this machine. Raises PreflightError."""
    try:
        key = await account.key()
        before = clock.now()
        theirs = await account.time()
    except VenueError as error:
        fault = "unreachable" if account.bad_key is None else "refused"
        raise PreflightError({fault: str(error)}) from error
    faults = key_faults(key)
    # The venue read its clock at some moment between our two readings.
    if (off := max(before - theirs, theirs - clock.now())) > CLOCK_SLACK:
        faults["clock_wrong"] = f"{off:.0f}"
    if faults:
        raise PreflightError(faults)
    return key


async def survey(account: Account, prices: Prices, currency: str, pairs: Sequence[Pair]) -> Survey:
    """Read the free cash, the fee tier and the minimums. Raises VenueError."""
    cash = (await account.balances()).get(currency, Balance()).free
    fees, listings = await account.fees(pairs), await prices.listings()
    quotes = await prices.quotes(pairs)
    if unquoted := [pair for pair in pairs if pair not in quotes]:
        raise VenueError(f"There is no current price for {', '.join(unquoted)}.")
    return Survey(cash, fees, listings, quotes)


async def try_orders(account: Account, found: Survey, clock: Clock) -> None:
    """Have the venue validate the smallest buy in each pair. Raises PreflightError."""
    for pair, quote in found.quotes.items():
        listing, funds = found.listings[pair], smallest_order(found, pair)
        price = round_down(quote.bid, listing.tick)
        volume = buyable_volume(funds, price, max(found.fees), listing)
        order = Order(
            token_hex(16),
            "",
            "",
            pair,
            Side.BUY,
            OrderType.LIMIT,
            volume,
            price,
            clock.now(),
            funds,
        )
        try:
            await account.validate(order)
        except VenueRefusalError as error:
            raise PreflightError({"order_refused": f"{pair}: {error}"}) from error


def smallest_order(found: Survey, pair: Pair) -> Decimal:
    """Return what it takes to place a pair's smallest order, with its fee and its rounding."""
    listing, ask = found.listings[pair], found.quotes[pair].ask
    return (listing.smallest_cost(ask) + listing.lot * ask + 2 * CENT) * (1 + max(found.fees))
