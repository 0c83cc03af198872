"""Stops on paper. They are judged from the order and the candles, so they outlive a restart."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal

from ..core.candles import Candle
from ..core.errors import VenueError
from ..core.market import Pair
from ..core.money import exact, round_down
from ..core.orders import Fill, Order, Report
from ..core.ports import Prices
from ..core.time import Clock
from ..market.quote_check import book_agrees, far_apart

# A venue serves 720 candles, of which the last is unfinished.
_REACH = 718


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
    """A stop fires on the lows since the last look, at the worse of its level and the gap."""

    def __init__(self, prices: Prices, clock: Clock) -> None:
        self._bars = Bars(prices, clock)
        self._prices = prices
        self._unseen: dict[str, float] = {}
        self._cancelled: set[str] = set()

    def cancel(self, order: Order) -> None:
        """End a stop at the next look, unless that finds it has fired."""
        self._cancelled.add(order.client_id)

    async def look_up(self, order: Order) -> Report:
        """Say whether a stop still rests, has fired or was cancelled."""
        key, report = order.client_id, None
        if key in self._cancelled:
            # Without prices it cannot be shown to have fired, and a cancel needs none.
            with suppress(VenueError):
                report = await self._fired(order)
        elif (report := await self._fired(order)) is None:
            return Report(key, False)
        self._cancelled.discard(key)
        self._unseen.pop(key, None)
        return report or Report(key, True)

    async def _fired(self, order: Order) -> Report | None:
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

    def _sold(self, order: Order, price: Decimal, time: float | None) -> Report:
        cost = round_down(order.volume * price)
        fill = Fill(order.volume, cost, round_down(cost * self._prices.fees.taker))
        return Report(order.client_id, True, fill, closed_at=time)
