"""Kraken's three spellings of a name, read back into everyday ones."""

from collections.abc import Mapping
from typing import NamedTuple

from ...core.account import Asset
from ...core.errors import VenueRefusalError
from ...core.market import Pair, coin_of, pair_named
from .prices import KrakenPrices, Names

# Balances that earn rewards by themselves are traded under the plain name.
_SPENDABLE_SUFFIXES = ("", "F")


class Holdable(NamedTuple):
    """An asset, and whether this part of it is out of reach for trading."""

    asset: Asset
    locked: bool


class Spellings:
    """The names of the pairs that trade in the portfolio's currency."""

    def __init__(self, prices: KrakenPrices, currency: str) -> None:
        self.currency = currency
        self._prices = prices
        self._names: Mapping[Pair, Names] = {}
        self._assets: dict[str, Asset] = {}
        self._pairs: dict[str, Pair] = {}

    async def learn(self) -> None:
        """Get ready for the other methods. Names never change, so old listings will do."""
        if not self._prices.names:
            await self._prices.listings()
        if self._names is not self._prices.names:
            self._names = self._prices.names
            for pair, names in self._names.items():
                self._assets |= {names.base: coin_of(pair), names.quote: self.currency}
                self._pairs |= {names.key: pair, names.altname: pair}

    def key(self, pair: Pair) -> str:
        """Return the name by which to ask for a pair."""
        if pair not in self._names:
            raise VenueRefusalError(f"Kraken does not list {pair}.")
        return self._names[pair].key

    def pair(self, spelling: str) -> Pair | None:
        """Return the pair that an order or a trade names."""
        return self._pairs.get(spelling)

    def asset(self, spelling: str) -> Holdable:
        """Return the asset behind `XXBT`, `XBT.F` or `EUR.HOLD`."""
        stem, _, suffix = spelling.partition(".")
        asset = self._assets.get(stem) or coin_of(pair_named(stem, self.currency))
        return Holdable(asset, suffix not in _SPENDABLE_SUFFIXES)
