"""Opens Bitfinex paper on the stand-in."""

from custom_components.magpie.engine.adapters import bitfinex
from custom_components.magpie.engine.adapters.exchange import VenueSettings
from tests.standins.bitfinex import PAPER_KEY, SECRET


def open_bitfinex(clock, session, key=PAPER_KEY, secret=SECRET):
    settings = VenueSettings("USD", bitfinex.ASSUMED_FEES, clock, session, key=key, secret=secret)
    return bitfinex.KIND.open(settings)
