"""Paper venues: orders settle against prices, and nothing is sent anywhere."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Protocol

from ..core.errors import VenueError, VenueRefusalError
from ..core.market import Level, Pair, Quote
from ..core.money import ZERO, round_down
from ..core.orders import NO_FILL, Fill, Kind, Order, Report, Side
from ..core.outcomes import Cause
from ..core.ports import LastCheck, Prices, no_check
from ..core.time import Clock
from .paper_stops import PaperStops


class Tape(Prices, Protocol):
    """Prices that are already known, so there is nothing to wait for between two of them."""

    def next_price(self, pair: Pair) -> Decimal:
        """Return the first price after the present moment. Raises VenueError if none follows."""


def take(order: Order, levels: Iterable[Level], fee_rate: Decimal, lot: Decimal) -> Fill:
    """Walk the levels until a sale's volume is gone or a buy's funds are spent."""
    volume = cost = ZERO
    for price, available in levels:
        if order.side is Side.BUY:
            wanted = (order.funds / (1 + fee_rate) - cost) / price
        else:
            wanted = order.volume - volume
        taken = round_down(min(wanted, available), lot)
        volume += taken
        cost += taken * price
        if wanted <= available:
            break
    return Fill(volume, round_down(cost), round_down(cost * fee_rate))


class InstantVenue:
    """Settles each order at once, at the next price and the worse fee of its style."""

    def __init__(self, tape: Tape, clock: Clock) -> None:
        self._tape = tape
        self._stops = PaperStops(tape, clock)

    async def place(self, order: Order, check: LastCheck = no_check) -> Report:
        """Fill the order, unless it is a stop."""
        if order.kind is Kind.STOP:
            return Report(order.client_id, False)
        try:
            price = self._tape.next_price(order.pair)
        except VenueError as error:
            raise VenueRefusalError(str(error), Cause.NO_PRICES) from None
        lot = (await self._tape.listings())[order.pair].lot
        check()
        fee_rate = order.style.worst_fee(self._tape.fees)
        fill = take(order, [Level(price, Decimal("Infinity"))], fee_rate, lot)
        return Report(order.client_id, True, fill)

    async def look_up(self, order: Order) -> Report | None:
        """Know only stops: any other order that was not booked at once never happened."""
        return await self._stops.look_up(order) if order.kind is Kind.STOP else None

    async def cancel(self, order: Order) -> None:
        """Cancel a stop. Nothing else rests."""
        if order.kind is Kind.STOP:
            self._stops.cancel(order)

    async def amend(self, order: Order) -> None:
        """Do nothing: a stop is judged by the level that it is looked up with."""

    async def close(self) -> None:
        """Do nothing, since nothing is open."""


@dataclass(slots=True)
class _Resting:
    last_trade: Decimal
    cancelled: bool = False


class PaperVenue:
    """Plays orders against a live market, more harshly than the market might."""

    def __init__(self, prices: Prices, clock: Clock) -> None:
        self._prices = prices
        self._stops = PaperStops(prices, clock)
        self._resting: dict[str, _Resting] = {}

    async def place(self, order: Order, check: LastCheck = no_check) -> Report:
        """Walk the book with a market order, or let a limit or a stop rest."""
        if order.kind is Kind.STOP:
            return Report(order.client_id, False)
        try:
            if order.kind is Kind.MARKET:
                fill = await self._at_market(order)
            else:
                quote = await self._quote(order.pair)
        except VenueError as error:
            raise VenueRefusalError(str(error), Cause.NO_PRICES) from None
        check()
        if order.kind is Kind.MARKET:
            return Report(order.client_id, True, fill)
        if order.price >= quote.ask if order.side is Side.BUY else order.price <= quote.bid:
            return Report(order.client_id, True, remark="Post-only, and it would have crossed.")
        self._resting[order.client_id] = _Resting(quote.last)
        return Report(order.client_id, False)

    async def look_up(self, order: Order) -> Report | None:
        """Fill a resting limit once the market has traded through it, not merely at it."""
        if order.kind is Kind.STOP:
            return await self._stops.look_up(order)
        if (resting := self._resting.get(order.client_id)) is None:
            return None
        fill = NO_FILL
        if not resting.cancelled:
            if not _passed(order, await self._quote(order.pair), resting.last_trade):
                return Report(order.client_id, False)
            cost = round_down(order.volume * order.price)
            fill = Fill(order.volume, cost, round_down(cost * self._prices.fees.maker))
        self._resting.pop(order.client_id, None)
        return Report(order.client_id, True, fill)

    async def cancel(self, order: Order) -> None:
        """Cancel a resting order."""
        if order.kind is Kind.STOP:
            self._stops.cancel(order)
        elif resting := self._resting.get(order.client_id):
            resting.cancelled = True

    async def amend(self, order: Order) -> None:
        """Do nothing: a stop is judged by the level that it is looked up with."""

    async def close(self) -> None:
        """Do nothing: the prices are not its own."""

    async def _at_market(self, order: Order) -> Fill:
        book = await self._prices.order_book(order.pair)
        lot = (await self._prices.listings())[order.pair].lot
        levels = book.asks if order.side is Side.BUY else book.bids
        return take(order, levels, self._prices.fees.taker, lot)

    async def _quote(self, pair: Pair) -> Quote:
        if quote := (await self._prices.quotes([pair])).get(pair):
            return quote
        raise VenueError(f"There is no current price for {pair}.")


def _passed(order: Order, quote: Quote, last_when_placed: Decimal) -> bool:
    traded = quote.last != last_when_placed
    if order.side is Side.BUY:
        return quote.ask < order.price or (traded and quote.last < order.price)
    return quote.bid > order.price or (traded and quote.last > order.price)
