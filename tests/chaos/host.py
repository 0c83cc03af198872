"""Runs a live portfolio as Home Assistant would, with a decider that trades all the time.

Only this file knows how the engine is put together and what it stores.
"""

import asyncio
from contextlib import AsyncExitStack, closing, suppress
from copy import copy
from datetime import UTC
from decimal import Decimal
import json
from random import Random
import sqlite3
from typing import NamedTuple

from custom_components.magpie.engine.accounting.books import Books
from custom_components.magpie.engine.accounting.trader import Role, TraderConfig
from custom_components.magpie.engine.adapters.kraken import private
from custom_components.magpie.engine.adapters.sqlite import codec, files, reads
from custom_components.magpie.engine.adapters.sqlite.database import Database
from custom_components.magpie.engine.adapters.sqlite.diary import DiaryFilter, diary_rows
from custom_components.magpie.engine.adapters.sqlite.marker_files import LatchFile
from custom_components.magpie.engine.data.feeds import open_feeds
from custom_components.magpie.engine.execution.events import REPLAYED
from custom_components.magpie.engine.execution.reconciliation.statement import (
    OVERLAP,
    OwnerBalances,
)
from custom_components.magpie.engine.kernel import Setup, open_portfolio
from custom_components.magpie.engine.model.decisions import Decider, Proposal, propose
from custom_components.magpie.engine.model.errors import RefusalError, VenueError
from custom_components.magpie.engine.model.events import Halted, ProblemChange
from custom_components.magpie.engine.model.orders import Side
from custom_components.magpie.engine.model.state import TAG
from custom_components.magpie.engine.strategies.files import load_strategy
from custom_components.magpie.engine.strategies.llm import read_decision
from custom_components.magpie.engine.trading.loop import WATCH_EVERY
from tests.engine.kraken.support import open_live
from tests.engine.workbench import START, deciding_with
from tests.standins.models import order

from .world import PAIRS, STAKE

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


class Restless(Decider):
    """Draws anew each time that it is asked, as a model would."""

    label, timeframes = "restless", ()

    def __init__(self, dice):
        self.dice = dice

    async def decide(self, context):
        await asyncio.sleep(self.dice.uniform(0, 20))
        pairs = self.dice.sample(PAIRS, self.dice.choice((1, 1, 2)))
        return propose(*(self._trade(pair, context.position(pair)) for pair in pairs))

    def _trade(self, pair, held):
        side = Side.SELL if held and self.dice.random() < 0.5 else Side.BUY
        fraction = Decimal(self.dice.choice(("0.2", "0.5", "1")))
        return Proposal(side, pair, fraction, "The draw said so.")


class Swapper(Restless):
    """Answers in a model's shape: up to three orders, with exits, and now and then a bad one."""

    writes_orders = True

    async def decide(self, context):
        dice, drawn = self.dice, (await super().decide(context)).proposals
        listed = [order(each.side, each.pair, each.fraction) for each in drawn]
        if (held := [pair for pair in PAIRS if context.position(pair)]) and dice.random() < 0.8:
            (other,) = set(PAIRS) - {sold := dice.choice(held)}
            listed = [order("buy", other, Decimal(1)), order("sell", sold, Decimal(1))]
        if dice.random() < 0.2:
            listed.append(order("buy", dice.choice((*PAIRS, "DOGE/EUR")), Decimal("0.2")))
        for each in listed:
            distances = (Decimal(dice.choice((0, 2, 4))) for _ in range(2))
            each.update(zip(("stop_pct", "target_pct"), distances, strict=True))
            each.update(confidence=Decimal("0.6"), exit_plan="At the next draw.")
        return read_decision({"orders": listed, "reason": "The draw said so."}, "EUR")


class Records(NamedTuple):
    """What the database holds at the end, and how the last life saw things."""

    orders: dict
    entries: list
    rows: dict
    books: Books
    valuations: list
    replayed: set
    sleeves_in_memory: dict
    problems: list
    disagreement: str | None
    halt: str | None
    alarms: list


