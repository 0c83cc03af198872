"""What the diary cannot tell: that a trader could not act now, before any row says so."""

from collections.abc import Iterator

from ...core.outcomes import Cause, Origin, Outcome
from ...core.records import Row
from ..portfolio import Portfolio
from ..state.trader import Trader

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


def standstill(portfolio: Portfolio, trader: Trader) -> str | None:
    """Return why a trader could not trade at this moment, whatever it decided."""
    problems = portfolio.problems.current
    kinds = {
        problem.kind
        for problem in problems
        if problem.kind != "exits_failed" or problem.subject.startswith(f"{trader.id}/")
    }
    reasons = _STOPS_EVERYONE if trader.is_arm else _STOPS_THE_BRAIN
    own = (p.kind for p in problems if (p.kind, p.subject) == (_STOPS_ONE, trader.id))
    return next((reason for kind, reason in reasons.items() if kind in kinds), next(own, None))


def latest_rows(portfolio: Portfolio, trader: Trader, sleeve: str) -> Iterator[Row]:
    """Yield the rows of a sleeve's last turn, or one for a slot that could not be written down."""
    desk = trader.desks[sleeve]
    if portfolio.keeper.failing and desk.next_slot <= portfolio.clock.now():
        slot = int(desk.next_slot)
        yield Row(0, slot, trader.id, sleeve, slot, Outcome.MISSED, Cause.STORAGE)
        return
    # By the order of writing. A clock that was once ahead has left rows dated in the future.
    decided = [row for row in desk.recent if row.outcome and row.origin is Origin.DECISION]
    yield from (row for row in decided if row.time == decided[-1].time)
