"""A market that a test writes bar by bar, and a decider that it dictates to."""

from collections import defaultdict
from datetime import UTC
from decimal import Decimal

import yaml

from custom_components.magpie.engine.accounting.trader import Role, TraderConfig
from custom_components.magpie.engine.adapters.exchange import Exchange
from custom_components.magpie.engine.adapters.memory import MemoryJournal
from custom_components.magpie.engine.adapters.simulated.paper import InstantVenue, PaperVenue
from custom_components.magpie.engine.kernel import Setup, open_portfolio
from custom_components.magpie.engine.model.candles import Candle
from custom_components.magpie.engine.model.decisions import Decider, Proposal, hold, propose
from custom_components.magpie.engine.model.market import (
    KRAKEN_ENTRY_FEES,
    Level,
    Listing,
    OrderBook,
    Quote,
)
from custom_components.magpie.engine.model.orders import Side
from custom_components.magpie.engine.model.records import DiaryRow
from custom_components.magpie.engine.model.time import HOUR, ManualClock
from custom_components.magpie.engine.strategies.schema import validate
from tests.engine.workbench import deciding_with

from ..workbench import START

BTC, ETH, SOL = PAIRS = ("BTC/EUR", "ETH/EUR", "SOL/EUR")
LISTING = Listing(Decimal("0.01"), Decimal("1e-8"), Decimal("0.01"), Decimal("0.5"))


def buy(pair=BTC, fraction=1, **rest):
    return Proposal(Side.BUY, pair, Decimal(str(fraction)), "Up.", **rest)


def sell(pair=BTC, fraction=1):
    return Proposal(Side.SELL, pair, Decimal(str(fraction)), "Down.")


def kinds(portfolio):
    return [problem.kind for problem in portfolio.problems.current]


class Dictated(Decider):
    """Proposes what `next` holds for a sleeve, once."""

    label = "dictated"
    timeframes = ()

    def __init__(self):
        self.next = defaultdict(tuple)
        self.asked = []

    async def decide(self, context):
        self.asked.append(context)
        proposals = self.next.pop(context.sleeve.name, ())
        return propose(*proposals) if proposals else hold("Waiting.")


class Tape:
    """Hourly bars. Every pair has been at 100, in bars from 99 to 101, for `history` hours."""

    fees = KRAKEN_ENTRY_FEES
    timeframes = (HOUR,)

    def __init__(self, clock, history=60, spread="0"):
        self.clock, self.spread = clock, Decimal(spread)
        times = range(int(clock.time) - history * HOUR, int(clock.time), HOUR)
        self.bars = {pair: [Candle(t, 100, 101, 99, 100, 1) for t in times] for pair in PAIRS}
        self.readings = {}

    def advance(self, bars):
        """Finish the hour. `bars` has an open, high, low and close by pair; the rest stay flat."""
        time = int(self.clock.time) // HOUR * HOUR
        for pair, known in self.bars.items():
            known.append(Candle(time, *bars.get(pair, [known[-1].close] * 4), 1))
        self.clock.time = time + HOUR

    def next_price(self, pair):
        return Decimal(str(self.bars[pair][-1].close))

    async def listings(self):
        return dict.fromkeys(PAIRS, LISTING)

    async def quotes(self, pairs):
        prices = {pair: self.next_price(pair) for pair in pairs if pair in self.bars}
        return {pair: Quote(p - self.spread, p + self.spread, p) for pair, p in prices.items()}

    async def candles(self, pair, timeframe, since):
        return [bar for bar in self.bars[pair] if bar.time >= since]

    async def order_book(self, pair):
        quote, plenty = (await self.quotes([pair]))[pair], Decimal(10**9)
        return OrderBook([Level(quote.bid, plenty)], [Level(quote.ask, plenty)])

    async def read(self, names, pairs, ahead=0):
        return self.readings

    async def close(self):
        pass


class Replay:
    """A portfolio of 1000 on a Tape, in memory. With `waiting`, limit orders rest as on paper."""

    def __init__(self, history=60, waiting=False):
        self.clock = ManualClock(START)
        self.tape = Tape(self.clock, history, "0.01" if waiting else "0")
        self.venue = (PaperVenue if waiting else InstantVenue)(self.tape, self.clock)
        self.decider = Dictated()
        self.rows = []

    async def open(self, risk, sleeves=("all",), journal=None, **keys):
        document = {
            "name": "Test",
            "decider": {"type": "dca"},
            "sleeves": [{"name": name, "every": "month", "horizon": "1d"} for name in sleeves],
            "skim": 0,
            "orders": "market",
            "risk": yaml.safe_load(risk) if isinstance(risk, str) else risk,
        }
        brain = TraderConfig("brain", "Brain", Role.BRAIN, validate(document | keys))
        exchange = Exchange(self.tape, InstantVenue(self.tape, self.clock), self.venue)
        self.journal = journal or MemoryJournal()
        with deciding_with(brain.strategy.decider, self.decider):
            self.portfolio = await open_portfolio(
                Setup(
                    currency="EUR",
                    stake=Decimal(1000),
                    pairs=PAIRS,
                    zone=UTC,
                    configs=[brain],
                    exchange=exchange,
                    feeds=self.tape,
                    journal=self.journal,
                    clock=self.clock,
                )
            )
        self.brain = self.portfolio.brain
        self.portfolio.events.listen(self._note)
        return self

    def _note(self, event):
        if type(event) is DiaryRow and event.trader == "brain":
            self.rows.append(event)

    async def ask(self, *proposals, sleeve="all"):
        """Have one sleeve propose these, and return its rows."""
        self.decider.next[sleeve] = proposals
        rows = await self.portfolio.cycle(force=True, sleeve=sleeve)
        return [row for row in rows if (row.trader, row.sleeve) == ("brain", sleeve)]

    async def bar(self, *prices):
        """Let bitcoin make one bar, and return the origin and price of each sale in it."""
        before = len(self.rows)
        self.tape.advance({BTC: prices * 4 if len(prices) == 1 else prices})
        await self.portfolio.watch()
        return [(row.origin, round(row.fill.price, 2)) for row in self.rows[before:]]

    @property
    def levels(self):
        return [order.price for order in self.portfolio.stops.of(self.brain)]
