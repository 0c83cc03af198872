"""Exact arithmetic on amounts."""

from collections.abc import Mapping
from decimal import ROUND_DOWN, Decimal, localcontext

ZERO = Decimal(0)
ONE = Decimal(1)
CENT = Decimal("0.01")
# The finest amount of cash that Magpie itself creates. What a venue settles is kept as it comes.
CASH_STEP = Decimal("1e-8")


def exact(number: float) -> Decimal:
    """Return the decimal that a float was written as: 0.1, not 0.1000000000000000055."""
    return Decimal(repr(number))


def round_down(amount: Decimal, step: Decimal = CASH_STEP) -> Decimal:
    """Round toward zero to a multiple of `step`, which need not be a power of ten."""
    return (amount / step).to_integral_value(ROUND_DOWN) * step


def plain(amount: Decimal) -> str:
    """Write an amount in full, with no exponent and no trailing zeros."""
    # `str` takes half the time of a format, and seldom needs an exponent.
    text = str(amount := amount.normalize())
    return f"{amount:f}" if "E" in text else text


def split[Key](amount: Decimal, weights: Mapping[Key, Decimal]) -> dict[Key, Decimal]:
    """Divide an amount by weight so that the parts add up to exactly the amount.

    Each part is cut from what is left, so dividing cash by the balances that hold it never
    asks one of them for more than it has.
    """
    parts = {}
    with localcontext(prec=80):
        weight_left = sum(weights.values(), ZERO)
        for key, weight in weights.items():
            total, weight_left = weight_left, weight_left - weight
            parts[key] = amount - round_down(amount * weight_left / total) if weight else ZERO
            # A balance can be finer than the rounding, as Kraken's coins are.
            if abs(amount) <= total and abs(parts[key]) > weight:
                parts[key] = weight.copy_sign(amount)
            amount -= parts[key]
    return parts
