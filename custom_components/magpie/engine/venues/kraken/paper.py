"""Paper money on Kraken's real prices."""

from ..exchange import Exchange, Money, VenueKind, VenueSettings
from ..paper import PaperVenue
from .prices import CURRENCIES, KrakenPrices


def _open(settings: VenueSettings) -> Exchange:
    prices = KrakenPrices(settings.currency, settings.fees, settings.clock)
    venue = PaperVenue(prices, settings.clock)
    return Exchange(prices, venue, venue)


KIND = VenueKind(Money.PAPER, CURRENCIES, _open)
