"""Reads one candle file, a piece at a time."""

from collections.abc import Iterator
import csv
import gzip
from io import SEEK_END, StringIO
from itertools import batched, islice
from pathlib import Path
from typing import IO, Any, NamedTuple
import zlib

import numpy as np
import pandas as pd

from ...core.errors import RefusalError
from ...core.time import format_duration, iso
from ..table import Floats, Table, Times
from .checks import checked_table
from .faults import NO_HINTS, FaultError, Hints, refuse_first
from .layout import PRICES, Layout, find_layout
from .numbers import decimal_mark, read_numbers
from .times import SHORT_DATE, is_day_first, read_times

# Ten years of one-minute candles are 5.3 million rows, and 0.8 GB in Binance's format.
MAX_ROWS = 6_000_000
MAX_BYTES = 1_200_000_000
# Small enough that pandas never keeps other threads waiting for long.
PIECE_ROWS = 8_000
GAPS_SHOWN = 10
_HEAD = 32_768
_HEAD_LINES = 100
_SHORTEST_ROW = 16
_SUMS = ("Total", "TOTAL", "total", "Sum", "Average")
_TOO_LARGE = f"it is over the limit of {MAX_ROWS:,} rows or {MAX_BYTES / 1e9} GB unpacked"


class CandleFile(NamedTuple):
    """A file's candles, and what was done to it or is odd about it."""

    table: Table
    notes: list[str]

    def described(self) -> dict[str, Any]:
        """Return what `--inspect` shows."""
        table, gaps = self.table, self.table.gaps()
        first, last = (table.candle(position) for position in (0, -1))
        longest = sorted(gaps, key=lambda gap: -gap.missing)[:GAPS_SHOWN]
        return {
            "rows": len(table),
            "interval": format_duration(table.interval),
            "gaps": len(gaps),
            "missing": sum(gap.missing for gap in gaps),
            "longest_gaps": [{"time": iso(gap.time), "missing": gap.missing} for gap in longest],
            "first": {"time": iso(first.time), **dict(zip(PRICES, first[1:], strict=False))},
            "last": {"time": iso(last.time), **dict(zip(PRICES, last[1:], strict=False))},
            "notes": self.notes,
        }


def read_candles(path: Path, hints: Hints = NO_HINTS) -> CandleFile:
    """Read a file, or raise RefusalError with the cause."""
    try:
        _check_size(path)
        return _read(path, hints)
    except (FaultError, OSError, EOFError, zlib.error, csv.Error, pd.errors.ParserError) as error:
        fault = getattr(error, "strerror", None) or str(error).strip()
        raise RefusalError("bad_candles", file=path.name, fault=fault) from None


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _text(path: Path) -> IO[str]:
    # Only titles and the names of unused columns are ever more than ASCII.
    opener: Any = gzip.open if _is_packed(path) else open
    file: IO[str] = opener(path, "rt", encoding="utf-8-sig", errors="replace")
    return file


def _check_size(path: Path) -> None:
    size = path.stat().st_size
    if _is_packed(path) and 4 < size <= MAX_BYTES:
        with path.open("rb") as packed:
            packed.seek(-4, SEEK_END)
            # Only a hint: a download that broke off ends in anything.
            size = min(MAX_BYTES, int.from_bytes(packed.read(), "little"))
    if size > MAX_BYTES:
        raise FaultError(_TOO_LARGE)
    if size < MAX_ROWS * _SHORTEST_ROW:
        return
    lines = size = 0
    with _text(path) as file:
        while block := file.read(1 << 20):
            lines, size = lines + block.count("\n"), size + len(block)
            if lines > MAX_ROWS or size > MAX_BYTES:
                raise FaultError(_TOO_LARGE)


def _read(path: Path, hints: Hints) -> CandleFile:
    with _text(path) as file:
        head = file.read(_HEAD)
    if "\0" in head:
        raise FaultError("it must be CSV in UTF-8, plain or as .gz. Unzip it, or save it as that")
    lines = head.split("\n")[: -1 if len(head) == _HEAD else None]
    layout = find_layout(lines[:_HEAD_LINES])
    mark = decimal_mark(layout.cells(PRICES), layout.delimiter, hints.decimal)
    day_first = hints.dates == "day_first"
    if not hints.dates and any(map(SHORT_DATE.match, layout.cells(["time"]))):
        day_first = is_day_first(piece["time"] for piece in _pieces(path, layout, mark))
    # These grow in place. Joining the pieces at the end would hold every candle twice.
    all_times, all_values, skipped = bytearray(), bytearray(), 0
    for piece in _pieces(path, layout, mark):
        times, values = _candles(piece, mark, day_first)
        all_times += times.tobytes()
        all_values += values.T.tobytes()
        skipped += len(piece) - len(times)
    times, values = np.frombuffer(all_times, np.int64), np.frombuffer(all_values).reshape(-1, 5).T
    notes = [f"Rows without prices left out: {skipped}."] if skipped else []
    if layout.volume_in_money:
        values[4] /= values[3]
        notes.append("Its volume is in money, and was divided by the close.")
    elif not values[4].any():
        notes.append("It has no volume.")
    return CandleFile(checked_table(times, values, notes), notes)


def _pieces(path: Path, layout: Layout, mark: str) -> Iterator[pd.DataFrame]:
    """Yield the rows that are not empty, indexed by their line, under the names of the fields."""
    fields = {position: field for field, position in layout.columns.items()}
    # Under a header of their own, lines that are all short or empty still have every column.
    header = layout.delimiter.join(fields.get(at, f"_{at}") for at in range(max(fields) + 1))
    with _text(path) as file:
        rows = islice(file, layout.skip, None)
        for number, lines in enumerate(batched(rows, PIECE_ROWS, strict=False)):
            piece = pd.read_csv(
                StringIO("".join((header, "\n", *lines))),
                sep=layout.delimiter,
                index_col=False,
                usecols=list(layout.columns),
                dtype={"time": str, "clock": str},
                decimal=mark,
                float_precision="round_trip",
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
            )
            if (before := number * PIECE_ROWS) + len(piece) > MAX_ROWS:
                raise FaultError(_TOO_LARGE)
            piece.index += layout.skip + before + 1
            yield piece.dropna(how="all")


def _candles(piece: pd.DataFrame, mark: str, day_first: bool) -> tuple[Times, Floats]:
    """Read the rows that have prices. The others are a total, a repeated header or a day off."""
    numbers = pd.DataFrame({field: read_numbers(piece[field], mark) for field in PRICES})
    priced = numbers.notna().any(axis=1) & ~piece["time"].isin(_SUMS)
    piece, numbers = piece[priced], numbers[priced]
    if piece.empty:
        return np.empty(0, np.int64), np.empty((5, 0))
    for field in PRICES:
        refuse_first(piece[field], ~numbers[field].between(1e-15, 1e15), "is not a price")
    volumes = read_numbers(piece["volume"], mark) if "volume" in piece else 0.0
    numbers = numbers.assign(volume=volumes).fillna(0)
    if "volume" in piece:
        refuse_first(piece["volume"], ~numbers["volume"].between(0, 1e30), "is not a volume")
    when = piece["time"].str.cat(piece["clock"], " ") if "clock" in piece else piece["time"]
    return read_times(when, day_first=day_first).to_numpy(), numbers.to_numpy(float).T
