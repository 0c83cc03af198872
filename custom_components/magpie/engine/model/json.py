"""How values are written in JSON. Amounts are strings, and what is unknown is None."""

from decimal import Decimal
from typing import Any

from .money import plain
from .time import iso

type Json = dict[str, Any]


def amount(value: Decimal | None) -> str | None:
    """Write an amount."""
    return None if value is None else plain(value)


def percent(fraction: float | None) -> float | None:
    """Turn a fraction into a percentage."""
    return None if fraction is None else round(100 * fraction, 4) + 0.0


def moment(time: float | None) -> str | None:
    """Write a time that may be absent or never come."""
    return None if time is None or time == float("inf") else iso(time)
