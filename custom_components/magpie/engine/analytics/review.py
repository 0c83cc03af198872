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
from ..model.llm import Model, answering
from ..model.outcomes import PASSING_CAUSES, Outcome
from ..model.records import DiaryRow, Transcript
from ..model.retry import RetryPolicy
from ..model.state import StateStore
from ..model.text import in_quotes
from ..model.time import DAY, HOUR, Cadence, Clock, Timetable, format_duration, iso, misdated
from ..risk.engine import RiskEngine
from ..strategies.lessons import BY_OWNER, LESSONS, lessons_records, revise_lessons
from ..trading.promotions import stints
from .evidence import Verdict
from .performance import PerformanceTracker
from .scorecard import LAST_REVIEW, Band, GradesView, LastReview, Scorecard, Scorecards
from .state import TraderViews
from .trades import TradeTotals, TripsView
from .views import TraderView

_VERDICTS = {
    Verdict.SKILL: "Your timing is better than luck would explain.",
    Verdict.PROMISING: "Your timing looks better than luck, but that is not settled.",
    Verdict.UNDECIDED: "Your timing cannot be told from luck yet.",
}
# On the 1st: between the usual slots, and in time for the vault's.
_MONTHLY = Cadence("month", 5 * HOUR)
RETRY = RetryPolicy((6 * HOUR,), max_tries=4)
# Of the latest rows, and again of the latest trades, which holds would otherwise crowd out.
SHOWN_ROWS = 30


def reviews_between(start: float, end: float, zone: tzinfo) -> int:
    """Count the monthly reviews that fall due after `start`, up to and at `end`."""
    months, count = Timetable(_MONTHLY, zone), 0
    while (start := months.after(start)) <= end:
        count += 1
    return count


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

    async def run_now(self, trader: str | None = None) -> list[Reviewed]:
        """Review one trader by id, or all that have a model. Raises RefusalError."""
        traders = [other for other in self._deep_models() if trader in (None, other.id)]
        if not traders:
            raise RefusalError("nothing_to_review")
        if not self._risk.may_run_jobs:
            raise RefusalError("review_paused")
        if self._running.locked():
            raise RefusalError("review_running")
        return await self._run(traders)

    async def set_lessons(self, trader: str, text: str) -> None:
        """Replace a trader's lessons, or clear them with empty text. Raises RefusalError."""
        if not any(other.id == trader and other.asks_model for other in self._traders):
            raise RefusalError("no_prompt")
        if self._running.locked():
            # The review's answer would replace the owner's words a moment later.
            raise RefusalError("review_running")
        if text != (self._state.of(trader).get(LESSONS) or ""):
            await self._journal.write(
                *lessons_records(trader, text, BY_OWNER, int(self._clock.now()))
            )

    def _deep_models(self) -> dict[Trader, Model]:
        return {
            trader: models.deep
            for trader in self._traders
            if (models := trader.config.models)
            and trader.asks_model
            and not trader.config.stands_aside
        }

    def _owed(self, trader: Trader) -> bool:
        memory, now = self._state.of(trader.id), self._clock.now()
        due = self._months.latest(now)
        if (last := memory.get(LAST_REVIEW)) is None or misdated(last.time, now):
            return due > memory[PROFILE].joined
        retry = last.cause in PASSING_CAUSES and RETRY.allows_retry(last.tries)
        return due > last.time or (retry and now >= last.time + RETRY.pause(last.tries))

    async def _run(self, traders: Sequence[Trader]) -> list[Reviewed]:
        async with self._running:
            await self._performance.update()
            return [await self._review(trader) for trader in traders if self._risk.may_run_jobs]

    async def _review(self, trader: Trader) -> Reviewed:
        model, memory = self._deep_models()[trader], self._state.of(trader.id)
        now = int(self._clock.now())
        card, rows = await self._scorecards.of(trader.id), await self._diary(trader)
        took_over = stints(self._state, trader.id)[-1].start
        report = _report(trader, self._views.of(trader), card, rows, took_over)
        _, answer, records = await revise_lessons(
            model, trader.id, memory.get(LESSONS), report, now
        )
        last = memory.get(LAST_REVIEW)
        failures = (
            last.tries if last and last.cause and last.time >= self._months.latest(now) else 0
        )
        review = LastReview(
            now, answer.cause, answer.message, answering(model, answer), failures + 1
        )
        calls = Transcript(trader.id, answer.attempts, purpose="review")
        await self._journal.write(calls, LAST_REVIEW.record(review, trader.id), *records)
        event = Reviewed(
            trader=trader.id,
            name=trader.config.name,
            time=iso(now),
            ok=review.cause is None,
            cause=review.cause,
            message=review.message,
            model=review.model,
            lessons=memory.get(LESSONS),
        )
        self._events.emit(event)
        return event

    async def _diary(self, trader: Trader) -> list[DiaryRow]:
        """Return a trader's latest rows and trades, also from books that it had before."""
        rows: dict[int, DiaryRow] = {}
        for outcome in (None, Outcome.TRADED):
            found: list[DiaryRow] = []
            for start, end, books, _ in reversed(stints(self._state, trader.id)):
                room = SHOWN_ROWS - len(found)
                wanted = DiaryFilter(
                    trader=books, outcome=outcome, start=start, end=end, limit=room
                )
                found += await self._database.read(diary_rows, wanted)
            rows |= {row.id: row for row in found}
        return [rows[number] for number in sorted(rows)]


