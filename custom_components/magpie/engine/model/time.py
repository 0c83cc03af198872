"""Time in the engine is seconds since the epoch. This module tells it and writes it."""

import asyncio
from datetime import date
from functools import lru_cache
import re
import time
from typing import Protocol

MINUTE = 60
HOUR = 3_600
DAY = 86_400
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
