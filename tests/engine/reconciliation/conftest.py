"""A live portfolio on the Kraken stand-in, with its reconciler."""

from decimal import Decimal
import shutil

import pytest

from custom_components.magpie.engine.adapters.sqlite.database import Database
from custom_components.magpie.engine.adapters.sqlite.files import write_copy
from custom_components.magpie.engine.adapters.sqlite.reads import entries
from custom_components.magpie.engine.execution.reconciliation.statement import (
    OVERLAP,
    OwnerBalances,
)
from custom_components.magpie.engine.model.state import TAG
from tests.engine.kraken.support import open_live
from tests.engine.workbench import ONE_SLEEVE, START, of
from tests.standins.models import answer

AT_MARKET = "orders: market\nfeeds: []\n"
PLAIN = AT_MARKET + ONE_SLEEVE
STOPS = "risk: {stop_loss: {type: fixed_pct, value: 0.08}}\n"


class Live:
    """Starting again is a restart."""

    def __init__(self, workbench):
        self.workbench, self.clock = workbench, workbench.clock
        self.kraken, self.models = workbench.stand_ins.kraken, workbench.stand_ins.models
        self.account = self.kraken.account

    async def start(self, strategy=PLAIN, *, sole=False, watch=True, **setup):
        exchange = open_live(self.clock, self.kraken.key, self.kraken.secret)
        self.portfolio = await self.workbench.open(
            strategy, exchange=exchange, sole_account=sole, **setup
        )
        self.reconciler = self.portfolio.reconciler
        self.findings, self.books = self.reconciler.findings, self.portfolio.brain.books
        if watch:
            await self.watch()
            await self.decide("hold")

    async def watch(self):
        await self.clock.sleep(300)
        await self.portfolio.watch()

    async def decide(self, action, coin="ETH", fraction=0.5, sleeve=None):
        """Have the model answer now, and return the brain's last row."""
        self.models.reply = answer(action, f"{coin}/EUR", fraction)
        return of(await self.portfolio.cycle(force=True, sleeve=sleeve))[-1]

    async def back_up(self):
        await self.workbench.database.read(write_copy, self.workbench.folder / "copy.db", "copy")

    async def restore(self):
        await self.workbench.resources.aclose()
        shutil.copy(self.workbench.folder / "copy.db", self.workbench.database.path)

    async def lose_database(self):
        """Leave what a rebuild starts from."""
        records = TAG.record(self.portfolio.state.of()[TAG]), OwnerBalances(START - OVERLAP).record
        await self.workbench.resources.aclose()
        self.workbench.database.path.unlink()
        database = await Database.open(self.workbench.database.path)
        await database.write(records)
        await database.close()

    async def replay(self, transfer=True, **confirmed):
        plan = await self.reconciler.plan_replay(transfer=transfer)
        amounts = [{asset: Decimal(n) for asset, n in confirmed.items()}] if confirmed else []
        await self.reconciler.replay(plan, *amounts, transfer=transfer)
        return plan

    async def kinds(self):
        return [entry.kind for entry in await self.workbench.database.read(entries, "brain")]

    @property
    def problems(self):
        return {problem.kind: problem.placeholders for problem in self.portfolio.problems.current}

    def held(self, coin):
        return self.books.volumes.get(f"{coin}/EUR", Decimal(0))

    def assert_true_books(self, **owners):
        """Compare with the stand-in's own balances. The owner has 700 EUR unless told otherwise."""
        owners = {"EUR": 700} | owners
        for asset in ("EUR", "ETH", "BTC"):
            ours = self.books.cash if asset == "EUR" else self.held(asset)
            assert ours + Decimal(str(owners.get(asset, 0))) == self.account.balance(asset), asset
        assert self.problems == {}


@pytest.fixture
def live(workbench):
    return Live(workbench)
