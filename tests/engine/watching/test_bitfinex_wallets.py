"""The books of a Bitfinex portfolio hold no more than its wallets."""

from decimal import Decimal

import pytest

from custom_components.magpie.engine.model.errors import RefusalError
from tests.engine.workbench import ONE_SLEEVE
from tests.standins.models import answer

from .support import open_bitfinex


@pytest.fixture
async def portfolio(workbench, clock, session, stand_ins):
    """It has spent half of its 300 on ETH."""
    strategy = f"{ONE_SLEEVE}orders: market\nfeeds: []"
    exchange = open_bitfinex(clock, session)
    portfolio = await workbench.open(strategy, exchange=exchange, currency="USD", pairs=["ETH/USD"])
    stand_ins.models.reply = answer("buy", "ETH/USD", 0.5)
    await portfolio.cycle()
    return portfolio


async def test_a_top_up_is_limited_to_what_the_wallet_has_beside_the_books(portfolio, stand_ins):
    with pytest.raises(RefusalError, match=r"not_enough_unassigned.*700"):
        await portfolio.funding.top_up(Decimal(5000))
    await portfolio.funding.top_up(Decimal(700))

    assert portfolio.brain.books.cash == stand_ins.bitfinex.wallets["TESTUSD"]


async def test_what_has_left_the_wallets_leaves_the_books(portfolio, stand_ins, clock):
    stand_ins.bitfinex.wallets |= {"TESTUSD": Decimal(40), "TESTETH": Decimal("0.01")}

    await portfolio.watch()

    books = portfolio.brain.books
    assert (books.cash, books.volumes) == (40, {"ETH/USD": Decimal("0.01")})
    assert books.growth(books.equity(portfolio.market.mids)) > Decimal("0.99")
