"""Dollars are converted at the venue's own price, or not at all."""

from dataclasses import replace
from decimal import Decimal


async def test_the_rate_is_unknown_until_the_venue_lists_a_dollar_coin(workbench, stand_ins, clock):
    portfolio = await workbench.open()
    await portfolio.watch()
    assert portfolio.market.dollar_rate is None

    markets = stand_ins.kraken.markets
    names = {"key": "USDCEUR", "altname": "USDCEUR", "wsname": "USDC/EUR", "base": "USDC"}
    markets["USDC/EUR"] = replace(markets["DOGE/EUR"], **names, price=Decimal("0.85"))
    clock.time += 7 * 3600
    await portfolio.watch()

    assert round(portfolio.market.dollar_rate, 4) == Decimal("0.85")
