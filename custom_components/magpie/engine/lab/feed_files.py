"""Reads a feed's past from dated CSV files, as the notes that a live portfolio would have stored.

A note's time is when its reading was published, which is what keeps a replay from seeing ahead.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
import csv
from dataclasses import dataclass, field
from io import StringIO
from itertools import groupby, islice, pairwise
from math import inf, isnan
from operator import attrgetter
from pathlib import Path
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.holiday import USFederalHolidayCalendar

from ..data.feeds.catalog import feed_named
from ..data.feeds.entities import ENTITY_ID, MAX_STATE
from ..data.feeds.feed import Values, number
from ..data.feeds.headlines import cleaned, coins_in
from ..data.feeds.markets import (
    FED_FUNDS,
    MACRO_MAX_AGE,
    MACRO_SERIES,
    RATE_ROWS,
    index_figures,
    rate_figures,
)
from ..data.feeds.metrics import FEAR_GREED_DAYS, LUNARCRUSH_FIELDS, ONCHAIN_METRICS
from ..data.feeds.stored import NOTE_KIND
from ..model.errors import RefusalError
from ..model.market import coin_of, pair_named
from ..model.records import Note
from ..model.text import one_line
from ..model.time import DAY, HOUR
from .candle_files.faults import NO_HINTS, BadCells, FaultError, Hints
from .candle_files.layout import DELIMITERS, plain_name
from .candle_files.values import (
    CLOCK_TIME,
    decimal_mark,
    is_day_first,
    read_numbers,
    read_times,
)

MAX_BYTES = 20_000_000
MAX_ROWS = 200_000
_HEAD_LINES = 100
_PUBLISHED = ("published", "publishedat", "pubdate", "released")
# Best first.
_TIMES = (
    *("datetime", "date", "day", "observationdate", "effectivedate", "timestamp", "time"),
    *("lastchanged", "seendate", "t", *_PUBLISHED),
)
_COINS = ("coin", "asset", "symbol", "ticker")
_SUMS = ("total", "sum", "average")
_SPARSE = 7 * DAY


class _Cell(NamedTuple):
    """One value, with the time that it is about and the time from which it was known."""

    published: int
    time: int
    coin: str
    name: str
    value: Any
    whole_day: bool


# By coin and name, oldest first.
type _Known = Mapping[str, Mapping[str, Sequence[_Cell]]]
type _Delay = Callable[[pd.Series], pd.Series]


@dataclass(frozen=True, slots=True)
class _Format:
    """`columns` has the further spellings of each value, and `values` makes a reading of them.

    `delays` lead from a row's date to its publication, for values that describe a day. A row with
    a time describes the `bucket` seconds from then on, and is published `lag` seconds after them.
    A value is shown for `life` seconds, or else as long as the feed's readings last.
    """

    columns: Mapping[str, Sequence[str]]
    values: Callable[[_Known], Values]
    delays: Mapping[str, _Delay] = field(default_factory=dict)
    bucket: int = 0
    lag: int = 0
    by_coin: bool = False
    needs_all: bool = False
    is_text: bool = False
    limits: tuple[float, float] = (-inf, inf)
    life: float = 0


def _after(seconds: int) -> _Delay:
    return lambda times: times + seconds


def _after_next_working_day(times: pd.Series) -> pd.Series:
    days = (times.fillna(0) // DAY).to_numpy("int64").astype("datetime64[D]")
    holidays = USFederalHolidayCalendar().holidays().to_numpy("datetime64[D]")
    following = np.busday_offset(days, 1, "backward", holidays=holidays)
    return pd.Series((following.astype("int64") + 1) * DAY, times.index)


def _latest(known: _Known) -> dict[str, dict[str, float]]:
    return {
        coin: {name: number(cells[-1].value) for name, cells in named.items()}
        for coin, named in known.items()
    }


def _both(known: _Known, *names: str) -> dict[str, list[float]]:
    whole = ((coin, each) for coin, each in _latest(known).items() if len(each) == len(names))
    return {coin: [each[name] for name in names] for coin, each in whole}


def _fear_greed(known: _Known) -> Values:
    return {"values": [round(day.value) for day in known[""]["value"][-FEAR_GREED_DAYS:]][::-1]}


def _funding(known: _Known) -> Values:
    coins = _both(known, "yearly_pct", "open_interest")
    return {"source": "an exchange", "coins": coins} if coins else {}


def _macro(known: _Known) -> Values:
    figures = {
        name: (rate_figures if name == FED_FUNDS else index_figures)(
            [(cell.time, cell.value) for cell in cells[-RATE_ROWS:]]
        )
        for name, cells in known[""].items()
    }
    return {name: each for name, each in figures.items() if each}


def _state(known: _Known) -> Values:
    last = known[""]["state"][-1]
    state = one_line(last.value, MAX_STATE)
    return {} if state in ("unavailable", "unknown") else {"state": state, "changed": last.time}


_FORMATS = {
    # The index of a day appears just after midnight, and live it is fetched every hour.
    "fear_greed": _Format(
        {"value": ("fngvalue", "feargreed", "feargreedindex", "fearandgreed", "index", "score")},
        _fear_greed,
        {"value": _after(HOUR)},
        limits=(0, 100),
    ),
    # Coin Metrics begins to compute a day once it has ended, and promises no time for the result.
    "onchain": _Format(
        dict.fromkeys(ONCHAIN_METRICS, ()),
        _latest,
        dict.fromkeys(ONCHAIN_METRICS, _after(2 * DAY)),
        by_coin=True,
    ),
    # Glassnode dates a day by its start, and mostly has it an hour after its end.
    "glassnode": _Format(
        {"sopr": ("value", "v")},
        lambda known: {coin: each["sopr"] for coin, each in _latest(known).items()},
        {"sopr": _after(36 * HOUR)},
        by_coin=True,
    ),
    # The list that is read live comes from a cache, which is up to an hour old.
    "lunarcrush": _Format(
        dict.fromkeys(LUNARCRUSH_FIELDS, ()), _latest, bucket=HOUR, lag=HOUR, by_coin=True
    ),
    "funding": _Format(
        {"yearly_pct": (), "open_interest": ()}, _funding, by_coin=True, needs_all=True
    ),
    "depth": _Format(
        {"bids": (), "asks": ()},
        lambda known: _both(known, "bids", "asks"),
        by_coin=True,
        needs_all=True,
    ),
    # A week of the dollar index comes on the next one's first working day, which can be a
    # Wednesday. The others come in the American morning of the next working day.
    "macro": _Format(
        dict.fromkeys((*MACRO_SERIES, FED_FUNDS), ()),
        _macro,
        dict.fromkeys((*MACRO_SERIES, FED_FUNDS), _after_next_working_day)
        | {"DTWEXBGS": _after(10 * DAY)},
        limits=(0.0001, inf),
        life=MACRO_MAX_AGE,
    ),
}
_HEADLINES = _Format({"title": ("headline", "text")}, dict, is_text=True)
_ENTITY = _Format({"state": ("value",)}, _state, is_text=True, life=inf)


def read_feed(
    feed: str, paths: Iterable[Path], coins: Sequence[str], hints: Hints = NO_HINTS
) -> list[Note]:
    """Return a feed's readings about some coins, oldest first. Raises RefusalError."""
    usual = _ENTITY if ENTITY_ID.fullmatch(feed) else _HEADLINES
    form, cells = _FORMATS.get(feed, usual), list[_Cell]()
    for path in paths:
        try:
            cells += _cells(path, feed, form, coins, hints)
        except (FaultError, OSError, csv.Error) as error:
            fault = getattr(error, "strerror", None) or str(error)
            raise RefusalError("bad_feed_file", file=path.name, feed=feed, fault=fault) from None
    cells.sort(key=attrgetter("published", "time"))
    if form is _HEADLINES:
        return [
            Note(NOTE_KIND, feed, at, [[at, title, *coins_in(title, coins)]])
            for at, title in ((cell.published, cleaned(cell.value)) for cell in cells)
            if title
        ]
    return list(_readings(feed, form, cells))


