"""When a sleeve is due."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from math import inf

from .time import DAY, HOUR, MINUTE, format_duration

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
CALENDAR_STEPS = ("day", *WEEKDAYS, "month")
_ONE_DAY = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Cadence:
    """Every so many seconds or on one of CALENDAR_STEPS, `at` seconds after midnight.

    `zone` overrides the portfolio's time zone.
    """

    every: int | str
    at: int = 0
    zone: tzinfo | None = None

    @property
    def slots_a_day(self) -> float:
        """How often it is due, on average."""
        if isinstance(self.every, int):
            return DAY / self.every
        return {"day": 1, "month": 12 / 365}.get(self.every, 1 / 7)

    @property
    def brisk(self) -> bool:
        """Whether it is due so often that a single slot is no news."""
        return isinstance(self.every, int) and self.every < 5 * MINUTE

    def __str__(self) -> str:
        return format_duration(self.every) if isinstance(self.every, int) else self.every


class Timetable:
    """A cadence's slots in one time zone.

    Steps above an hour follow the wall clock: a time that spring skips comes an hour later, and
    one that autumn repeats counts once. Shorter steps stay evenly spaced through both changes.
    """

    def __init__(self, cadence: Cadence, zone: tzinfo) -> None:
        self._every = cadence.every
        self._at = cadence.at
        self._zone = cadence.zone or zone
        # The day that `after` last answered from, and the earliest moment that it answers for.
        self._day = date.min
        self._day_slots: Sequence[int] = (0,)
        self._since = inf

    def after(self, moment: float) -> int:
        """Return the first slot later than `moment`."""
        slots = self._day_slots
        if not self._since <= moment < slots[-1]:
            day = (
                self._day + _ONE_DAY if self._since <= moment == slots[-1] else self._day_of(moment)
            )
            while not (slots := self._slots(day)) or slots[-1] <= moment:
                day += _ONE_DAY
            self._day, self._day_slots, self._since = day, slots, moment
        return slots[bisect_right(slots, moment)]

    def latest(self, moment: float) -> int:
        """Return the last slot that is not later than `moment`."""
        day = self._day_of(moment)
        while not (slots := self._slots(day)) or slots[0] > moment:
            day -= _ONE_DAY
        return slots[bisect_right(slots, moment) - 1]

    def count(self, first: int, last: int) -> int:
        """Count the slots from `first` to `last`, both included."""
        start = self._day_of(first)
        days = (start + _ONE_DAY * n for n in range((self._day_of(last) - start).days + 1))
        return sum(
            bisect_right(slots, last) - bisect_right(slots, first - 1)
            for slots in map(self._slots, days)
        )

    def _day_of(self, moment: float) -> date:
        return datetime.fromtimestamp(moment, self._zone).date()

    def _slots(self, day: date) -> Sequence[int]:
        midnight = datetime.combine(day, time.min, self._zone)
        start, end = int(midnight.timestamp()), int((midnight + _ONE_DAY).timestamp())
        if isinstance(self._every, str):
            steps = {"day", WEEKDAYS[day.weekday()], "month" if day.day == 1 else "day"}
            times: Sequence[int] = [self._at] if self._every in steps else []
        elif self._every <= HOUR or end - start == DAY:
            return range(start + self._at % self._every, end, self._every)
        else:
            times = range(self._at % self._every, DAY, self._every)
        moments = (midnight + timedelta(seconds=seconds) for seconds in times)
        # Where spring skips the day's last hour, a slot must still fall on its own day.
        return sorted({min(int(moment.timestamp()), end - 1) for moment in moments})
