"""Ranks coins by market cap, for the dynamic universe, and by turnover. Pegged ones are out."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
import re
from statistics import median
from typing import Any, NamedTuple

from mashumaro.config import BaseConfig

from ..accounting.journal import JournalWriter
from ..model.errors import VenueError
from ..model.events import Problem, Problems
from ..model.market import DOLLAR_COIN, Listing, Pair, Quote, coin_of, pair_named
from ..model.ports import Prices
from ..model.retry import RetryPolicy
from ..model.state import Memory, StateKey
from ..model.time import DAY, HOUR, Clock, within
from ..model.web import endpoint
from .market import Market
from .web import SourceError, Web, explain

DEADLINE = 20
# It is asked for 250.
MIN_COINS = 200
NOT_ALTCOINS = ("BTC", "ETH")
MAX_TOP = 20
MAX_FLOOR = 40
# Enough to reach the lowest floor, even if some turn out to be other coins.
MAX_CANDIDATES = 60
PRICE_TOLERANCE = 0.1
CATEGORY_LIFE = 30 * DAY
REFRESH_EVERY = 7 * DAY
RETRY = RetryPolicy((3 * HOUR,))
# An upheaval that is still there after this long is real.
DOUBT = 2 * DAY
# CoinGecko's categories of pegged coins. `looks_pegged` stands in when they cannot be fetched.
CATEGORIES = (
    *("stablecoins", "wrapped-tokens", "liquid-staking-tokens"),
    *("bridged-tokens", "tokenized-gold"),
)
_TICKERS = re.compile(
    r".*USD.*|EUR.*|.+(BTC|ETH)|(W|M|BN|JITO|JUP|L)SOL|WBNB|DAI|FRAX|GHO|PAXG|XAUT|KAU|BUIDL"
)
_WORDS = re.compile(r"\b(wrapped|staked|restaked|bridged|tokenized|peg|usd|dollar|euro|gold)\b")
_FIAT = ("GBP", "CAD", "AUD", "CHF", "JPY")


class Coin(NamedTuple):
    """One coin. Only its id is unique: tickers clash."""

    id: str
    ticker: str
    name: str
    price: float


class CoinGecko:
    """Works without a key, at a few calls a minute. Any call may raise."""

    def __init__(self, web: Web, key: str = "") -> None:
        self._web = web
        self._headers = {"x-cg-demo-api-key": key} if key else None

    async def largest(self, currency: str, now: float) -> list[Coin]:
        """Return the largest coins, largest first, priced in a currency."""
        rows = await self._markets({"vs_currency": currency.lower(), "per_page": "250"})
        rows = [row for row in rows if row["market_cap"] and row["current_price"]]
        if len(rows) < MIN_COINS:
            raise SourceError(f"It lists only {len(rows)} coins.")
        updates = [row["last_updated"] for row in rows if row.get("last_updated")]
        if updates and now - median(datetime.fromisoformat(t).timestamp() for t in updates) > DAY:
            raise SourceError("Its figures are out of date.")
        return [
            Coin(str(row["id"]), row["symbol"].upper(), row["name"], float(row["current_price"]))
            for row in sorted(rows, key=lambda row: -row["market_cap"])
        ]

    async def members(self, category: str) -> list[str]:
        """Return the ids of a category's largest coins."""
        rows = await self._markets({"vs_currency": "usd", "per_page": "100", "category": category})
        return [str(row["id"]) for row in rows]

    async def _markets(self, params: Mapping[str, str]) -> Any:
        url = endpoint("coingecko", "https://api.coingecko.com/api/v3/coins/markets")
        async with asyncio.timeout(DEADLINE):
            return await self._web.json(url, params, self._headers)


class Category(NamedTuple):
    """The ids of a category's largest coins, and when they were fetched."""

    time: int
    ids: list[str]


