"""A portfolio with its analytics, on the simulator's prices."""

import pytest

from custom_components.magpie.engine.lab.replay import replay
from custom_components.magpie.engine.model.time import HOUR
from tests.engine.workbench import ONE_SLEEVE, PORTFOLIO_STATE, analytics_of


class Race:
    def __init__(self, workbench):
        self.workbench, self.clock = workbench, workbench.clock
        self.models = workbench.stand_ins.models

    async def open(self, strategy=ONE_SLEEVE, **rest):
        """Start or restart, with the first watch that a host would run."""
        self.portfolio = await self.workbench.open(strategy, venue="simulator", **rest)
        self.analytics = await analytics_of(self.portfolio)
        self.performance, self.reviews = self.analytics.performance, self.analytics.reviews
        await self.watch()

    async def watch(self):
        await self.portfolio.watch()
        await self.performance.correct_dates()
        await self.performance.value_at_start()
        await self.performance.update()

    async def run(self, seconds, watch_every=6 * HOUR):
        await replay(self.portfolio, self.clock, self.clock.time + seconds, watch_every)
        await self.portfolio.watch()
        await self.portfolio.market.archive()
        await self.performance.update()

    async def card(self, trader="brain"):
        return (await self.analytics.scorecards.of(trader)).as_json()

    def board(self):
        return PORTFOLIO_STATE.encode(self.analytics.view.read())["leaderboard"]

    def row(self, trader="brain"):
        return next(row for row in self.board()["rows"] if row["id"] == trader)


@pytest.fixture
def race(workbench):
    return Race(workbench)
