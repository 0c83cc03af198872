"""Notices what keeps traders from acting: standing failures, a wrong clock and silent prices."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from math import inf

from ..accounting.trader import Trader
from ..accounting.valuation import Valuer
from ..data.market import Market
from ..model.errors import JournalError, VenueError
from ..model.events import Problem, Problems
from ..model.outcomes import MODEL_CAUSES, PASSING_CAUSES, SETUP_CAUSES, Cause, Outcome
from ..model.records import DiaryRow
from ..model.time import DAY, HOUR, MINUTE, Clock, iso
from .schedule import Schedules, SleeveSchedule, TraderSchedule, fallback_in

RETIRED_MODEL = "model_retired"
CLOCK_SLACK = 5 * MINUTE
BRISK_PATIENCE = 5 * MINUTE


def failure_problems(brain: Trader, schedule: TraderSchedule) -> list[Problem]:
    """Return one problem for each cause that is keeping sleeves from acting."""
    if fault := brain.config.fault:
        return [Problem("brain_fault", {"error": fault.message}, repair=True)]
    by_cause: dict[Cause, list[DiaryRow]] = {}
    for row in schedule.failures.values():
        if not _a_hiccup(schedule.sleeves[row.sleeve], row):
            by_cause.setdefault(row.cause or Cause.INTERNAL_ERROR, []).append(row)
    problems = [
        Problem(
            f"model_{cause.removeprefix('model_')}" if cause in MODEL_CAUSES else "slot_failed",
            _failure_texts(brain, schedule, cause, rows),
            subject="" if cause in MODEL_CAUSES else cause,
            repair=cause in MODEL_CAUSES and cause not in PASSING_CAUSES,
        )
        for cause, rows in by_cause.items()
    ]
    return problems + _fallback_problems(schedule)


def _failure_texts(
    brain: Trader, schedule: TraderSchedule, cause: Cause, rows: Sequence[DiaryRow]
) -> dict[str, str]:
    """Name each sleeve's own model where they differ, and the time of the real next try."""
    rows = sorted(rows, key=lambda row: row.sleeve)
    models = {row.sleeve: row.model or _label(brain, schedule, row.sleeve) for row in rows}
    mixed = cause in MODEL_CAUSES and len(set(models.values())) > 1
    sleeves = (f"{sleeve} ({model})" if mixed else sleeve for sleeve, model in models.items())
    latest = {models[row.sleeve]: row.message for row in sorted(rows, key=lambda row: row.id)}
    texts = {
        "sleeves": ", ".join(sleeves),
        "model": " and ".join(dict.fromkeys(models.values())),
        "error": " ".join(dict.fromkeys(latest.values())) or cause.replace("_", " "),
    }
    if cause in MODEL_CAUSES & PASSING_CAUSES:
        due = min(schedule.sleeves[row.sleeve].next_run for row in rows)
        when = datetime.fromtimestamp(due, schedule.zone) if due < inf else None
        texts["next_try"] = f"{when:%Y-%m-%d %H:%M}" if when else "-"
    return texts


def _label(brain: Trader, schedule: TraderSchedule, sleeve: str) -> str:
    """Name the model of a sleeve that made no request. A decider's own label is the fast one's."""
    model = schedule.model_of(sleeve)
    return model.label if model and schedule.sleeves[sleeve].sleeve.deep else brain.decider.label


def _fallback_problems(schedule: TraderSchedule) -> list[Problem]:
    covered = {
        sleeve: fallback
        for sleeve, row in sorted(schedule.fallbacks.items())
        if (fallback := fallback_in(row)) and not _a_hiccup(schedule.sleeves[sleeve], row)
    }
    if not covered:
        return []
    fallbacks = covered.values()
    texts = {
        "sleeves": ", ".join(covered),
        "model": " and ".join(dict.fromkeys(each.instead_of for each in fallbacks)),
        "fallback": " and ".join(dict.fromkeys(each.model for each in fallbacks)),
        "error": " ".join(dict.fromkeys(each.message for each in fallbacks)),
    }
    return [Problem("model_fallback", texts)]


def _a_hiccup(schedule: SleeveSchedule, failure: DiaryRow) -> bool:
    """Say whether a brisk sleeve worked just now. Each lost call would ring the phone twice."""
    cadence = schedule.sleeve.cadence
    if not (cadence and cadence.brisk) or failure.cause in SETUP_CAUSES:
        return False
    lately = (row for row in schedule.recent if row.time > failure.time - BRISK_PATIENCE)
    if fallback_in(failure):
        lately = (row for row in lately if not fallback_in(row))
    return any(row.outcome in (Outcome.HELD, Outcome.OBSERVED, Outcome.TRADED) for row in lately)


