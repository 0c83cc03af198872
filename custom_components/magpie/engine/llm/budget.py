"""Adds up what has been spent, and says who may spend more."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import tzinfo
from decimal import Decimal

from ..core.cadence import Cadence, Timetable
from ..core.money import ZERO, exact
from ..core.records import PORTFOLIO, Transcript
from ..core.time import Clock
from .cost import LAB_PURPOSES, Cost

DEFAULT_BUDGET_USD = 10
# The least that arms leave for the brain, however little it is expected to need.
BRAIN_SHARE = Decimal("0.2")


def month_around(moment: float, zone: tzinfo) -> tuple[float, float]:
    """Return when a moment's calendar month starts and ends."""
    months = Timetable(Cadence("month"), zone)
    return months.latest(moment), months.after(moment)


class Budget:
    """Costs by trader id, and under PORTFOLIO for everything, against a monthly limit in USD."""

    def __init__(
        self,
        limit: Decimal,
        clock: Clock,
        zone: tzinfo,
        month: Mapping[str, Cost],
        total: Mapping[str, Cost],
    ) -> None:
        self.limit = limit
        # What the brain is expected to cost in a whole month.
        self.brain_needs = ZERO
        self.total = defaultdict(Cost, total)
        self._month = defaultdict(Cost, month)
        self._clock = clock
        self._zone = zone
        self._start, self._end = month_around(clock.now(), zone)

    @property
    def month(self) -> defaultdict[str, Cost]:
        """The costs of this calendar month."""
        if (now := self._clock.now()) >= self._end:
            self._start, self._end = month_around(now, self._zone)
            self._month.clear()
        return self._month

    def count(self, transcript: Transcript) -> None:
        """Add calls that have been stored."""
        cost = sum(map(Cost.of, transcript.attempts), Cost())
        own = () if transcript.purpose in LAB_PURPOSES else (transcript.trader,)
        for owner in {PORTFOLIO, *own}:
            self.month[owner] += cost
            self.total[owner] += cost

    def objection(self, *, brain: bool) -> str | None:
        """Return why no call may be made, if so. Others stop while the brain still has enough."""
        spent = self.month[PORTFOLIO].known
        words = f"{spent:.2f} of this month's {self.limit:.2f} USD has been spent."
        if spent >= self.limit:
            return words
        left = exact((self._end - self._clock.now()) / (self._end - self._start))
        kept = max(BRAIN_SHARE * self.limit, left * self.brain_needs)
        if not brain and spent + kept >= self.limit:
            return f"{words} The rest is kept for the brain."
        return None
