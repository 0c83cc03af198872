"""The pairs that the stand-in lists, and Kraken's names for things."""

from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from math import sin

from .replies import Refused

LOT = Decimal("1e-8")
COST_MIN = Decimal("0.45")
BOOK_LEVELS = 20
ASSET_IDS = {"BTC": "XXBT", "ETH": "XETH", "DOGE": "XXDG", "EUR": "ZEUR", "USD": "ZUSD"}


def asset_id(name):
    return ASSET_IDS.get(name, name)


def altname(asset):
    return asset[1:] if asset in ASSET_IDS.values() else asset


def decimals(asset):
    return 4 if asset in ("ZEUR", "ZUSD") else 10


def find(markets, name):
    """Return the market with this key, altname or wsname."""
    for market in markets.values():
        if name in (market.key, market.altname, market.wsname):
            return market
    raise Refused("EQuery:Unknown asset pair")


@dataclass
class Market:
    """One pair. `candles` holds rows by interval in minutes; other intervals are made up.

    Setting `price` is a trade at that price, which fills resting limits and fires stops.
    `level_cost` is what each level of the book is worth.
    """

    key: str
    altname: str
    wsname: str
    base: str
    price: Decimal
    decimals: int
    ordermin: str
    quote: str = "ZEUR"
    status: str = "online"
    candles: dict = field(default_factory=dict)
    level_cost: Decimal = Decimal(20_000)
    day_volume: Decimal = Decimal(900)
    on_move: Callable | None = field(default=None, repr=False)

    def __post_init__(self):
        self._usual = float(self.price)

    def __setattr__(self, name, value):
        super().__setattr__(name, Decimal(str(value)) if name == "price" else value)
        if name == "price" and self.on_move:
            self.on_move()

    @property
    def tick(self):
        return Decimal(10) ** -self.decimals

    @property
    def bid(self):
        return self.price

    @property
    def ask(self):
        return self.price + self.tick

    def levels(self, side):
        """Yield the prices and volumes that a `buy` or a `sell` would take, best first."""
        volume = (self.level_cost / self.price).quantize(LOT)
        for step in range(BOOK_LEVELS):
            gap = (self.price * step / 1000).quantize(self.tick)
            yield self.ask + gap if side == "buy" else self.bid - gap, volume

    def rows(self, minutes, now):
        """Return the last 720 candles, the last of which is unfinished."""
        if minutes in self.candles:
            return [row for row in self.candles[minutes] if row[0] <= now][-720:]
        size = minutes * 60
        start = (int(now) // size - 719) * size
        rows = []
        for time in range(start, start + 720 * size, size):
            first, last = (self._usual * (1 + 0.05 * sin(t / 900_000)) for t in (time, time + size))
            rows.append((time, first, max(first, last), min(first, last), last, 12.5))
        return rows


def default_markets():
    return {
        "BTC/EUR": Market("XXBTZEUR", "XBTEUR", "XBT/EUR", "XXBT", Decimal(60000), 1, "0.00005"),
        "ETH/EUR": Market("XETHZEUR", "ETHEUR", "ETH/EUR", "XETH", Decimal(2500), 2, "0.001"),
        "SOL/EUR": Market("SOLEUR", "SOLEUR", "SOL/EUR", "SOL", Decimal(120), 2, "0.02"),
        "DOGE/EUR": Market("XDGEUR", "XDGEUR", "XDG/EUR", "XXDG", Decimal("0.15"), 7, "15"),
    }
