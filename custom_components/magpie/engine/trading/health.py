"""Notices what keeps every trader from acting: a wrong clock, and silent prices."""

from contextlib import suppress

from ..accounting.valuation import Valuer
from ..data.market import Market
from ..model.errors import JournalError, VenueError
from ..model.events import Problem, Problems
from ..model.time import DAY, HOUR, MINUTE, Clock, iso
from .schedule import Schedules

CLOCK_SLACK = 5 * MINUTE
# Just short of the next watch. One lost request is not worth telling the user about.
PATIENCE = 4 * MINUTE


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
        """Store this hour's valuation, unless there is one or the last refresh failed."""
        last, priced = self._valuer.last, self._unpriced_since is None
        if priced and (not last or last.time // HOUR != self._clock.now() // HOUR):
            await self._valuer.record(self._market.mids)
