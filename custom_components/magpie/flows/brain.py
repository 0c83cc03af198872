"""The steps that choose a brain, and those that change it or a provider's key later."""

from collections.abc import Mapping
from typing import Any

from homeassistant.config_entries import (
    SOURCE_USER,
    ConfigFlow,
    ConfigFlowResult,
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
from ..engine.adapters.llm.providers import PROVIDERS
from ..engine.model.outcomes import Cause
from ..engine.model.strategy import Strategy
from ..engine.strategies.catalog import needs_model
from ..engine.strategies.files import DEFAULT_PRESET
from .fields import (
    SECRET,
    FormError,
    async_check_fit,
    async_check_strategy,
    async_form,
    async_provider_label,
    async_strategy_selector,
    dropdown,
)
from .models import ModelCatalog
from .provider import access_fields, access_from, without_key
from .saving import save_provider, start_again

_BRAIN_KEYS = (CONF_STRATEGY, CONF_DECIDER, CONF_PROVIDER, CONF_MODEL, CONF_DEEP_MODEL)
# The provider accepted the key before any of these could happen.
_KEY_WORKED = (Cause.MODEL_RETIRED, Cause.REFUSED, Cause.TRUNCATED, Cause.MALFORMED)


class BrainSteps(ConfigFlow):
    """Gathers a new entry's title, data, options and subentries, and ends with its brain."""

    _strategy: Strategy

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
        self._cost: dict[str, str] = {}

    @property
    def settings(self) -> dict[str, Any]:
        """The data and options that the entry would have if the flow ended now, merged."""
        if self.source == SOURCE_USER:
            return self.data | self.options
        return {**self._get_reconfigure_entry().data, **self._changed_options()}

    async def async_brain_fields(self) -> dict[Any, Any]:
        """Return the fields that `async_choose_brain` reads."""
        strategies = await async_strategy_selector(self.hass)
        names = dict.fromkeys([*PROVIDERS, *self._catalog().providers, NO_PROVIDER])
        return {
            probatio.Required(CONF_STRATEGY, default=DEFAULT_PRESET): strategies,
            probatio.Required(CONF_PROVIDER, default=next(iter(names))): dropdown(
                names, "provider"
            ),
        }

    async def async_choose_brain(self, answers: Mapping[str, Any]) -> ConfigFlowResult:
        """Go on to the model, to a rule in its place, or straight to the end."""
        self._strategy = await async_check_strategy(self.hass, answers[CONF_STRATEGY])
        await async_check_fit(self.hass, self._strategy, self.settings)
        self.options[CONF_STRATEGY] = answers[CONF_STRATEGY]
        if self._strategy.only_watches:
            # A rule that follows the brain's strategy would only stand aside.
            self.subentries = [s for s in self.subentries if s["subentry_type"] != SUBENTRY_ARM]
        if not needs_model(self._strategy):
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
        """Reach the provider, name the models, and test them."""
        name, catalog = self.options[CONF_PROVIDER], self._catalog()
        known = catalog.providers.setdefault(name, {CONF_PROVIDER: name})
        deep = PROVIDERS[known[CONF_PROVIDER]].deep
        models = {CONF_MODEL: catalog.usual_model(name), CONF_DEEP_MODEL: deep}
        if catalog.options.get(CONF_PROVIDER) == name:
            models = {key: catalog.options.get(key, "") for key in models}
        fields = access_fields(known)

        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            try:
                access = catalog.providers[name] = access_from(known, answers)
                brain = await catalog.async_read(name, answers)
                self._cost = catalog.cost_texts(catalog.expected(self._strategy, brain))
                await catalog.async_test_models(brain)
            except FormError:
                # With the key or the address, the provider's own list can now be offered.
                fields.update(await catalog.async_fields(name))
                raise
            self.options |= brain
            self._keep_provider(name, {CONF_MODEL: brain[CONF_MODEL], **access})
            return await self.async_finish()

        if user_input is None:
            fields |= await catalog.async_fields(name)
        entered = {} if user_input is None else {CONF_DEEP_MODEL: "", **user_input}
        cost = catalog.preview(self._strategy, self.options | models | entered)
        texts = cost | {"provider": await async_provider_label(self.hass, name)}
        suggested = without_key(known) | models
        return await async_form(
            self, "model", fields, user_input, submit, suggested=suggested, placeholders=texts
        )

    async def async_finish(self) -> ConfigFlowResult:
        """Create the entry, or give the one being reconfigured its new brain."""
        if self.source == SOURCE_USER:
            return self.async_create_entry(
                title=self.title,
                data=self.data,
                options=self.options,
                subentries=self.subentries,
                description="with_model" if self._cost else None,
                description_placeholders=self._cost,
            )
        entry = self._get_reconfigure_entry()
        for subentry in self.subentries:
            if subentry["subentry_type"] == SUBENTRY_PROVIDER:
                save_provider(self.hass, entry, subentry["title"], subentry["data"])
        self.hass.config_entries.async_update_entry(entry, options=self._changed_options())
        start_again(self.hass, entry)
        reason = "model_changed" if self._cost else "reconfigure_successful"
        return self.async_abort(reason=reason, description_placeholders=self._cost)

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
        """Replace the key of the provider that refused it, which is the brain's unless named."""
        entry = self._get_reauth_entry()
        refused, catalog = {**entry.options, **self.init_data}, ModelCatalog.of(self.hass, entry)
        name = refused.get(CONF_PROVIDER, "")
        if (known := catalog.providers.get(name)) is None:
            return self.async_abort(reason="provider_removed")

        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            access = catalog.providers[name] = access_from(known, answers)
            await catalog.async_test(name, refused[CONF_MODEL], _KEY_WORKED)
            save_provider(self.hass, entry, name, access)
            # Also with the same key, which works again, so that the failed slots are asked again.
            start_again(self.hass, entry)
            return self.async_abort(reason="reauth_successful")

        fields = {probatio.Required(CONF_API_KEY): SECRET}
        texts = {"provider": await async_provider_label(self.hass, name)}
        return await async_form(
            self, "reauth_confirm", fields, user_input, submit, placeholders=texts
        )

    def _changed_options(self) -> dict[str, Any]:
        before = self._get_reconfigure_entry().options
        return {key: before[key] for key in before if key not in _BRAIN_KEYS} | self.options

    def _catalog(self) -> ModelCatalog:
        if self.source != SOURCE_USER:
            return ModelCatalog.of(self.hass, self._get_reconfigure_entry())
        copied = (s for s in self.subentries if s["subentry_type"] == SUBENTRY_PROVIDER)
        return ModelCatalog(self.hass, {str(s["unique_id"]): s["data"] for s in copied})

    def _keep_provider(self, name: str, data: Mapping[str, Any]) -> None:
        self.subentries = [s for s in self.subentries if s["unique_id"] != name]
        self.subentries.append(
            ConfigSubentryData(
                data=data, subentry_type=SUBENTRY_PROVIDER, title=name, unique_id=name
            )
        )