def _readings(feed: str, form: _Format, cells: Sequence[_Cell]) -> Iterator[Note]:
    """Yield a note at each publication, made only of what had been published by then."""
    life, series = feed_named(feed).life, defaultdict[tuple[str, str], list[_Cell]](list)
    batches = [(at, list(batch)) for at, batch in groupby(cells, attrgetter("published"))]
    ends = pairwise([*(at for at, _ in batches), cells[-1].published + DAY] if cells else [])
    for (at, batch), (_, until) in zip(batches, ends, strict=True):
        for cell in batch:
            _add(series[cell.coin, cell.name], cell)
        known = defaultdict[str, dict[str, list[_Cell]]](dict)
        for (coin, name), own in series.items():
            if at - own[-1].published < (form.life or max(life, DAY * own[-1].whole_day)):
                known[coin][name] = own
        if known and (values := form.values(known)):
            # A state lasts until it changes, and a day's figure for a day.
            lasts = inf if form is _ENTITY else DAY * batch[-1].whole_day
            last = int(min(until, at + lasts)) - life
            for time in range(at, max(at + 1, last + life // 2), life // 2):
                yield Note(NOTE_KIND, feed, time, values)


def _add(series: list[_Cell], cell: _Cell) -> None:
    """Keep a series in the order of its dates. A revision replaces what it revises."""
    if series and cell.time <= series[-1].time:
        others = (other for other in series if other.time != cell.time)
        series[:] = sorted((*others, cell), key=attrgetter("time"))
    else:
        series.append(cell)


def _cells(
    path: Path, feed: str, form: _Format, coins: Sequence[str], hints: Hints
) -> Iterator[_Cell]:
    table, delimiter = _table(path, form)
    if "entity" in table:
        table = table[table["entity"] == feed]
    if table.empty:
        raise FaultError("it has no readings")
    names, bad = [name for name in form.columns if name in table], BadCells()
    dated = [table[name] for name in ("time", "published") if name in table]
    day_first = hints.dates == "day_first" if hints.dates else is_day_first(dated)
    times, whole_days = _times(dated[0], bad, day_first)
    ends = times + DAY * whole_days + form.bucket * ~whole_days
    published = dict.fromkeys(names, ends + form.lag)
    published |= {name: delay(times) for name, delay in form.delays.items()}
    if "published" in table:
        stated, days = _times(table["published"], bad, day_first)
        stated += DAY * days
        bad.add(table["published"], stated < times, "is before the time that the row is about")
        published = dict.fromkeys(names, stated)
    values = {name: table[name] for name in names}
    if not form.is_text:
        sample = [cell for name in names for cell in table[name].dropna().head(_HEAD_LINES)]
        mark, (low, high) = decimal_mark(sample, delimiter, hints.decimal), form.limits
        for name in names:
            values[name] = figures = read_numbers(table[name].fillna(""), mark, bad)
            wrong = (figures < low) | (figures > high) | (figures.abs() == inf)
            bad.add(table[name], wrong, "is out of range")
    if form.by_coin and "coin" in table:
        bad.add(table["coin"].fillna(""), table["coin"].isna(), "is not a coin")
    bad.refuse(table.index)
    if (form.delays or form.bucket) and "published" not in table:
        _check_daily(times)
    about = _coins(table, path, coins) if form.by_coin else [""] * len(table)
    for name in names:
        seen: dict[tuple[object, ...], object] = {}
        columns = table.index, published[name], times, about, values[name], whole_days
        for line, at, time, coin, value, whole_day in zip(*columns, strict=True):
            if (isinstance(value, float) and isnan(value)) or (coin and coin not in coins):
                continue
            if not form.is_text and seen.setdefault((at, time, coin), value) != value:
                raise FaultError(f"line {line} gives another {name} for a time that has one")
            yield _Cell(int(at), int(time), coin, name, value, whole_day)


def _check_daily(times: pd.Series) -> None:
    """Refuse rows that may be means of a week or a month, which sources date by its first day."""
    gaps = times.drop_duplicates().sort_values().diff().dropna()
    if len(gaps) > 1 and gaps.min() >= _SPARSE:
        raise FaultError(
            "its rows are a week or more apart, so they may hold what came after their dates. "
            "Use daily rows, or add a column named published"
        )


def _times(cells: pd.Series, bad: BadCells, day_first: bool) -> tuple[pd.Series, pd.Series]:
    """Return a column's times, and which of them name a day and no moment in it."""
    cells = cells.fillna("")
    times = read_times(cells, bad, day_first=day_first)
    midnight = times % DAY == 0
    # Spreadsheets and libraries add a midnight to every date.
    all_days = midnight.all() or cells.str.contains(r"[T ]00:00").all()
    return times, (midnight & ~cells.str.contains(r":|\d{9}")) | bool(all_days)


def _coins(table: pd.DataFrame, path: Path, coins: Collection[str]) -> list[str]:
    if "coin" in table:
        return [coin_of(pair_named(name, "USD")) for name in table["coin"]]
    words = re.split(r"[\W_]+", path.stem.upper())
    if len(named := [word for word in words if word in coins]) == 1:
        return named * len(table)
    if suffix := re.fullmatch(r"[a-z]+-([a-z0-9]{2,6})", path.stem, re.IGNORECASE):
        return [suffix[1].upper()] * len(table)
    raise FaultError("it names no coin. Add a column named coin, or end its name in -btc.csv")


def _table(path: Path, form: _Format) -> tuple[pd.DataFrame, str]:
    """Return the rows under the header as text, indexed by their line, and the delimiter."""
    if path.stat().st_size > MAX_BYTES:
        raise FaultError(f"it is over the limit of {MAX_BYTES // 1_000_000} MB")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise FaultError("it must be CSV in UTF-8. Save it as that")
    if text.count("\n") > MAX_ROWS:
        raise FaultError(f"it is over the limit of {MAX_ROWS:,} rows")
    for skipped, line in enumerate(islice(file := StringIO(text), _HEAD_LINES), 1):
        for delimiter in DELIMITERS:
            header = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if columns := _columns(header, form):
                return _rows(file, delimiter, header, columns, skipped), delimiter
    wanted = (" and " if form.needs_all else " or ").join(form.columns)
    raise FaultError(f"found no header with a date or a time, and {wanted}")


def _columns(header: Sequence[str], form: _Format) -> dict[str, int]:
    """Return the position of each field, or nothing if this is not the header."""
    names = list(map(plain_name, header))
    spellings = {
        **{name: (plain_name(name), *more) for name, more in form.columns.items()},
        "time": _TIMES,
        "published": _PUBLISHED,
        "coin": _COINS,
        "entity": ("entityid",),
        "clock": ("time",) if {"date", "day"} & {*names} else (),
    }
    found = {key: next((s for s in each if s in names), "") for key, each in spellings.items()}
    enough = all if form.needs_all else any
    if not (found["time"] and enough(found[name] for name in form.columns)):
        return {}
    if twice := next((found[key] for key in found if found[key] in _repeated(names)), None):
        raise FaultError(f"several columns are named {twice}")
    return {key: names.index(name) for key, name in found.items() if name}


def _repeated(names: Sequence[str]) -> set[str]:
    return {name for name in names if name and names.count(name) > 1}


def _rows(
    file: StringIO, delimiter: str, header: Sequence[str], columns: Mapping[str, int], skipped: int
) -> pd.DataFrame:
    rows: dict[int, dict[str, str]] = {}
    reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        line, cells = skipped + reader.line_num, [cell.strip() for cell in row]
        if any(cells[len(header) :]):
            raise FaultError(f"line {line} has more cells than the header. Put quotes around text")
        picked = {key: cells[at] for key, at in columns.items() if at < len(cells) and cells[at]}
        if CLOCK_TIME.match(clock := picked.pop("clock", "")) and "time" in picked:
            picked["time"] += f" {clock}"
        is_sum = any(cell.casefold() in _SUMS for cell in cells[:1])
        is_units = not rows and not any(map(str.isdigit, "".join(cells)))
        if picked.keys() - {"time", "published"} and row != header and not (is_sum or is_units):
            rows[line] = picked
    fields = [key for key in columns if key != "clock"]
    return pd.DataFrame(list(rows.values()), list(rows), fields, dtype="str")
