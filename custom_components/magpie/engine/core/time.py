"""Time in the engine is seconds since the epoch. This module tells it and writes it."""

import asyncio
from datetime import UTC, datetime
import re
import time
from typing import Protocol

MINUTE = 60
HOUR = 3_600
DAY = 86_400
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

    async def sleep(self, seconds: float) -> None:
        """Move on at once. Tasks that sleep side by side share the same seconds."""
        wake = self.time + seconds
        await asyncio.sleep(0)
        self.time = max(self.time, wake)


def within(seconds: float, then: float, now: float) -> bool:
    """Say whether `then` is less than `seconds` ago. Once the clock is set back, it is not."""
    return 0 <= now - then < seconds


def iso(moment: float) -> str:
    """Write a moment in ISO form, in UTC, to the second."""
    return datetime.fromtimestamp(int(moment), UTC).isoformat()


def parse_duration(text: object) -> int:
    """Read a duration such as `30s`, `15m`, `6h`, `3d` or `2w`, as seconds."""
    match = re.fullmatch(r"([1-9][0-9]{0,5}) ?([smhdw])", str(text).strip().lower())
    if not match:
        raise ValueError(f"expected a duration such as 15m, 6h or 3d, not {text!r}")
    return int(match[1]) * _UNITS[match[2]]


def format_duration(seconds: int) -> str:
    """Write a duration in the largest unit, up to days, that divides it."""
    unit = next(unit for unit in "dhms" if seconds % _UNITS[unit] == 0)
    return f"{seconds // _UNITS[unit]}{unit}"
