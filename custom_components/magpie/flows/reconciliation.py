"""The fixes that make the books agree with the exchange."""

from collections.abc import Sequence
from typing import Any

from homeassistant.components.repairs import RepairsFlowResult
from homeassistant.helpers.selector import (
    BooleanSelector,
    NumberSelector,
    NumberSelectorConfig,
    NumberSelectorMode,
)
import probatio

from ..engine.execution.reconciliation.comparison import Difference
from ..engine.execution.reconciliation.guard import both_sides
from ..engine.execution.reconciliation.replay import ReplayPlan
from ..engine.model.money import CENT, exact, plain, round_down
from ..engine.model.orders import Order
from ..engine.model.text import escape_markdown
from ..engine.model.time import iso
from .fields import FormError, async_form, dropdown
from .fixes import Fix

CONF_MAKE_GOOD = "make_good"


class BooksDifferFix(Fix):
    """Books exactly the differences that the user was shown."""

    _shown: Sequence[Difference] = ()

    async def async_step_confirm(
        self, user_input: dict[str, Any] | None = None
    ) -> RepairsFlowResult:
        """Show both sides."""
        runtime, reconciler = self.account
        findings = reconciler.findings

        async def submit(answers: dict[str, Any]) -> RepairsFlowResult:
            make_good = answers.get(CONF_MAKE_GOOD, False)
            await self.async_run(runtime, reconciler.accept(self._shown, make_good=make_good))
            # Ending the flow would delete the repair, also if something new has turned up.
            return await self.async_step_confirm() if findings.differences else self.done()

        fields = {}
        if any(each.made_good().missing < each.missing for each in findings.differences):
            fields[probatio.Optional(CONF_MAKE_GOOD, default=False)] = BooleanSelector()
        step = await async_form(self, "confirm", fields, user_input, submit)
        if (texts := step.get("description_placeholders")) is not None:
            self._shown = findings.differences
            sides = escape_markdown(both_sides(self._shown))
            step["description_placeholders"] = {**texts, "name": self.entry.title, "sides": sides}
        return step


CONF_SHORTFALL = "shortfall"
TRANSFER, TOP_UP = "transfer", "top_up"
MAX_LISTED = 30


class UnknownOrdersFix(Fix):
    """Asks how to cover a shortfall, shows what would be booked, and then books it."""

    _plan: ReplayPlan
    _transfer: bool

    async def async_step_confirm(
        self, user_input: dict[str, Any] | None = None
    ) -> RepairsFlowResult:
        """Explain what has happened."""
        runtime, reconciler = self.account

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
        """Show the plan, and have the owner confirm the cash and coins that it ends with."""
        (runtime, reconciler), plan = self.account, self._plan
        currency = runtime.portfolio.setup.currency
        shown = {
            asset: float(round_down(amount, CENT) if asset == currency else amount)
            for asset, amount in plan.holdings.items()
        }

        async def submit(answers: dict[str, Any]) -> RepairsFlowResult:
            changed = {asset: exact(n) for asset, n in answers.items() if n != shown[asset]}
            await self.async_run(runtime, reconciler.replay(plan, changed, transfer=self._transfer))
            # A second copy may have sent more meanwhile, and this repair is the only way out.
            return await self.async_step_confirm() if runtime.portfolio.halt.locked else self.done()

        orders = [order for order, _ in plan.steps if order.fill.volume or not order.final]
        withdrawn = [f"{plain(n)} {asset}" for asset, n in plan.withdrawn(currency).items()]
        texts = {
            "cash": f"{shown[currency]:.2f}",
            "count": str(len(orders)),
            "limit": str(MAX_LISTED),
            "orders": escape_markdown("\n".join(map(_line, orders[-MAX_LISTED:]))),
            "transferred": plain(plan.transferred),
            "topped_up": plain(plan.topped_up),
            "withdrawn": escape_markdown(", ".join(withdrawn) or f"0 {currency}"),
            "currency": currency,
        }
        box = NumberSelector(NumberSelectorConfig(min=0, step="any", mode=NumberSelectorMode.BOX))
        # No default for cash, so that clicking through cannot take back what was released.
        defaults = shown | {currency: probatio.UNDEFINED}
        fields = {probatio.Required(asset, default=defaults[asset]): box for asset in shown}
        return await async_form(self, "replay", fields, user_input, submit, placeholders=texts)


class ConfirmBooksFix(UnknownOrdersFix):
    """Has the owner confirm books that came back, when there are no orders to replay."""

    async def async_step_confirm(
        self, user_input: dict[str, Any] | None = None
    ) -> RepairsFlowResult:
        """Read the account, and go on to the amounts."""
        runtime, reconciler = self.account
        self._transfer = True
        try:
            self._plan = await self.async_run(runtime, reconciler.plan_replay(transfer=True))
        except FormError as error:
            # Unlike a form's error, this is shown as Markdown.
            detail = {"detail": escape_markdown(error.placeholders["detail"])}
            return self.async_abort(reason="failed", description_placeholders=detail)
        if self._plan.steps:
            return self.async_abort(reason="unknown_orders")
        return await self.async_step_replay()


def _line(order: Order) -> str:
    head = f"- {iso(order.closed_at or order.placed_at)[:16].replace('T', ' ')}, {order.sleeve}:"
    if not order.final:
        return f"{head} stop {plain(order.volume)} {order.pair} @ {plain(order.price)}"
    return f"{head} {order.side} {plain(order.fill.volume)} {order.pair} = {plain(order.fill.cost)}"
