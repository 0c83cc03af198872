"""Validators for the values that strategy files share. Each raises a message for people."""

from collections.abc import Callable
from decimal import Decimal, InvalidOperation

import probatio

from .time import DAY, MINUTE, parse_duration


def number(low: float, high: float) -> Callable[[object], Decimal]:
    """Return a validator for an exact number in a range."""

    def validate(value: object) -> Decimal:
        try:
            if Decimal(str(low)) <= (exact := Decimal(str(value))) <= Decimal(str(high)):
                return exact
        except InvalidOperation:
            pass
        raise probatio.Invalid(f"expected a number from {low} to {high}, not {value!r}")

    return validate


def real(low: float, high: float) -> Callable[[object], float]:
    """Return a validator for a number in a range that is not an amount."""
    return lambda value: float(number(low, high)(value))


def whole_number(low: int, high: int) -> Callable[[object], int]:
    """Return a validator for a whole number in a range."""

    def validate(value: object) -> int:
        if (exact := number(low, high)(value)) % 1:
            raise probatio.Invalid(f"expected a whole number, not {value!r}")
        return int(exact)

    return validate


def duration(value: object) -> int:
    """Validate a duration, as seconds."""
    try:
        return parse_duration(value)
    except ValueError as error:
        raise probatio.Invalid(str(error)) from None


def timeframe(value: object) -> int:
    """Validate a candle size, as seconds."""
    seconds = DAY if value == "day" else duration(value)
    if seconds % MINUTE or DAY % seconds:
        raise probatio.Invalid(f"expected whole minutes that divide a day, not {value!r}")
    return seconds
