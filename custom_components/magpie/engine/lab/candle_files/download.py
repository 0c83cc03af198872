"""Downloads years of candles into files, and brings those files up to date.

Pages gather in hidden parts, from which a broken download goes on. A file changes all at once.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

import orjson

from ...adapters.exchange import Pacer
from ...adapters.sqlite.files import replacing
from ...data.web import SourceError, StatusError, Web, explain
from ...model.candles import Candle
from ...model.errors import RefusalError
from ...model.json import Json
from ...model.market import Pair, pair_named
from ...model.retry import RetryPolicy
from ...model.time import DAY, Clock, format_duration, iso
from .markets import PAIR, Source, SourceMarket, markets_for

MAX_PAIRS = 50
DEFAULT_YEARS = 4
RETRY = RetryPolicy((2, 10, 60), max_tries=4)
TIMEOUT = 30
MAX_WAIT = 120
# A market that lacks no more than this of the period is as good as any.
SLACK = 30 * DAY
_HEADER = "time,open,high,low,close,volume\n"
_BARRED = (HTTPStatus.FORBIDDEN, HTTPStatus.UNAVAILABLE_FOR_LEGAL_REASONS)
_UNREADABLE = (ValueError, TypeError, LookupError)


class Span(NamedTuple):
    """From the open of one candle to the close of another."""

    start: int
    end: int

    @property
    def seconds(self) -> int:
        """Its length."""
        return max(0, self.end - self.start)


def pairs_named(names: Iterable[str], currency: str) -> list[Pair]:
    """Return the pairs that a user means, or raise RefusalError."""
    pairs = list(dict.fromkeys(pair_named(name, currency) for name in names))
    if not (0 < len(pairs) <= MAX_PAIRS and all(map(PAIR.fullmatch, pairs))):
        raise RefusalError("download_pairs", limit=str(MAX_PAIRS))
    return pairs


class Download:
    """Fetches some pairs into a folder. `on_progress` is called whenever `progress` changes.

    Without a `start`, a file keeps its own, and a new one has the last DEFAULT_YEARS whole years.
    """

    def __init__(
        self,
        web: Web,
        clock: Clock,
        folder: Path,
        pairs: Sequence[Pair],
        size: int,
        start: int | None = None,
        on_progress: Callable[[Json], None] = lambda _: None,
    ) -> None:
        """Raise RefusalError if no candle can have finished since the start."""
        if start and start + size > clock.now():
            raise RefusalError("download_future")
        self.progress: Json = {"pair": pairs[0], "source": None, "progress": 0, "waiting": None}
        self._web = web
        self._clock = clock
        self._folder = folder
        self._pairs = pairs
        self._size = size
        self._start = start
        self._on_progress = on_progress
        self._pacers: defaultdict[Source, Pacer] = defaultdict(lambda: Pacer(clock))
        # Why a source is not asked again.
        self._unusable: dict[Source, str] = {}

    async def complete(self) -> Json:
        """Return the `files`, and the pairs that `failed`. Raise RefusalError if all did."""
        files, failed = [], []
        for done, pair in enumerate(self._pairs):
            self._report(pair=pair, source=None, progress=done / len(self._pairs))
            try:
                files.append(await self._fetch(pair))
            except SourceError as error:
                failed.append({"pair": pair, "message": str(error)})
            except OSError as error:
                message = f"Its file cannot be written: {error.strerror}."
                failed.append({"pair": pair, "message": message})
        if not files:
            reasons = " ".join("{pair}: {message}".format_map(each) for each in failed)
            raise RefusalError("download_failed", reasons=reasons)
        self._report(progress=1)
        return {"files": files, "failed": failed}

    def _report(self, **news: object) -> None:
        self.progress = self.progress | news
        self._on_progress(self.progress)

    async def _fetch(self, pair: Pair) -> Json:
        markets = markets_for(pair, self._size)
        stored = await asyncio.to_thread(_stored, self._folder, markets)
        year = datetime.fromtimestamp(self._clock.now(), UTC).year - DEFAULT_YEARS
        usual = int(datetime(year, 1, 1, tzinfo=UTC).timestamp())
        start = self._start or min((span.start for span in stored.values()), default=usual)
        markets.sort(key=lambda market: market not in stored)
        market, offered = await self._choose(markets, start)
        wanted = [offered]
        if kept := stored.get(market):
            wanted = [Span(offered.start, kept.start), Span(kept.end, offered.end)]
        path = self._folder / market.file
        parts = [path.with_name(f".{path.name}.{span.start}.part") for span in wanted]
        self._report(source=str(market))
        total = sum(span.seconds for span in wanted) * len(self._pairs)
        for part, span in zip(parts, wanted, strict=True):
            if span.seconds:
                await self._fill(market, part, span, total)
        rows, added, whole = await asyncio.to_thread(_join, path, parts, market.size)
        notes = [*self._unusable.values(), *market.caveats(pair)]
        if whole.start > start + market.size:
            notes.append(f"It has no candles before {iso(whole.start)[:10]}.")
        if whole.end < self._clock.now() - 2 * DAY:
            notes.append(f"It has no candles after {iso(whole.end - 1)[:10]}.")
        return {
            "pair": pair,
            "file": path.name,
            "source": str(market),
            "interval": format_duration(market.size),
            "start": iso(whole.start),
            "end": iso(whole.end),
            "candles": rows,
            "added": added,
            "notes": notes,
        }

    async def _choose(
        self, markets: Sequence[SourceMarket], start: int
    ) -> tuple[SourceMarket, Span]:
        """Return the first market with about as much of the period as any, and its span."""
        offers: dict[SourceMarket, Span] = {}
        for market in markets:
            if market.source in self._unusable:
                continue
            try:
                offer = await self._offer(market, start)
            except SourceError as error:
                self._unusable[market.source] = str(error)
                continue
            if offer.seconds:
                offers[market] = offer
                if offer.seconds >= self._clock.now() - start - SLACK:
                    break
        if not offers:
            asked = (str(market) for market in markets if market.source not in self._unusable)
            lacking = [f"There are no candles for {names}."] if (names := ", ".join(asked)) else []
            raise SourceError(" ".join([*self._unusable.values(), *lacking]))
        longest = max(offer.seconds for offer in offers.values())
        return next(each for each in offers.items() if each[1].seconds >= longest - SLACK)

    async def _offer(self, market: SourceMarket, start: int) -> Span:
        if not (first := await self._page(market, start, 1)):
            return Span(0, 0)
        # The newest is taken as unfinished, so that a wrong clock here cannot let one through.
        newest = await self._page(market, None, 1) or first
        return Span(first[0].time, newest[-1].time)

    async def _fill(self, market: SourceMarket, part: Path, span: Span, total: int) -> None:
        """Bring a part to the end of a span. `total` is the seconds that make up all progress."""
        before = self.progress["progress"]
        since = await asyncio.to_thread(_resume, part, market.size) or span.start
        while since < span.end:
            self._report(progress=before + (since - span.start) / total)
            try:
                page = await self._page(market, since, market.source.page)
                if not page or page[-1].time < since:
                    raise SourceError(f"{market.source.name} sent none of the next candles.")
            except SourceError as error:
                kept = f"The candles before {iso(since)[:10]} are kept: download again to go on."
                raise SourceError(f"{error} {kept}") from None
            await asyncio.to_thread(_append, part, page, Span(since, span.end), market.size)
            since = page[-1].time + 1
        self._report(progress=before + span.seconds / total)

    async def _page(self, market: SourceMarket, since: int | None, limit: int) -> list[Candle]:
        """Return candles, oldest first, or none for an unlisted pair. Raises SourceError."""
        source, failures = market.source, 0
        while True:
            await self._pacers[source].wait(source.pace, urgent=False)
            try:
                async with asyncio.timeout(TIMEOUT):
                    body = await self._web.read(*source.ask(market.pair, market.size, since, limit))
                return await asyncio.to_thread(_candles, source, body)
            except (SourceError, TimeoutError, *_UNREADABLE) as error:
                status, asked = error.reply if isinstance(error, StatusError) else (0, 0)
                trouble = f"{source.name} failed. {explain(error)}"
            if status == HTTPStatus.BAD_REQUEST:
                return []
            if status in _BARRED:
                raise SourceError(f"{source.name} bars this country or address (HTTP {status}).")
            # Binance bans with a teapot, for longer each time that it is asked again.
            banned = status == HTTPStatus.IM_A_TEAPOT or asked > MAX_WAIT
            if banned or status == HTTPStatus.TOO_MANY_REQUESTS:
                trouble = f"{source.name} is limiting requests from this address."
            if banned or not RETRY.allows_retry(failures := failures + 1):
                raise SourceError(trouble)
            self._report(waiting=trouble)
            await self._clock.sleep(max(RETRY.pause(failures), asked))
            self._report(waiting=None)


def _candles(source: Source, body: bytes) -> list[Candle]:
    if not isinstance(rows := orjson.loads(body), list):
        raise TypeError("not a list of candles")
    return sorted(map(source.candle, rows))


def _time_of(line: str) -> int:
    return int(datetime.fromisoformat(line.partition(",")[0]).timestamp())


def _lines(path: Path) -> list[str]:
    """Return a file's whole lines. A power cut may have left half of one after them."""
    text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    return text[: text.rfind("\n") + 1].splitlines(keepends=True)


