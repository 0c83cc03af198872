"""Portfolios on the Kraken stand-in, with a decider to dictate to."""

from collections import defaultdict

import pytest

from ..kraken.support import open_live
from ..workbench import START, deciding_with, of
from .support import Dictated


class Floor:
    """Ether is at 2500. Its minute candles are only those that a test adds."""

    def __init__(self, workbench, live):
        self.workbench, self.live, self.clock = workbench, live, workbench.clock
        self.kraken = workbench.stand_ins.kraken
        self.ether = self.kraken.markets["ETH/EUR"]
        for minutes in (1, 5, 15, 30):
            self.ether.candles[minutes] = [(int(START) - 3600, *[2500] * 4, 1)]
        self.deciders = defaultdict(Dictated)

    async def open(self, risk="{}", sleeves=("all",), orders="market", arm=False):
        listed = ", ".join(f"{{name: {name}, every: month, horizon: 3d}}" for name in sleeves)
        text = f"risk: {risk}\nsleeves: [{listed}]\norders: {orders}\nfeeds: []\nskim: 0"
        setup = {"pairs": ("ETH/EUR",), "arms": {"arm": text} if arm else {}}
        if self.live:
            setup["exchange"] = open_live(self.clock, self.kraken.key, self.kraken.secret)
        with deciding_with("llm", *(self.deciders[name] for name in ("brain", *setup["arms"]))):
            self.portfolio = await self.workbench.open(text, **setup)
        self.brain = self.portfolio.brain
        return self.portfolio

    async def ask(self, *proposals, sleeve="all"):
        """Have one sleeve of each trader propose these, and return the brain's rows."""
        for decider in self.deciders.values():
            decider.next[sleeve] = proposals
        rows = of(await self.portfolio.cycle(force=True, sleeve=sleeve))
        return [row for row in rows if row.sleeve == sleeve]

    async def watch(self, price=None):
        if price:
            self.ether.price = price
        self.clock.time += 300
        await self.portfolio.watch()

    def held(self, sleeve="all"):
        return self.brain.books[sleeve].volume("ETH/EUR")

    @property
    def stops(self):
        """The volume and level of the brain's stops, which Kraken must agree with."""
        known = sorted((order.volume, order.price) for order in self.portfolio.stops.of(self.brain))
        if self.live:
            assert known == sorted((order.volume, order.price) for order in self.kraken.open_orders)
        return known


@pytest.fixture
def paper(workbench):
    return Floor(workbench, live=False)


@pytest.fixture
def live(workbench):
    return Floor(workbench, live=True)


@pytest.fixture(params=["paper", "live"])
def floor(request, workbench):
    return Floor(workbench, live=request.param == "live")
