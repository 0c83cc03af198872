"""Paper venues: orders settle against prices, and nothing is sent anywhere."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple, Protocol

from ...data.quote_check import book_agrees, far_apart
from ...model.candles import Candle
from ...model.errors import VenueError, VenueRefusalError
from ...model.market import Level, Pair, Quote
from ...model.money import ONE, ZERO, exact, round_down
from ...model.orders import NO_FILL, Fill, Order, OrderStatusReport, OrderType, Side
from ...model.outcomes import Cause
from ...model.ports import LastCheck, Prices, no_check
from ...model.time import Clock

# A venue serves 720 candles, of which the last is unfinished.
_REACH = 718
_ENDLESS = Decimal("Infinity")


class Bars:
    """What the market did since a moment, in the finest candles that reach back so far."""

    def __init__(self, prices: Prices, clock: Clock) -> None:
        self._prices = prices
        self._clock = clock
        # By pair and size: for which candle it was fetched, from when on, and what came.
        self._fetched: dict[tuple[Pair, int], tuple[float, float, Sequence[Candle]]] = {}

    async def since(self, pair: Pair, moment: float) -> tuple[list[tuple[Candle, int]], float]:
        """Return the finished candles from `moment` on, each with its end, and the last end."""
        now, sizes = self._clock.now(), sorted(self._prices.timeframes)
        if now < moment + sizes[0]:
            return [], moment
        first = next((size for size in sizes if now - moment <= _REACH * size), sizes[-1])
        bars: list[tuple[Candle, int]] = []
        for size in sorted({first, *sizes[: sizes.index(first)][-1:], sizes[0]}, reverse=True):
            if moment + size <= now and (found := await self._candles(pair, size, moment, now)):
                bars += [(candle, candle.time + size) for candle in found]
                moment = found[-1].time + size
        return bars, moment

    async def _candles(self, pair: Pair, size: int, since: float, now: float) -> list[Candle]:
        """Fetch once for all the stops on a pair."""
        known = self._fetched.get((pair, size))
        if not (known and known[0] == now // size and known[1] <= since):
            candles = await self._prices.candles(pair, size, int(since))
            known = self._fetched[pair, size] = now // size, since, candles
        return [candle for candle in known[2] if since <= candle.time <= now - size]


class PaperStops:
    """A stop fires on the lows since the last look-up, at the worse of its level and the gap."""

    def __init__(self, prices: Prices, clock: Clock) -> None:
        self._bars = Bars(prices, clock)
        self._prices = prices
        self._unseen: dict[str, float] = {}
        self._cancelled: set[str] = set()

    def cancel(self, order: Order) -> None:
        """End a stop at the next look-up, unless that finds it has fired."""
        self._cancelled.add(order.client_id)

    async def look_up(self, order: Order) -> OrderStatusReport:
        """Say whether a stop still rests, has fired or was cancelled."""
        key, report = order.client_id, None
        if key in self._cancelled:
            # Without prices it cannot be shown to have fired, and a cancel needs none.
            with suppress(VenueError):
                report = await self._fired(order)
        elif (report := await self._fired(order)) is None:
            return OrderStatusReport(key, False)
        self._cancelled.discard(key)
        self._unseen.pop(key, None)
        return report or OrderStatusReport(key, True)

    async def _fired(self, order: Order) -> OrderStatusReport | None:
        since = max(order.moved_at or order.placed_at, self._unseen.get(order.client_id, 0))
        bars, end = await self._bars.since(order.pair, since)
        for bar, closed in bars:
            if exact(bar.low) <= order.price:
                # It may have fired as late as that, so no cooldown ends too soon.
                return self._sold(order, min(order.price, exact(bar.open)), closed)
        self._unseen[order.client_id] = end
        quote = (await self._prices.quotes([order.pair])).get(order.pair)
        if quote is None or quote.bid > order.price:
            return None
        # A ticker far under the stop may be false. If it is not, the next candle shows it too.
        doubtful = far_apart(quote.bid, order.price)
        if doubtful and await book_agrees(self._prices, order.pair, quote.bid) is False:
            return None
        return self._sold(order, quote.bid, None)

    def _sold(self, order: Order, price: Decimal, time: float | None) -> OrderStatusReport:
        cost = round_down(order.volume * price)
        fill = Fill(order.volume, cost, round_down(cost * self._prices.fees.taker))
        return OrderStatusReport(order.client_id, True, fill, closed_at=time)


class Tape(Prices, Protocol):
    """Prices that are already known, so there is nothing to wait for between two of them."""

    def next_price(self, pair: Pair) -> Decimal:
        """Return the first price after the present moment. Raises VenueError if none follows."""


def take(order: Order, levels: Iterable[Level], fee_rate: Decimal, lot: Decimal) -> Fill:
    """Walk the levels until a sale's volume is gone or a buy's funds are spent."""
    volume = cost = ZERO
    for price, available in levels:
        if order.side is Side.BUY:
            wanted = (order.funds / (ONE + fee_rate) - cost) / price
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

    async def place(self, order: Order, check: LastCheck = no_check) -> OrderStatusReport:
        """Fill the order, unless it is a stop."""
        if order.kind is OrderType.STOP:
            return OrderStatusReport(order.client_id, False)
        try:
            price = self._tape.next_price(order.pair)
        except VenueError as error:
            raise VenueRefusalError(str(error), Cause.NO_PRICES) from None
        lot = (await self._tape.listings())[order.pair].lot
        check()
        fee_rate = order.style.worst_fee(self._tape.fees)
        fill = take(order, [Level(price, _ENDLESS)], fee_rate, lot)
        return OrderStatusReport(order.client_id, True, fill)

    async def look_up(self, order: Order) -> OrderStatusReport | None:
        """Know only stops: any other order that was not booked at once never happened."""
        return await self._stops.look_up(order) if order.kind is OrderType.STOP else None

    async def cancel(self, order: Order) -> None:
        """Cancel a stop. Nothing else rests."""
        if order.kind is OrderType.STOP:
            self._stops.cancel(order)

    async def amend(self, order: Order) -> None:
        """Do nothing: a stop fires at the level that it is looked up with."""

    async def close(self) -> None:
        """Do nothing, since nothing is open."""


class _Resting(NamedTuple):
    last_trade: Decimal
    cancelled: bool = False


class PaperVenue:
    """Plays orders against a live market, more harshly than the market might."""

    def __init__(self, prices: Prices, clock: Clock) -> None:
        self._prices = prices
        self._stops = PaperStops(prices, clock)
        self._resting: dict[str, _Resting] = {}

    async def place(self, order: Order, check: LastCheck = no_check) -> OrderStatusReport:
        """Walk the book with a market order, or let a limit or a stop rest."""
        if order.kind is OrderType.STOP:
            return OrderStatusReport(order.client_id, False)
        try:
            if order.kind is OrderType.MARKET:
                fill = await self._at_market(order)
            else:
                quote = await self._quote(order.pair)
        except VenueError as error:
            raise VenueRefusalError(str(error), Cause.NO_PRICES) from None
        check()
        if order.kind is OrderType.MARKET:
            return OrderStatusReport(order.client_id, True, fill)
        if order.price >= quote.ask if order.side is Side.BUY else order.price <= quote.bid:
            return OrderStatusReport(
                order.client_id, True, remark="Post-only, and it would have crossed."
            )
        self._resting[order.client_id] = _Resting(quote.last)
        return OrderStatusReport(order.client_id, False)

    async def look_up(self, order: Order) -> OrderStatusReport | None:
        """Fill a resting limit once the market has traded through it, not merely at it."""
        if order.kind is OrderType.STOP:
            return await self._stops.look_up(order)
        if (resting := self._resting.get(order.client_id)) is None:
            return None
        fill = NO_FILL
        if not resting.cancelled:
            if not _passed(order, await self._quote(order.pair), resting.last_trade):
                return OrderStatusReport(order.client_id, False)
            cost = round_down(order.volume * order.price)
            fill = Fill(order.volume, cost, round_down(cost * self._prices.fees.maker))
        self._resting.pop(order.client_id, None)
        return OrderStatusReport(order.client_id, True, fill)

    async def cancel(self, order: Order) -> None:
        """Cancel a resting order."""
        if order.kind is OrderType.STOP:
            self._stops.cancel(order)
        elif resting := self._resting.get(order.client_id):
            self._resting[order.client_id] = resting._replace(cancelled=True)

    async def amend(self, order: Order) -> None:
        """Do nothing: a stop fires at the level that it is looked up with."""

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
