"""Gives a portfolio whose database has gone its books back."""

from typing import Any

from homeassistant.components.repairs import RepairsFlowResult
import probatio

from ...const import CONF_DATABASE, CONF_TAG
from ...engine.model.errors import JournalError
from ...storage import (
    async_attach,
    async_find_detached,
    async_own_backups,
    async_start_new_books,
    async_start_over,
)
from ..fields import FormError
from ..live.fields import kept_selector, labelled
from ..steps import async_form
from .fix import Fix

REBUILD = "rebuild"
NEW_BOOKS = "none"


class DatabaseMissingFix(Fix):
    """From a backup, or from nothing. With real money the exchange's records fill in the rest."""

    async def async_step_confirm(
        self, user_input: dict[str, Any] | None = None
    ) -> RepairsFlowResult:
        """Offer the backups."""
        hass, entry = self.hass, self.entry
        if self.runtime and await self.runtime.database.is_detached():
            # It is then rescued, and closed.
            await hass.config_entries.async_reload(entry.entry_id)
        if self.runtime:
            return self.async_abort(reason="already_running")

        async def submit(answers: dict[str, Any]) -> RepairsFlowResult:
            try:
                if answers[CONF_DATABASE] == REBUILD:
                    await async_start_over(hass, entry)
                elif answers[CONF_DATABASE] == NEW_BOOKS:
                    await async_start_new_books(hass, entry)
                else:
                    await async_attach(hass, entry, answers[CONF_DATABASE])
            except (JournalError, OSError) as error:
                raise FormError("failed", str(error)) from error
            hass.config_entries.async_schedule_reload(entry.entry_id)
            return self.done()

        if tag := entry.data.get(CONF_TAG):
            own = [kept for kept in await async_find_detached(hass) if kept.tag == tag]
            best, selector = own[0].file if own else REBUILD, kept_selector(own, REBUILD)
        else:
            files = [*await async_own_backups(hass, entry), NEW_BOOKS]
            best, selector = files[0], labelled({file: file for file in files}, CONF_DATABASE)
        fields = {probatio.Required(CONF_DATABASE, default=best): selector}
        return await async_form(
            self, "confirm", fields, user_input, submit, placeholders=self.placeholders
        )
