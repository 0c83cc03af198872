"""The hodler ends up with equal parts, whatever happens to its purchases."""

import pytest

from custom_components.magpie.engine.adapters.kraken import public as prices
from tests.standins.kraken.replies import Refused

from .workbench import ONE_SLEEVE, endings


@pytest.mark.parametrize("mishap", ["refused", "price_moved"])
@pytest.mark.parametrize("restart", [False, True])
async def test_a_purchase_that_failed_is_made_up(
    workbench, stand_ins, clock, monkeypatch, mishap, restart
):
    public, eth = stand_ins.kraken.public, stand_ins.kraken.markets["ETH/EUR"]

    def refuse(market, query, served):
        if market is eth:
            raise Refused("EService:Unavailable")
        return served

    def rise(market, query, served):
        eth.price += 100 * (market is eth)
        return served

    monkeypatch.setattr(prices, "QUOTE_LIFE", 0)
    public.distort = {"Depth": refuse} if mishap == "refused" else {"Ticker": rise}
    strategy = ONE_SLEEVE + "feeds: []"
    portfolio = await workbench.open(strategy)
    assert endings(await portfolio.cycle(), "hodler")[1][0] != "traded"
    public.distort = {}
    if restart:
        portfolio = await workbench.open(strategy)
    clock.time += 11 * 60

    assert endings(await portfolio.cycle(), "hodler") == [("traded", None)]

    costs = [float(held.cost) for held in portfolio.traders[-1].books["all"].holdings.values()]
    assert costs == pytest.approx([150 / 1.008] * 2, abs=0.01)
    clock.time += 11 * 60
    assert endings(await portfolio.cycle(), "hodler") == []
