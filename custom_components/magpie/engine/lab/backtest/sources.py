"""Gathers the candles and feeds for a backtest from files."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

from ...model.errors import RefusalError
from ...model.market import Listing, Pair, coin_of, currency_of, pair_named
from ..candle_files.faults import ALL_TIME, Hints, Window
from ..candle_files.markets import PAIR, SourceMarket
from ..candle_files.reader import MAX_ROWS, read_candles
from ..feed_files import read_feed
from .job import MAX_PAIRS, Job
from .tape import Recording, listing_of

MAX_CANDLES = 2 * MAX_ROWS


def from_files(
    files: Iterable[tuple[str, Path]],
    currency: str,
    hints: Hints,
    window: Window = ALL_TIME,
    *,
    listings: Mapping[Pair, Listing] = MappingProxyType({}),
    room: int = MAX_CANDLES + MAX_ROWS,
) -> dict[Pair, Recording]:
    """Read a file for each pair. A coin that is named alone trades in `currency`.

    `listings` are the venue's, and memory has `room` for so many candles.
    """
    named = [(pair_named(name, currency), path) for name, path in files]
    if not named:
        raise RefusalError("backtest_no_files")
    pairs = {pair for pair, _ in named if PAIR.fullmatch(pair)}
    currencies = {currency_of(pair) for pair in pairs}
    if len(pairs) != len(named) or len(pairs) > MAX_PAIRS or len(currencies) != 1:
        raise RefusalError("backtest_pairs", limit=str(MAX_PAIRS))
    recordings: dict[Pair, Recording] = {}
    for pair, path in named:
        table, notes = read_candles(path, hints, window, room)
        room -= len(table)
        source = path.name
        if market := SourceMarket.of_file(path.name):
            source, notes = f"{market} ({path.name})", [" ".join(market.caveats(pair)), *notes]
        recordings[pair] = Recording(table, listing_of(pair, listings), notes=notes, source=source)
        if sum(len(recording.table) for recording in recordings.values()) > MAX_CANDLES:
            raise RefusalError("backtest_too_large", limit=f"{MAX_CANDLES:,}")
    return recordings


def with_feed_files(
    job: Job, files: Iterable[tuple[str, Path]], pairs: Iterable[Pair], hints: Hints
) -> Job:
    """Return a job that also has the readings in some files, each given with its feed."""
    coins, paths = list(map(coin_of, pairs)), defaultdict(list)
    for feed, path in files:
        paths[feed].append(path)
    notes = (note for feed, own in paths.items() for note in read_feed(feed, own, coins, hints))
    return replace(job, feed_notes=[*job.feed_notes, *notes])
