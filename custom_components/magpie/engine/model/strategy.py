"""A validated strategy."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from .decisions import Sleeve
from .errors import RefusalError
from .market import Pair, currency_of, pair_named
from .money import ZERO
from .orders import OrderStyle
from .policy import NO_POLICY, Policy


@dataclass(frozen=True, slots=True)
class Strategy:
    """A decider, sleeves, an order style and a risk policy. `pairs` narrows it to some coins.

    `document` is the file as JSON, with its prompts and all that it inherited.
    """

    name: str
    decider: str
    sleeves: tuple[Sleeve, ...]
    options: Mapping[str, Any] = field(default_factory=dict)
    skim: Decimal = ZERO
    orders: OrderStyle = OrderStyle.MARKET
    pairs: tuple[str, ...] = ()
    feeds: tuple[str, ...] = ()
    observe_only: bool = False
    risk: Policy = NO_POLICY
    document: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def shares(self) -> dict[str, Decimal]:
        """Each sleeve's weight in a top-up."""
        return {sleeve.name: sleeve.share for sleeve in self.sleeves}

    @property
    def vault(self) -> str | None:
        """The sleeve that only skims fund, if there is one."""
        return next((sleeve.name for sleeve in self.sleeves if not sleeve.share), None)

    @property
    def only_watches(self) -> bool:
        """Whether it decides all the time and sends no order, which leaves a rule nothing to do."""
        return self.observe_only and any(s.cadence and s.cadence.brisk for s in self.sleeves)

    def pairs_in(self, currency: str) -> list[Pair]:
        """Return the pairs that it is narrowed to, if any."""
        return list(dict.fromkeys(pair_named(name, currency) for name in self.pairs))

    def pairs_outside(self, pairs: Collection[Pair], currency: str) -> list[Pair]:
        """Return the pairs that it names and that are not among these."""
        return [pair for pair in self.pairs_in(currency) if pair not in pairs]

    def check_pairs(self, pairs: Collection[Pair], currency: str) -> None:
        """Raise RefusalError if it is narrowed to none of these pairs, and so cannot run."""
        if self.pairs and set(named := self.pairs_in(currency)).isdisjoint(pairs):
            self._check_currency(currency)
            raise RefusalError("no_pairs_in_common", strategy=self.name, pairs=", ".join(named))

    def check_every_pair(self, pairs: Collection[Pair], currency: str) -> None:
        """Raise RefusalError if it names any pair that is not among these."""
        if outside := self.pairs_outside(pairs, currency):
            self._check_currency(currency)
            raise RefusalError("pairs_missing", strategy=self.name, pairs=", ".join(outside))

    def _check_currency(self, currency: str) -> None:
        for pair in self.pairs_in(currency):
            if currency_of(pair) != currency:
                raise RefusalError(
                    "other_currency", strategy=self.name, pair=pair, currency=currency
                )
