"""What each of a venue's coins trades in a day, leaving out stablecoins and wrapped coins."""

import re

from ..model.errors import VenueError
from ..model.market import DOLLAR_COIN, Pair, coin_of
from .market import Market

# CoinGecko's categories for them. The rest of this file stands in when those cannot be fetched.
CATEGORIES = (
    *("stablecoins", "wrapped-tokens", "liquid-staking-tokens"),
    *("bridged-tokens", "tokenized-gold"),
)
_TICKERS = re.compile(
    r".*USD.*|EUR.*|.+(BTC|ETH)|(W|M|BN|JITO|JUP|L)SOL|WBNB|DAI|FRAX|GHO|PAXG|XAUT|KAU|BUIDL"
)
_WORDS = re.compile(r"\b(wrapped|staked|restaked|bridged|tokenized|peg|usd|dollar|euro|gold)\b")


def looks_pegged(ticker: str, name: str) -> bool:
    """Judge a token by its ticker, in capitals, and its name."""
    return bool(_TICKERS.fullmatch(ticker) or _WORDS.search(name.lower()))


_FIAT = ("GBP", "CAD", "AUD", "CHF", "JPY")


async def usd_turnover(market: Market) -> dict[Pair, float]:
    """Return it for each open pair that is a coin of its own, from one request for quotes.

    Where no dollar coin is listed, as in a backtest, the currency counts at par.
    """
    listings, rate = market.listings, market.dollar_rate
    if rate is None and DOLLAR_COIN in map(coin_of, listings):
        raise VenueError("The dollar's rate is not known yet.")
    if not (quotes := await market.prices.quotes([p for p in listings if listings[p].trading])):
        raise VenueError("No pair is trading.")
    return {
        pair: float(quote.day_volume * quote.mid / (rate or 1))
        for pair, quote in quotes.items()
        if coin_of(pair) not in _FIAT and not looks_pegged(coin_of(pair), "")
    }
