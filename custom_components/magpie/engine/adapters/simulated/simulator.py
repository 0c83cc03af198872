"""An offline venue with invented prices."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

from ...model.candles import Candle
from ...model.errors import VenueError
from ...model.market import DOLLAR_COIN, Level, Listing, OrderBook, Pair, Quote, coin_of
from ...model.money import ONE, exact
from ...model.time import DAY, HOUR, MINUTE
from ..exchange import Exchange, Money, VenueKind, VenueSettings
from .paper import InstantVenue
from .paths import COINS, FIRST_DAY, LAST_DAY

if TYPE_CHECKING:
    from .paths import Day, Paths

BOOK_LEVELS = 25
LEVEL_GAP = Decimal("0.0005")


class Simulator:
    """Serves seeded prices up to the clock's present. Its market has no spread."""

    timeframes = (MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 4 * HOUR, DAY)

    def __init__(self, settings: VenueSettings) -> None:
        self.fees = settings.fees
        self._clock = settings.clock
        self._seed = settings.seed
        self._paths: Paths | None = None
        self._today: dict[Pair, tuple[int, Day]] = {}
        self._listings = {
            f"{name}/{settings.currency}": Listing(
                Decimal(10) ** -coin.decimals,
                Decimal("1e-8"),
                Decimal(coin.min_volume),
                Decimal("0.5"),
            )
            for name, coin in COINS.items()
        }

    async def listings(self) -> Mapping[Pair, Listing]:
        """Return the simulated pairs."""
        return self._listings

    async def quotes(self, pairs: Collection[Pair]) -> Mapping[Pair, Quote]:
        """Return the prices of this minute."""
        number, second = divmod(int(self._clock.now()), DAY)
        if not FIRST_DAY <= number < LAST_DAY:
            raise VenueError("The simulator has no prices for the date that the clock shows.")
        # Every simulated currency has the same prices, so each is worth a dollar.
        quotes = {pair: Quote(ONE, ONE, ONE) for pair in pairs if coin_of(pair) == DOLLAR_COIN}
        for pair in filter(self._listings.__contains__, pairs):
            if pair not in self._today or self._today[pair][0] != number:
                day = await asyncio.to_thread((await self._load()).day, coin_of(pair), number)
                self._today[pair] = number, day
            price = exact(float(self._today[pair][1].prices[second // MINUTE]))
            volume = Decimal(round(COINS[coin_of(pair)].turnover / float(price)))
            quotes[pair] = Quote(price, price, price, volume)
        return quotes

    def next_price(self, pair: Pair) -> Decimal:
        """Return the price at which this minute opened."""
        number, second = divmod(int(self._clock.now()), DAY)
        known, day = self._today[pair]
        # Midnight may have passed since the quote; the day's last price is the next one's first.
        return exact(float(day.prices[second // MINUTE if known == number else -1]))

    async def candles(self, pair: Pair, timeframe: int, since: int) -> Sequence[Candle]:
        """Return finished candles."""
        paths = await self._load()
        made = paths.candles(coin_of(pair), timeframe, since, int(self._clock.now()))
        return await asyncio.to_thread(list, made)

    async def order_book(self, pair: Pair) -> OrderBook:
        """Return an even book, sized by the coin's turnover."""
        if (quote := (await self.quotes([pair])).get(pair)) is None:
            raise VenueError(f"The simulator does not list {pair}.")
        volume = quote.day_volume / 1000
        gaps = [quote.last * LEVEL_GAP * step for step in range(BOOK_LEVELS)]
        return OrderBook(
            [Level(quote.last - gap, volume) for gap in gaps],
            [Level(quote.last + gap, volume) for gap in gaps],
        )

    async def close(self) -> None:
        """Do nothing, since nothing is open."""

    async def _load(self) -> Paths:
        def load() -> Paths:
            from .paths import Paths  # noqa: PLC0415 - numpy, which real venues do without

            return Paths(self._seed)

        self._paths = self._paths or await asyncio.to_thread(load)
        return self._paths


def _open(settings: VenueSettings) -> Exchange:
    simulator = Simulator(settings)
    venue = InstantVenue(simulator, settings.clock)
    return Exchange(simulator, venue, venue)


KIND = VenueKind(Money.SIMULATED, ("EUR", "USD", "GBP", "CAD", "AUD", "CHF"), _open)
