"""The review, in which each model reads its own record and rewrites its lessons."""

import asyncio
from collections.abc import Iterable, Sequence
from datetime import tzinfo

from ..accounting.journal import JournalWriter
from ..accounting.trader import PROFILE, Trader
from ..adapters.sqlite.database import Database
from ..adapters.sqlite.diary import DiaryFilter, diary_rows
from ..model.errors import RefusalError
from ..model.events import EventBus, Reviewed
from ..model.json import Json
from ..model.llm import Model, answering
from ..model.outcomes import PASSING_CAUSES, Outcome
from ..model.records import DiaryRow, State, Transcript
from ..model.state import StateStore
from ..model.text import in_quotes
from ..model.time import DAY, HOUR, Cadence, Clock, Timetable, format_duration, iso, misdated
from ..risk.engine import RiskEngine
from ..strategies.lessons import LESSONS, revise_lessons
from .performance import PerformanceTracker
from .scorecard import LAST_REVIEW, Scorecards, review_view
from .state import TraderViews

_VERDICTS = {
    "skill": "Your timing is better than luck would explain.",
    "promising": "Your timing looks better than luck, but that is not settled.",
    "undecided": "Your timing cannot be told from luck yet.",
}


def review_report(trader: Trader, view: Json, card: Json, rows: Sequence[DiaryRow]) -> str:
    """Write up a trader from its view, its scorecard and its diary rows, oldest first."""
    mandates = (
        f'{sleeve.name}, graded after {format_duration(sleeve.horizon)}: "{sleeve.mandate}"'
        for sleeve in trader.strategy.sleeves
    )
    standing = (
        f"Return since {view['joined'][:10]}: {_percent(view['return_pct'], '+')}.",
        f"Gap to buying and holding over the same time: {_percent(view['vs_hodl_pct'], '+')}.",
        f"Trades: {view['trades']}. Fees paid: {float(view['fees']):.2f}.",
        _VERDICTS[card["verdict"]],
    )
    sections = (
        _section("YOUR SLEEVES", mandates),
        _section("YOUR STANDING", standing),
        grades_section(card["grades"]),
        trips_section(card["round_trips"]),
        _section("YOUR DIARY, OLDEST FIRST", map(_diary_line, rows)),
    )
    return "\n\n".join(sections)


def grades_section(grades: Json) -> str:
    """Describe a scorecard's grades."""
    lines = [f"{_band(band)}: {_hits(band)}" for band in grades["bands"]]
    if grades["brier"] is not None:
        lines.append(f"Brier score {grades['brier']:.3f}. Always saying 0.5 scores 0.25.")
    lines += (
        f"{call['time'][:16]} {call['sleeve']}: {call['action']} {call['pair']}, "
        f"{'right' if call['right'] else 'wrong'}, the price moved {call['move_pct']:+.1f}%"
        for call in reversed(grades["recent"])
    )
    return _section("YOUR GRADES (each call at its sleeve's horizon, before fees)", lines)


def trips_section(trips: Json) -> str:
    """Describe a scorecard's round trips."""
    lines = []
    if trips["count"]:
        lines = [
            f"{trips['wins']} of {trips['count']} made money.",
            f"Average win: {_percent(trips['average_win_pct'], '+')}.",
            f"Average loss: {_percent(trips['average_loss_pct'], '+')}.",
            f"Held for {trips['average_holding_seconds'] / DAY:.1f} days on average.",
        ]
    return _section("YOUR CLOSED TRADES (after both fees)", lines)


def _section(title: str, lines: Iterable[str]) -> str:
    return "\n".join([title, *(list(lines) or ["None yet."])])


def _percent(value: float | None, sign: str = "") -> str:
    return "unknown" if value is None else f"{value:{sign}.1f}%"


def _band(band: Json) -> str:
    low, high = band["low"], band["high"]
    return "No confidence given" if low is None else f"Confidence {low} to {high}"


def _hits(band: Json) -> str:
    anyway = _percent(band["base_rate_pct"])
    return f"{band['hits']} of {band['count']} right; calls at random times: {anyway}."


