"""Turns a file's rows into a table, or says why they are not candles."""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from ...core.time import iso
from ..table import Floats, Table, Times
from .faults import FaultError, Window

# Data sites now and then give a close just outside the high and low. Mixed-up columns do more.
STRAY_SHARE = 0.01
STRAY_DISTANCE = 0.05
# Fewer candles than this could look smoothed by chance.
_TELLING_CANDLES = 5
_SAMPLE = 10_000

type Mask = NDArray[np.bool_]


def checked_table(
    times: Times, values: Floats, window: Window, notes: list[str]
) -> tuple[Table, int]:
    """Return the sorted rows, and how many faulty ones outside the window were left out.

    It adds to `notes` what the user should know.
    """
    if not (np.diff(times) > 0).all():
        order = times.argsort(kind="stable")
        times, values = _without_repeats(times[order], values[:, order], notes)
    rows = len(times)
    times, values = _without(_conflicts(times, window), times, values)
    times, values = _without(_out_of_range(times, values, window, notes), times, values)
    interval = _interval(times)
    times, values = _without(_out_of_step(times, interval, window), times, values)
    _refuse_heikin_ashi(values[:, -_SAMPLE:])
    return Table(interval, times, values), rows - len(times)


def _without(faulty: Mask, times: Times, values: Floats) -> tuple[Times, Floats]:
    if len(times) - faulty.sum() < 2:
        raise FaultError("it needs at least two candles")
    return (times[~faulty], values[:, ~faulty]) if faulty.any() else (times, values)


def _without_repeats(times: Times, values: Floats, notes: list[str]) -> tuple[Times, Floats]:
    (twice,) = (np.diff(times) == 0).nonzero()
    repeats = twice[(values[:4, twice] == values[:4, twice + 1]).all(axis=0)]
    if not len(repeats):
        return times, values
    notes.append(f"Repeated rows left out: {len(repeats)}.")
    return np.delete(times, repeats), np.delete(values, repeats, axis=1)


def _conflicts(times: Times, window: Window) -> Mask:
    twice = times[1:][np.diff(times) == 0]
    if len(inside := twice[window.meets(twice, twice)]):
        raise FaultError(
            f"two different candles open at {iso(inside[0])}. "
            "It may hold several pairs, or its times may have been cut short"
        )
    return np.isin(times, twice)


def _out_of_range(times: Times, values: Floats, window: Window, notes: list[str]) -> Mask:
    prices, highs, lows = values[:4], values[1], values[2]
    excess = reduce(np.maximum, prices) / highs
    np.maximum(excess, lows / reduce(np.minimum, prices), out=excess)
    excess -= 1
    far: Mask = excess > STRAY_DISTANCE
    strays, inside = excess > 1e-9, window.meets(times, times)
    count = int((strays & inside).sum())
    # One stray is a large share of a short period, so the whole file must have many too.
    many = count > STRAY_SHARE * inside.sum() and (strays & ~far).mean() > STRAY_SHARE
    if many or (far & inside).any():
        raise FaultError(
            f"the high and low at {iso(times[(excess * inside).argmax()])} do not enclose the open "
            "and close. Check that row, and the order of the columns"
        )
    if count:
        notes.append(f"Candles that open or close just outside their high and low: {count}.")
    return far


def _interval(times: Times) -> int:
    sizes, counts = np.unique(np.diff(times), return_counts=True)
    # In a thin market most candles may be missing, so the usual step need not be the size.
    return int(sizes[counts * 10 >= counts.max()][0])


def _out_of_step(times: Times, interval: int, window: Window) -> Mask:
    offsets, inside = times % interval, window.meets(times, times)
    if offsets.min() == offsets.max():
        return np.zeros(len(times), bool)
    found, counts = np.unique(offsets[inside] if inside.any() else offsets, return_counts=True)
    odd: Mask = offsets != found[counts.argmax()]
    if (odd & inside).any():
        time = iso(times[(odd & inside).argmax()])
        raise FaultError(f"the candle at {time} is out of step with the others")
    return odd


def _refuse_heikin_ashi(values: Floats) -> None:
    """Such a candle opens in the middle of the last one's body, and a real one near its end."""
    opens, closes = values[0], values[3]
    bodies = np.abs(closes - opens)[:-1]
    off_middle = np.abs(opens[1:] - (opens + closes)[:-1] / 2)
    in_middle = (off_middle < bodies / 10)[bodies > 0]
    if len(in_middle) >= _TELLING_CANDLES and in_middle.mean() > 2 / 3:
        raise FaultError(
            "these are Heikin-Ashi candles, whose prices are averages at which nobody could trade. "
            "Switch the chart to ordinary candles, and export it again"
        )
