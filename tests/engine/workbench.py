"""Opens real portfolios on the stand-ins, with a real database file and a clock to turn."""

from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from unittest.mock import patch

from custom_components.magpie.engine.accounting.trader import Role, TraderConfig
from custom_components.magpie.engine.adapters.catalog import VENUES
from custom_components.magpie.engine.adapters.exchange import VenueSettings
from custom_components.magpie.engine.adapters.llm.budget import Budget
from custom_components.magpie.engine.adapters.llm.providers import Access
from custom_components.magpie.engine.adapters.llm.registry import ProviderRegistry, Transports
from custom_components.magpie.engine.adapters.sqlite.database import Database
from custom_components.magpie.engine.adapters.sqlite.diary import DiaryFilter, diary_rows
from custom_components.magpie.engine.analytics.views import PortfolioState
from custom_components.magpie.engine.data.feeds import open_feeds
from custom_components.magpie.engine.kernel import Setup, open_analytics, open_portfolio
from custom_components.magpie.engine.model.events import EventBus
from custom_components.magpie.engine.model.json import Encoder
from custom_components.magpie.engine.model.market import KRAKEN_ENTRY_FEES
from custom_components.magpie.engine.strategies.catalog import DECIDERS
from custom_components.magpie.engine.strategies.files import load_strategy

# A Tuesday, an hour after the 06:00 slots.
START = datetime(2027, 1, 5, 7, tzinfo=UTC).timestamp()
PORTFOLIO_STATE = Encoder(PortfolioState)
ONE_SLEEVE = "sleeves: [{name: all, every: 6h, horizon: 3d}]\n"


class Workbench:
    """Opening a portfolio again closes the one before, as a restart would."""

    def __init__(self, folder, clock, session, stand_ins):
        self.folder, self.clock, self.session, self.stand_ins = folder, clock, session, stand_ins
        self.resources = AsyncExitStack()
        self.database = None

    def strategy(self, text=""):
        """Load a strategy file. An empty one is the default preset."""
        path = self.folder / "strategy.yaml"
        path.write_text(text or "name: Magpie")
        return load_strategy(path)

    def models(self, key="test-key-0123"):
        access = Access("openai_compatible", key, f"{self.stand_ins.url}/v1", max_parallel=16)
        board = ProviderRegistry([access], Transports(self.session), self.clock)
        return board.models("openai_compatible", "fast", "deep")

    async def open(self, strategy="", *, venue="kraken_paper", arms=(), **setup):
        """Open a portfolio. `arms` maps names to strategy texts; `setup` overrides the Setup."""
        await self.resources.aclose()
        self.database = await Database.open(self.folder / "portfolio.db")
        self.resources.push_async_callback(self.database.close)
        settings = VenueSettings("EUR", KRAKEN_ENTRY_FEES, self.clock, self.session)
        exchange = setup.get("exchange") or VENUES[venue].open(settings)
        self.resources.push_async_callback(exchange.close)
        configs = [
            TraderConfig(name, name, role, self.strategy(text), self.models())
            for name, role, text in (
                ("brain", Role.BRAIN, strategy),
                *((name, Role.ARM, text) for name, text in dict(arms).items()),
            )
        ]
        events = EventBus()
        usual = Setup(
            currency="EUR",
            stake=Decimal(300),
            pairs=("BTC/EUR", "ETH/EUR"),
            zone=UTC,
            configs=configs,
            exchange=exchange,
            feeds=open_feeds(exchange.prices, self.session, self.clock, events=events),
            events=events,
            journal=self.database,
            clock=self.clock,
        )
        return await open_portfolio(replace(usual, **setup))

    async def diary(self, trader="brain", **filters):
        """Return the stored rows, oldest first."""
        wanted = DiaryFilter(trader=trader, limit=10_000, **filters)
        return (await self.database.read(diary_rows, wanted))[::-1]


def of(rows, trader="brain"):
    """Return one trader's rows."""
    return [row for row in rows if row.trader == trader]


def endings(rows, trader="brain"):
    """Return the outcome and cause of one trader's rows."""
    return [(row.outcome, row.cause) for row in of(rows, trader)]


def problems(portfolio):
    return [problem.kind for problem in portfolio.problems.current]


async def analytics_of(portfolio):
    budget = Budget(Decimal(10), portfolio.clock, UTC, {}, {})
    return await open_analytics(portfolio, portfolio.setup.journal, budget)


async def state_of(portfolio):
    """Return what `get_state` would say of a portfolio."""
    return PORTFOLIO_STATE.encode((await analytics_of(portfolio)).view.read())


def deciding_with(kind, *deciders):
    """Give the next traders that are built with a kind of decider these ones instead."""
    given = iter(deciders)
    return patch.dict(DECIDERS, {kind: replace(DECIDERS[kind], build=lambda *_: next(given))})
