"""Gives a live portfolio whose database has gone its books back."""

from typing import Any

from homeassistant.components.repairs import RepairsFlowResult
import probatio

from ...assembly.kept import async_attach, async_find_kept, async_start_over
from ...const import CONF_DATABASE, CONF_TAG
from ...engine.core.errors import JournalError
from ..fields import FormError
from ..live.fields import kept_selector
from ..steps import async_form
from .fix import Fix

REBUILD = "rebuild"


class DatabaseMissingFix(Fix):
    """From a backup, or from nothing. The exchange's records then fill in the rest."""

    async def async_step_confirm(
        self, user_input: dict[str, Any] | None = None
    ) -> RepairsFlowResult:
        """Offer the backups."""
        hass, entry = self.hass, self.entry
        if self.runtime:
            return self.async_abort(reason="already_running")

        async def submit(answers: dict[str, Any]) -> RepairsFlowResult:
            try:
                if answers[CONF_DATABASE] == REBUILD:
                    await async_start_over(hass, entry)
                else:
                    await async_attach(hass, entry, answers[CONF_DATABASE])
            except (JournalError, OSError) as error:
                raise FormError("failed", str(error)) from error
            hass.config_entries.async_schedule_reload(entry.entry_id)
            return self.done()

        own = [kept for kept in await async_find_kept(hass) if kept.tag == entry.data[CONF_TAG]]
        best = own[0].file if own else REBUILD
        fields = {probatio.Required(CONF_DATABASE, default=best): kept_selector(own, REBUILD)}
        return await async_form(
            self, "confirm", fields, user_input, submit, placeholders=self.placeholders
        )
