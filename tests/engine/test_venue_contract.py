"""What the executor relies on from every venue. A new one needs only an entry in RIGS."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pytest

from custom_components.magpie.engine.adapters.catalog import VENUES
from custom_components.magpie.engine.adapters.exchange import VenueSettings
from custom_components.magpie.engine.model.errors import VenueRefusalError
from custom_components.magpie.engine.model.market import KRAKEN_ENTRY_FEES
from custom_components.magpie.engine.model.money import round_down
from custom_components.magpie.engine.model.time import HOUR, MINUTE

from .kraken.support import eventually, open_live, order, placed, seen, traded
from .watching.support import open_bitfinex


@dataclass
class Rig:
    """An open exchange on which one coin of `pair` is held.

    `market` is the stand-in's, whose `price` can be set. Without it, nothing but a stop rests.
    """

    exchange: Any
    market: Any = None
    pair: str = "ETH/EUR"

    async def order(self, clock, side, kind, off="0"):
        """Return an order for about 100, priced `off` of the way from the bid."""
        prices = self.exchange.prices
        bid = (await prices.quotes([self.pair]))[self.pair].bid
        listing = (await prices.listings())[self.pair]
        price = round_down(bid * (1 + Decimal(off)), listing.tick)
        return order(clock, side, kind, round_down(100 / price, listing.lot), price, pair=self.pair)

    async def move(self, clock, by):
        """Move the market, and leave a candle that shows it."""
        market, start = self.market, int(clock.now())
        before = market.price
        market.price = (before * (1 + Decimal(by))).quantize(market.tick)
        prices = [float(price) for price in (before, market.price)]
        for minutes in (1, 5):
            times = range(start, start + HOUR, minutes * MINUTE)
            market.candles[minutes] = [
                (t, prices[0], max(prices), min(prices), prices[1], 1) for t in times
            ]
        await clock.sleep(10 * MINUTE)


def instant(clock, stand_ins, session):
    return Rig(VENUES["simulator"].open(VenueSettings("EUR", KRAKEN_ENTRY_FEES, clock)))


def kraken_paper(clock, stand_ins, session):
    exchange = VENUES["kraken_paper"].open(VenueSettings("EUR", KRAKEN_ENTRY_FEES, clock, session))
    return Rig(exchange, stand_ins.kraken.markets["ETH/EUR"])


def kraken_live(clock, stand_ins, session):
    kraken = stand_ins.kraken
    kraken.account.deposit("ETH", 1)
    return Rig(open_live(clock, kraken.key, kraken.secret), kraken.markets["ETH/EUR"])


def bitfinex_paper(clock, stand_ins, session):
    bitfinex = stand_ins.bitfinex
    bitfinex.wallets["TESTETH"] += 1
    return Rig(open_bitfinex(clock, session), bitfinex.markets["ETH/USD"], "ETH/USD")


RIGS = [instant, kraken_paper, kraken_live, bitfinex_paper]
with_a_book = pytest.mark.parametrize("rig", RIGS[1:], indirect=True)


@pytest.fixture(params=RIGS)
async def rig(request, clock, stand_ins, session):
    opened = request.param(clock, stand_ins, session)
    yield opened
    await opened.exchange.close()


@pytest.fixture
def venue(rig):
    return rig.exchange.brain


async def test_a_market_buy_spends_its_funds_and_no_more(rig, venue, clock):
    buy = await traded(venue, await rig.order(clock, "buy", "market"))

    assert buy.final
    assert buy.funds - Decimal("0.05") < buy.fill.cost + buy.fill.fee <= buy.funds
    assert round(buy.fill.fee / buy.fill.cost, 4) == rig.exchange.prices.fees.taker
    assert abs(buy.fill.price / buy.price - 1) < 0.001


async def test_a_market_sale_sells_exactly_its_volume(rig, venue, clock):
    sale = await traded(venue, await rig.order(clock, "sell", "market"))

    assert (sale.final, sale.fill.volume) == (True, sale.volume)
    assert round(sale.fill.fee / sale.fill.cost, 4) == rig.exchange.prices.fees.taker


async def test_an_order_that_was_never_sent_is_found_absent(rig, venue, clock):
    unsent = await rig.order(clock, "buy", "limit")
    await venue.cancel(unsent)

    assert await eventually(venue, unsent, clock) is None


async def test_cancelling_a_filled_order_changes_nothing(rig, venue, clock):
    buy = await traded(venue, await rig.order(clock, "buy", "market"))

    await venue.cancel(buy)

    report = await venue.look_up(buy)
    assert report is None or report.fill == buy.fill


async def test_a_stop_rests_until_it_is_cancelled(rig, venue, clock):
    stop = await traded(venue, await rig.order(clock, "sell", "stop", "-0.3"))
    assert not stop.final

    await venue.cancel(stop)

    stop = await seen(venue, stop)
    assert (stop.final, stop.fill.volume) == (True, 0)


@with_a_book
@pytest.mark.parametrize(("side", "off"), [("buy", "-0.01"), ("sell", "0.01")])
async def test_a_limit_fills_at_its_price_once_the_market_passes(rig, venue, clock, side, off):
    limit = await traded(venue, await rig.order(clock, side, "limit", off))
    assert not limit.final

    await rig.move(clock, 2 * Decimal(off))

    limit = await seen(venue, limit)
    assert (limit.final, limit.fill.volume) == (True, limit.volume)
    assert abs(limit.fill.price - limit.price) < 0.01
    assert round(limit.fill.fee / limit.fill.cost, 4) == rig.exchange.prices.fees.maker


@with_a_book
@pytest.mark.parametrize(("off", "cancel"), [("0.01", False), ("-0.01", True)])
async def test_a_crossing_or_cancelled_limit_ends_unfilled(rig, venue, clock, off, cancel):
    limit = await placed(venue, await rig.order(clock, "buy", "limit", off))
    if cancel:
        await venue.cancel(limit)

    limit = await seen(venue, limit)

    assert (limit.final, limit.fill.volume) == (True, 0)


@with_a_book
async def test_a_stop_fires_at_the_level_that_it_was_moved_to(rig, venue, clock):
    stop = await traded(venue, await rig.order(clock, "sell", "stop", "-0.3"))
    level = (await rig.order(clock, "sell", "stop", "-0.05")).price
    stop = stop._replace(price=level, moved_at=clock.now())
    for _ in range(2):
        await venue.amend(stop)

    await rig.move(clock, "-0.1")

    stop = await seen(venue, stop)
    assert (stop.final, stop.fill.volume) == (True, stop.volume)
    assert rig.market.price * Decimal("0.999") < stop.fill.price <= level


@with_a_book
async def test_with_no_market_an_order_is_certainly_refused(rig, venue, clock, stand_ins):
    stand_ins.kraken.public.down = stand_ins.bitfinex.down = True

    with pytest.raises(VenueRefusalError):
        await venue.place(order(clock, pair=rig.pair))
