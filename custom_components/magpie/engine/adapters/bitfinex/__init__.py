"""Real orders with pretend money, on a Bitfinex paper account."""

from decimal import Decimal

from ...model.market import Fees
from ..exchange import Exchange, Money, VenueKind, VenueSettings
from ..simulated.paper import PaperVenue
from .account import PaperAccount
from .prices import BitfinexPrices
from .venue import BitfinexVenue

# What a buy sets aside and the arms pay, until the account has stated its own rates.
ASSUMED_FEES = Fees(Decimal("0.001"), Decimal("0.002"))


def _open(settings: VenueSettings) -> Exchange:
    session, clock = settings.http, settings.clock
    prices = BitfinexPrices(session, settings.currency, settings.fees, clock)
    account = PaperAccount(session, settings.key, settings.secret, clock)
    venue = BitfinexVenue(account, prices, clock)
    paper = PaperVenue(prices, clock)
    fees_known = settings.fees != ASSUMED_FEES

    async def check_key() -> None:
        """Confirm the key, and learn the account's fees unless the owner has set others."""
        nonlocal fees_known
        await account.confirm()
        if not fees_known:
            prices.set_fees(await account.fees() or prices.fees)
            fees_known = True

    return Exchange(prices, paper, venue, check_key=check_key, wallets=account.wallets)


KIND = VenueKind(Money.PAPER, ("USD",), _open, ASSUMED_FEES)
