"""Makes the books agree with the exchange."""

from collections.abc import Sequence
from typing import Any

from homeassistant.components.repairs import RepairsFlowResult
import probatio

from ...engine.execution.reconciliation.comparison import Difference
from ...engine.execution.reconciliation.guard import both_sides
from ...problems import as_text
from ..steps import async_form
from .fix import Fix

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
            fields[probatio.Optional(CONF_MAKE_GOOD, default=False)] = bool
        step = await async_form(self, "confirm", fields, user_input, submit)
        if (texts := step.get("description_placeholders")) is not None:
            self._shown = findings.differences
            sides = as_text(both_sides(self._shown))
            step["description_placeholders"] = {**texts, "name": self.entry.title, "sides": sides}
        return step
