"""Kraken's public side, which needs no key: prices, names, and paper trading on them."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple, overload
from weakref import WeakValueDictionary

from aiohttp import ClientSession

from ...model.account import Asset
from ...model.candles import Candle
from ...model.errors import VenueError, VenueRefusalError
from ...model.market import Fees, Level, Listing, OrderBook, Pair, Quote, coin_of, pair_named
from ...model.money import ZERO
from ...model.time import MINUTE, Clock, within
from ..exchange import Exchange, Money, Pacer, VenueKind, VenueSettings, possible_candles
from ..simulated.paper import PaperVenue
from . import CANDLE_SIZES
from .wire import NO_SUCH_PAIR, KrakenClient, reading, says

CURRENCIES = ("EUR", "USD", "GBP", "CAD", "AUD", "CHF", "JPY")
# Kraken allows about one public call a second from an address.
PACE = 1.0
# Traders that ask within this time share one reply.
QUOTE_LIFE = 1.0
BOOK_LIFE = 2.0
LISTINGS_LIFE = MINUTE * 10
BOOK_LEVELS = "500"
# More would make a very long address. With no pair named, Kraken sends every ticker.
MAX_NAMED_PAIRS = 100

# The pace is for the address, so every portfolio and form on one event loop shares it.
_PACERS: WeakValueDictionary[asyncio.AbstractEventLoop, Pacer] = WeakValueDictionary()


class Names(NamedTuple):
    """Kraken's spellings of one pair: in replies, in orders, and of its two assets."""

    key: str
    altname: str
    base: str
    quote: str


