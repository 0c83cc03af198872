"""Reads one candle file, a piece at a time, and checks that its candles are sound."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
import csv
from functools import partial, reduce
import gzip
from io import SEEK_END, StringIO
from itertools import islice
from pathlib import Path
import re
from typing import IO, Any, NamedTuple
import zlib

import numpy as np
from numpy.typing import NDArray
import pandas as pd

from ...model.errors import RefusalError
from ...model.time import format_duration, iso
from ..table import Floats, Table, Times
from .faults import ALL_TIME, NO_HINTS, BadCells, FaultError, Hints, Window
from .layout import PRICES, Layout, find_layout
from .values import SHORT_DATE, decimal_mark, is_day_first, read_numbers, read_times

# Ten years of one-minute candles are 5.3 million rows, and 0.8 GB in Binance's format.
MAX_ROWS = 6_000_000
MAX_BYTES = 1_200_000_000
# Small enough that pandas never keeps other threads waiting for long.
PIECE_ROWS = 8_000
PIECE_CHARACTERS = 2_000_000
MAX_LINE = 32_768
GAPS_SHOWN = 10
_HEAD_LINES = 100
_SHORTEST_ROW = 16
_JSON_ROWS = re.compile(r"\s*\[\s*\[")
_SUMS = ("Total", "TOTAL", "total", "Sum", "Average")
_TOO_LARGE = f"it is over the limit of {MAX_ROWS:,} rows or {MAX_BYTES / 1e9} GB unpacked"
# Data sites now and then give a close just outside the high and low. Mixed-up columns do more.
STRAY_SHARE = 0.01
STRAY_DISTANCE = 0.05
# Fewer candles than this could look smoothed by chance.
_TELLING_CANDLES = 5
_SAMPLE = 10_000

type Mask = NDArray[np.bool_]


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


def read_candles(
    path: Path, hints: Hints = NO_HINTS, window: Window = ALL_TIME, room: int = MAX_ROWS
) -> CandleFile:
    """Read a file, or raise RefusalError with the cause. Memory has `room` for so many rows."""
    try:
        _check_size(path)
        return _read(path, hints, window, room)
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


def _lines(path: Path) -> Generator[str]:
    """Yield a file's lines. JSON rows, as freqtrade stores them, become one line each."""
    with _text(path) as file:
        head = file.read(MAX_LINE)
        if "\0" in head:
            raise FaultError(
                "it must be JSON or CSV in UTF-8, plain or as .gz. Unzip it, or save it as that"
            )
        file.seek(0)
        is_json, size = _JSON_ROWS.match(head), 0
        lines = _json_lines(file) if is_json else iter(partial(file.readline, MAX_LINE + 1), "")
        for number, line in enumerate(lines, 1):
            if len(line) > MAX_LINE:
                raise FaultError(f"line {number} is longer than {MAX_LINE:,} characters")
            if (size := size + len(line)) > MAX_BYTES:
                raise FaultError(_TOO_LARGE)
            yield line


def _json_lines(file: IO[str]) -> Iterator[str]:
    # The json module would hold the whole file as objects, at ten times its size.
    rest, closed = "", False
    while block := file.read(MAX_LINE):
        *rows, rest = (rest + "".join(block.split())).split("]")
        closed = not rows[-1] if rows else closed
        yield from (row.lstrip(",[") + "\n" for row in rows if row)
        if len(rest) > MAX_LINE:
            yield rest
    if rest or not closed:
        raise FaultError("its JSON breaks off, or is more than a list of candles")