def _diary_line(row: DiaryRow) -> str:
    words = [f"{iso(row.time)[:16]} {row.sleeve}:"]
    if row.side:
        words.append(f"{row.side} {row.pair} ({row.origin}),")
    words.append(f"{row.outcome} ({row.cause})" if row.cause else f"{row.outcome}")
    if row.fill:
        words.append(f"for {row.fill.cost:.2f} at {row.fill.price:.6g}")
    if row.confidence is not None:
        words.append(f"with confidence {row.confidence:.2f}")
    if row.reason:
        words.append(in_quotes(row.reason))
    return " ".join(words)


# On the 1st: between the usual slots, and in time for the vault's.
_MONTHLY = Cadence("month", 5 * HOUR)
RETRY_AFTER = 6 * HOUR
MAX_TRIES = 4
# Of the latest rows, and again of the latest trades, which holds would otherwise crowd out.
SHOWN_ROWS = 30


class Reviews:
    """Reviews one trader at a time, so that a provider always has room for a decision."""

    def __init__(
        self,
        traders: Sequence[Trader],
        performance: PerformanceTracker,
        scorecards: Scorecards,
        views: TraderViews,
        risk: RiskEngine,
        database: Database,
        journal: JournalWriter,
        state: StateStore,
        events: EventBus,
        clock: Clock,
        zone: tzinfo,
    ) -> None:
        self._traders = traders
        self._performance = performance
        self._scorecards = scorecards
        self._views = views
        self._risk = risk
        self._database = database
        self._journal = journal
        self._state = state
        self._events = events
        self._clock = clock
        self._months = Timetable(_MONTHLY, zone)
        self._running = asyncio.Lock()

    def due(self) -> list[Trader]:
        """Return the traders that are owed this month's review, if it can be held now."""
        if not self._risk.may_run_jobs or self._running.locked():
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
        if not self._risk.may_run_jobs:
            raise RefusalError("review_paused")
        if self._running.locked():
            raise RefusalError("review_running")
        return await self._run(traders)

    def _deep_models(self) -> dict[Trader, Model]:
        return {
            trader: models.deep
            for trader in self._traders
            if (models := trader.config.models)
            and trader.decider.asks_model
            and not trader.config.stands_aside
        }

    def _owed(self, trader: Trader) -> bool:
        state, now = self._state.of(trader.id).raw, self._clock.now()
        due = self._months.latest(now)
        if (last := state.get(LAST_REVIEW)) is None or misdated(last["time"], now):
            return bool(due > self._state.of(trader.id)[PROFILE].joined)
        retry = last["cause"] in PASSING_CAUSES and last["tries"] < MAX_TRIES
        return bool(due > last["time"] or (retry and now >= last["time"] + RETRY_AFTER))

    async def _run(self, traders: Sequence[Trader]) -> list[Json]:
        async with self._running:
            await self._performance.update()
            return [await self._review(trader) for trader in traders if self._risk.may_run_jobs]

    async def _review(self, trader: Trader) -> Json:
        journal, model = self._journal, self._deep_models()[trader]
        state, now = self._state.of(trader.id).raw, int(self._clock.now())
        card, rows = await self._scorecards.of(trader.id), await self._diary(trader)
        report = review_report(trader, self._views.of(trader), card, rows)
        old = self._state.of(trader.id).get(LESSONS)
        _, answer, records = await revise_lessons(model, trader.id, old, report, now)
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
        await journal.write(calls, State(trader.id, LAST_REVIEW, result), *records)
        told = {"trader": trader.id, "name": trader.config.name, **review_view(result)}
        told["lessons"] = self._state.of(trader.id).get(LESSONS)
        self._events.emit(Reviewed(**told))
        return told

    async def _diary(self, trader: Trader) -> list[DiaryRow]:
        rows: dict[int, DiaryRow] = {}
        for outcome in (None, Outcome.TRADED):
            wanted = DiaryFilter(trader=trader.id, outcome=outcome, limit=SHOWN_ROWS)
            rows |= {row.id: row for row in await self._database.read(diary_rows, wanted)}
        return [rows[number] for number in sorted(rows)]
