"""Fixes for a breaker that has tripped, and for stops that were cancelled."""

from abc import abstractmethod
from typing import Any

from homeassistant.components.repairs import RepairsFlowResult

from ...engine.kernel import Portfolio
from ..steps import async_form
from .fix import Fix


class _Confirmed(Fix):
    """Does one thing to the running portfolio, once the user has confirmed it."""

    async def async_step_confirm(
        self, user_input: dict[str, Any] | None = None
    ) -> RepairsFlowResult:
        """Ask, and then do it."""
        if (runtime := self.runtime) is None:
            return self.async_abort(reason="not_loaded")

        async def submit(_: dict[str, Any]) -> RepairsFlowResult:
            await self.async_run(runtime, self._apply(runtime.portfolio))
            return self.done()

        texts = self.placeholders
        return await async_form(self, "confirm", {}, user_input, submit, placeholders=texts)

    @abstractmethod
    async def _apply(self, portfolio: Portfolio) -> None:
        """Make the change."""


class ResetBreaker(_Confirmed):
    """Lets a trader buy again."""

    async def _apply(self, portfolio: Portfolio) -> None:
        await portfolio.breakers.reset(self.subject)


class RestoreStops(_Confirmed):
    """Places every trader's cancelled stops again."""

    async def _apply(self, portfolio: Portfolio) -> None:
        for trader in portfolio.traders:
            await portfolio.stops.restore(trader)
