"""What the market looks like at one instant."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from types import MappingProxyType
from typing import Any, NamedTuple

from .candles import Candles, Series
from .money import ZERO

# Everyday names, coin first: "BTC/EUR". Only a venue's adapter knows its own spelling.
type Pair = str
type Mids = Mapping[Pair, Decimal]

# Its price tells what a US dollar is worth in any currency that the venue trades.
DOLLAR_COIN = "USDC"
_COIN_ALIASES = {"XBT": "BTC", "XDG": "DOGE"}
_TWO = Decimal(2)
# With an ask of more than this times the bid, their middle is no price.
_WIDEST = Decimal("1.2")
_NO_CANDLES = Series.of(1, ())


def coin_of(pair: Pair) -> str:
    """Return the coin that a pair trades."""
    return pair.partition("/")[0]


def currency_of(pair: Pair) -> str:
    """Return what a pair is priced in."""
    return pair.partition("/")[2]


def pair_named(text: str, currency: str) -> Pair:
    """Turn `btc`, `XBT` or `BTC/EUR` into a pair. Whether it exists is for the venue to say."""
    coin, _, quote = (part.strip() for part in text.upper().partition("/"))
    return f"{_COIN_ALIASES.get(coin, coin)}/{quote or currency}"


class Fees(NamedTuple):
    """Fee rates as fractions of an order's cost."""

    maker: Decimal
    taker: Decimal


KRAKEN_ENTRY_FEES = Fees(Decimal("0.004"), Decimal("0.008"))


class Listing(NamedTuple):
    """A venue's rules for orders in one pair."""

    tick: Decimal
    lot: Decimal
    min_volume: Decimal
    min_cost: Decimal
    status: str = "online"

    @property
    def trading(self) -> bool:
        """Whether anything trades in it, so that its price is a current one."""
        return self.status in ("online", "limit_only", "reduce_only")

    def accepts(self, volume: Decimal, price: Decimal) -> bool:
        """Say whether an order meets both minimums."""
        return volume > ZERO and volume >= self.min_volume and volume * price >= self.min_cost

    def smallest_cost(self, price: Decimal) -> Decimal:
        """Return what the smallest allowed order costs, before its fee."""
        return max(self.min_volume * price, self.min_cost)


@dataclass(slots=True)
class Quote:
    """The touch, the last trade, and the coins traded in the past 24 hours. Never changed."""

    bid: Decimal
    ask: Decimal
    last: Decimal
    day_volume: Decimal = ZERO

    @property
    def mid(self) -> Decimal:
        """The price at which holdings are valued."""
        return self.bid if self.bid == self.ask else (self.bid + self.ask) / _TWO

    @property
    def possible(self) -> bool:
        """Whether it is finite, and from a book that is neither empty, crossed nor torn apart."""
        finite = all(x.is_finite() for x in (self.bid, self.ask, self.last, self.day_volume))
        return finite and ZERO < self.bid <= self.ask <= self.bid * _WIDEST


class Level(NamedTuple):
    """What rests at one price in an order book."""

    price: Decimal
    volume: Decimal

    @property
    def possible(self) -> bool:
        """Whether both figures are finite and above zero."""
        return all(figure.is_finite() and figure > ZERO for figure in self)


class OrderBook(NamedTuple):
    """Both sides of a book, best price first."""

    bids: Sequence[Level]
    asks: Sequence[Level]


@dataclass(frozen=True, slots=True)
class Reading:
    """What one context feed knew at `time`: lines for a prompt, and the figures behind them.

    `by_coin` continues the text, so that a prompt can leave out the coins it is not about.
    """

    time: int
    text: str
    data: Mapping[str, Any] = field(default_factory=dict)
    by_coin: Mapping[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Snapshot:
    """The market at one instant, shared by every trader in a cycle. Never changed once made.

    A pair without fresh prices has no quote, and a feed that gave nothing has no reading.
    `behind` has the series that are left out for being overdue, and `late` the timeframes that
    were waited for in vain.
    `books` are there only for a decider that reads them, with None for one that could not be had.
    """

    time: int
    fees: Fees
    listings: Mapping[Pair, Listing]
    quotes: Mapping[Pair, Quote]
    series: Mapping[tuple[Pair, int], Series]
    readings: Mapping[str, Reading]
    behind: Collection[tuple[Pair, int]] = ()
    late: Collection[int] = ()
    books: Mapping[Pair, OrderBook | None] = MappingProxyType({})

    def candles(self, pair: Pair, timeframe: int) -> Candles:
        """Return the candles that had finished when the snapshot was taken."""
        return self.series.get((pair, timeframe), _NO_CANDLES).until(self.time)
