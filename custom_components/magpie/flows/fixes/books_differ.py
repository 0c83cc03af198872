"""Makes the books agree with the exchange."""

from collections.abc import Sequence
from typing import Any

from homeassistant.components.repairs import RepairsFlowResult

from ...common.problems import as_text
from ...engine.reconciliation.comparison import Difference
from ...engine.reconciliation.findings import both_sides
from ..steps import async_form
from .fix import Fix


class BooksDifferFix(Fix):
    """Books exactly the differences that the user was shown."""

    _shown: Sequence[Difference] = ()

    async def async_step_confirm(
        self, user_input: dict[str, Any] | None = None
    ) -> RepairsFlowResult:
        """Show both sides."""
        runtime = self.runtime
        if runtime is None or (reconciler := runtime.reconciler) is None:
            return self.async_abort(reason="not_loaded")
        findings = reconciler.findings

        async def submit(answers: dict[str, Any]) -> RepairsFlowResult:
            await self.async_run(runtime, reconciler.accept(self._shown))
            # Ending the flow would delete the repair, also if something new has turned up.
            return await self.async_step_confirm() if findings.differences else self.done()

        step = await async_form(self, "confirm", {}, user_input, submit)
        if (texts := step.get("description_placeholders")) is not None:
            self._shown = findings.differences
            sides = as_text(both_sides(self._shown))
            step["description_placeholders"] = {**texts, "name": self.entry.title, "sides": sides}
        return step
