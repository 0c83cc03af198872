"""The market of the daily ranking: the coins that are shown, and what they did next."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..accounting.trader import Trader
from ..data.candles import DEPTH, roll_up, served_size
from ..data.feeds import Feeds
from ..data.ranking import most_traded
from ..model.candles import Candles, Series
from ..model.errors import VenueError
from ..model.market import Pair, Snapshot
from ..model.ports import Prices
from ..model.time import DAY, HOUR, MINUTE, Clock, within
from ..strategies.briefing import PromptOptions
from ..strategies.ranking import MOMENTUM_DAYS
from ..trading.gate import DecisionGate
from .edge import PANEL_SIZE, SMALLEST_PANEL, fee_hurdle

# The candles of each size that a question's figures are worked out from.
HISTORY = DEPTH
# An answer is scored on the finest of these candles that the venue still serves for its day.
_SIZES = (5 * MINUTE, 15 * MINUTE, HOUR)

# Candles by pair, size and start, which the answers that are scored together share.
type Fetched = dict[tuple[Pair, int, int], Candles]


@dataclass(frozen=True, slots=True)
class OpenRanking:
    """An answer that was stored at `time`, and waits for its 24 hours to pass.

    `mids` are the prices just after that. Without them the next candle's close stands in.
    """

    time: int
    pairs: list[Pair]
    controls: dict[str, list[Pair]]
    mids: dict[Pair, float] | None = None


class RankingMarket:
    """Has candles and feeds of its own, so nothing that a decision sees is changed by it.

    `venues` are the portfolio's prices, and then those to fall back on if they have too few coins.
    """

    def __init__(
        self,
        venues: Sequence[Prices],
        feeds_on: Callable[[Prices], Feeds],
        gate: DecisionGate,
        clock: Clock,
    ) -> None:
        self._venues = venues
        self._feeds = {prices: feeds_on(prices) for prices in venues}
        self._gate = gate
        self._clock = clock

    @property
    def hurdle(self) -> float:
        """The edge a day that pays the portfolio's fees."""
        return fee_hurdle(self._venues[0].fees)

    async def panel(self, traders: Sequence[Trader]) -> Snapshot:
        """Return the most traded coins that momentum can rank. Raises VenueError."""
        pairs, series = list[Pair](), dict[tuple[Pair, int], Series]()
        prices, candidates = await self._widest_market()
        sizes = {size for each in traders for size in PromptOptions.of(each.strategy.options).sizes}
        for pair in candidates[: 2 * PANEL_SIZE] if len(candidates) >= SMALLEST_PANEL else ():
            for size in sizes:
                series[pair, size] = await self._series(prices, pair, size)
            if len(series[pair, DAY]) > MOMENTUM_DAYS:
                pairs.append(pair)
            if len(pairs) == PANEL_SIZE:
                break
        names = list(dict.fromkeys(name for trader in traders for name in trader.feeds))
        readings = await self._feeds[prices].read(names, pairs) if pairs else {}
        quotes = await prices.quotes(pairs) if pairs else {}
        if len(quotes) < SMALLEST_PANEL:
            raise VenueError(
                f"A ranking needs {SMALLEST_PANEL} coins with a price and {MOMENTUM_DAYS} days of"
                " candles, and the venue has fewer."
            )
        listings = await prices.listings()
        return Snapshot(int(self._clock.now()), prices.fees, listings, quotes, series, readings)

    async def mids(self, pairs: Sequence[Pair], answered: int) -> dict[Pair, float] | None:
        """Return the prices of all of some pairs, if they can be had just after an answer."""
        with suppress(VenueError):
            prices = await self._venue_of(pairs)
            quotes = await prices.quotes(pairs) if prices else {}
            if len(quotes) == len(pairs) and within(_SIZES[0], answered, self._clock.now()):
                return {pair: float(quotes[pair].mid) for pair in pairs}
        return None

    async def returns(self, ranking: OpenRanking, fetched: Fetched) -> dict[Pair, float] | None:
        """Return each coin's return over an answer's day, or None. Raises VenueError."""
        if (prices := await self._venue_of(ranking.pairs)) is None:
            return None
        now, served = self._clock.now(), prices.timeframes
        reaching = (s for s in _SIZES if s in served and within((DEPTH - 2) * s, ranking.time, now))
        if not (size := next(reaching, 0)):
            return None
        since, returns = ranking.time - ranking.time % size, {}
        for pair in ranking.pairs:
            if (pair, size, since) not in fetched:
                series = await self._series(prices, pair, size, since)
                fetched[pair, size, since] = series.until(now)
            candles = fetched[pair, size, since]
            start = ranking.mids[pair] if ranking.mids else candles.close_at(since + size)
            # Some venues skip a candle without trades, but an hour of none is no price.
            newest = candles.last(1)
            end = candles.close_at(since + DAY)
            if not (start and end) or newest[0].time + size + HOUR <= since + DAY:
                return None
            returns[pair] = end / start - 1
        return returns

    async def _widest_market(self) -> tuple[Prices, list[Pair]]:
        """Return the first venue that can fill a panel, or else the fullest, with its coins."""
        found = []
        for prices in self._venues:
            await self._gate.async_wait()
            found.append((prices, pairs := await most_traded(prices)))
            if len(pairs) >= PANEL_SIZE:
                break
        return max(found, key=lambda each: len(each[1]))

    async def _venue_of(self, pairs: Iterable[Pair]) -> Prices | None:
        """Return the venue that lists all of some pairs. Raises VenueError."""
        for prices in self._venues:
            if (await prices.listings()).keys() >= set(pairs):
                return prices
        return None

    async def _series(self, prices: Prices, pair: Pair, size: int, since: int = 0) -> Series:
        await self._gate.async_wait()
        served = served_size(prices.timeframes, size)
        since = since or (int(self._clock.now()) - HISTORY * served) // size * size
        candles = await prices.candles(pair, served, since)
        return Series.of(size, candles if served == size else roll_up(candles, size))
