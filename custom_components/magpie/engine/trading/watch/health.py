"""Turns the brain's standing failures, and a clock that has gone back, into problems."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from math import inf

from ...core.events import Problem
from ...core.outcomes import MODEL_CAUSES, PASSING_CAUSES, SETUP_CAUSES, Cause, Outcome
from ...core.records import Row
from ...core.time import DAY, HOUR, MINUTE, iso
from ..state.desk import Desk, TimedDesk
from ..state.trader import Trader, fallback_in

CLOCK_SLACK = 5 * MINUTE
BRISK_PATIENCE = 5 * MINUTE


def failure_problems(brain: Trader) -> list[Problem]:
    """Return one problem for each cause that is keeping sleeves from acting, or on fallbacks."""
    if fault := brain.entrant.fault:
        return [Problem("brain_fault", {"error": fault.message}, repair=True)]
    by_cause: dict[Cause, list[Row]] = {}
    for row in brain.failures.values():
        if not _a_hiccup(brain.desks[row.sleeve], row):
            by_cause.setdefault(row.cause or Cause.INTERNAL_ERROR, []).append(row)
    problems = [
        Problem(
            f"model_{cause.removeprefix('model_')}" if cause in MODEL_CAUSES else "slot_failed",
            _failure_texts(brain, cause, rows),
            subject="" if cause in MODEL_CAUSES else cause,
            repair=cause in MODEL_CAUSES and cause not in PASSING_CAUSES,
        )
        for cause, rows in by_cause.items()
    ]
    return problems + _fallback_problems(brain)


def _failure_texts(brain: Trader, cause: Cause, rows: Sequence[Row]) -> dict[str, str]:
    """Name each sleeve's own model where they differ, and the time of the real next try."""
    rows = sorted(rows, key=lambda row: row.sleeve)
    models = {row.sleeve: row.model or _label(brain, row.sleeve) for row in rows}
    mixed = cause in MODEL_CAUSES and len(set(models.values())) > 1
    sleeves = (f"{sleeve} ({model})" if mixed else sleeve for sleeve, model in models.items())
    latest = {models[row.sleeve]: row.message for row in sorted(rows, key=lambda row: row.id)}
    texts = {
        "sleeves": ", ".join(sleeves),
        "model": " and ".join(dict.fromkeys(models.values())),
        "error": " ".join(dict.fromkeys(latest.values())) or cause.replace("_", " "),
    }
    if cause in MODEL_CAUSES & PASSING_CAUSES:
        due = min(brain.desks[row.sleeve].next_turn for row in rows)
        when = datetime.fromtimestamp(due, brain.zone) if due < inf else None
        texts["next_try"] = f"{when:%Y-%m-%d %H:%M}" if when else "-"
    return texts


def _label(brain: Trader, sleeve: str) -> str:
    """Name the model of a sleeve that made no request. A decider's own label is the fast one's."""
    model = brain.model_of(sleeve)
    return model.label if model and brain.desks[sleeve].sleeve.deep else brain.decider.label


def _fallback_problems(brain: Trader) -> list[Problem]:
    covered = {
        sleeve: fallback
        for sleeve, row in sorted(brain.fallbacks.items())
        if (fallback := fallback_in(row)) and not _a_hiccup(brain.desks[sleeve], row)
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


def _a_hiccup(desk: Desk, failure: Row) -> bool:
    """Say whether a brisk sleeve worked just now. Each lost call would ring the phone twice."""
    cadence = desk.sleeve.cadence
    if not (cadence and cadence.brisk) or failure.cause in SETUP_CAUSES:
        return False
    lately = (row for row in desk.recent if row.time > failure.time - BRISK_PATIENCE)
    if fallback_in(failure):
        lately = (row for row in lately if not fallback_in(row))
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
