"""A portfolio with a judge, on the simulator's prices."""

import pytest

from custom_components.magpie.engine.analytics.leaderboard import leaderboard
from custom_components.magpie.engine.analytics.performance import PerformanceTracker
from custom_components.magpie.engine.analytics.review import Reviews
from custom_components.magpie.engine.analytics.scorecard import scorecard, summary
from custom_components.magpie.engine.analytics.state import portfolio_view
from custom_components.magpie.engine.lab.replay import replay
from custom_components.magpie.engine.model.time import HOUR
from tests.engine.workbench import ONE_SLEEVE


class Race:
    def __init__(self, workbench):
        self.workbench, self.clock = workbench, workbench.clock
        self.models = workbench.stand_ins.models

    async def open(self, strategy=ONE_SLEEVE, **rest):
        """Start or restart, with the first watch that a host would run."""
        self.portfolio = await self.workbench.open(strategy, venue="simulator", **rest)
        self.performance = await PerformanceTracker.open(self.portfolio, self.workbench.database)
        self.reviews = Reviews(self.performance)
        await self.portfolio.watch()
        await self.performance.update()

    async def run(self, seconds, watch_every=6 * HOUR):
        await replay(self.portfolio, self.clock, self.clock.time + seconds, watch_every)
        await self.portfolio.watch()
        await self.portfolio.market.archive()
        await self.performance.update()

    async def card(self, trader="brain"):
        return await scorecard(self.performance, trader)

    def board(self):
        traders = portfolio_view(self.portfolio)["traders"]
        return leaderboard(
            self.performance, [t | summary(self.performance, t["id"]) for t in traders]
        )

    def row(self, trader="brain"):
        return next(row for row in self.board()["rows"] if row["id"] == trader)


@pytest.fixture
def race(workbench):
    return Race(workbench)
