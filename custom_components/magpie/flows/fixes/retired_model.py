"""The fix that walks a trader off a model which is no longer served."""

from typing import Any

from homeassistant.components.repairs import RepairsFlowResult

from ...const import CONF_PROVIDER
from ..models import Catalogue
from ..saving import start_again
from ..steps import async_form
from .fix import Fix


class RetiredModelFix(Fix):
    """Picks new models for the brain, or for the arm that is the subject."""

    async def async_step_confirm(
        self, user_input: dict[str, Any] | None = None
    ) -> RepairsFlowResult:
        """Offer the provider's list, and test both models, since either may be the retired one."""
        entry, entries = self.entry, self.hass.config_entries
        arm, catalogue = entry.subentries.get(self.subject), Catalogue.of(self.hass, entry)
        trader = arm.data if arm else entry.options
        provider = trader.get(CONF_PROVIDER, "")
        if provider not in catalogue.providers or (self.subject and not arm):
            return self.done()

        async def submit(answers: dict[str, Any]) -> RepairsFlowResult:
            models = await catalogue.async_read(provider, answers)
            await catalogue.async_test_models(models)
            if arm:
                entries.async_update_subentry(entry, arm, data={**trader, **models})
            else:
                entries.async_update_entry(entry, options={**trader, **models})
            start_again(self.hass, entry)
            return self.done()

        fields, texts = await catalogue.async_fields(provider), self.placeholders
        return await async_form(
            self, "confirm", fields, user_input, submit, suggested=trader, placeholders=texts
        )
