"""Ledger entries, and the balances that follow from them."""

from collections.abc import Mapping
from decimal import Decimal
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

from .market import Mids, Pair
from .money import ZERO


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
    """Postings that happen together. The journal accepts each `ref` only once."""

    trader: str
    time: int
    kind: EntryKind
    postings: tuple[Posting, ...]
    fee: Decimal = ZERO
    flow: Flow | None = None
    ref: str | None = None
    note: str = ""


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
