"""Whether a trader can act, and if not, why."""

from collections.abc import Iterable
from typing import NamedTuple

from ..accounting.trader import Trader
from ..model.events import Problems
from ..model.outcomes import MODEL_CAUSES, Cause, Origin, Outcome
from ..model.records import DiaryRow
from ..risk.halt import Halt
from ..trading.failures import Failures, fallback_in
from .views import TraderStatus

# The reason to show for each kind of problem, the gravest first.
_STOPS_EVERYONE = {
    "database_corrupt": Cause.STORAGE,
    "database_missing": Cause.STORAGE,
    "database_unwritable": Cause.STORAGE,
    "clock_behind": "clock_behind",
    "no_prices": Cause.NO_PRICES,
    "exits_failed": Cause.INTERNAL_ERROR,
}
# Its subject is the one trader that it stops.
_STOPS_ONE = "limits_too_tight"
_STOPS_THE_BRAIN = _STOPS_EVERYONE | {
    "exchange_bad_key": Cause.VENUE_BAD_KEY,
    "account_unreadable": "account_unreadable",
    **dict.fromkeys(
        ("key_can_withdraw", "key_may_withdraw", "key_lacks_permission", "key_limited_history"),
        "key_unfit",
    ),
    "books_differ": Cause.UNRECONCILED,
}
# Of rows from one moment, the one that the user most needs to see comes last.
_NEWS = (
    *(Outcome.MISSED, Outcome.BLOCKED, Outcome.HELD, Outcome.OBSERVED),
    *(Outcome.UNFILLED, Outcome.REJECTED, Outcome.TRADED, Outcome.FAILED),
)


class StatusReport(NamedTuple):
    """A status, with its reason and message. `model` is the fallback that is answering."""

    status: TraderStatus
    reason: str | None = None
    message: str | None = None
    model: str | None = None


class TraderStatuses:
    """Weighs the halt, the problems and a trader's own failures."""

    def __init__(self, failures: Failures, halt: Halt, problems: Problems) -> None:
        self._failures = failures
        self._halt = halt
        self._problems = problems

    def of(self, trader: Trader) -> StatusReport:
        """Return the gravest thing that stands in a trader's way, or that it is active."""
        config, failures = trader.config, self._failures[trader.id]
        failure = config.fault or newest(failures.by_sleeve.values())

        def report(status: TraderStatus, reason: str | None) -> StatusReport:
            message = failure.message if failure and failure.cause == reason else None
            return StatusReport(status, reason, message)

        if config.stands_aside:
            return report(TraderStatus.STANDING_ASIDE, config.stands_aside)
        if self._halt.on:
            return report(TraderStatus.HALTED, self._halt.reason)
        if reason := self.standstill(trader):
            return report(TraderStatus.FAILING, reason)
        if failure:
            silent = not config.fault and failure.cause in MODEL_CAUSES
            status = TraderStatus.NOT_ANSWERING if silent else TraderStatus.FAILING
            return report(status, failure.cause)
        if (row := newest(failures.fallbacks.values())) and (used := fallback_in(row)):
            return StatusReport(TraderStatus.ON_FALLBACK, used.cause, used.message, used.model)
        return StatusReport(TraderStatus.ACTIVE)

    def standstill(self, trader: Trader) -> str | None:
        """Return why a trader could not trade at this moment, whatever it decided."""
        problems = self._problems.current
        kinds = {
            problem.kind
            for problem in problems
            if problem.kind != "exits_failed" or problem.subject.startswith(f"{trader.id}/")
        }
        reasons = _STOPS_EVERYONE if trader.is_arm else _STOPS_THE_BRAIN
        own = (p.kind for p in problems if (p.kind, p.subject) == (_STOPS_ONE, trader.id))
        return next((reason for kind, reason in reasons.items() if kind in kinds), next(own, None))


def decided(rows: Iterable[DiaryRow]) -> list[DiaryRow]:
    """Return the rows of decisions that have ended."""
    return [row for row in rows if row.outcome and row.origin is Origin.DECISION]


def newest(rows: Iterable[DiaryRow]) -> DiaryRow | None:
    """Return the latest decision among rows."""
    return max(
        decided(rows), key=lambda row: (row.time, _NEWS.index(row.outcome), row.id), default=None
    )
