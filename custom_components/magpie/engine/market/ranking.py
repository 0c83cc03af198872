"""Ranks the altcoins that a venue trades, and distrusts a ranking that looks wrong."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ..core.market import Pair, Quote, pair_named
from ..core.ports import Prices
from ..core.time import DAY
from .coingecko import Coin, CoinGecko
from .pegged import CATEGORIES, looks_pegged
from .web import SourceError

NOT_ALTCOINS = ("BTC", "ETH")
MAX_TOP = 20
MAX_FLOOR = 40
# Enough to reach the lowest floor, even if some turn out to be other coins.
MAX_CANDIDATES = 60
PRICE_TOLERANCE = 0.1
CATEGORY_LIFE = 30 * DAY

# By category: when it was fetched, and its ids.
type Categories = Mapping[str, Sequence[Any]]


class Ranking(NamedTuple):
    """CoinGecko's id for each ranked pair, largest first, and for every coin that it listed."""

    ids: Mapping[Pair, str]
    listed: Collection[str]

    def upsets(self, top: Mapping[Pair, str], floor: int) -> bool:
        """Say whether one of the former top coins has vanished, or most of them have plunged."""
        safe = list(self.ids)[:floor]
        plunged = sum(pair not in safe for pair in top)
        return plunged > max(1, len(top) / 2) or any(key not in self.listed for key in top.values())


async def renewed_categories(source: CoinGecko, known: Categories, now: float) -> Categories:
    """Fetch the oldest categories until the source objects. What is missed stays as it was."""
    renewed = dict(known)
    ages = {name: now - known[name][0] if name in known else now for name in CATEGORIES}
    with suppress(Exception):
        for name in sorted(ages, key=lambda name: -ages[name]):
            if ages[name] >= CATEGORY_LIFE and (ids := await source.members(name)):
                renewed[name] = [int(now), ids]
    return renewed


async def rank(
    coins: Sequence[Coin],
    categories: Categories,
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
