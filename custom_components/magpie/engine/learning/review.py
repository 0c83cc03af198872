"""The review, in which each model reads its own record and rewrites its lessons."""

import asyncio
from collections.abc import Sequence

from ..core.cadence import Cadence, Timetable
from ..core.errors import RefusalError
from ..core.events import Activity
from ..core.json import Json
from ..core.model import Model, answering
from ..core.outcomes import PASSING_CAUSES, Outcome
from ..core.records import Row, State, Transcript
from ..core.time import HOUR, misdated
from ..deciders.lessons import LESSONS, revise_lessons
from ..store.diary import DiaryFilter, diary_rows
from ..trading.state.roster import PROFILE
from ..trading.state.trader import Trader
from ..trading.views.portfolio import trader_view
from .judge import Judge
from .report import review_report
from .scorecard import LAST_REVIEW, review_view, scorecard

# On the 1st: between the usual slots, and in time for the vault's.
_MONTHLY = Cadence("month", 5 * HOUR)
RETRY_AFTER = 6 * HOUR
MAX_TRIES = 4
# Of the latest rows, and again of the latest trades, which holds would otherwise crowd out.
SHOWN_ROWS = 30


class Reviews:
    """Reviews one trader at a time, so that a provider always has room for a decision."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._portfolio = judge.portfolio
        self._months = Timetable(_MONTHLY, judge.portfolio.setup.zone)
        self._running = asyncio.Lock()

    def due(self) -> list[Trader]:
        """Return the traders that are owed this month's review, if it can be held now."""
        if self._portfolio.paused() or self._running.locked():
            return []
        return [trader for trader in self._deep_models() if self._owed(trader)]

    async def run_due(self) -> None:
        """Hold the monthly review, also one that Home Assistant was off for."""
        if traders := self.due():
            await self._run(traders)

    async def run_now(self, trader: str | None = None) -> list[Json]:
        """Review one trader by id, or all that have a model. Raises RefusalError."""
        traders = [other for other in self._deep_models() if trader in (None, other.id)]
        if not traders:
            raise RefusalError("nothing_to_review")
        if self._portfolio.paused():
            raise RefusalError("review_paused")
        if self._running.locked():
            raise RefusalError("review_running")
        return await self._run(traders)

    def _deep_models(self) -> dict[Trader, Model]:
        return {
            trader: models.deep
            for trader in self._portfolio.traders
            if (models := trader.entrant.models)
            and trader.strategy.needs_model
            and not trader.entrant.stands_aside
        }

    def _owed(self, trader: Trader) -> bool:
        state, now = self._portfolio.keeper.state[trader.id], self._portfolio.clock.now()
        due = self._months.latest(now)
        if (last := state.get(LAST_REVIEW)) is None or misdated(last["time"], now):
            return bool(due > state[PROFILE]["joined"])
        retry = last["cause"] in PASSING_CAUSES and last["tries"] < MAX_TRIES
        return bool(due > last["time"] or (retry and now >= last["time"] + RETRY_AFTER))

    async def _run(self, traders: Sequence[Trader]) -> list[Json]:
        async with self._running:
            await self._judge.update()
            return [
                await self._review(trader) for trader in traders if not self._portfolio.paused()
            ]

    async def _review(self, trader: Trader) -> Json:
        keeper, model = self._portfolio.keeper, self._deep_models()[trader]
        state, now = keeper.state[trader.id], int(keeper.clock.now())
        card, rows = await scorecard(self._judge, trader.id), await self._diary(trader)
        report = review_report(trader, trader_view(self._portfolio, trader), card, rows)
        _, answer, records = await revise_lessons(model, trader.id, state.get(LESSONS), report, now)
        last = state.get(LAST_REVIEW)
        again = last and last["cause"] and last["time"] >= self._months.latest(now)
        result = {
            "time": now,
            "cause": answer.cause,
            "message": answer.message,
            "model": answering(model, answer),
            "tries": last["tries"] + 1 if last and again else 1,
        }
        calls = Transcript(trader.id, answer.attempts, purpose="review")
        await keeper.write(calls, State(trader.id, LAST_REVIEW, result), *records)
        told = {"trader": trader.id, "name": trader.entrant.name, **review_view(result)}
        told["lessons"] = state.get(LESSONS)
        keeper.events.emit(Activity("review", told))
        return told

    async def _diary(self, trader: Trader) -> list[Row]:
        rows: dict[int, Row] = {}
        for outcome in (None, Outcome.TRADED):
            wanted = DiaryFilter(trader=trader.id, outcome=outcome, limit=SHOWN_ROWS)
            rows |= {row.id: row for row in await self._judge.database.read(diary_rows, wanted)}
        return [rows[number] for number in sorted(rows)]
