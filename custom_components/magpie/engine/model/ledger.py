"""Ledger entries, and the balances that follow from them."""

from collections.abc import Mapping
from decimal import Decimal
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

from .market import Mids, Pair
from .money import ZERO
from .outcomes import Origin


class EntryKind(StrEnum):
    """Why balances changed."""

    BUY = "buy"
    SELL = "sell"
    SKIM = "skim"
    TOP_UP = "top_up"
    WITHDRAWAL = "withdrawal"
    TRANSFER = "transfer"
    DRIFT = "drift"


class Posting(NamedTuple):
    """Signed changes to one sleeve, and to at most one of its holdings."""

    sleeve: str
    cash: Decimal = ZERO
    mark: Decimal = ZERO
    pair: Pair | None = None
    volume: Decimal = ZERO
    cost: Decimal = ZERO


class Flow(NamedTuple):
    """Value that entered or left a trader's books, and its growth index at that moment."""

    amount: Decimal
    growth: Decimal


class Entry(NamedTuple):
    """Postings that happen together. The journal accepts each `ref` only once.

    A fill's `note` is its reason. Only a sale has its `origin`, which is stored with its order.
    """

    trader: str
    time: int
    kind: EntryKind
    postings: tuple[Posting, ...]
    fee: Decimal = ZERO
    flow: Flow | None = None
    ref: str | None = None
    note: str = ""
    origin: Origin = Origin.DECISION


class RoundTrip(NamedTuple):
    """A closed trade: coins from one buy that left in one sale, whose entry has `ref`.

    `paid` and `received` are after their fee. It is stored by position, so add fields at the end.
    """

    trader: str
    sleeve: str
    pair: Pair
    opened: int
    closed: int
    volume: Decimal
    paid: Decimal
    received: Decimal
    buy_fee: Decimal = ZERO
    sell_fee: Decimal = ZERO
    origin: Origin = Origin.DECISION
    buy_reason: str = ""
    sell_reason: str = ""
    ref: str | None = None

    @property
    def cost(self) -> Decimal:
        """What the coins cost before the fee."""
        return self.paid - self.buy_fee

    @property
    def proceeds(self) -> Decimal:
        """What they fetched before the fee."""
        return self.received + self.sell_fee

    @property
    def fees(self) -> Decimal:
        """The fees of the buy and of the sale."""
        return self.buy_fee + self.sell_fee

    @property
    def profit(self) -> Decimal:
        """What it made after both fees."""
        return self.received - self.paid

    @property
    def gain(self) -> float | None:
        """The profit as a fraction of what was paid, if anything was."""
        return float(self.profit / self.paid) if self.paid else None


class Holding(NamedTuple):
    """Coins in a sleeve, what they cost before fees, and why the last of them were bought."""

    volume: Decimal
    cost: Decimal
    since: int
    reason: str


class SleeveBook(NamedTuple):
    """The balances of one sleeve."""

    cash: Decimal = ZERO
    mark: Decimal = ZERO
    holdings: Mapping[Pair, Holding] = MappingProxyType({})

    @property
    def banked(self) -> Decimal:
        """Cash plus what the holdings cost."""
        return sum((holding.cost for holding in self.holdings.values()), self.cash)

    def volume(self, pair: Pair) -> Decimal:
        """Return how much of a pair is held."""
        holding = self.holdings.get(pair)
        return holding.volume if holding else ZERO

    def value(self, mids: Mids) -> Decimal | None:
        """Return the market value, or None if a holding has no price."""
        total = self.cash
        for pair, holding in self.holdings.items():
            if (mid := mids.get(pair)) is None:
                return None
            total += holding.volume * mid
        return total
