"""The steps that choose a brain, and those that change it or its key later."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from homeassistant.config_entries import (
    SOURCE_USER,
    ConfigEntry,
    ConfigEntryState,
    ConfigFlow,
    ConfigFlowResult,
    ConfigSubentry,
    ConfigSubentryData,
)
from homeassistant.const import CONF_API_KEY, CONF_MODEL
import probatio

from ..const import (
    CONF_DECIDER,
    CONF_DEEP_MODEL,
    CONF_PROVIDER,
    CONF_STRATEGY,
    NO_PROVIDER,
    RULES,
    SUBENTRY_ARM,
    SUBENTRY_PROVIDER,
)
from ..engine.llm.providers import PROVIDERS
from ..engine.strategies.loader import DEFAULT_PRESET
from ..providers import provider_subentries
from .fields import SECRET, async_check_strategy, async_strategy_selector, dropdown
from .models import access_fields, access_from, async_test_model, model_fields
from .steps import async_form

_BRAIN_KEYS = (CONF_STRATEGY, CONF_DECIDER, CONF_PROVIDER, CONF_MODEL, CONF_DEEP_MODEL)


class BrainSteps(ConfigFlow):
    """Gathers a new entry's title, data, options and subentries, and ends with its brain."""

    def __init__(self) -> None:
        self.title = ""
        self.data: dict[str, Any] = {}
        self.options: dict[str, Any] = {}
        self.subentries: list[ConfigSubentryData] = [
            ConfigSubentryData(
                data={CONF_DECIDER: rule}, subentry_type=SUBENTRY_ARM, title=rule, unique_id=None
            )
            for rule in RULES
        ]

    async def async_brain_fields(self) -> dict[Any, Any]:
        """Return the fields that `async_choose_brain` reads."""
        strategies = await async_strategy_selector(self.hass)
        providers = dropdown([*PROVIDERS, NO_PROVIDER], "provider")
        return {
            probatio.Required(CONF_STRATEGY, default=DEFAULT_PRESET): strategies,
            probatio.Required(CONF_PROVIDER, default=next(iter(PROVIDERS))): providers,
        }

    async def async_choose_brain(self, answers: Mapping[str, Any]) -> ConfigFlowResult:
        """Go on to the model, to a rule in its place, or straight to the end."""
        strategy = await async_check_strategy(self.hass, answers[CONF_STRATEGY])
        self.options[CONF_STRATEGY] = answers[CONF_STRATEGY]
        if not strategy.needs_model:
            return await self.async_finish()
        if answers[CONF_PROVIDER] == NO_PROVIDER:
            return await self.async_step_rule()
        self.options[CONF_PROVIDER] = answers[CONF_PROVIDER]
        return await self.async_step_model()

    async def async_step_rule(self, user_input: dict[str, Any] | None = None) -> ConfigFlowResult:
        """Pick the rule that stands in for a model."""

        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            self.options |= answers
            return await self.async_finish()

        fields = {probatio.Required(CONF_DECIDER, default=RULES[0]): dropdown(RULES, "decider")}
        return await async_form(self, "rule", fields, user_input, submit)

    async def async_step_model(self, user_input: dict[str, Any] | None = None) -> ConfigFlowResult:
        """Reach the provider, name the models, and test the fast one."""
        provider = self.options[CONF_PROVIDER]

        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            access = access_from(provider, answers)
            models = {key: answers[key].strip() for key in (CONF_MODEL, CONF_DEEP_MODEL)}
            await async_test_model(self.hass, access, models[CONF_MODEL])
            self.options |= models
            self.subentries.append(
                ConfigSubentryData(
                    data=access, subentry_type=SUBENTRY_PROVIDER, title=provider, unique_id=provider
                )
            )
            return await self.async_finish()

        suggested: dict[str, Any] = {}
        if self.source != SOURCE_USER:
            entry = self._get_reconfigure_entry()
            if known := provider_subentries(entry).get(provider):
                suggested = {**entry.options, **known.data}
        fields = access_fields(provider) | model_fields(provider)
        return await async_form(self, "model", fields, user_input, submit, suggested=suggested)

    async def async_finish(self) -> ConfigFlowResult:
        """Create the entry, or give the one being reconfigured its new brain."""
        if self.source == SOURCE_USER:
            return self.async_create_entry(
                title=self.title, data=self.data, options=self.options, subentries=self.subentries
            )
        entry = self._get_reconfigure_entry()
        for subentry in self.subentries:
            if subentry["subentry_type"] == SUBENTRY_PROVIDER:
                self._save_provider(entry, subentry["title"], subentry["data"])
        kept = {key: value for key, value in entry.options.items() if key not in _BRAIN_KEYS}
        self._start_again(entry)
        return self.async_update_and_abort(entry, options=kept | self.options)

    async def async_step_reconfigure(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Change the brain. The books stay."""
        current = {CONF_PROVIDER: NO_PROVIDER, **self._get_reconfigure_entry().options}
        fields = await self.async_brain_fields()
        return await async_form(
            self, "reconfigure", fields, user_input, self.async_choose_brain, suggested=current
        )

    async def async_step_reauth_confirm(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Replace the key of the brain's provider."""
        entry = self._get_reauth_entry()
        name = entry.options[CONF_PROVIDER]
        known = provider_subentries(entry)[name].data

        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            access = access_from(known[CONF_PROVIDER], {**known, **answers})
            await async_test_model(self.hass, access, entry.options[CONF_MODEL])
            self._save_provider(entry, name, access)
            self._start_again(entry)
            return self.async_update_and_abort(entry)

        fields = {probatio.Required(CONF_API_KEY): SECRET}
        return await async_form(
            self, "reauth_confirm", fields, user_input, submit, placeholders={"provider": name}
        )

    def _save_provider(self, entry: ConfigEntry, name: str, access: Mapping[str, Any]) -> None:
        entries = self.hass.config_entries
        if known := provider_subentries(entry).get(name):
            entries.async_update_subentry(entry, known, data=access)
        else:
            subentry = ConfigSubentry(
                data=MappingProxyType(access),
                subentry_type=SUBENTRY_PROVIDER,
                title=name,
                unique_id=name,
            )
            entries.async_add_subentry(entry, subentry)

    def _start_again(self, entry: ConfigEntry) -> None:
        """Reload an entry that failed to start, and so has no listener that would."""
        if entry.state is not ConfigEntryState.LOADED:
            self.hass.loop.call_soon(self.hass.config_entries.async_schedule_reload, entry.entry_id)