class Ranking(NamedTuple):
    """CoinGecko's id for each ranked pair, largest first, and for every coin that it listed."""

    ids: Mapping[Pair, str]
    listed: Collection[str]

    def upsets(self, top: Mapping[Pair, str], floor: int) -> bool:
        """Say whether one of the former top coins has vanished, or most of them have plunged."""
        safe = list(self.ids)[:floor]
        plunged = sum(pair not in safe for pair in top)
        return plunged > max(1, len(top) / 2) or any(key not in self.listed for key in top.values())


async def renewed_categories(
    source: CoinGecko, known: Mapping[str, Category], now: float
) -> dict[str, Category]:
    """Fetch the oldest categories until the source objects. What is missed stays as it was."""
    renewed = dict(known)
    ages = {name: now - known[name].time if name in known else now for name in CATEGORIES}
    with suppress(Exception):
        for name in sorted(ages, key=lambda name: -ages[name]):
            if ages[name] >= CATEGORY_LIFE and (ids := await source.members(name)):
                renewed[name] = Category(int(now), ids)
    return renewed


async def rank(
    coins: Sequence[Coin],
    categories: Mapping[str, Category],
    prices: Prices,
    currency: str,
    known: Mapping[Pair, str],
) -> Ranking:
    """Match coins to the venue's pairs: by the id in `known`, or else by ticker and price."""
    pegged = {key for _, ids in categories.values() for key in ids}
    listings, listed = await prices.listings(), {coin.id for coin in coins}
    candidates = [
        (pair, coin)
        for coin in coins
        if (pair := pair_named(coin.ticker, currency)) in listings
        and listings[pair].status != "delisted"
        and not (coin.ticker in NOT_ALTCOINS or coin.id in pegged)
        and not looks_pegged(coin.ticker, coin.name)
    ][:MAX_CANDIDATES]
    quotes = await prices.quotes({pair for pair, _ in candidates})
    agreeing = [(pair, coin) for pair, coin in candidates if _agrees(coin, quotes.get(pair))]
    if not agreeing or 2 * len(agreeing) < len(quotes):
        raise SourceError("Its prices do not match the venue's.")
    ids: dict[Pair, str] = {}
    for pair, coin in candidates:
        if coin.id == known[pair] if known.get(pair) in listed else (pair, coin) in agreeing:
            ids.setdefault(pair, coin.id)
    return Ranking(ids, listed)


def _agrees(coin: Coin, quote: Quote | None) -> bool:
    return quote is not None and abs(coin.price / float(quote.mid) - 1) <= PRICE_TOLERANCE


@dataclass(frozen=True, slots=True)
class RankingState:
    """The last trusted ranking, taken at `time`, and how the fetches since have gone."""

    time: int | None = None
    ids: list[tuple[Pair, str]] = field(default_factory=list)
    categories: dict[str, Category] = field(default_factory=dict)
    failing_since: int | None = None
    doubted_since: int | None = None

    class Config(BaseConfig):
        """What is None is not stored."""

        omit_none = True


_RANKING = StateKey("ranking", RankingState)


@dataclass(frozen=True, slots=True)
class Dynamic:
    """The `top` altcoins may be bought. One that falls past `sell_floor` is sold."""

    source: CoinGecko
    top: int
    sell_floor: int