class KrakenPrices:
    """Listings, quotes, candles and books. Candles and books wait for the other two."""

    timeframes = CANDLE_SIZES

    def __init__(self, session: ClientSession, currency: str, fees: Fees, clock: Clock) -> None:
        self.fees = fees
        self.names: Mapping[Pair, Names] = {}
        self._currency = currency
        self._clock = clock
        self._client = KrakenClient(session)
        self._pacer = _PACERS.setdefault(asyncio.get_running_loop(), Pacer(clock))
        # By what is being fetched, so that those who want the same thing share one call.
        self._fetching: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._listed_at = self._quoted_at = 0.0
        self._listings: Mapping[Pair, Listing] = {}
        self._wanted_at: dict[Pair, float] = {}
        self._quotes: dict[Pair, Quote | None] = {}
        self._books: dict[Pair, tuple[float, OrderBook]] = {}

    def set_fees(self, fees: Fees) -> None:
        """Take the account's own rates, which the arms then pay too."""
        self.fees = fees

    async def listings(self) -> Mapping[Pair, Listing]:
        """Return the pairs that trade in the portfolio's currency."""
        async with self._fetching["listings"]:
            if not self._within(self._listed_at, LISTINGS_LIFE):
                self._read_listings(await self._call("AssetPairs", urgent=True))
        return self._listings

    async def quotes(self, pairs: Collection[Pair]) -> Mapping[Pair, Quote]:
        """Return quotes for the pairs that are trading."""
        if not self._listings:
            await self.listings()
        self._wanted_at = {
            pair: time for pair, time in self._wanted_at.items() if self._within(time, MINUTE)
        } | dict.fromkeys(pairs, self._clock.now())
        async with self._fetching["quotes"]:
            fresh = self._within(self._quoted_at, QUOTE_LIFE)
            if not (fresh and all(pair in self._quotes for pair in pairs)):
                await self._refresh_quotes({*self._wanted_at, *pairs})
        return {pair: quote for pair in pairs if (quote := self._quotes.get(pair))}

    async def candles(self, pair: Pair, timeframe: int, since: int) -> Sequence[Candle]:
        """Return finished candles. Kraken has only the last 720, and always adds the open one."""
        key = await self._key(pair)
        interval, after = str(timeframe // MINUTE), str(max(0, since - 1))
        result = await self._call("OHLC", urgent=False, pair=key, interval=interval, since=after)
        with reading("OHLC"):
            served = [
                Candle(int(time), float(open_), float(high), float(low), float(close), float(size))
                for time, open_, high, low, close, _, size, *_ in result[key][:-1]
                if int(time) >= since
            ]
            return possible_candles(served)

    async def order_book(self, pair: Pair) -> OrderBook:
        """Return the book."""
        key = await self._key(pair)
        async with self._fetching[pair]:
            if pair not in self._books or not self._within(self._books[pair][0], BOOK_LIFE):
                result = await self._call("Depth", urgent=False, pair=key, count=BOOK_LEVELS)
                with reading("Depth"):
                    book = OrderBook(_Levels(result[key]["bids"]), _Levels(result[key]["asks"]))
                # A book is large, so those that are out of date are dropped.
                self._books = {
                    other: held
                    for other, held in self._books.items()
                    if self._within(held[0], BOOK_LIFE)
                } | {pair: (self._clock.now(), book)}
            return self._books[pair][1]

    async def time(self) -> float:
        """Return the time on Kraken's clock."""
        result = await self._call("Time", urgent=True)
        with reading("Time"):
            return float(result["unixtime"])

    async def close(self) -> None:
        """Do nothing: the HTTP session is the host's."""

    def _within(self, then: float, seconds: float) -> bool:
        return within(seconds, then, self._clock.now())

    async def _key(self, pair: Pair) -> str:
        if pair not in (self._listings or await self.listings()):
            raise VenueError(f"Kraken does not list {pair}.")
        return self.names[pair].key

    async def _call(self, name: str, *, urgent: bool, **params: str) -> Any:
        await self._pacer.wait(PACE, urgent=urgent)
        return await self._client.call(name, params)

    async def _refresh_quotes(self, pairs: Collection[Pair]) -> None:
        try:
            await self._fetch_quotes(pairs)
        except VenueError as error:
            if not says(error, NO_SUCH_PAIR):
                raise
            # One delisted pair fails them all, and Kraken does not say which.
            self._listed_at = 0
            await self.listings()
            await self._fetch_quotes(pairs)

    async def _fetch_quotes(self, pairs: Collection[Pair]) -> None:
        keys = {
            pair: self.names[pair].key
            for pair in sorted(pairs)
            if pair in self._listings and self._listings[pair].trading
        }
        asked = {"pair": ",".join(keys.values())} if len(keys) <= MAX_NAMED_PAIRS else {}
        result = await self._call("Ticker", urgent=True, **asked) if keys else {}
        with reading("Ticker"):
            self._quotes = {pair: _quote(result.get(keys.get(pair))) for pair in pairs}
        self._quoted_at = self._clock.now()

    def _read_listings(self, result: Any) -> None:
        listings, names = {}, {}
        with reading("AssetPairs"):
            described = result.items()
        for key, info in described:
            # A pair that cannot be read is not listed, which leaves the others to be traded.
            with suppress(VenueError), reading("AssetPairs"):
                coin, _, currency = info.get("wsname", "").partition("/")
                if currency == self._currency:
                    pair = pair_named(coin, currency)
                    named = Names(key, info["altname"], info["base"], info["quote"])
                    names[pair] = _kept(self.names.get(pair), named)
                    listings[pair] = _kept(self._listings.get(pair), _listing(info))
        self._listings, self.names = listings, {**self.names, **names}
        self._listed_at = self._clock.now()


def _kept[T](old: T | None, new: T) -> T:
    """Keep what has not changed. Thousands of new objects an hour set off garbage collections."""
    return old if old is not None and old == new else new


def _listing(info: Mapping[str, Any]) -> Listing:
    return Listing(
        tick=Decimal(info.get("tick_size") or f"1e-{info['pair_decimals']}"),
        lot=Decimal(f"1e-{info['lot_decimals']}"),
        min_volume=Decimal(info.get("ordermin", ZERO)),
        min_cost=Decimal(info.get("costmin", ZERO)),
        status=info.get("status", "online"),
    )


def _quote(ticker: Mapping[str, Any] | None) -> Quote | None:
    if not ticker:
        return None
    bid, ask, last = (Decimal(ticker[field][0]) for field in "bac")
    quote = Quote(bid, ask, last, Decimal(ticker["v"][1]))
    return quote if quote.possible else None


class _Levels(Sequence[Level]):
    """One side of a book, kept as text until a level is read.

    The garbage collector tracks each Level and Decimal. A few books of them would set it off.
    """

    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        texts = (f"{price} {volume}" for price, volume, *_ in rows)
        self._texts = [text for text in texts if _level(text).possible]

    def __len__(self) -> int:
        return len(self._texts)

    def __iter__(self) -> Iterator[Level]:
        return map(_level, self._texts)

    @overload
    def __getitem__(self, place: int) -> Level: ...
    @overload
    def __getitem__(self, place: slice) -> Sequence[Level]: ...
    def __getitem__(self, place: int | slice) -> Level | Sequence[Level]:
        found = self._texts[place]
        return _level(found) if isinstance(found, str) else list(map(_level, found))


def _level(text: str) -> Level:
    return Level(*map(Decimal, text.split()))


# Balances that earn rewards by themselves are traded under the plain name.
_SPENDABLE_SUFFIXES = ("", "F")


class Holdable(NamedTuple):
    """An asset, and whether this part of it is out of reach for trading."""

    asset: Asset
    locked: bool


class SymbolMap:
    """The names of the pairs that trade in the portfolio's currency."""

    def __init__(self, prices: KrakenPrices, currency: str) -> None:
        self.currency = currency
        self._prices = prices
        self._names: Mapping[Pair, Names] = {}
        self._assets: dict[str, Asset] = {}
        self._pairs: dict[str, Pair] = {}

    async def load(self) -> None:
        """Get ready for the other methods. Names never change, so old listings will do."""
        if not self._prices.names:
            await self._prices.listings()
        if self._names is not self._prices.names:
            self._names = self._prices.names
            for pair, names in self._names.items():
                self._assets |= {names.base: coin_of(pair), names.quote: self.currency}
                self._pairs |= {names.key: pair, names.altname: pair}

    def key(self, pair: Pair) -> str:
        """Return the name by which to ask for a pair."""
        if pair not in self._names:
            raise VenueRefusalError(f"Kraken does not list {pair}.")
        return self._names[pair].key

    def pair(self, spelling: str) -> Pair | None:
        """Return the pair that an order or a trade names."""
        return self._pairs.get(spelling)

    def asset(self, spelling: str) -> Holdable:
        """Return the asset behind `XXBT`, `XBT.F` or `EUR.HOLD`."""
        stem, _, suffix = spelling.partition(".")
        asset = self._assets.get(stem) or coin_of(pair_named(stem, self.currency))
        return Holdable(asset, suffix not in _SPENDABLE_SUFFIXES)


def dollar_prices(settings: VenueSettings) -> KrakenPrices | None:
    """Return Kraken's prices in USD, for a portfolio in another currency."""
    if settings.currency == "USD":
        return None
    return KrakenPrices(settings.http, "USD", settings.fees, settings.clock)


def _open(settings: VenueSettings) -> Exchange:
    prices = KrakenPrices(settings.http, settings.currency, settings.fees, settings.clock)
    venue = PaperVenue(prices, settings.clock)
    return Exchange(prices, venue, venue, dollar_prices=dollar_prices(settings))


KIND = VenueKind(Money.PAPER, CURRENCIES, _open)
