"""Replays the orders that the exchange has and the books do not."""

from typing import Any

from homeassistant.components.repairs import RepairsFlowResult
import probatio

from ...common.problems import as_text
from ...engine.core.money import plain
from ...engine.core.orders import Order
from ...engine.core.time import iso
from ...engine.reconciliation.replay import Plan
from ..fields import dropdown
from ..steps import async_form
from .fix import Fix

CONF_SHORTFALL = "shortfall"
TRANSFER, TOP_UP = "transfer", "top_up"
MAX_LISTED = 30


class UnknownOrdersFix(Fix):
    """Asks how to cover a shortfall, shows what would be booked, and then books it."""

    _plan: Plan
    _transfer: bool

    async def async_step_confirm(
        self, user_input: dict[str, Any] | None = None
    ) -> RepairsFlowResult:
        """Explain what has happened."""
        runtime = self.runtime
        if runtime is None or (reconciler := runtime.reconciler) is None:
            return self.async_abort(reason="not_loaded")

        async def submit(answers: dict[str, Any]) -> RepairsFlowResult:
            self._transfer = answers[CONF_SHORTFALL] == TRANSFER
            planning = reconciler.plan_replay(transfer=self._transfer)
            self._plan = await self.async_run(runtime, planning)
            return await self.async_step_replay()

        choice = dropdown([TRANSFER, TOP_UP], CONF_SHORTFALL)
        fields = {probatio.Required(CONF_SHORTFALL, default=TRANSFER): choice}
        return await async_form(
            self, "confirm", fields, user_input, submit, placeholders=self.placeholders
        )

    async def async_step_replay(
        self, user_input: dict[str, Any] | None = None
    ) -> RepairsFlowResult:
        """Show the plan."""
        runtime, plan = self.runtime, self._plan
        if runtime is None or (reconciler := runtime.reconciler) is None:
            return self.async_abort(reason="not_loaded")

        async def submit(answers: dict[str, Any]) -> RepairsFlowResult:
            await self.async_run(runtime, reconciler.replay(plan, transfer=self._transfer))
            # A second copy may have sent more meanwhile, and this repair is the only way out.
            return await self.async_step_confirm() if runtime.portfolio.halt.locked else self.done()

        orders = [order for order, entries in plan.steps if entries or not order.final]
        texts = {
            "count": str(len(orders)),
            "limit": str(MAX_LISTED),
            "orders": as_text("\n".join(map(_line, orders[-MAX_LISTED:]))),
            "transferred": plain(plan.transferred),
            "topped_up": plain(plan.topped_up),
            "currency": runtime.portfolio.setup.currency,
        }
        return await async_form(self, "replay", {}, user_input, submit, placeholders=texts)


def _line(order: Order) -> str:
    head = f"- {iso(order.closed_at or order.placed_at)[:16].replace('T', ' ')}, {order.sleeve}:"
    if not order.final:
        return f"{head} stop {plain(order.volume)} {order.pair} @ {plain(order.price)}"
    return f"{head} {order.side} {plain(order.fill.volume)} {order.pair} = {plain(order.fill.cost)}"
