"""Turns the brain's standing failures, and a clock that has gone back, into problems."""

from collections.abc import Iterable

from ...core.events import Problem
from ...core.outcomes import MODEL_CAUSES, PASSING_CAUSES, SETUP_CAUSES, Cause, Outcome
from ...core.records import Row
from ...core.time import DAY, HOUR, MINUTE, iso
from ..state.desk import Desk, TimedDesk
from ..state.trader import Trader

CLOCK_SLACK = 5 * MINUTE
BRISK_PATIENCE = 5 * MINUTE


def failure_problems(brain: Trader) -> list[Problem]:
    """Return one problem for each cause that is keeping sleeves from acting."""
    if fault := brain.entrant.fault:
        return [Problem("brain_fault", {"error": fault.message}, repair=True)]
    by_cause: dict[Cause, list[Row]] = {}
    for row in brain.failures.values():
        if not _a_hiccup(brain.desks[row.sleeve], row):
            by_cause.setdefault(row.cause or Cause.INTERNAL_ERROR, []).append(row)
    return [
        Problem(
            f"model_{cause.removeprefix('model_')}" if cause in MODEL_CAUSES else "slot_failed",
            {
                "sleeves": ", ".join(sorted(row.sleeve for row in rows)),
                "model": rows[-1].model or brain.decider.label,
                "error": rows[-1].message or cause.replace("_", " "),
            },
            subject="" if cause in MODEL_CAUSES else cause,
            repair=cause in MODEL_CAUSES and cause not in PASSING_CAUSES,
        )
        for cause, rows in by_cause.items()
    ]


def _a_hiccup(desk: Desk, failure: Row) -> bool:
    """Say whether a brisk sleeve worked just now. Each lost call would ring the phone twice."""
    cadence = desk.sleeve.cadence
    if not (cadence and cadence.brisk) or failure.cause in SETUP_CAUSES:
        return False
    lately = (row for row in desk.recent if row.time > failure.time - BRISK_PATIENCE)
    return any(row.outcome in (Outcome.HELD, Outcome.OBSERVED, Outcome.TRADED) for row in lately)


class ClockWatch:
    """Notices when slots have already run at a time that the clock has not reached.

    A clock that is hours behind is waited out, so that no slot runs twice. One that stays days
    behind for an hour was ahead before, and waiting for it could take years.
    """

    def __init__(self) -> None:
        self._behind_since: float | None = None

    def check(self, traders: Iterable[Trader], now: float) -> list[Problem]:
        """Return the problem, if there is one, and start over when that is due."""
        ahead = {
            desk: desk.last_slot
            for trader in traders
            for desk in trader.desks.values()
            if isinstance(desk, TimedDesk) and desk.last_slot and desk.last_slot > now + CLOCK_SLACK
        }
        if not ahead:
            self._behind_since = None
            return []
        self._behind_since = min(now, self._behind_since or now)
        latest = max(ahead.values())
        if latest > now + 2 * DAY and now >= self._behind_since + HOUR:
            for desk in ahead:
                desk.start_over(now)
            return []
        return [Problem("clock_behind", {"last_slot": iso(latest)}, repair=True)]
