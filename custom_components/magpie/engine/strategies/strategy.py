"""A validated strategy."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from ..core.decisions import Decider, Sleeve
from ..core.errors import RefusalError
from ..core.market import Pair, pair_named
from ..core.model import Models
from ..core.money import ZERO
from ..core.orders import Style
from ..core.policy import NO_POLICY, Policy
from ..deciders import DECIDERS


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
    orders: Style = Style.MARKET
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
    def needs_model(self) -> bool:
        """Whether its decider asks a model."""
        return DECIDERS[self.decider].needs_model

    def pairs_in(self, currency: str) -> list[Pair]:
        """Return the pairs that it is narrowed to, if any."""
        return [pair_named(name, currency) for name in self.pairs]

    def check_pairs(self, pairs: Collection[Pair], currency: str) -> None:
        """Raise RefusalError if it is narrowed to none of these pairs."""
        if self.pairs and set(self.pairs_in(currency)).isdisjoint(pairs):
            raise RefusalError("no_pairs_in_common", strategy=self.name)

    def build_decider(self, models: Models | None) -> Decider:
        """Return its decider. Raises RefusalError if that needs a model which is not there."""
        return DECIDERS[self.decider].build(self.options, models)
