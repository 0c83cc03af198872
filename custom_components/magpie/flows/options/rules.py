"""Options for stops and the common limits."""

from typing import Any

from homeassistant.config_entries import ConfigFlowResult
from homeassistant.helpers.selector import BooleanSelector
import probatio

from ...risk_options import COMMON_RULES, CONF_STOPS
from ..fields import async_form, number_box
from .section import Section

_FIELDS: dict[Any, Any] = {
    probatio.Required(CONF_STOPS, default=False): BooleanSelector(),
    **{
        probatio.Optional(name): number_box(rule.low, rule.high, rule.step, rule.unit)
        for name, rule in COMMON_RULES.items()
    },
}


class RulesOptions(Section):
    """Stops and limits. A field that is left empty takes its rule away."""

    async def async_step_rules(self, user_input: dict[str, Any] | None = None) -> ConfigFlowResult:
        """Show the page."""

        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            return self.save(answers, dropped=COMMON_RULES)

        current = self.config_entry.options
        return await async_form(self, "rules", _FIELDS, user_input, submit, suggested=current)
