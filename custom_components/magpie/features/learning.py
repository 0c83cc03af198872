"""Keeps the verdicts and the leaderboard current, and holds the monthly review."""

from contextlib import suppress

from homeassistant.core import callback

from ..engine.accounting.trader import Role
from ..engine.analytics.leaderboard import leaderboard
from ..engine.analytics.performance import PerformanceTracker
from ..engine.analytics.review import Reviews
from ..engine.analytics.scorecard import summary
from ..engine.model.errors import JournalError
from ..engine.model.events import Activity, Event
from ..engine.model.json import Json
from ..engine.model.records import DiaryRow
from ..runtime import Runtime
from .errand import BackgroundJob


async def async_set_up_learning(runtime: Runtime) -> None:
    """Add the scores to the state, and keep them up with what the traders do."""
    runtime.performance = performance = await PerformanceTracker.open(
        runtime.portfolio, runtime.database
    )
    runtime.reviews = Reviews(performance)
    scoring = BackgroundJob(runtime, performance.update)
    BackgroundJob(runtime, runtime.reviews.run_due)

    @callback
    def on_event(event: Event) -> None:
        match event:
            case DiaryRow() | Activity("valued" | "review", _):
                scoring.run_soon()

    def contribute(state: Json) -> None:
        for trader in state["traders"]:
            trader.update(summary(performance, trader["id"]))
        state["leaderboard"] = leaderboard(performance, state["traders"])

    runtime.listen(on_event)
    runtime.resources.push_async_callback(_async_value_leavers, runtime)
    runtime.coordinator.contributors.append(contribute)


async def _async_value_leavers(runtime: Runtime) -> None:
    """Value everyone as an arm leaves, or may do so unseen. It retires with its last valuation."""
    entry, portfolio, market = runtime.entry, runtime.portfolio, runtime.portfolio.market
    arms = {trader.id for trader in portfolio.traders if trader.config.role is Role.ARM}
    priced = len(market.stale) < len(market.pairs)
    if priced and (entry.disabled_by or arms - entry.subentries.keys()):
        with suppress(JournalError):
            await portfolio.standings.record(market.mids)
