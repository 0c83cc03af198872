"""The failures and fallbacks that still stand for each trader, and the problems that they make."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from math import inf

from ..accounting.trader import Trader
from ..model.decisions import FALLBACK
from ..model.events import Problem, Problems
from ..model.llm import Fallback, Model
from ..model.outcomes import MODEL_CAUSES, PASSING_CAUSES, SETUP_CAUSES, Cause, Origin, Outcome
from ..model.records import DiaryRow
from ..model.time import MINUTE
from .schedule import SleeveSchedule, TraderSchedule

RETIRED_MODEL = "model_retired"
BRISK_PATIENCE = 5 * MINUTE
_UNASKED = (None, Outcome.MISSED, Outcome.BLOCKED)
# Failures that are usually of a whole provider or key, so that any of its models shows their end.
_PROVIDER_CAUSES = MODEL_CAUSES & (PASSING_CAUSES | {Cause.BAD_KEY, Cause.NO_CREDIT, Cause.BUDGET})


class StandingFailures:
    """Follows a trader's rows, and knows which failures nothing has shown to be over."""

    def __init__(self, trader: Trader, schedule: TraderSchedule) -> None:
        self._trader = trader
        self._sleeves = schedule.sleeves
        self._zone = schedule.zone
        # The row of each sleeve's failure.
        self.by_sleeve: dict[str, DiaryRow] = {}
        # By sleeve, the decisions of fallbacks for a model that has not answered since.
        self.fallbacks: dict[str, DiaryRow] = {}
        self._models = trader.config.models
        # Sleeves that were asked again because their provider works. A failure then is their own.
        self._asked_again: set[str] = set()

    def note(self, row: DiaryRow) -> None:
        """Take in a row that has been stored, after the schedule has."""
        if row.sleeve not in self._sleeves or row.origin is not Origin.DECISION:
            return
        if row.outcome is Outcome.FAILED and row.cause is not Cause.ORDER_UNKNOWN:
            self.by_sleeve[row.sleeve] = row
            self.fallbacks.pop(row.sleeve, None)
        elif (self.by_sleeve or row.model) and (row.outcome not in _UNASKED or row.side):
            self._follow_fallbacks(row)
            if row.model:
                self._asked_again.discard(row.sleeve)
            for failure in list(self.by_sleeve.values()):
                if self._disproves(row, failure):
                    self._clear(failure, row)

    def problems(self) -> list[Problem]:
        """Return one problem for each cause that is keeping sleeves from acting."""
        if fault := self._trader.config.fault:
            return [Problem("brain_fault", {"error": fault.message}, repair=True)]
        by_cause: dict[Cause, list[DiaryRow]] = {}
        for row in self.by_sleeve.values():
            if not _is_transient(self._sleeves[row.sleeve], row):
                by_cause.setdefault(row.cause or Cause.INTERNAL_ERROR, []).append(row)
        problems = [
            Problem(
                f"model_{cause.removeprefix('model_')}" if cause in MODEL_CAUSES else "slot_failed",
                self._failure_texts(cause, rows),
                subject="" if cause in MODEL_CAUSES else cause,
                repair=cause in MODEL_CAUSES and cause not in PASSING_CAUSES,
            )
            for cause, rows in by_cause.items()
        ]
        return problems + self._fallback_problems()

    def _model_of(self, sleeve: str) -> Model | None:
        """Return the model that a sleeve asks."""
        models = self._models
        return self._sleeves[sleeve].sleeve.model_in(models) if models else None

    def _follow_fallbacks(self, answered: DiaryRow) -> None:
        if not (answered.model and (model := self._model_of(answered.sleeve))):
            return
        fallback, models = fallback_in(answered), self._models
        # After a change of model, the rows from before say nothing about the new one.
        if fallback and models and fallback.instead_of in (models.fast.label, models.deep.label):
            self.fallbacks[answered.sleeve] = answered
        elif self.fallbacks:
            self.fallbacks = {
                sleeve: row
                for sleeve, row in self.fallbacks.items()
                if sleeve != answered.sleeve
                and not (self._model_of(sleeve) == model and answered.time > row.time)
            }

    def _disproves(self, answered: DiaryRow, failure: DiaryRow) -> bool:
        if answered.sleeve == failure.sleeve:
            return answered.decision is None or answered.decision != failure.decision
        if answered.time <= failure.time:
            return False
        if failure.cause not in MODEL_CAUSES and failure.cause is not Cause.NO_QUORUM:
            return True
        working, failing = self._model_of(answered.sleeve), self._model_of(failure.sleeve)
        if not (answered.model and working and failing) or fallback_in(answered):
            return False
        if failure.sleeve in self._asked_again or self._sleeves[failure.sleeve].retry:
            return working == failing
        return working == failing or (
            failure.cause in _PROVIDER_CAUSES and working.spec.connection == failing.spec.connection
        )

    def _clear(self, failure: DiaryRow, answered: DiaryRow) -> None:
        """Drop a failure. If another sleeve showed its end, its own has yet to decide."""
        del self.by_sleeve[failure.sleeve]
        schedule = self._sleeves[failure.sleeve]
        # A forced run that met an outage is never tried again.
        owed = failure.slot is not None or failure.cause not in PASSING_CAUSES
        elsewhere = answered.sleeve != failure.sleeve
        if owed and elsewhere and failure.cause in _PROVIDER_CAUSES:
            self._asked_again.add(failure.sleeve)
            schedule.ask_again(failure, answered.time)

    def _failure_texts(self, cause: Cause, rows: Sequence[DiaryRow]) -> dict[str, str]:
        """Name each sleeve's own model where they differ, and the time of the real next try."""
        rows = sorted(rows, key=lambda row: row.sleeve)
        models = {row.sleeve: row.model or self._label(row.sleeve) for row in rows}
        mixed = cause in MODEL_CAUSES and len(set(models.values())) > 1
        sleeves = (f"{sleeve} ({model})" if mixed else sleeve for sleeve, model in models.items())
        latest = {models[row.sleeve]: row.message for row in sorted(rows, key=lambda row: row.id)}
        texts = {
            "sleeves": ", ".join(sleeves),
            "model": " and ".join(dict.fromkeys(models.values())),
            "error": " ".join(dict.fromkeys(latest.values())) or cause.replace("_", " "),
        }
        if cause in MODEL_CAUSES & PASSING_CAUSES:
            due = min(self._sleeves[row.sleeve].next_run for row in rows)
            when = datetime.fromtimestamp(due, self._zone) if due < inf else None
            texts["next_try"] = f"{when:%Y-%m-%d %H:%M}" if when else "-"
        return texts

    def _label(self, sleeve: str) -> str:
        """Name the model of a sleeve that made no request. A decider's label is the fast one's."""
        model = self._model_of(sleeve)
        return (
            model.label
            if model and self._sleeves[sleeve].sleeve.deep
            else self._trader.decider.label
        )

    def _fallback_problems(self) -> list[Problem]:
        covered = {
            sleeve: fallback
            for sleeve, row in sorted(self.fallbacks.items())
            if (fallback := fallback_in(row)) and not _is_transient(self._sleeves[sleeve], row)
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


# By trader id.
type Failures = Mapping[str, StandingFailures]


class FailureMonitor:
    """Reports the brain's failures as problems, and each arm whose model is retired."""

    def __init__(self, traders: Sequence[Trader], failures: Failures, problems: Problems) -> None:
        """Take the traders, the brain first."""
        self._traders = {trader.id: trader for trader in traders}
        self._brain = traders[0]
        self._failures = failures
        self._problems = problems
        self._failing: set[str] = set()

    def report(self) -> None:
        """Report on every trader."""
        for trader in self._traders.values():
            self._report(trader)

    def on_row(self, row: DiaryRow) -> None:
        """Report on a row's trader, if it fails or did so until now."""
        failures = self._failures[row.trader]
        if failures.by_sleeve or failures.fallbacks or row.trader in self._failing:
            self._report(self._traders[row.trader])

    def _report(self, trader: Trader) -> None:
        failures = self._failures[trader.id]
        if failures.by_sleeve or failures.fallbacks:
            self._failing.add(trader.id)
        else:
            self._failing.discard(trader.id)
        problems = failures.problems()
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


def fallback_in(row: DiaryRow) -> Fallback | None:
    """Return the fallback that made a row's decision, if one did."""
    return Fallback(**row.detail[FALLBACK]) if row.detail and FALLBACK in row.detail else None


def _is_transient(schedule: SleeveSchedule, failure: DiaryRow) -> bool:
    """Say whether a brisk sleeve worked just now. Each lost call would ring the phone twice."""
    cadence = schedule.sleeve.cadence
    if not (cadence and cadence.brisk) or failure.cause in SETUP_CAUSES:
        return False
    lately = (row for row in schedule.recent if row.time > failure.time - BRISK_PATIENCE)
    if fallback_in(failure):
        lately = (row for row in lately if not fallback_in(row))
    return any(row.outcome in (Outcome.HELD, Outcome.OBSERVED, Outcome.TRADED) for row in lately)
