"""A backtest's diary: one line of CSV for each row, and a count of how they ended."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
import csv
from functools import lru_cache
from types import SimpleNamespace
from typing import IO

from ...core.events import Event
from ...core.ledger import Entry
from ...core.outcomes import Cause, Outcome
from ...core.records import Row
from ...core.time import iso
from ...store.exports import Line, csv_cell
from .mask import NoMask

COLUMNS = (
    *("time", "trader", "sleeve", "outcome", "cause", "confidence", "reason", "message", "model"),
    *("origin", "action", "pair", "price", "volume", "cost", "fee"),
)
_NO_TRADE = (None,) * 6


class Signals:
    """Lines reach the file whole, at each `flush`, so a kill leaves it readable."""

    def __init__(self, file: IO[str], names: Mapping[str, str], mask: NoMask) -> None:
        self.endings = defaultdict[tuple[str, Outcome | None, Cause | None], int](int)
        self._file = file
        self._names = names
        self._mask = mask
        # `writerow` returns what `write` does, which here is the line.
        self._writer = csv.writer(SimpleNamespace(write=str))
        # Most of a rule's rows say the same as one just before.
        self._line = lru_cache(maxsize=64)(self._joined)
        self._waiting = [self._joined(COLUMNS)]

    def hear(self, event: Event) -> None:
        """Take in a row that has its outcome."""
        if type(row := event) is not Row:
            return
        self.endings[row.trader, row.outcome, row.cause] += 1
        cells: tuple[object, ...] = (
            self._names[row.trader], row.sleeve, row.outcome, row.cause, row.confidence,
            row.reason, row.message, row.model, row.origin,
        )  # fmt: skip
        cells += self._trade(row) if row.pair else _NO_TRADE
        self._waiting.append(f"{iso(row.time)},{self._line(cells)}")

    def flush(self) -> None:
        """Hand what has been heard to the operating system."""
        self._file.write("".join(self._waiting))
        self._file.flush()
        self._waiting.clear()

    def _joined(self, cells: tuple[object, ...]) -> str:
        line: str = self._writer.writerow(map(csv_cell, cells))
        return line

    def _trade(self, row: Row) -> tuple[object, ...]:
        mask, pair, fill = self._mask, row.pair or "", row.fill
        if not fill:
            return row.side, mask.real_pair(pair), None, None, None, None
        price, volume = mask.real_price(pair, fill.price), mask.real_volume(pair, fill.volume)
        return row.side, mask.real_pair(pair), price, volume, fill.cost, fill.fee


def ledger_lines(
    entries: Iterable[Entry], names: Mapping[str, str], mask: NoMask
) -> Iterator[Line]:
    """Yield a header, and a line for each posting."""
    yield "time", "trader", "kind", "sleeve", "cash", "mark", "pair", "volume", "cost"
    for entry in entries:
        head = iso(entry.time), names[entry.trader], entry.kind
        for sleeve, cash, mark, pair, volume, cost in entry.postings:
            coins = (mask.real_pair(pair), mask.real_volume(pair, volume)) if pair else (None, 0)
            yield *head, sleeve, cash, mark, *coins, cost
