"""Clocks, durations, and when a sleeve is due. Time is seconds since the epoch."""

import asyncio
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache
from math import inf
import re
import time
from typing import Protocol

MINUTE = 60
HOUR = 3_600
DAY = 86_400
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
CALENDAR_STEPS = ("day", *WEEKDAYS, "month")
_ONE_DAY = timedelta(days=1)
_ONE_WEEK = timedelta(weeks=1)
_FIRST_DAY = date(1970, 1, 1).toordinal()
_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": 1}


class Clock(Protocol):
    """The port through which the engine reads the time and waits."""

    def now(self) -> float:
        """Return the current time."""

    async def sleep(self, seconds: float) -> None:
        """Let time pass."""


class WallClock:
    """Real time."""

    def now(self) -> float:
        """Return the current time."""
        return time.time()

    async def sleep(self, seconds: float) -> None:
        """Wait."""
        await asyncio.sleep(seconds)


class ManualClock:
    """Time that moves only when it is set or slept on, for replays."""

    def __init__(self, start: float) -> None:
        self.time = start

    def now(self) -> float:
        """Return the time it was set to."""
        return self.time

    def set(self, time: float) -> None:
        """Jump to a moment."""
        self.time = time

    async def sleep(self, seconds: float) -> None:
        """Move on at once. Tasks that sleep side by side share the same seconds."""
        wake = self.time + seconds
        await asyncio.sleep(0)
        self.time = max(self.time, wake)


def within(seconds: float, then: float, now: float) -> bool:
    """Say whether `then` is less than `seconds` ago. Once the clock is set back, it is not."""
    return 0 <= now - then < seconds


def misdated(moment: float, now: float) -> bool:
    """Say whether a record's time can only have come from a clock that was far ahead."""
    return moment > now + 2 * DAY


def iso(moment: float) -> str:
    """Write a moment in ISO form, in UTC, to the second."""
    day, second = divmod(int(moment), DAY)
    return _date(day) + _time_of_day(second)


# A diary repeats its days and its times of day, and writing them anew takes five times as long.
@lru_cache(maxsize=2_048)
def _date(day: int) -> str:
    return date.fromordinal(_FIRST_DAY + day).isoformat()


@lru_cache(maxsize=1_440)
def _time_of_day(second: int) -> str:
    return f"T{second // HOUR:02}:{second % HOUR // MINUTE:02}:{second % MINUTE:02}+00:00"


def parse_duration(text: object) -> int:
    """Read a duration such as `30s`, `15m`, `6h`, `3d` or `2w`, as seconds."""
    match = re.fullmatch(r"([1-9][0-9]{0,5}) ?([smhdwSMHDW])", str(text).strip())
    if not match:
        raise ValueError(f"expected a duration such as 15m, 6h or 3d, not {text!r}")
    count, unit = int(match[1]), match[2]
    if unit == "M":
        # Charting sites write months so.
        raise ValueError(f"{text} could be minutes or months: write {count}m or {30 * count}d")
    return count * _UNITS[unit.lower()]


def format_duration(seconds: int) -> str:
    """Write a duration in the largest unit, up to days, that divides it."""
    unit = next(unit for unit in "dhms" if seconds % _UNITS[unit] == 0)
    return f"{seconds // _UNITS[unit]}{unit}"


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


# Every sleeve of every trader asks for the same days.
@lru_cache(maxsize=2_048)
def _start_of(day: date, zone: tzinfo) -> int:
    return int(datetime(day.year, day.month, day.day, tzinfo=zone).timestamp())


class Timetable:
    """A cadence's slots in one time zone.

    Steps above an hour follow the wall clock: a time that spring skips comes an hour later, and
    one that autumn repeats counts once. Shorter steps stay evenly spaced through both changes.
    """

    def __init__(self, cadence: Cadence, zone: tzinfo) -> None:
        self._every = cadence.every
        self._at = cadence.at
        self._zone = cadence.zone or zone
        # The slots that `after` last answered from, and the earliest moment that they answer for.
        self._coming: Sequence[int] = (0,)
        self._since = inf

    def after(self, moment: float) -> int:
        """Return the first slot later than `moment`."""
        slots = self._coming
        if not self._since <= moment < slots[-1]:
            day = self._day_of(moment)
            while not (slots := self._even_week(day) or self._slots(day)) or slots[-1] <= moment:
                day += _ONE_DAY
            self._coming, self._since = slots, moment
        return slots[bisect_right(slots, moment)]

    def latest(self, moment: float) -> int:
        """Return the last slot that is not later than `moment`."""
        day = self._day_of(moment)
        while not (slots := self._slots(day)) or slots[0] > moment:
            day -= _ONE_DAY
        return slots[bisect_right(slots, moment) - 1]

    def count(self, first: int, last: int) -> int:
        """Count the slots from `first` to `last`, both included."""
        return sum(map(len, self.between(first, last)))

    def between(self, first: int, last: int) -> Iterator[Sequence[int]]:
        """Yield the slots from `first` to `last`, both included, a day or a week at a time."""
        day, last_day = self._day_of(first), self._day_of(last)
        while day <= last_day:
            week = self._even_week(day)
            slots = week or self._slots(day)
            if slots and (slots[0] < first or slots[-1] > last):
                slots = slots[bisect_right(slots, first - 1) : bisect_right(slots, last)]
            yield slots
            day += _ONE_WEEK if week else _ONE_DAY

    def _even_week(self, day: date) -> range | None:
        """Return the slots of seven days, if they are evenly spaced."""
        if isinstance(self._every, str) or DAY % self._every:
            return None
        start, end = _start_of(day, self._zone), _start_of(day + _ONE_WEEK, self._zone)
        same_clocks = end - start == 7 * DAY
        return range(start + self._at % self._every, end, self._every) if same_clocks else None

    def _day_of(self, moment: float) -> date:
        return datetime.fromtimestamp(moment, self._zone).date()

    def _slots(self, day: date) -> Sequence[int]:
        steps = "day", WEEKDAYS[day.weekday()], "month" if day.day == 1 else "day"
        if isinstance(self._every, str) and self._every not in steps:
            return ()
        start, end = _start_of(day, self._zone), _start_of(day + _ONE_DAY, self._zone)
        if isinstance(self._every, str):
            times: Sequence[int] = [self._at]
        elif self._every <= HOUR or end - start == DAY:
            return range(start + self._at % self._every, end, self._every)
        else:
            times = range(self._at % self._every, DAY, self._every)
        midnight = datetime(day.year, day.month, day.day, tzinfo=self._zone)
        moments = (midnight + timedelta(seconds=seconds) for seconds in times)
        # Where spring skips the day's last hour, a slot must still fall on its own day.
        return sorted({min(int(moment.timestamp()), end - 1) for moment in moments})