class Host:
    """Each `start` is a new life, which knows only what the database and Kraken tell it."""

    def __init__(self, folder, clock, kraken, seed):
        self.path, self.backup = folder / "portfolio.db", folder / "backup.db"
        self.clock, self.key = clock, kraken.api_key
        self.decider = (Swapper if seed % 2 else Restless)(Random(f"decider {seed}"))
        style, risk = map(self.decider.dice.choice, (STYLES, RISKS))
        (folder / "strategy.yaml").write_text(STRATEGY.format(orders=style, risk=risk))
        self.brain = TraderConfig(
            "brain", "Brain", Role.BRAIN, load_strategy(folder / "strategy.yaml")
        )
        self.deciding = True
        self.alarms = []
        self.portfolio = self.reconciler = self.database = self.exchange = None

    async def start(self):
        """Open the files and connections. Closing what it returns is all that a crash does."""
        resources = AsyncExitStack()
        self.database = await Database.open(self.path)
        resources.push_async_callback(self.database.close)
        # A new process remembers no nonce.
        private._NONCES.pop(self.key.key, None)  # noqa: SLF001
        self.exchange = open_live(self.clock, self.key.key, self.key.secret)
        resources.push_async_callback(self.exchange.close)
        return resources

    async def live(self, *jobs):
        """Run the portfolio, and other jobs beside it, until cancelled."""
        exchange, clock = self.exchange, self.clock
        feeds = open_feeds(exchange.prices, None, clock)
        parts = "EUR", STAKE, PAIRS, UTC, [self.brain], exchange, feeds, self.database, clock
        halt, pause = [await LatchFile.open(self.path, word) for word in ("halted", "paused")]
        setup = Setup(*parts, location=self.location, halt_file=halt, pause_file=pause)
        with deciding_with("random", self.decider):
            portfolio = await open_portfolio(setup)
        self.portfolio = portfolio
        self.reconciler = portfolio.reconciler
        portfolio.events.listen(self._on_event)
        async with asyncio.TaskGroup() as tasks:
            for job in jobs:
                tasks.create_task(job())
            await portfolio.watch()
            tasks.create_task(self._keep_watch())
            while self.deciding:
                tasks.create_task(portfolio.cycle())
                await clock.sleep(60 - clock.now() % 60)

    @property
    def location(self):
        return str(self.path)

    @property
    def halted(self):
        return self.portfolio.halt.on

    @property
    def differs(self):
        return self.locked or self.unconfirmed or not self.reconciler.findings.agreed

    @property
    def locked(self):
        return self.portfolio.halt.locked

    @property
    def unconfirmed(self):
        return not self.portfolio.restore.confirmed

    @property
    def funded(self):
        return self.portfolio.brain.books.funded

    async def halt(self):
        await self.portfolio.halt.engage()

    async def resume(self):
        with suppress(RefusalError):
            await self.portfolio.halt.resume()

    @property
    def paused(self):
        return self.portfolio.pause.on

    async def pause(self):
        await self.portfolio.pause.engage()

    async def unpause(self):
        await self.portfolio.pause.resume()

    async def sell(self, pair, sleeve, fraction):
        with suppress(RefusalError):
            await self.portfolio.manual_sales.sell(pair, sleeve, fraction, "the owner")

    async def release(self, amount):
        with suppress(RefusalError, VenueError):
            await self.portfolio.funding.release(amount)
        return self.funded < STAKE

    async def repair(self, confirmed):
        """Go through the repair on offer. `confirmed` gives the amounts that the owner types in."""
        portfolio, reconciler = self.portfolio, self.reconciler
        kinds = {problem.kind for problem in portfolio.problems.current}
        with suppress(RefusalError, VenueError):
            if self.locked or "confirm_books" in kinds:
                plan = await reconciler.plan_replay(transfer=True)
                await reconciler.replay(plan, confirmed(), transfer=True)
            elif "books_differ" in kinds:
                await reconciler.accept(reconciler.findings.differences)
            elif "stop_cancelled" in kinds:
                await portfolio.stops.restore(portfolio.brain)
                await reconciler.reconcile()

    def back_up(self, *, marked):
        """Copy the database as a backup does, or unmarked as a copy of the folder has it."""
        with files.opened(self.path) as connection:
            if marked:
                files.write_copy(connection, self.backup, "backup")
            else:
                with closing(sqlite3.connect(self.backup)) as target:
                    connection.backup(target)

    def restore(self, *, elsewhere):
        files.set_aside(self.path, "restore")
        self.path = self.backup if elsewhere else self.backup.rename(self.path)

    def copy(self, key):
        """Return a second host, on the copy of the database."""
        other = copy(self)
        other.path, other.key, other.alarms = self.backup, key, []
        return other

    async def lose_database(self):
        """Leave what a rebuild from Kraken's records starts with."""
        files.set_aside(self.path, "loss")
        database = await Database.open(self.path)
        tag = TAG.record(self.portfolio.state.of()[TAG])
        marks = files.IS_COPY.record(True), OwnerBalances(START - OVERLAP).record
        await database.write([tag, *marks])
        await database.close()

    async def records(self):
        read, portfolio, findings = self.database.read, self.portfolio, self.reconciler.findings
        rows = await read(diary_rows, DiaryFilter(trader="brain", limit=10_000))
        entries = await read(reads.entries, "brain")
        return Records(
            orders=await read(_orders),
            entries=entries,
            rows={row.id: row for row in rows},
            books=Books("brain", entries),
            valuations=await read(_valuations),
            replayed={entry.ref for entry in entries if entry.note == REPLAYED},
            sleeves_in_memory=portfolio.brain.books.sleeves,
            problems=portfolio.problems.current,
            disagreement=None if findings.agreed else f"{findings.error} {findings.differences}",
            halt=portfolio.halt.reason,
            alarms=self.alarms,
        )

    def _on_event(self, event):
        if isinstance(event, ProblemChange) and event.began and event.problem.kind in ALARMS:
            self.alarms.append((self.clock.now(), event.problem.kind, str(event.problem)))
        elif isinstance(event, Halted) and not self._by_owner:
            self.alarms.append((self.clock.now(), "halted", self.portfolio.halt.reason))

    @property
    def _by_owner(self):
        return self.portfolio.halt.reason == "user"

    async def _keep_watch(self):
        while True:
            await self.clock.sleep(WATCH_EVERY)
            await self.portfolio.watch()


def _orders(connection):
    found = connection.execute("SELECT * FROM orders WHERE trader = 'brain'")
    return {order.client_id: order for order in map(codec.order_from, found)}


def _valuations(connection):
    return [json.loads(mids) for (mids,) in connection.execute("SELECT mids FROM prices")]
