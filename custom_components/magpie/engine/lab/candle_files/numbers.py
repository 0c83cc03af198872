"""Reads numbers, however they are grouped, and with either decimal mark."""

from collections.abc import Sequence
import re

import pandas as pd

from .faults import BadCells, FaultError

_DECORATION = re.compile(r"[\s'\u2019$€£¥]|USDT?|EUR|GBP")
_SIZES = {"K": "e3", "M": "e6", "B": "e9", "T": "e12"}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:\{group}\d{{2,3}})*\{group}\d{{3}}|\d+)(?:\{mark}\d*)?"
        rf"|\{mark}\d+)(?:[eE][+-]?\d+|[KMBTkmbt])?"
    )
    for mark, group in (".,", ",.")
}


def looks_numeric(cell: str) -> bool:
    """Say whether a cell is a number with one decimal mark or the other."""
    bare = _DECORATION.sub("", cell)
    return any(pattern.fullmatch(bare) for pattern in _NUMBER.values())


def decimal_mark(prices: Sequence[str], delimiter: str, named: str | None) -> str:
    """Return the mark that the prices bear out, unless the user has named it."""
    if named:
        return "," if named == "comma" else "."
    cells = [_DECORATION.sub("", cell) for cell in prices]
    points, commas = (sum(bool(_NUMBER[mark].fullmatch(c)) for c in cells) for mark in ".,")
    if points != commas:
        return "." if points > commas else ","
    # Commas between fields go with decimal points, so there 1.234 is plain enough.
    marks = {","} if delimiter == "," else {",", "."}
    if unclear := next((cell for cell in cells if marks & {*cell}), None):
        raise FaultError(
            f"the mark in {unclear!r} could be for decimals or for thousands. "
            "Say which the decimal mark is with the option decimal: point or comma"
        )
    return "," if delimiter == ";" else "."


def read_numbers(cells: pd.Series, mark: str, bad: BadCells) -> pd.Series:
    """Return a column as floats.

    A cell without a digit, such as `-` or `null`, is missing. One that is no number is infinite.
    """
    if cells.dtype.kind in "fiu":
        return cells.astype(float)
    text = cells.astype(str).str.replace(_DECORATION, "", regex=True)
    text = text.where(text.str.contains(r"\d", na=False), "nan")
    fits = text.str.fullmatch(_NUMBER[mark]) | (text == "nan")
    bad.add(cells, ~fits, f"is not a number with {mark!r} as its decimal mark")
    spelling = {"," if mark == "." else ".": "", mark: ".", **_SIZES}
    return text.where(fits, "inf").str.upper().str.translate(str.maketrans(spelling)).astype(float)
