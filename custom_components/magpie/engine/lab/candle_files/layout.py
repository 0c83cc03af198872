"""Finds out from a file's first lines where its candles are."""

from collections import Counter
from collections.abc import Iterable, Sequence
import csv
from dataclasses import dataclass
import re

from .faults import FaultError
from .values import CLOCK_TIME, ROUNDED, looks_numeric

PRICES = ("open", "high", "low", "close")
DELIMITERS = ",;\t|"
# Best first. CoinMarketCap's `timestamp` is the close, and yfinance heads its dates `Price`.
_TIME_NAMES = (
    *("opentime", "timeopen", "unix", "unixtimestamp", "unixtime", "datetime", "date", "start"),
    *("time", "timestamp", "price", ""),
)
_CLOSE_NAMES = ("close", "closelast", "last", "price")
_MONEY = ("usd", "usdt", "usdc", "eur", "gbp", "quote")
_TIME_LIKE = re.compile(r"\d.{2,}\d")
_INVESTING = ("time", "close", "open", "high", "low", "volume")

type Rows = Sequence[Sequence[str]]


@dataclass(frozen=True, slots=True)
class Layout:
    """`columns` has the position of each field, and `skip` the lines above the first candle."""

    delimiter: str
    skip: int
    columns: dict[str, int]
    sample: Rows
    volume_in_money: bool = False

    def cells(self, fields: Iterable[str]) -> list[str]:
        """Return what the first rows hold in some fields."""
        return [cell for field in fields for cell in _column(self.sample, self.columns[field])]


def find_layout(lines: Sequence[str]) -> Layout:
    """Go by the header, or without one take the order of Kraken's and Binance's files."""
    readings = {mark: [_cells(line, mark) for line in lines] for mark in DELIMITERS}
    for find in (_under_header, _investing, _without_header):
        for delimiter, rows in readings.items():
            if layout := find(delimiter, rows):
                return layout
    raise FaultError(
        "found neither a header with open, high, low and close, nor rows of a time and four prices"
    )


def plain_name(heading: str) -> str:
    """Return a column's heading without its case, units and punctuation."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", heading.casefold())


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _column(rows: Rows, position: int) -> list[str]:
    return [row[position] for row in rows if position < len(row) and row[position]]


def _under_header(delimiter: str, rows: Rows) -> Layout | None:
    for line, row in enumerate(rows):
        names = list(map(plain_name, row))
        if len({*PRICES} & {*names}) < 2:
            continue
        columns = _price_columns(names)
        below = range(line + 1, len(rows))
        first = next((at for at in below if _has_prices(rows[at], columns.values())), None)
        if first is None:
            raise FaultError("there are no candles under its header")
        sample = [row for row in rows[first:] if _has_prices(row, columns.values())]
        columns |= _time_columns(names, sample, columns["close"])
        volumes = [at for at, name in enumerate(names) if re.match("(base)?vol($|ume)", name)]
        in_money = {at for at in volumes if names[at].endswith(_MONEY)}
        if volumes:
            columns["volume"] = min(volumes, key=in_money.__contains__)
        # Yahoo and CoinMarketCap count volume in money, and do not say so.
        known = {"adjclose", "marketcap", "stocksplits"} & {*names}
        yfinance = {"price", "close"} <= {*names}
        money = bool(volumes and (known or yfinance or columns["volume"] in in_money))
        return Layout(delimiter, first, columns, sample, money)
    return None


def _price_columns(names: Sequence[str]) -> dict[str, int]:
    columns = {}
    for field in PRICES:
        spellings = _CLOSE_NAMES if field == "close" else (field,)
        if (name := next((name for name in spellings if name in names), None)) is None:
            raise FaultError(f"its header has no column named {field}")
        if names.count(name) > 1:
            raise FaultError(f"several columns are named {name}. A file holds one pair")
        columns[field] = names.index(name)
    return columns


def _time_columns(names: Sequence[str], sample: Rows, close: int) -> dict[str, int]:
    found = [at for wanted in _TIME_NAMES for at, name in enumerate(names) if name == wanted]
    cells = {at: column for at in found if at != close and (column := _column(sample, at))}
    clocks = [at for at in cells if CLOCK_TIME.fullmatch(cells[at][0])]
    dates = [at for at in cells if at not in clocks]
    if not dates:
        raise FaultError("its header has no column named time, date or unix")
    # Where a spreadsheet has rounded one column to 1.77924E+12, another may still be whole.
    time = min(dates, key=lambda at: any(map(ROUNDED.fullmatch, cells[at])))
    has_clock = clocks and ":" not in cells[time][0] and names[time] == "date"
    return {"time": time, "clock": clocks[0]} if has_clock else {"time": time}


def _investing(delimiter: str, rows: Rows) -> Layout | None:
    """Know Investing.com's files in any language by their last column, the change in percent."""
    for line, row in enumerate(rows):
        names = [*filter(None, row)]
        if len(names) not in (6, 7) or "%" not in names[-1] or any(map(looks_numeric, names)):
            continue
        below = [at for at in range(line + 1, len(rows)) if _has_prices(rows[at], range(1, 5))]
        if below:
            columns = {field: at for at, field in enumerate(_INVESTING[: len(names) - 1])}
            return Layout(delimiter, below[0], columns, [rows[at] for at in below])
    return None


def _without_header(delimiter: str, rows: Rows) -> Layout | None:
    """Find the prices after the time and any text, such as the date again or the pair."""
    places = Counter(filter(None, map(_first_price, rows)))
    opens = max(places, key=places.__getitem__, default=1)
    lines = [at for at, row in enumerate(rows) if _has_prices(row, range(opens, opens + 4))]
    if not lines or not _TIME_LIKE.search(rows[lines[0]][0]):
        return None
    first = rows[lines[0]]
    if any(len(list(filter(None, row))) > len(PRICES) for row in rows[: lines[0]]):
        raise FaultError("its header must name the columns time, open, high, low and close")
    columns = {"time": 0, **dict(zip((*PRICES, "volume"), range(opens, len(first)), strict=False))}
    if CLOCK_TIME.fullmatch(first[1]):
        columns["clock"] = 1
    return Layout(delimiter, lines[0], columns, [rows[at] for at in lines])


def _first_price(row: Sequence[str]) -> int | None:
    starts = range(1, len(row) - len(PRICES) + 1)
    return next((at for at in starts if all(map(looks_numeric, row[at : at + len(PRICES)]))), None)


def _has_prices(row: Sequence[str], positions: Iterable[int]) -> bool:
    """Say whether a row is meant as a candle. One bad cell must not hide it."""
    return len(row) > max(positions) and sum(looks_numeric(row[at]) for at in positions) > 1
