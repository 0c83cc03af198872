"""Takes snapshots of the market."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from decimal import Decimal

from ..model.errors import VenueError
from ..model.jobs import side_by_side
from ..model.market import DOLLAR_COIN, Listing, Mids, Pair, Quote, Reading, Snapshot
from ..model.money import ONE
from ..model.outcomes import Origin
from ..model.ports import Prices
from ..model.time import HOUR, MINUTE, Clock, within
from .candles import CandleSource
from .feeds import Feeds
from .quote_check import QuoteCheck

LISTINGS_LIFE = HOUR
DOLLAR_LIFE = 6 * HOUR
MAX_LEAD = 4 * MINUTE
# A liquidation's sales share quotes for this long, or each would wait for a call of its own.
LIQUIDATION_QUOTE_LIFE = 10


class Market:
    """The tracked pairs' latest prices, rules and candles."""

    def __init__(
        self,
        prices: Prices,
        candles: CandleSource,
        feeds: Feeds,
        clock: Clock,
        mids: Mids,
        check: QuoteCheck | None = None,
    ) -> None:
        self.prices = prices
        self.feeds = feeds
        self.candles = candles
        self.pairs: tuple[Pair, ...] = ()
        self.listings: Mapping[Pair, Listing] = {}
        # The last known prices, and the pairs among them that the last reading left out.
        self.mids = mids
        self.stale: Collection[Pair] = ()
        # The pairs that were not trading when the venue last answered. None until it has.
        self.closed: Collection[Pair] | None = None
        # Whether the last request for quotes got a reply.
        self.answering = False
        # What a US dollar buys, which providers bill in. None while the venue has not said.
        self.dollar_rate: Decimal | None = None
        self._dollar_at = 0.0
        self._clock = clock
        self._check = check
        self._timeframes: Collection[int] = ()
        self._trading: tuple[Pair, ...] = ()
        self._listed_at = 0.0
        self._preparing = False
        self._quotes: Mapping[Pair, Quote] = {}
        self._quoted_at = 0.0

    @property
    def lead(self) -> float:
        """How long before a slot to `prepare`: two seconds for each call that it may make."""
        return min(MAX_LEAD, 15 + 2 * len(self.pairs) * (1 + len(self._timeframes)))

    def track(self, pairs: Iterable[Pair], timeframes: Iterable[int]) -> None:
        """Choose the pairs and candle sizes that snapshots hold."""
        self.pairs = tuple(dict.fromkeys(pairs))
        self._timeframes = sorted(set(timeframes))
        self.mids = {pair: mid for pair, mid in self.mids.items() if pair in self.pairs}
        self._quotes = {}
        self._follow_listings()

    async def prepare(self, feeds: Collection[str], ahead: float) -> None:
        """Fetch what can be had `ahead` seconds before a snapshot: all but the quotes."""
        if self._preparing:
            return
        self._preparing = True
        try:
            with suppress(VenueError):
                await self.refresh_listings(ahead)
                await self._gather(feeds, (), ahead)
        finally:
            self._preparing = False

    async def snapshot(
        self, feeds: Collection[str] = (), complete: Collection[int] = ()
    ) -> Snapshot:
        """Fetch what is out of date, quotes last. Raises VenueError if there are no prices.

        With many pairs, the timeframes in `candles.late` lack the candle that has just closed.
        Those in `complete` do only if the venue has not served it: the snapshot's `late`.
        """
        candles = self.candles
        if not self.listings:
            await self.refresh_listings()
        late: Collection[int] = ()
        if candles.current(self._clock.now()):
            readings = await self.feeds.read(feeds, self._trading) if feeds else {}
        else:
            readings = await self._gather(feeds, complete)
            late = [timeframe for timeframe in complete if timeframe in candles.late]
        quotes = await self.refresh_quotes()
        now, series, behind = int(self._clock.now()), candles.series, candles.behind
        if behind:
            series = {key: held for key, held in series.items() if key not in behind}
        return Snapshot(
            now, self.prices.fees, self.listings, quotes, series, readings, behind, late
        )

    async def refresh_quotes(self) -> Mapping[Pair, Quote]:
        """Refresh the quotes of the tracked pairs. Raises VenueError if there are none."""
        pairs = self.pairs
        try:
            if not 0 <= self._clock.now() - self._listed_at < LISTINGS_LIFE:
                await self.refresh_listings()
            quotes = await self.prices.quotes(pairs)
        except VenueError:
            self.stale, self.answering = self.pairs, False
            raise
        self.answering = True
        if quotes is self._quotes and not (self._check or self.stale):
            # Recorded candles give one reply for a whole moment.
            return quotes
        if len(quotes) < len(pairs) and any(pair not in quotes for pair in self._trading):
            # The venue may have closed it since it was listed.
            self._listed_at = 0
            await self.refresh_listings()
        if self._check:
            quotes = await self._check.believed(quotes, self.mids, self.candles.series)
        mids, stale = dict(self.mids), []
        for pair in pairs:
            if quote := quotes.get(pair):
                mids[pair] = quote.mid
            else:
                stale.append(pair)
        self.mids, self.stale = mids, stale
        self._quotes, self._quoted_at = quotes, self._clock.now()
        self.closed = stale and [pair for pair in stale if pair not in self._trading]
        return quotes

    async def fresh_mids(self) -> Mids:
        """Return prices to value a cash flow at. A single suspended pair keeps its last price."""
        with suppress(VenueError):
            await self.refresh_quotes()
        return {} if len(self.stale) == len(self.pairs) else self.mids

    async def quote(self, pair: Pair, origin: Origin = Origin.DECISION) -> Quote:
        """Return the quote to size an order by, or raise VenueError.

        A liquidation sells at any price, so it makes do with the last one that was believed.
        """
        last = self.mids.get(pair) if origin is Origin.LIQUIDATION else None
        recent = last and within(LIQUIDATION_QUOTE_LIFE, self._quoted_at, self._clock.now())
        if recent and pair in self._quotes:
            return self._quotes[pair]
        try:
            if quote := (await self.refresh_quotes()).get(pair):
                return quote
        except VenueError:
            if not last:
                raise
        if last and pair in self._trading:
            return Quote(last, last, last)
        raise VenueError(f"There is no current price for {pair}.")

    async def archive(self) -> None:
        """Fetch the candle sizes that are archived whether or not a decider reads them."""
        await self.candles.archive()

    async def refresh_dollar_rate(self, currency: str) -> None:
        """Learn the dollar's price anew if it is old. Without an answer the last one stays."""
        if currency == "USD":
            self.dollar_rate = ONE
        elif not within(DOLLAR_LIFE, self._dollar_at, self._clock.now()):
            with suppress(VenueError):
                quotes = await self.prices.quotes([pair := f"{DOLLAR_COIN}/{currency}"])
                if self._check and self.dollar_rate:
                    quotes = await self._check.believed(quotes, {pair: self.dollar_rate}, {})
                for quote in quotes.values():
                    self.dollar_rate = quote.mid
                self._dollar_at = self._clock.now()

    async def refresh_listings(self, ahead: float = 0) -> None:
        """Learn the listings anew if they are old. Raises VenueError only if there are none."""
        if within(LISTINGS_LIFE - ahead, self._listed_at, self._clock.now()):
            return
        try:
            listings = await self.prices.listings()
        except VenueError:
            if not self.listings:
                raise
            return
        self._listed_at = self._clock.now()
        if listings is not self.listings:
            # Whoever holds a delisted pair still needs its rules.
            gone = (self.listings.keys() - listings.keys()).intersection(self.pairs)
            delisted = {pair: self.listings[pair]._replace(status="delisted") for pair in gone}
            self.listings = {**listings, **delisted} if delisted else listings
            self._follow_listings()

    def _follow_listings(self) -> None:
        listings = self.listings
        self._trading = tuple(p for p in self.pairs if p in listings and listings[p].trading)
        self.candles.track(self._trading, self._timeframes)

    async def _gather(
        self, feeds: Collection[str], complete: Collection[int], ahead: float = 0
    ) -> Mapping[str, Reading]:
        """Refresh the candles, and meanwhile read the feeds."""
        readings: dict[str, Reading] = {}

        async def read() -> None:
            readings.update(await self.feeds.read(feeds, self._trading, ahead))

        await side_by_side([*([read()] if feeds else ()), self.candles.refresh(complete)])
        return readings
