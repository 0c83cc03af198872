"""The subentry flow that adds a provider, or changes how one is reached."""

from collections.abc import Mapping
import re
from typing import Any

from homeassistant.config_entries import SOURCE_USER, ConfigSubentryFlow, SubentryFlowResult
from homeassistant.const import CONF_MODEL, CONF_NAME
import probatio

from ..const import CONF_MAX_PARALLEL, CONF_PROVIDER, NO_PROVIDER
from ..engine.adapters.llm.providers import PROVIDERS
from ..providers import provider_subentries
from .access import PARALLEL_FIELD, access_fields, access_from, without_key
from .fields import FormError, async_provider_label, dropdown
from .models import Catalogue
from .saving import start_again
from .steps import async_form

# More than one for each trader.
MAX_PROVIDERS = 40


class ProviderFlow(ConfigSubentryFlow):
    """Picks a provider, then connects to it."""

    _name: str
    _known: Mapping[str, Any]

    async def async_step_user(self, user_input: dict[str, Any] | None = None) -> SubentryFlowResult:
        """Pick the provider. A second one of a kind needs a name."""

        async def submit(answers: dict[str, Any]) -> SubentryFlowResult:
            kind = answers[CONF_PROVIDER]
            name = answers.get(CONF_NAME, "").strip().lower() or kind
            reserved = name != kind and name in (*PROVIDERS, NO_PROVIDER)
            if reserved or not re.fullmatch(r"[a-z0-9_-]{1,30}", name):
                raise FormError("bad_name", field=CONF_NAME)
            if name in provider_subentries(self._get_entry()):
                raise FormError("name_taken", name, CONF_NAME)
            if len(provider_subentries(self._get_entry())) >= MAX_PROVIDERS:
                raise FormError("provider_count", str(MAX_PROVIDERS))
            self._name, self._known = name, {CONF_PROVIDER: kind}
            return await self.async_step_connect()

        present = provider_subentries(self._get_entry())
        lacking = next((kind for kind in PROVIDERS if kind not in present), probatio.UNDEFINED)
        fields = {
            probatio.Required(CONF_PROVIDER, default=lacking): dropdown(PROVIDERS, "provider"),
            probatio.Optional(CONF_NAME): str,
        }
        return await async_form(self, "user", fields, user_input, submit, last_step=False)

    async def async_step_reconfigure(
        self, user_input: dict[str, Any] | None = None
    ) -> SubentryFlowResult:
        """Change the key, the address or the limit."""
        subentry = self._get_reconfigure_subentry()
        self._name, self._known = str(subentry.unique_id), subentry.data
        return await self.async_step_connect()

    async def async_step_connect(
        self, user_input: dict[str, Any] | None = None
    ) -> SubentryFlowResult:
        """Reach the provider, and test it with its usual model."""
        name, known = self._name, self._known
        catalogue = Catalogue(self.hass, {name: known})
        fields = access_fields(known) | PARALLEL_FIELD

        async def offer_models() -> None:
            marker, selector = next(iter((await catalogue.async_fields(name)).items()))
            fields[marker] = selector

        async def submit(answers: dict[str, Any]) -> SubentryFlowResult:
            kept = {key: value for key, value in known.items() if key != CONF_MAX_PARALLEL}
            try:
                access = catalogue.providers[name] = access_from(kept, answers)
                model = (await catalogue.async_read(name, answers))[CONF_MODEL]
                await catalogue.async_test(name, model)
            except FormError:
                await offer_models()
                raise
            return self._finish(access | {CONF_MODEL: model})

        if user_input is None:
            await offer_models()
        texts = {"provider": await async_provider_label(self.hass, name)}
        return await async_form(
            self,
            "connect",
            fields,
            user_input,
            submit,
            suggested=without_key(known),
            placeholders=texts,
        )

    def _finish(self, data: Mapping[str, Any]) -> SubentryFlowResult:
        if self.source == SOURCE_USER:
            return self.async_create_entry(title=self._name, data=data, unique_id=self._name)
        entry = self._get_entry()
        done = self.async_update_and_abort(entry, self._get_reconfigure_subentry(), data=data)
        start_again(self.hass, entry)
        return done
