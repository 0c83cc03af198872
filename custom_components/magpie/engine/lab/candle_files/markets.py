"""The exchanges that serve years of candles without a key, and the names of their files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
import re
from typing import Any, NamedTuple

from ...model.candles import Candle
from ...model.market import Pair, coin_of, currency_of
from ...model.time import DAY, HOUR, format_duration, parse_duration
from ...model.web import endpoint

TIMEFRAMES = ("1h", "4h", "6h", "12h", "1d")
PAIR = re.compile(r"[A-Z0-9.]{1,15}/[A-Z0-9]{2,10}")
_BITFINEX_NAMES = {
    "ALGO": "ALG",
    "ATOM": "ATO",
    "BCH": "BCHN",
    "DASH": "DSH",
    "IOTA": "IOT",
    "MANA": "MNA",
    "QTUM": "QTM",
    "USDC": "UDC",
    "USDT": "UST",
}

# An address and its query.
type Request = tuple[str, Mapping[str, str]]


def _ask_binance(pair: Pair, size: int, since: int | None, limit: int) -> Request:
    query = {"symbol": pair.replace("/", ""), "interval": format_duration(size)}
    if since is not None:
        query["startTime"] = str(since * 1000)
    url = endpoint("binance", "https://data-api.binance.vision/api/v3/klines")
    return url, query | {"limit": str(limit)}


def _ask_bitfinex(pair: Pair, size: int, since: int | None, limit: int) -> Request:
    names = [_BITFINEX_NAMES.get(name, name) for name in pair.split("/")]
    symbol = ("" if all(len(name) == 3 for name in names) else ":").join(names)
    timeframe = "1D" if size == DAY else format_duration(size)
    query = {} if since is None else {"start": str(since * 1000), "sort": "1"}
    url = f"https://api-pub.bitfinex.com/v2/candles/trade:{timeframe}:t{symbol}/hist"
    return endpoint("bitfinex", url), query | {"limit": str(limit)}


@dataclass(frozen=True, slots=True)
class Source:
    """`ask` is for candles from a time on, oldest first, or without a time for the newest.

    Most coins are listed against its `dollar`. A reply has up to `page` rows, with the open, high,
    low, close and volume at `columns`. `pace` is the seconds between requests.
    """

    name: str
    ask: Callable[[Pair, int, int | None, int], Request]
    dollar: str
    sizes: Sequence[int]
    page: int
    pace: float
    columns: Sequence[int]

    def candle(self, row: Sequence[Any]) -> Candle:
        """Read a row of a reply."""
        return Candle(int(row[0]) // 1000, *(float(row[at]) for at in self.columns))


_COMMON_SIZES = (HOUR, 6 * HOUR, 12 * HOUR, DAY)
SOURCES = (
    # It allows 3,000 such requests a minute, and answers HTTP 451 in the countries that it bars.
    Source(
        "Binance", _ask_binance, "USDT", (*_COMMON_SIZES, 4 * HOUR), 1_000, 1 / 16, (1, 2, 3, 4, 5)
    ),
    # It allows 30 a minute, and leaves out the candles in which nothing traded.
    Source("Bitfinex", _ask_bitfinex, "USD", _COMMON_SIZES, 10_000, 2.5, (1, 3, 4, 2, 5)),
)
_BY_PREFIX = {source.name.lower(): source for source in SOURCES}
_FILE = re.compile(
    rf"({'|'.join(_BY_PREFIX)})_([A-Z0-9.]+)-([A-Z0-9]+)_({'|'.join(TIMEFRAMES)})\.csv(?:\.gz)?"
)


class SourceMarket(NamedTuple):
    """One pair's candles of one size at a source."""

    source: Source
    pair: Pair
    size: int

    @classmethod
    def of_file(cls, name: str) -> SourceMarket | None:
        """Return the market that a file is named after, if any."""
        if not (found := _FILE.fullmatch(name)):
            return None
        return cls(_BY_PREFIX[found[1]], f"{found[2]}/{found[3]}", parse_duration(found[4]))

    @property
    def file(self) -> str:
        """The name of its file."""
        pair = self.pair.replace("/", "-")
        return f"{self.source.name.lower()}_{pair}_{format_duration(self.size)}.csv"

    def caveats(self, pair: Pair) -> Iterator[str]:
        """Say how its candles differ from those of the pair that they stand for."""
        yield f"The prices are {self.source.name}'s, not the venue's."
        if coin_of(self.pair) != coin_of(pair):
            yield f"They are for {coin_of(self.pair)}, not {coin_of(pair)}."
        if (own := currency_of(self.pair)) != (wanted := currency_of(pair)):
            yield f"They are in {own}, not {wanted}, so moves between the two are left out."

    def __str__(self) -> str:
        return f"{self.source.name} {self.pair}"


def markets_for(pair: Pair, size: int) -> list[SourceMarket]:
    """Return where a pair may be found, best first. A size that a source lacks is made finer."""
    return [
        SourceMarket(
            source, f"{coin_of(pair)}/{currency}", max(s for s in source.sizes if size % s == 0)
        )
        for source in SOURCES
        for currency in dict.fromkeys((currency_of(pair), source.dollar))
    ]
