"""Gathers the candles for a backtest from files."""

from collections.abc import Iterable
from pathlib import Path
import re

from ...core.errors import RefusalError
from ...core.market import Pair, currency_of, pair_named
from ..candle_files.faults import Hints
from ..candle_files.reader import MAX_ROWS, read_candles
from .job import MAX_PAIRS
from .tape import Recording

MAX_CANDLES = 2 * MAX_ROWS
_PAIR = re.compile(r"[A-Z0-9.]{1,15}/[A-Z0-9]{2,10}")


def from_files(
    files: Iterable[tuple[str, Path]], currency: str, hints: Hints
) -> dict[Pair, Recording]:
    """Read a file for each pair. A coin that is named alone trades in `currency`."""
    named = [(pair_named(name, currency), path) for name, path in files]
    pairs = {pair for pair, _ in named if _PAIR.fullmatch(pair)}
    currencies = {currency_of(pair) for pair in pairs}
    if len(pairs) != len(named) or len(pairs) > MAX_PAIRS or len(currencies) != 1:
        raise RefusalError("backtest_pairs", limit=str(MAX_PAIRS))
    recordings: dict[Pair, Recording] = {}
    for pair, path in named:
        table, notes = read_candles(path, hints)
        recordings[pair] = Recording(table, notes=notes)
        if sum(len(recording.table) for recording in recordings.values()) > MAX_CANDLES:
            raise RefusalError("backtest_too_large", limit=f"{MAX_CANDLES:,}")
    return recordings