def _stored(folder: Path, markets: Iterable[SourceMarket]) -> dict[SourceMarket, Span]:
    """Return what the markets' files hold. Refuse to touch one that was not written here."""
    spans = {}
    for market in markets:
        if (path := folder / market.file).exists():
            try:
                header, *rows = _lines(path)
                spans[market] = Span(_time_of(rows[0]), _time_of(rows[-1]) + market.size)
                usable = (
                    header == _HEADER and rows[0][19:].startswith("+00:00") and rows == sorted(rows)
                )
            except _UNREADABLE:
                usable = False
            if not usable:
                raise SourceError(f"{path.name} is not as a download leaves it. Rename it first.")
    return spans


def _resume(part: Path, size: int) -> int | None:
    """Cut a part back to its whole lines, and return where they end."""
    lines = [line for line in _lines(part) if "\0" not in line]
    with replacing(part) as mended:
        mended.write_text("".join(lines), encoding="utf-8")
    return _time_of(lines[-1]) + size if lines else None


def _append(part: Path, page: Iterable[Candle], span: Span, size: int) -> None:
    # After an outage, a source's candles may be off the hour for a while.
    sound = (
        c for c in page if span.start <= c.time < span.end and c.possible and not c.time % size
    )
    with part.open("a", encoding="utf-8") as file:
        file.write("".join(f"{iso(c.time)},{','.join(map(str, c[1:]))}\n" for c in sound))


def _join(path: Path, parts: Iterable[Path], size: int) -> tuple[int, int, Span]:
    """Add the parts to a file. Return how many candles it has, how many are new, and their span."""
    old = _lines(path)[1:]
    new = [line for part in parts for line in _lines(part)]
    if not (rows := sorted({line.partition(",")[0]: line for line in (*new, *old)}.values())):
        raise SourceError("There are no finished candles since that day.")
    if new:
        with replacing(path, f".{path.name}") as whole:
            whole.write_text("".join((_HEADER, *rows)), encoding="utf-8")
    for part in path.parent.glob(f".{path.name}.*.part"):
        part.unlink()
    return len(rows), len(rows) - len(old), Span(_time_of(rows[0]), _time_of(rows[-1]) + size)
