"""Orders and live exchanges for tests, without a portfolio around them."""

from dataclasses import replace
from decimal import Decimal
from secrets import token_hex

from custom_components.magpie.engine.core.errors import VenueError
from custom_components.magpie.engine.core.market import KRAKEN_ENTRY_FEES
from custom_components.magpie.engine.core.orders import Kind, Order, Side
from custom_components.magpie.engine.venues.exchange import VenueSettings
from custom_components.magpie.engine.venues.kraken import live


def open_live(clock, key, secret, fees=KRAKEN_ENTRY_FEES):
    return live.KIND.open(VenueSettings("EUR", fees, clock, key=key, secret=secret))


def order(clock, side="buy", kind="market", volume="0.04", price=2500, funds=101, **fields):
    """Return an order for ether, which the stand-in bids 2500 for."""
    funds = Decimal(funds if side == "buy" else 0)
    amounts = Decimal(volume), Decimal(price), clock.now(), funds
    usual = Order(token_hex(16), "brain", "all", "ETH/EUR", Side(side), Kind(kind), *amounts)
    return replace(usual, **fields)


async def placed(venue, order):
    return order.reported(await venue.place(order))


async def seen(venue, order):
    """Return the order as the venue now describes it."""
    return order if order.final else order.reported(await venue.look_up(order))


async def traded(venue, order):
    return await seen(venue, await placed(venue, order))


async def eventually(venue, order, clock):
    """Return the first certain answer to a look-up."""
    for _ in range(100):
        try:
            return await venue.look_up(order)
        except VenueError:
            await clock.sleep(5)
    raise AssertionError("the venue never gave an answer")
