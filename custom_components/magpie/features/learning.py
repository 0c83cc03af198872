"""Keeps the verdicts and the leaderboard current, and holds the monthly review."""

from contextlib import suppress

from homeassistant.core import callback

from ..engine.core.errors import JournalError
from ..engine.core.events import Activity, Event
from ..engine.core.json import Json
from ..engine.core.records import Row
from ..engine.learning.judge import Judge
from ..engine.learning.leaderboard import leaderboard
from ..engine.learning.review import Reviews
from ..engine.learning.scorecard import summary
from ..engine.trading.state.trader import Role
from ..runtime import Runtime
from .errand import Errand


async def async_set_up_learning(runtime: Runtime) -> None:
    """Add the scores to the state, and keep them up with what the traders do."""
    runtime.judge = judge = await Judge.open(runtime.portfolio, runtime.database)
    runtime.reviews = Reviews(judge)
    scoring = Errand(runtime, judge.update)
    Errand(runtime, runtime.reviews.run_due)

    @callback
    def on_event(event: Event) -> None:
        match event:
            case Row() | Activity("valued" | "review", _):
                scoring.run_soon()

    def contribute(state: Json) -> None:
        for trader in state["traders"]:
            trader.update(summary(judge, trader["id"]))
        state["leaderboard"] = leaderboard(judge, state["traders"])

    runtime.listen(on_event)
    runtime.resources.push_async_callback(_async_value_leavers, runtime)
    runtime.coordinator.contributors.append(contribute)


async def _async_value_leavers(runtime: Runtime) -> None:
    """Value everyone as an arm leaves, or may do so unseen. It retires with its last valuation."""
    entry, portfolio, market = runtime.entry, runtime.portfolio, runtime.portfolio.market
    arms = {trader.id for trader in portfolio.traders if trader.entrant.role is Role.ARM}
    priced = len(market.stale) < len(market.pairs)
    if priced and (entry.disabled_by or arms - entry.subentries.keys()):
        with suppress(JournalError):
            await portfolio.standings.record(market.mids)
