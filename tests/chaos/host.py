"""Runs a live portfolio as Home Assistant would, with a decider that trades all the time."""

import asyncio
from contextlib import AsyncExitStack
from datetime import UTC
from decimal import Decimal
from random import Random

from custom_components.magpie.engine.core.decisions import Proposal, propose
from custom_components.magpie.engine.core.events import ProblemChange
from custom_components.magpie.engine.core.orders import Side
from custom_components.magpie.engine.market.feeds import open_feeds
from custom_components.magpie.engine.reconciliation.reconciler import Reconciler
from custom_components.magpie.engine.store.database import Database
from custom_components.magpie.engine.strategies.loader import load_strategy
from custom_components.magpie.engine.trading.portfolio import WATCH_EVERY, Portfolio, Setup
from custom_components.magpie.engine.trading.state.trader import Entrant, Role
from tests.engine.kraken.support import open_live
from tests.engine.workbench import START

from .crashes import POWERED
from .world import PAIRS

STAKE = Decimal(900)
STRATEGY = """
name: Chaos
decider: {{type: random}}
sleeves:
  - {{name: quick, share: 0.5, every: 5m, horizon: 1d}}
  - {{name: slow, share: 0.5, every: 10m, horizon: 1d}}
  - {{name: vault, share: 0, every: 10m, horizon: 1d}}
skim: 0.5
orders: {orders}
risk: {risk}
"""
STOP = "stop_loss: {type: fixed_pct, value: 0.03}"
EXITS = """
  take_profit: {type: fixed_pct, value: 0.06},
  partial_take_profit: {at: 0.025, fraction: 0.5},
  trailing_stop: {distance: 0.03, after: 0.01}"""
RISKS = (f"{{{STOP}}}", f"{{{STOP},{EXITS}}}", f"{{{STOP},{EXITS}}}")
ALARMS = ("books_differ", "unknown_orders", "exchange_bad_key")
STYLES = ("maker_then_market", "maker_then_market", "maker_only", "market")


class Restless:
    """Draws anew each time that it is asked, as a model would."""

    label, timeframes = "restless", ()

    def __init__(self, dice):
        self.dice = dice

    async def decide(self, situation):
        await asyncio.sleep(self.dice.uniform(0, 20))
        pairs = self.dice.sample(PAIRS, self.dice.choice((1, 1, 2)))
        return propose(*(self._trade(pair, situation.position(pair)) for pair in pairs))

    def _trade(self, pair, held):
        side = Side.SELL if held and self.dice.random() < 0.5 else Side.BUY
        fraction = Decimal(self.dice.choice(("0.2", "0.5", "1")))
        return Proposal(side, pair, fraction, "The draw said so.")


class Host:
    """Each `start` is a new life, which knows only what the database and Kraken tell it."""

    def __init__(self, folder, clock, kraken, seed):
        self.path, self.clock, self.kraken = folder / "portfolio.db", clock, kraken
        self.decider = Restless(Random(f"decider {seed}"))
        style, risk = map(self.decider.dice.choice, (STYLES, RISKS))
        (folder / "strategy.yaml").write_text(STRATEGY.format(orders=style, risk=risk))
        self.brain = Entrant("brain", "Brain", Role.BRAIN, load_strategy(folder / "strategy.yaml"))
        self.deciding = True
        self.alarms = []
        self.portfolio = self.reconciler = self.database = self.exchange = None

    async def start(self):
        """Open the files and connections. Closing what it returns is all that a crash does."""
        resources = AsyncExitStack()
        self.database = await Database.open(self.path)
        resources.push_async_callback(self.database.close)
        self.exchange = open_live(self.clock, self.kraken.key, self.kraken.secret)
        resources.push_async_callback(self.exchange.close)
        return resources

    async def live(self):
        POWERED.set(True)
        exchange, clock = self.exchange, self.clock
        feeds = open_feeds(exchange.prices, None, clock)
        setup = Setup("EUR", STAKE, PAIRS, UTC, [self.brain], exchange, feeds, self.database, clock)
        self.portfolio = portfolio = await Portfolio.open(setup)
        self.reconciler = Reconciler(portfolio, exchange.account, self.database)
        portfolio.events.listen(self._hear)
        portfolio.brain.decider = self.decider
        async with asyncio.TaskGroup() as tasks:
            await portfolio.watch()
            tasks.create_task(self._keep_watch())
            while self.deciding:
                tasks.create_task(portfolio.cycle())
                await clock.sleep(60 - clock.now() % 60)

    def _hear(self, event):
        if isinstance(event, ProblemChange) and event.began and event.problem.kind in ALARMS:
            self.alarms.append(f"{event.problem} at {self.clock.now() - START:.0f}")

    async def _keep_watch(self):
        while True:
            await self.clock.sleep(WATCH_EVERY)
            await self.portfolio.watch()
