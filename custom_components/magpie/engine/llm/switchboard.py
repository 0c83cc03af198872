"""All of a portfolio's providers, from which each trader gets its models."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..core.errors import RefusalError
from ..core.model import Model
from ..core.records import PORTFOLIO
from ..core.time import Clock
from .budget import Budget
from .client import Connection, ModelSet, ProviderModel
from .dialects import Transports, open_dialect
from .fallback import Chain, Cooldown
from .names import Choice, choice_named
from .prices import PriceTable
from .providers import Access


class Switchboard:
    """Connects to providers without making a request.

    It needs no Home Assistant:

        board = Switchboard([Access("openai", key)], Transports(session), WallClock())
        models = board.models("openai", "gpt-6-luna")
    """

    def __init__(
        self,
        accesses: Iterable[Access],
        transports: Transports,
        clock: Clock,
        prices: PriceTable | None = None,
        budget: Budget | None = None,
    ) -> None:
        self.budget = budget
        prices = prices or PriceTable()
        self.connections = {
            access.name or access.provider: Connection(
                access, open_dialect(access, transports), clock, prices
            )
            for access in accesses
        }
        self._clock = clock
        self._cooldowns: dict[ProviderModel, Cooldown] = {}

    def model(self, name: str, provider: str, *, brain: bool = False) -> ProviderModel:
        """Return a provider's model, or the `provider@model` named. Raises RefusalError."""
        return self._model(choice_named(name, provider, self.connections), brain)

    def models(
        self,
        provider: str,
        fast: str,
        deep: str = "",
        *,
        brain: bool = False,
        trader: str = PORTFOLIO,
    ) -> ModelSet:
        """Return the models of a trader or of the lab. Raises RefusalError."""

        def find(name: str, other: str | None = None) -> ProviderModel:
            return replace(self.model(name, other or provider, brain=brain), trader=trader)

        return ModelSet(find(fast), find(deep or fast), find)

    def with_fallbacks(self, models: ModelSet, fallbacks: Sequence[Choice]) -> ModelSet:
        """Put a chain behind the brain's two models, leaving out providers that have gone."""
        spares = [self._model(c, True) for c in fallbacks if c.provider in self.connections]

        def chain(first: Model) -> Model:
            if not isinstance(first, ProviderModel):
                return first
            rest = [replace(spare, trader=first.trader) for spare in spares if spare != first]
            return Chain((first, *rest), self._clock, self._cooldowns) if rest else first

        return replace(models, fast=chain(models.fast), deep=chain(models.deep))

    def _model(self, choice: Choice, brain: bool) -> ProviderModel:
        if (connection := self.connections.get(choice.provider)) is None:
            raise RefusalError("provider_missing", provider=choice.provider)
        return ProviderModel(connection, choice.model, self.budget, brain)
