"""The fields that say how to reach a provider, and the flow that adds or changes one."""

from collections.abc import Mapping
import re
from typing import Any

from homeassistant.config_entries import SOURCE_USER, ConfigSubentryFlow, SubentryFlowResult
from homeassistant.const import CONF_API_KEY, CONF_MODEL, CONF_NAME
from homeassistant.core import HomeAssistant
import probatio
from yarl import URL

from ..const import CONF_API, CONF_BASE_URL, CONF_MAX_PARALLEL, CONF_PROVIDER, NO_PROVIDER
from ..engine.adapters.llm.providers import PROVIDERS, Api
from ..engine.model.web import web_address
from ..helpers import async_texts
from ..providers import provider_subentries
from .fields import SECRET, FormError, async_form, dropdown, number_box
from .models import ModelCatalog
from .saving import start_again

MAX_KEY_LENGTH = 4_000
# More than one for each trader.
MAX_PROVIDERS = 40
PARALLEL_FIELD = {probatio.Optional(CONF_MAX_PARALLEL): number_box(1, 64, 1)}


def access_fields(known: Mapping[str, Any]) -> dict[Any, Any]:
    """Return the fields for a provider, of whose settings at least the kind is known."""
    provider = PROVIDERS[known[CONF_PROVIDER]]
    fields: dict[Any, Any] = {}
    if provider.base_url:
        marker = probatio.Optional if CONF_API_KEY in known else probatio.Required
        fields[marker(CONF_API_KEY)] = SECRET
    elif Api.AI_TASK not in provider.apis:
        fields = {probatio.Required(CONF_BASE_URL): str, probatio.Optional(CONF_API_KEY): SECRET}
        fields |= PARALLEL_FIELD
    if len(provider.apis) > 1:
        default = known.get(CONF_API, str(provider.apis[0]))
        fields[probatio.Required(CONF_API, default=default)] = dropdown(
            map(str, provider.apis), "api"
        )
    return fields


async def async_provider_texts(
    hass: HomeAssistant, name: str, known: Mapping[str, Any]
) -> dict[str, str]:
    """Return the placeholders that name a provider, and say where its keys are made."""
    page, texts = PROVIDERS[known[CONF_PROVIDER]].key_page, await async_texts(hass, "common")
    return {
        "provider": (await async_texts(hass, "selector.provider.options")).get(name, name),
        "key_page": page and texts["key_page"].format(host=URL(page).host, url=page),
    }


def without_key(known: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that a form may show again."""
    return {key: value for key, value in known.items() if key != CONF_API_KEY}


def access_from(known: Mapping[str, Any], answers: Mapping[str, Any]) -> dict[str, Any]:
    """Return a provider's subentry data, or raise FormError. An empty key keeps the known one."""
    access = dict(known)
    if CONF_BASE_URL in answers:
        access[CONF_BASE_URL] = _checked_url(answers[CONF_BASE_URL].strip())
        access.pop(CONF_MAX_PARALLEL, None)
        # A key must never be sent to an address that it was not entered for.
        if access[CONF_BASE_URL] != known.get(CONF_BASE_URL):
            access.pop(CONF_API_KEY, None)
    key = answers.get(CONF_API_KEY, "").strip() or access.get(CONF_API_KEY, "")
    missing = not key and PROVIDERS[known[CONF_PROVIDER]].base_url
    if missing or not (key.isascii() and key.isprintable()) or len(key) > MAX_KEY_LENGTH:
        raise FormError("not_a_key", field=CONF_API_KEY)
    access[CONF_API_KEY] = key
    if CONF_MAX_PARALLEL in answers:
        access[CONF_MAX_PARALLEL] = int(answers[CONF_MAX_PARALLEL])
    if CONF_API in answers:
        access[CONF_API] = answers[CONF_API]
    return access


def _checked_url(text: str) -> str:
    if (url := web_address(text)) is None or url.user or url.password or url.query:
        raise FormError("bad_url", field=CONF_BASE_URL)
    return text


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
        catalog = ModelCatalog(self.hass, {name: known})
        fields = access_fields(known) | PARALLEL_FIELD

        async def offer_models() -> None:
            marker, selector = next(iter((await catalog.async_fields(name)).items()))
            fields[marker] = selector

        async def submit(answers: dict[str, Any]) -> SubentryFlowResult:
            unlimited = {key: value for key, value in known.items() if key != CONF_MAX_PARALLEL}
            try:
                access = catalog.providers[name] = access_from(unlimited, answers)
                model = (await catalog.async_read(name, answers))[CONF_MODEL]
                await catalog.async_test(name, model)
            except FormError:
                await offer_models()
                raise
            return self._finish(access | {CONF_MODEL: model})

        if user_input is None:
            await offer_models()
        texts = await async_provider_texts(self.hass, name, known)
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