class TopCoins:
    """Keeps the last ranking that could be trusted."""

    def __init__(
        self,
        settings: Dynamic,
        prices: Prices,
        currency: str,
        journal: JournalWriter,
        memory: Memory,
        problems: Problems,
        clock: Clock,
    ) -> None:
        self.settings = settings
        self.error: str | None = None
        self._journal = journal
        self._memory = memory
        self._problems = problems
        self._clock = clock
        self._prices = prices
        self._currency = currency
        self._tried_at = 0.0
        self._lock = asyncio.Lock()

    @property
    def time(self) -> int | None:
        """When the ranking was taken."""
        return self._stored.time

    @property
    def pairs(self) -> list[Pair]:
        """The top pairs, largest first."""
        return list(self._ids)[: self.settings.top]

    def rank_of(self, pair: Pair) -> int | None:
        """Return a pair's place among the altcoins, if it has one."""
        return next((n for n, ranked in enumerate(self._ids, 1) if ranked == pair), None)

    def why_sell(self, pair: Pair) -> str | None:
        """Say why a pair is past the sell floor, if it is."""
        place, floor = self.rank_of(pair), self.settings.sell_floor
        if place is None:
            return f"{pair} is no longer among the ranked altcoins." if self._ids else None
        return f"{pair} ranks {place}, past the sell floor of {floor}." if place > floor else None

    def due(self) -> bool:
        """Say whether it is time to refresh."""
        now = self._clock.now()
        fresh = within(REFRESH_EVERY, self.time or 0, now) and not self.error
        return not fresh and not RETRY.is_waiting(1, self._tried_at, now)

    async def refresh(self) -> None:
        """Fetch a ranking. One that fails leaves the last in place, and sets `error`."""
        async with self._lock:
            self._tried_at = now = int(self._clock.now())
            source, state = self.settings.source, self._stored
            try:
                coins = await source.largest(self._currency, now)
                categories = await renewed_categories(source, state.categories, now)
                state = replace(state, categories=categories)
                ranking = await rank(coins, categories, self._prices, self._currency, self._ids)
            except Exception as error:  # noqa: BLE001 - whatever it sends, nothing changes
                self.error = str(error) if isinstance(error, VenueError) else explain(error)
            else:
                state, self.error = self._adopted(ranking, state, now)
            since = (state.failing_since or now) if self.error else None
            if (state := replace(state, failing_since=since)) != self._stored:
                await self._journal.write(_RANKING.record(state))
            problem = Problem("ranking_failed", {"error": self.error or ""})
            self._problems.report("ranking", *([problem] if since and now - since >= DAY else ()))

    @property
    def _stored(self) -> RankingState:
        return self._memory.get(_RANKING) or RankingState()

    @property
    def _ids(self) -> Mapping[Pair, str]:
        return dict(self._stored.ids)

    def _adopted(
        self, ranking: Ranking, state: RankingState, now: int
    ) -> tuple[RankingState, str | None]:
        """Return the state with a new ranking in it, or else with the reason to doubt that one."""
        top, since = dict(state.ids[: self.settings.top]), state.doubted_since or now
        if ranking.upsets(top, self.settings.sell_floor) and now - since < DOUBT:
            why = "It differs so much from the last that it must hold for two days."
            return replace(state, doubted_since=since), why
        return replace(state, time=now, ids=list(ranking.ids.items()), doubted_since=None), None


def looks_pegged(ticker: str, name: str) -> bool:
    """Say whether a ticker, in capitals, or a name is that of a stablecoin or a wrapped coin."""
    return bool(_TICKERS.fullmatch(ticker) or _WORDS.search(name.lower()))


async def usd_turnover(market: Market) -> dict[Pair, float]:
    """Return a day's turnover in USD for each open pair that is not pegged, from one request.

    Where no dollar coin is listed, as in a backtest, the currency counts at par.
    """
    listings, rate = market.listings, market.dollar_rate
    if rate is None and DOLLAR_COIN in map(coin_of, listings):
        raise VenueError("The dollar's rate is not known yet.")
    turnover = await _turnover(market.prices, listings)
    return {pair: float(traded / (rate or 1)) for pair, traded in turnover.items()}


async def most_traded(prices: Prices) -> list[Pair]:
    """Return the open pairs that are not pegged, by a day's turnover, largest first.

    The ranking test takes its panel from the top. Raises VenueError.
    """
    listings = await prices.listings()
    turnover = await _turnover(prices, listings) if listings else {}
    return sorted(turnover, key=lambda pair: (-turnover[pair], pair))


async def _turnover(prices: Prices, listings: Mapping[Pair, Listing]) -> dict[Pair, Decimal]:
    if not (quotes := await prices.quotes([p for p in listings if listings[p].trading])):
        raise VenueError("No pair is trading.")
    return {
        pair: quote.day_volume * quote.mid
        for pair, quote in quotes.items()
        if coin_of(pair) not in _FIAT and not looks_pegged(coin_of(pair), "")
    }
