"""Reads a file's numbers and times, however they are written."""

from collections.abc import Iterable, Sequence
from functools import partial
import re

import pandas as pd

from ...model.time import DAY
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

CLOCK_TIME = re.compile(r"\d\d?:\d\d(:\d\d)?\s?([AP]M)?", re.IGNORECASE)
ROUNDED = re.compile(r"\d([.,]\d{0,7})?[eE]\+?\d+")
SHORT_DATE = re.compile(r"^(\d\d?)[./-] ?(\d\d?)[./-] ?(\d{4}|\d\d)(?!\d)")
# From before Bitcoin, and up to 2100. No two units give a count in this range for one moment.
EARLIEST, LATEST = 1e9, 4.1e9
_PLAIN_NUMBER = r"\d+([.,]\d+)?([eE]\+?\d+)?|\d{1,3}([.,\s'\u2019]\d{3}){3,}"
_FULL_DATE = r"\d{4}\D+\d\d?\D+\d|\d\d?\W*[A-Za-z]{3,}\W*\d\d|[A-Za-z]{3,}\W*\d\d?\W+\d\d"
# As in Chinese, Japanese and Korean.
_YEAR_FIRST = r"^(\d{4})[年년./-] ?(\d\d?)[月월./-] ?(\d\d?)[日일]?"
_ZONE_NAME = r":\d\d.*\b(?!AM|PM|UTC$|GMT$)[A-Z]{2,5}\b"
_SPREADSHEET_EPOCH = 25_569
_EPOCH = pd.Timestamp(0, tz="UTC")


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


def is_day_first(columns: Iterable[pd.Series]) -> bool:
    """Say which way round dates such as 03/04/2024 are, from the first that can tell."""
    example = ""
    for cells in columns:
        parts = cells.str.strip().str.extract(SHORT_DATE).dropna().astype(int)
        telling = parts[(parts[0] > 12) != (parts[1] > 12)]
        if len(telling):
            return bool(telling[0].iloc[0] > 12)
        if len(differing := parts.index[parts[0] != parts[1]]):
            example = example or f"line {differing[0]}: {cells[differing[0]]!r}"
    if example:
        raise FaultError(
            f"{example} could have the day or the month first, and no date in the file tells. "
            "Say which with the option dates: day_first or month_first"
        )
    return True


def read_times(cells: pd.Series, bad: BadCells, *, day_first: bool) -> pd.Series:
    """Return a column of counts or dates as whole seconds, with NaN for what is neither."""
    if cells.head(9).str.strip().str.fullmatch(_PLAIN_NUMBER, na=False).mean() >= 0.5:
        seconds = _from_counts(cells, bad)
    else:
        seconds = _from_dates(cells, bad, day_first)
    known = seconds.between(EARLIEST, LATEST)
    bad.add(cells, ~known, "is not a time")
    return seconds.round().where(known)


def _from_counts(cells: pd.Series, bad: BadCells) -> pd.Series:
    """Read a spreadsheet's days, 20240131, or Unix time in any unit, even mixed."""
    if not cells.fillna("").str.isdigit().all():
        complaint = "was rounded by a spreadsheet, so the time is lost. Use the file as downloaded"
        cells = cells.str.strip()
        bad.add(cells, cells.str.fullmatch(ROUNDED, na=False), complaint)
        ungrouped = cells.str.replace(r"\D", "", regex=True)
        cells = cells.mask(cells.str.count(r"\D\d{3}") > 2, ungrouped).str.replace(",", ".")
    counts = pd.to_numeric(cells, errors="coerce").astype(float)
    if (usual := counts.median()) < 1e5:
        # Days are written with too few decimals to give the second.
        return ((counts - _SPREADSHEET_EPOCH) * DAY).div(60).round().mul(60)
    if usual < 1e8:
        return _seconds(pd.to_datetime(cells, format="%Y%m%d", utc=True, errors="coerce"))
    for _ in ("milli", "micro", "nano"):
        counts = counts.mask(counts > LATEST, counts / 1000)
    return counts


def _from_dates(cells: pd.Series, bad: BadCells, day_first: bool) -> pd.Series:
    seconds = _seconds(pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce"))
    if (others := cells[seconds.isna()].dropna()).empty:
        return seconds
    complaint = "names a time zone. Write it as an offset, such as +01:00"
    bad.add(others, zoned := others.str.contains(_ZONE_NAME), complaint)
    text = others[~zoned].str.replace(r"\s+", " ", regex=True).str.strip()
    text = text.str.replace(_YEAR_FIRST, r"\1-\2-\3", regex=True)
    text = text.str.replace(SHORT_DATE, partial(_year_first, day_first), regex=True)
    # pandas would fill in what a date lacks from today's.
    text = text[text.str.contains(_FULL_DATE)]
    return seconds.fillna(_seconds(pd.to_datetime(text, format="mixed", utc=True, errors="coerce")))


def _year_first(day_first: bool, date: re.Match[str]) -> str:
    first, second, year = map(int, date.groups())
    day, month = (first, second) if day_first else (second, first)
    return f"{year % 2000 + 2000}-{month:02}-{day:02}" if month <= 12 else ""


def _seconds(moments: pd.Series) -> pd.Series:
    return (moments - _EPOCH).dt.total_seconds()
