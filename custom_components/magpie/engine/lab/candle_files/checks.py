"""Turns a file's rows into a table, or says why they are not candles."""

from functools import reduce

import numpy as np

from ...core.time import iso
from ..table import Floats, Table, Times
from .faults import FaultError

# Data sites now and then give a close just outside the high and low. Mixed-up columns do more.
STRAY_SHARE = 0.01
STRAY_DISTANCE = 0.05


def checked_table(times: Times, values: Floats, notes: list[str]) -> Table:
    """Sort the rows and drop exact repeats, adding to `notes` what the user should know."""
    if not (np.diff(times) > 0).all():
        order = times.argsort(kind="stable")
        times, values = _without_repeats(times[order], values[:, order], notes)
    if len(times) < 2:
        raise FaultError("it needs at least two candles")
    _check_ranges(times, values, notes)
    return Table(_interval(times), times, values)


def _without_repeats(times: Times, values: Floats, notes: list[str]) -> tuple[Times, Floats]:
    (repeats,) = (np.diff(times) == 0).nonzero()
    if not len(repeats):
        return times, values
    differing = repeats[(values[:4, repeats] != values[:4, repeats + 1]).any(axis=0)]
    if len(differing):
        raise FaultError(
            f"two different candles open at {iso(times[differing[0]])}. "
            "It may hold several pairs, or its times may have been cut short"
        )
    notes.append(f"Repeated rows left out: {len(repeats)}.")
    return np.delete(times, repeats), np.delete(values, repeats, axis=1)


def _check_ranges(times: Times, values: Floats, notes: list[str]) -> None:
    prices, highs, lows = values[:4], values[1], values[2]
    excess = reduce(np.maximum, prices) / highs
    np.maximum(excess, lows / reduce(np.minimum, prices), out=excess)
    excess -= 1
    strays = int((excess > 1e-9).sum())
    if strays > STRAY_SHARE * len(times) or excess.max() > STRAY_DISTANCE:
        raise FaultError(
            f"the high and low at {iso(times[excess.argmax()])} do not enclose the open and "
            "close. Check that row, and the order of the columns"
        )
    if strays:
        notes.append(f"Candles that open or close just outside their high and low: {strays}.")


def _interval(times: Times) -> int:
    steps = np.diff(times)
    sizes, counts = np.unique(steps, return_counts=True)
    # In a thin market most candles may be missing, so the usual step need not be the size.
    interval = int(sizes[counts * 10 >= counts.max()][0])
    if (uneven := steps % interval).any():
        odd = iso(times[(uneven > 0).argmax() + 1])
        raise FaultError(f"the candle at {odd} is out of step with those before it")
    return interval
