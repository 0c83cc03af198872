"""What the reader cannot know by itself, and how it says that a file is unusable."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pandas as pd


DATES = ("day_first", "month_first")
DECIMALS = ("point", "comma")


class Hints(NamedTuple):
    """The user's word on a file that could be read in two ways: one of DATES, one of DECIMALS."""

    dates: str | None = None
    decimal: str | None = None


NO_HINTS = Hints()


class FaultError(ValueError):
    """Why a file cannot be read, in words for the user."""


def refuse_first(cells: pd.Series, wrong: pd.Series, complaint: str) -> None:
    """Raise for the first wrong cell, if any. Cells are indexed by their line."""
    if wrong.any():
        line = wrong.idxmax()
        shown = "a missing value" if cells.isna()[line] else repr(str(cells[line])[:40])
        raise FaultError(f"line {line}, {cells.name}: {shown} {complaint}")
