"""What each of a venue's coins trades in a day, in US dollars."""

from ..core.errors import VenueError
from ..core.market import DOLLAR_COIN, Pair, coin_of
from .market import Market
from .pegged import looks_pegged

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