def _batches(lines: Iterable[str]) -> Iterator[list[str]]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        if (size := size + len(line)) > PIECE_CHARACTERS or len(batch) == PIECE_ROWS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _read(path: Path, hints: Hints, window: Window, room: int) -> CandleFile:
    with closing(_lines(path)) as lines:
        layout = find_layout([line.rstrip("\n") for line in islice(lines, _HEAD_LINES)])
    mark = decimal_mark(layout.cells(PRICES), layout.delimiter, hints.decimal)
    day_first = hints.dates == "day_first"
    if not hints.dates and any(map(SHORT_DATE.match, layout.cells(["time"]))):
        day_first = is_day_first(piece["time"] for piece in _pieces(path, layout, mark))
    # These grow in place. Joining the pieces at the end would hold every candle twice.
    all_times, all_values, skipped, faulty = bytearray(), bytearray(), 0, 0
    for piece in _pieces(path, layout, mark):
        times, values, unreadable = _candles(piece, mark, day_first, window)
        all_times += times.tobytes()
        all_values += values.T.tobytes()
        skipped += len(piece) - len(times) - unreadable
        faulty += unreadable
        if len(all_times) > room * times.itemsize:
            raise FaultError(
                f"there is free memory for only {room:,} more candles. Use larger ones, or fewer"
            )
    times, values = np.frombuffer(all_times, np.int64), np.frombuffer(all_values).reshape(-1, 5).T
    notes = [f"Rows without prices left out: {skipped}."] if skipped else []
    if layout.volume_in_money:
        values[4] /= values[3]
        notes.append("Its volume is in money, and was divided by the close.")
    elif not values[4].any():
        notes.append("It has no volume.")
    table, unsound = _checked_table(times, values, window, notes)
    if faulty + unsound:
        notes.append(f"Faulty rows outside the period left out: {faulty + unsound}.")
    return CandleFile(table, notes)


def _pieces(path: Path, layout: Layout, mark: str) -> Iterator[pd.DataFrame]:
    """Yield the rows that are not empty, indexed by their line, under the names of the fields."""
    fields = {position: field for field, position in layout.columns.items()}
    # Under a header of their own, lines that are all short or empty still have every column.
    header = layout.delimiter.join(fields.get(at, f"_{at}") for at in range(max(fields) + 1))
    before = 0
    with closing(_lines(path)) as file:
        for lines in _batches(islice(file, layout.skip, None)):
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
            piece = piece.set_axis(piece.index + layout.skip + before + 1)
            if (before := before + len(lines)) > MAX_ROWS:
                raise FaultError(_TOO_LARGE)
            yield piece.dropna(how="all")


def _candles(
    piece: pd.DataFrame, mark: str, day_first: bool, window: Window
) -> tuple[Times, Floats, int]:
    """Return the candles, and the number of unreadable rows outside the window.

    Rows without prices are a total, a repeated header or a day off.
    """
    bad = BadCells()
    numbers = pd.DataFrame({field: read_numbers(piece[field], mark, bad) for field in PRICES})
    priced = numbers.notna().any(axis=1) & ~piece["time"].isin(_SUMS)
    piece, numbers = piece[priced], numbers[priced]
    if piece.empty:
        return np.empty(0, np.int64), np.empty((5, 0)), 0
    for field in PRICES:
        bad.add(piece[field], ~numbers[field].between(1e-15, 1e15), "is not a price")
    volumes = read_numbers(piece["volume"], mark, bad) if "volume" in piece else 0.0
    numbers = numbers.assign(volume=volumes).fillna(0)
    if "volume" in piece:
        bad.add(piece["volume"], ~numbers["volume"].between(0, 1e30), "is not a volume")
    when = piece["time"].str.cat(piece["clock"], " ") if "clock" in piece else piece["time"]
    times = read_times(when, bad, day_first=day_first)
    if lines := bad.lines:
        # A row without a time lies between its neighbours.
        around = times.ffill(), times.bfill()
        bad.refuse(piece.index[window.meets(np.minimum(*around), np.maximum(*around))])
        sound = ~piece.index.isin(lines)
        times, numbers = times[sound], numbers[sound]
    return times.to_numpy(np.int64), numbers.to_numpy(float).T, len(piece) - len(times)


def _checked_table(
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
