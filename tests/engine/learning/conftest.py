"""A portfolio with a judge, on the simulator's prices."""

import pytest

from custom_components.magpie.engine.core.time import HOUR
from custom_components.magpie.engine.learning.judge import Judge
from custom_components.magpie.engine.learning.leaderboard import leaderboard
from custom_components.magpie.engine.learning.review import Reviews
from custom_components.magpie.engine.learning.scorecard import scorecard, summary
from custom_components.magpie.engine.trading.replay import replay
from custom_components.magpie.engine.trading.views.portfolio import portfolio_view
from tests.engine.workbench import ONE_SLEEVE


class Race:
    def __init__(self, workbench):
        self.workbench, self.clock = workbench, workbench.clock
        self.models = workbench.stand_ins.models

    async def open(self, strategy=ONE_SLEEVE, **rest):
        """Start or restart, with the first watch that a host would run."""
        self.portfolio = await self.workbench.open(strategy, venue="simulator", **rest)
        self.judge = await Judge.open(self.portfolio, self.workbench.database)
        self.reviews = Reviews(self.judge)
        await self.portfolio.watch()
        await self.judge.update()

    async def run(self, seconds, watch_every=6 * HOUR):
        await replay(self.portfolio, self.clock, self.clock.time + seconds, watch_every)
        await self.portfolio.watch()
        await self.portfolio.market.archive()
        await self.judge.update()

    async def card(self, trader="brain"):
        return await scorecard(self.judge, trader)

    def board(self):
        traders = portfolio_view(self.portfolio)["traders"]
        return leaderboard(self.judge, [t | summary(self.judge, t["id"]) for t in traders])

    def row(self, trader="brain"):
        return next(row for row in self.board()["rows"] if row["id"] == trader)


@pytest.fixture
def race(workbench):
    return Race(workbench)