class FailureMonitor:
    """Reports the brain's failures as problems, and each arm whose model is retired."""

    def __init__(self, traders: Sequence[Trader], schedules: Schedules, problems: Problems) -> None:
        """Take the traders, the brain first."""
        self._traders = {trader.id: trader for trader in traders}
        self._brain = traders[0]
        self._schedules = schedules
        self._problems = problems
        self._failing: set[str] = set()

    def report(self) -> None:
        """Report on every trader."""
        for trader in self._traders.values():
            self._report(trader)

    def on_row(self, row: DiaryRow) -> None:
        """Report on a row's trader, if it fails or did so until now."""
        schedule = self._schedules[row.trader]
        if schedule.failures or schedule.fallbacks or row.trader in self._failing:
            self._report(self._traders[row.trader])

    def _report(self, trader: Trader) -> None:
        schedule = self._schedules[trader.id]
        (self._failing.add if schedule.failures or schedule.fallbacks else self._failing.discard)(
            trader.id
        )
        problems = failure_problems(trader, schedule)
        if trader is not self._brain:
            name = f"{self._brain.config.name} {trader.config.name}"
            problems = [
                Problem(
                    RETIRED_MODEL,
                    {**problem.placeholders, "name": name},
                    trader.id,
                    repair=True,
                    arm=True,
                )
                for problem in problems
                if problem.kind == RETIRED_MODEL and not trader.config.stands_aside
            ]
        self._problems.report(f"failures/{trader.id}", *problems)


def clock_is_behind(problems: Problems) -> bool:
    """Say whether the last watch doubted the clock. Until it does not, stored dates must stand."""
    return any(problem.kind == "clock_behind" for problem in problems.current)


class ClockWatch:
    """Notices when slots have already run at a time that the clock has not reached.

    A clock that is hours behind is waited out, so that no slot runs twice. One that stays days
    behind for an hour was ahead before, and waiting for it could take years.
    """

    def __init__(self, schedules: Schedules, problems: Problems, clock: Clock) -> None:
        self._schedules = schedules
        self._problems = problems
        self._clock = clock
        self._behind_since: float | None = None

    async def check(self) -> None:
        """Report the problem, if there is one, and start over when that is due."""
        self._problems.report("clock", *self._check(self._clock.now()))

    def _check(self, now: float) -> list[Problem]:
        ahead = {
            schedule: schedule.last_slot
            for trader in self._schedules.values()
            for schedule in trader.sleeves.values()
            if schedule.last_slot and schedule.last_slot > now + CLOCK_SLACK
        }
        if not ahead:
            self._behind_since = None
            return []
        self._behind_since = min(now, self._behind_since or now)
        latest = max(ahead.values())
        if latest > now + 2 * DAY and now >= self._behind_since + HOUR:
            for schedule in ahead:
                schedule.start_over(now)
            return []
        return [Problem("clock_behind", {"last_slot": iso(latest)}, repair=True)]


# Just short of the next watch. One lost request is not worth telling the user about.
PATIENCE = 4 * MINUTE


class PriceWatch:
    """Says so when the venue stays silent, and then values nobody."""

    def __init__(
        self, market: Market, valuer: Valuer, problems: Problems, clock: Clock, currency: str
    ) -> None:
        self._market = market
        self._valuer = valuer
        self._problems = problems
        self._clock = clock
        self._currency = currency
        self._unpriced_since: float | None = None

    async def refresh(self) -> None:
        """Refresh the quotes and the dollar's rate."""
        since = self._unpriced_since = self._unpriced_since or self._clock.now()
        try:
            await self._market.refresh_quotes()
        except VenueError as error:
            if self._clock.now() - since >= PATIENCE:
                self._problems.report("prices", Problem("no_prices", {"error": str(error)}))
            return
        self._unpriced_since = None
        self._problems.report("prices")
        await self._market.refresh_dollar_rate(self._currency)
        with suppress(JournalError):
            await self._valuer.mark_starts(self._market.mids)

    async def value_hourly(self) -> None:
        """Store this hour's valuation, unless there is one or the last look failed."""
        last, priced = self._valuer.last, self._unpriced_since is None
        if priced and (not last or last.time // HOUR != self._clock.now() // HOUR):
            await self._valuer.record(self._market.mids)
