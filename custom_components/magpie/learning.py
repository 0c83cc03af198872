"""Keeps the verdicts and the leaderboard current, and holds the monthly review."""

from contextlib import suppress

from homeassistant.core import callback

from .engine.core.errors import JournalError
from .engine.core.events import Activity, Event
from .engine.core.json import Json
from .engine.core.records import Row
from .engine.learning.judge import Judge
from .engine.learning.leaderboard import leaderboard
from .engine.learning.review import Reviews
from .engine.learning.scorecard import scorecard, summary
from .runtime import Runtime


async def async_set_up_learning(runtime: Runtime) -> None:
    """Add the scores to the state, and keep them up with what the traders do."""
    runtime.judge = await Judge.open(runtime.portfolio, runtime.database)
    runtime.reviews = Reviews(runtime.judge)
    scoring = _Scoring(runtime)
    runtime.coordinator.contributors.append(scoring.contribute)
    runtime.portfolio.chores.append(scoring.async_on_watch)
    runtime.resources.callback(runtime.portfolio.events.listen(scoring.on_event))


async def async_scorecard(runtime: Runtime, trader_id: str) -> Json:
    """Return a trader's verdict, grades, round trips and lessons."""
    return await scorecard(runtime.judge, trader_id)


class _Scoring:
    """Does the work in tasks of its own, so that no watch or cycle waits for it."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._behind = self._updating = False

    @callback
    def contribute(self, state: Json) -> None:
        """Add each trader's verdict, and the leaderboard."""
        judge = self._runtime.judge
        for trader in state["traders"]:
            trader.update(summary(judge, trader["id"]))
        state["leaderboard"] = leaderboard(judge, state["traders"])

    @callback
    def on_event(self, event: Event) -> None:
        """Read on when there is something new."""
        match event:
            case Row() | Activity("valued" | "review", _):
                self._update_soon()

    async def async_on_watch(self) -> None:
        """Grade what has come of age, and start the reviews that are owed."""
        self._update_soon()
        if self._runtime.reviews.due():
            self._runtime.spawn(self._review())

    def _update_soon(self) -> None:
        self._behind = True
        if not self._updating and not self._runtime.portfolio.broker.closing:
            self._updating = True
            self._runtime.spawn(self._update())

    async def _update(self) -> None:
        try:
            # A journal that fails has raised its own problem.
            with suppress(JournalError):
                while self._behind:
                    self._behind = False
                    await self._runtime.judge.update()
        finally:
            self._updating = False

    async def _review(self) -> None:
        with suppress(JournalError):
            await self._runtime.reviews.run_due()
