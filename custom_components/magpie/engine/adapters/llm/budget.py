"""Adds up what has been spent, and says who may spend more."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import tzinfo
from decimal import Decimal
from operator import attrgetter

from ...model.llm import Attempt
from ...model.money import ZERO, exact, round_down
from ...model.records import PORTFOLIO, Transcript
from ...model.time import Cadence, Clock, Timetable
from .pricing import LAB_PURPOSES, Cost

DEFAULT_BUDGET_USD = 10
# The default budget at a cent a call, which is about what a deep model charges.
DEFAULT_MAX_UNKNOWN_CALLS = 1_000
# The least that arms leave for the brain, however little it is expected to need.
BRAIN_SHARE = Decimal("0.2")
# Each such run has a cap on calls of its own, so the month's cap neither stops it nor counts it.
CAPPED_PURPOSES = ("backtest", "audition")
# The owner under which their costs are also added up.
CAPPED_RUNS = "capped runs"


def month_around(moment: float, zone: tzinfo) -> tuple[float, float]:
    """Return when a moment's calendar month starts and ends."""
    months = Timetable(Cadence("month"), zone)
    return months.latest(moment), months.after(moment)


def owners_of(trader: str, purpose: str) -> set[str]:
    """Return the owners under which a call's cost is added up."""
    own = () if purpose in LAB_PURPOSES else (trader,)
    return {PORTFOLIO, *own, *((CAPPED_RUNS,) if purpose in CAPPED_PURPOSES else ())}


class Budget:
    """Costs by trader id, and under PORTFOLIO for everything, against a monthly limit in USD.

    Calls of unknown cost have a limit of their own. `unstored` holds the calls that have been made
    but are not in the journal yet, which the host stores if their jobs are cut short.
    """

    def __init__(
        self,
        limit: Decimal,
        clock: Clock,
        zone: tzinfo,
        month: Mapping[str, Cost],
        total: Mapping[str, Cost],
        *,
        brain_needs: Decimal = ZERO,
        max_unknown_calls: int = DEFAULT_MAX_UNKNOWN_CALLS,
        earlier: Mapping[float, Mapping[str, Cost]] | None = None,
    ) -> None:
        """`earlier` has other months' costs by their start, for a clock that is set back."""
        self.limit = limit
        self.max_unknown_calls = max_unknown_calls
        self.unstored: list[Transcript] = []
        # What the brain is expected to cost in a whole month.
        self.brain_needs = brain_needs
        self.total = defaultdict(Cost, total)
        self._clock = clock
        self._zone = zone
        self._start, self._end = month_around(clock.now(), zone)
        months = {**(earlier or {}), self._start: month}
        self._months = {start: defaultdict(Cost, costs) for start, costs in months.items()}

    @property
    def month(self) -> defaultdict[str, Cost]:
        """The costs of this calendar month."""
        if not self._start <= (now := self._clock.now()) < self._end:
            self._start, self._end = month_around(now, self._zone)
        return self._months.setdefault(self._start, defaultdict(Cost))

    def note_call(self, trader: str, attempt: Attempt) -> None:
        """Keep a call until `count` shows that it has been stored."""
        self.unstored.append(Transcript(trader, (attempt,), purpose="unfinished"))

    def count(self, transcript: Transcript) -> None:
        """Add calls that have been stored."""
        for attempt in transcript.attempts:
            same = [each for each in self.unstored if _same_call(each.attempts[0], attempt)]
            if same:
                self.unstored.remove(min(same, key=lambda each: each.trader != transcript.trader))
        cost = sum(map(Cost.of, transcript.attempts), Cost())
        for owner in owners_of(transcript.trader, transcript.purpose):
            self.month[owner] += cost
            self.total[owner] += cost

    def objection(self, *, brain: bool, cost_known: bool = True) -> str | None:
        """Return why no call may be made, if so. Others stop while the brain still has enough."""
        return self._over_budget(brain) or (None if cost_known else self._over_cap(brain))

    def spare(self, brain: Cost, arms: Cost) -> Decimal:
        """Return the USD that no trader needs this month.

        It takes what the brain and the arms are expected to cost in a whole month.
        """
        spent, left = self.month[PORTFOLIO].known, self._month_left()
        needed = max(BRAIN_SHARE * self.limit, left * brain.known) + left * arms.known
        return round_down(max(self.limit - spent - needed, ZERO), Decimal("0.01"))

    def _month_left(self) -> Decimal:
        return exact((self._end - self._clock.now()) / (self._end - self._start))

    def _over_cap(self, brain: bool) -> str | None:
        calls = self.month[PORTFOLIO].unknown_calls - self.month[CAPPED_RUNS].unknown_calls
        cap = self.max_unknown_calls
        if calls < (cap if brain else cap * (1 - BRAIN_SHARE)):
            return None
        reserved = " The rest are kept for the brain." if calls < cap else ""
        return (
            f"{calls:,} of this month's {cap:,} calls of unknown cost have been made.{reserved}"
            " Raise that cap, or give the model a price, which is 0 0 for one that is free."
        )

    def _over_budget(self, brain: bool) -> str | None:
        spent = self.month[PORTFOLIO].known
        words = f"{spent:.2f} of this month's {self.limit:.2f} USD has been spent."
        if spent >= self.limit:
            return words
        reserved = max(BRAIN_SHARE * self.limit, self._month_left() * self.brain_needs)
        if not brain and spent + reserved >= self.limit:
            return f"{words} The rest is kept for the brain."
        return None


def _same_call(made: Attempt, stored: Attempt) -> bool:
    """Say whether they are one request. A call may be stored with a cause, or without its texts."""
    bill = attrgetter("time", "seconds", "provider", "model", "cost_usd")
    return bill(made) == bill(stored) and stored.user in ("", made.user)
