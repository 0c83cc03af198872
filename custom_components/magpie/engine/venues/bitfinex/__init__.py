"""Real orders with pretend money, on a Bitfinex paper account."""

from decimal import Decimal
from typing import cast

from aiohttp import ClientSession

from ...core.market import Fees
from ..exchange import Exchange, Money, VenueKind, VenueSettings
from ..paper import PaperVenue
from .account import PaperAccount
from .prices import BitfinexPrices
from .venue import BitfinexVenue

# What is set aside for a buy's fee, and what the arms pay. The brain's books hold the real fee.
ASSUMED_FEES = Fees(Decimal("0.001"), Decimal("0.002"))


def _open(settings: VenueSettings) -> Exchange:
    session, clock = cast(ClientSession, settings.session), settings.clock
    prices = BitfinexPrices(session, settings.currency, settings.fees, clock)
    account = PaperAccount(session, settings.key, settings.secret)
    venue = BitfinexVenue(account, prices, clock)
    paper = PaperVenue(prices, clock)
    return Exchange(prices, paper, venue, check_key=account.confirm, wallets=account.wallets)


KIND = VenueKind(Money.PAPER, ("USD",), _open, ASSUMED_FEES)
