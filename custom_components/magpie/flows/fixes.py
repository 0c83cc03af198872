"""The base of the flows that repairs offer, and the fixes that need no exchange account."""

from abc import ABC, abstractmethod
from collections.abc import Coroutine, Mapping
from typing import Any

from homeassistant.components.repairs import RepairsFlow, RepairsFlowResult
from homeassistant.config_entries import ConfigEntryState
from homeassistant.data_entry_flow import AbortFlow
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import issue_registry as ir
import probatio

from ..const import CONF_DATABASE, CONF_PROVIDER, CONF_STRATEGY, CONF_TAG, DOMAIN
from ..engine.execution.reconciliation.reconciler import Reconciler
from ..engine.kernel import Portfolio
from ..engine.model.errors import JournalError
from ..engine.strategies.files import StrategyError
from ..helpers import user_errors
from ..runtime import MagpieConfigEntry, Runtime
from ..storage import (
    async_attach,
    async_find_detached,
    async_own_backups,
    async_start_new_books,
    async_start_over,
)
from ..traders import StrategyCache, async_find_strategy
from .fields import Answers, Form, FormError, async_form, detached_selector, labelled
from .models import ModelCatalog
from .saving import start_again
from .terms import LiveTerms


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
                return await runtime.async_run_to_end(job)
        except HomeAssistantError as error:
            raise FormError("failed", str(error)) from error

    def done(self) -> RepairsFlowResult:
        """End the flow."""
        return self.async_create_entry(data={})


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
            own = [each for each in await async_find_detached(hass) if each.tag == tag]
            best, selector = own[0].file if own else REBUILD, detached_selector(own, REBUILD)
        else:
            files = [*await async_own_backups(hass, entry), NEW_BOOKS]
            best, selector = files[0], labelled({file: file for file in files}, CONF_DATABASE)
        fields = {probatio.Required(CONF_DATABASE, default=best): selector}
        return await async_form(
            self, "confirm", fields, user_input, submit, placeholders=self.placeholders
        )


class RetiredModelFix(Fix):
    """Picks new models for the brain, or for the arm that is the subject."""

    async def async_step_confirm(
        self, user_input: dict[str, Any] | None = None
    ) -> RepairsFlowResult:
        """Offer the provider's list, and test both models, since either may be the retired one."""
        entry, entries = self.entry, self.hass.config_entries
        arm, catalog = entry.subentries.get(self.subject), ModelCatalog.of(self.hass, entry)
        trader = arm.data if arm else entry.options
        provider = trader.get(CONF_PROVIDER, "")
        if provider not in catalog.providers or (self.subject and not arm):
            return self.done()

        async def submit(answers: dict[str, Any]) -> RepairsFlowResult:
            models = await catalog.async_read(provider, answers)
            await catalog.async_test_models(models)
            if arm:
                entries.async_update_subentry(entry, arm, data={**trader, **models})
            else:
                entries.async_update_entry(entry, options={**trader, **models})
            start_again(self.hass, entry)
            return self.done()

        fields, texts = await catalog.async_fields(provider), self.placeholders
        return await async_form(
            self, "confirm", fields, user_input, submit, suggested=trader, placeholders=texts
        )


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


class LimitsDroppedFix(Fix):
    """Takes an edit that lifts a live brain's caps, with the guards and terms of going live."""

    _terms: LiveTerms
    _guards: Mapping[str, Any]

    async def async_step_confirm(self, user_input: Answers = None) -> RepairsFlowResult:
        """Offer the guarded set."""
        hass, entry = self.hass, self.entry
        try:
            strategy = await async_find_strategy(hass, entry.options[CONF_STRATEGY])
        except StrategyError:
            start_again(hass, entry)
            return self.async_abort(reason="file_changed")
        terms = self._terms = LiveTerms(hass, strategy, {**entry.data, **entry.options})

        async def read(answers: dict[str, Any]) -> None:
            self._guards = terms.guards(answers)

        texts = self.placeholders | await terms.async_offer()
        form = Form(terms.guard_fields(), read, placeholders=texts, last_step=False)
        return await form.async_step(self, "confirm", user_input, self.async_step_terms)

    async def async_step_terms(self, user_input: Answers = None) -> RepairsFlowResult:
        """Show what the edit may do, and start with it once that is confirmed."""
        form = Form({}, placeholders=await self._terms.with_options(self._guards).async_list())
        return await form.async_step(self, "terms", user_input, self._async_accept)

    async def _async_accept(self) -> RepairsFlowResult:
        hass, entry = self.hass, self.entry
        strategies = await StrategyCache.async_open(hass, entry)
        await strategies.async_accept(entry.options[CONF_STRATEGY], self._terms.strategy)
        hass.config_entries.async_update_entry(entry, options={**entry.options, **self._guards})
        start_again(hass, entry)
        return self.done()
