"""What the reader cannot know by itself, and how it says that a file is unusable."""

from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple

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


class Window(NamedTuple):
    """The time in which a file must be sound. A faulty row outside it is only left out."""

    start: int | None = None
    end: int | None = None

    def meets(self, earliest: Any, latest: Any) -> Any:
        """Say, for arrays of times, where a row between the two could lie in the window."""
        return ~((latest < (self.start or -inf)) | (earliest >= (self.end or inf)))


ALL_TIME = Window()


class BadCells:
    """Collects the cells that cannot be read. Cells are indexed by their line."""

    def __init__(self) -> None:
        self._found: list[tuple[pd.Series, str]] = []

    @property
    def lines(self) -> set[int]:
        """The lines that have any."""
        return {line for cells, _ in self._found for line in cells.index}

    def add(self, cells: pd.Series, wrong: pd.Series, complaint: str) -> None:
        """Note what is the matter with the cells that are `wrong`."""
        if wrong.any():
            self._found.append((cells[wrong], complaint))

    def refuse(self, lines: pd.Index) -> None:
        """Raise for the first that was found on one of these lines, if any."""
        for found, complaint in self._found:
            if len(cells := found[found.index.isin(lines)]):
                shown = "a missing value" if cells.isna().iloc[0] else repr(str(cells.iloc[0])[:40])
                raise FaultError(f"line {cells.index[0]}, {cells.name}: {shown} {complaint}")
