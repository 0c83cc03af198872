"""The fields that say how to reach a provider."""

from collections.abc import Mapping
from typing import Any

from homeassistant.const import CONF_API_KEY
import probatio

from ..const import CONF_API, CONF_BASE_URL, CONF_MAX_PARALLEL, CONF_PROVIDER
from ..engine.adapters.llm.providers import PROVIDERS, Api
from ..engine.model.web import web_address
from .fields import SECRET, FormError, dropdown, number_box

MAX_KEY_LENGTH = 4_000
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