def _report(
    trader: Trader, view: TraderView, card: Scorecard, rows: Sequence[DiaryRow], took_over: float
) -> str:
    """Write up a trader from its view, its scorecard and its diary rows, oldest first.

    `took_over` is when a promotion gave it its books, or else zero.
    """
    mandates = (
        f'{sleeve.name}, graded after {format_duration(sleeve.horizon)}: "{sleeve.mandate}"'
        for sleeve in trader.strategy.sleeves
    )
    standing = [
        f"Return since {iso(view.joined)[:10]}: {_percent(view.return_pct, '+')}.",
        f"Gap to buying and holding over the same time: {_percent(view.vs_hodl_pct, '+')}.",
        f"Trades: {view.trades}. Fees paid: {float(view.fees):.2f}.",
        _VERDICTS[card.score.verdict],
    ]
    if took_over:
        standing.append(
            f"You took over these books on {iso(took_over)[:10]}. Their return, fees and closed "
            "trades include another trader's decisions. The grades and the diary are your own."
        )
    sections = (
        _section("YOUR SLEEVES", mandates),
        _section("YOUR STANDING", standing),
        _grades_section(card),
        _trips_section(card.round_trips),
        _section("YOUR DIARY, OLDEST FIRST", map(_diary_line, rows)),
    )
    return "\n\n".join(sections)


def _grades_section(card: Scorecard) -> str:
    lines = [f"{_band(band)}: {_hits(band)}" for band in card.bands]
    if lines:
        lines.insert(0, _counted(card.score.grades))
    if (brier := card.score.grades.brier) is not None:
        lines.append(f"Brier score {brier:.3f}. Always saying 0.5 scores 0.25.")
    lines += (
        f"{call.time[:16]} {call.sleeve}: {call.action} {call.pair}, "
        f"{'right' if call.right else 'wrong'}, the price moved {call.move_pct:+.1f}%"
        f"{'' if call.counted else ' (not counted)'}"
        for call in reversed(card.recent)
    )
    return _section("YOUR GRADES (each call at its sleeve's horizon, before fees)", lines)


def _counted(grades: GradesView) -> str:
    """Say which calls `grade_page` counts."""
    return (
        f"The hit rate counts {grades.rate.count} of your buys and sells: those that you decided "
        "and that were filled or observed, once their horizon had passed. It leaves out "
        f"{grades.overlapping} made within the horizon of a counted call in the same sleeve, "
        f"{grades.ungraded} without a price, and all holds, blocked orders, stops and take-profits."
    )


def _trips_section(totals: TradeTotals) -> str:
    lines, trips = [], totals.overall
    if trips.average_holding_seconds is not None:
        lines = [
            f"{_result(trips)} Each is the coins of one buy that left in one sale, oldest first.",
            f"Average win: {_percent(trips.average_win_pct, '+')}.",
            f"Average loss: {_percent(trips.average_loss_pct, '+')}.",
            f"Held for {trips.average_holding_seconds / DAY:.1f} days on average.",
        ]
    splits = {"Coin": totals.by_pair, "Sleeve": totals.by_sleeve, "Ended by": totals.by_origin}
    for title, split in splits.items():
        lines += (f"{title} {name}: {_result(each)}" for name, each in split.items())
    return _section("YOUR CLOSED TRADES (after both fees)", lines)


def _result(trips: TripsView) -> str:
    return (
        f"{trips.wins} of {trips.count} made money, "
        f"{trips.profit:+z.2f} in all after {trips.fees:.2f} in fees."
    )


def _section(title: str, lines: Iterable[str]) -> str:
    return "\n".join([title, *(list(lines) or ["None yet."])])


def _percent(value: float | None, sign: str = "") -> str:
    return "unknown" if value is None else f"{value:{sign}.1f}%"


def _band(band: Band) -> str:
    low, high = band.low, band.high
    return "No confidence given" if low is None else f"Confidence {low} to {high}"


def _hits(band: Band) -> str:
    anyway = _percent(band.rate.base_rate_pct)
    return f"{band.rate.hits} of {band.rate.count} right; calls at random times: {anyway}."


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
