"""The base of each fix."""

from abc import ABC, abstractmethod
from collections.abc import Coroutine
from typing import Any

from homeassistant.components.repairs import RepairsFlow, RepairsFlowResult
from homeassistant.config_entries import ConfigEntryState
from homeassistant.data_entry_flow import AbortFlow
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import issue_registry as ir

from ...const import DOMAIN
from ...engine.execution.reconciliation.reconciler import Reconciler
from ...helpers import user_errors
from ...runtime import MagpieConfigEntry, Runtime
from ..fields import FormError


class Fix(RepairsFlow, ABC):
    """Fixes one problem of one portfolio, starting at `async_step_confirm`.

    Home Assistant deletes the issue when the flow ends in `done`, and keeps it after an abort.
    """

    def __init__(self, entry_id: str, subject: str) -> None:
        self.subject = subject
        self._entry_id = entry_id

    @property
    def entry(self) -> MagpieConfigEntry:
        """The portfolio's entry. Removing an entry removes its repairs."""
        return self.hass.config_entries.async_get_known_entry(self._entry_id)

    @property
    def runtime(self) -> Runtime | None:
        """The running portfolio, if it is running."""
        entry = self.entry
        return entry.runtime_data if entry.state is ConfigEntryState.LOADED else None

    @property
    def placeholders(self) -> dict[str, str]:
        """The problem's own placeholders, for the text of a step."""
        issue = ir.async_get(self.hass).async_get_issue(DOMAIN, self.issue_id)
        return dict(issue.translation_placeholders or {}) if issue else {}

    @property
    def account(self) -> tuple[Runtime, Reconciler]:
        """The running live portfolio and its reconciler. Without them the flow is aborted."""
        if (runtime := self.runtime) is None or runtime.portfolio.reconciler is None:
            raise AbortFlow("not_loaded")
        return runtime, runtime.portfolio.reconciler

    async def async_step_init(self, user_input: dict[str, Any] | None = None) -> RepairsFlowResult:
        """Go to the first step. Its `user_input` is the issue's data, not an answer."""
        return await self.async_step_confirm()

    @abstractmethod
    async def async_step_confirm(
        self, user_input: dict[str, Any] | None = None
    ) -> RepairsFlowResult:
        """Describe the problem and offer the fix."""

    async def async_run[T](self, runtime: Runtime, job: Coroutine[Any, Any, T]) -> T:
        """Run a job to its end even if the dialog is closed. A refusal is the error `failed`."""
        try:
            with user_errors():
                return await runtime.async_see_through(job)
        except HomeAssistantError as error:
            raise FormError("failed", str(error)) from error

    def done(self) -> RepairsFlowResult:
        """End the flow."""
        return self.async_create_entry(data={})
