"""The fields that describe a provider and its models, and the call that tests them."""

from collections.abc import Mapping
from typing import Any

from homeassistant.const import CONF_API_KEY, CONF_MODEL
from homeassistant.core import HomeAssistant
import probatio
from yarl import URL

from ..const import CONF_BASE_URL, CONF_DEEP_MODEL, CONF_MAX_PARALLEL, CONF_PROVIDER
from ..engine.core.model import Question
from ..engine.llm.answers import ask_for, object_schema
from ..engine.llm.client import ProviderModel
from ..engine.llm.providers import PROVIDERS
from ..providers import async_connect
from .fields import SECRET, FormError, number_box

_TEST = Question(
    'This is a connection test. Answer with the JSON object {"action": "hold"}.',
    "Give your answer.",
    object_schema(action={"type": "string", "enum": ["hold"]}),
)


def access_fields(provider: str) -> dict[Any, Any]:
    """Return the fields that say how to reach a provider."""
    if PROVIDERS[provider].base_url:
        return {probatio.Required(CONF_API_KEY): SECRET}
    return {
        probatio.Required(CONF_BASE_URL): str,
        probatio.Optional(CONF_API_KEY): SECRET,
        probatio.Optional(CONF_MAX_PARALLEL): number_box(1, 64, 1),
    }


def model_fields(provider: str) -> dict[Any, Any]:
    """Return the fields that name the fast and the deep model."""
    defaults = PROVIDERS[provider]
    return {
        probatio.Required(CONF_MODEL, default=defaults.fast or probatio.UNDEFINED): str,
        probatio.Optional(CONF_DEEP_MODEL, default=defaults.deep): str,
    }


def access_from(provider: str, answers: Mapping[str, Any]) -> dict[str, Any]:
    """Return a provider's subentry data, or raise FormError."""
    access = {CONF_PROVIDER: provider, CONF_API_KEY: answers.get(CONF_API_KEY, "").strip()}
    if not (access[CONF_API_KEY].isascii() and access[CONF_API_KEY].isprintable()):
        raise FormError("bad_key", field=CONF_API_KEY)
    if CONF_BASE_URL in answers:
        access[CONF_BASE_URL] = _checked_url(answers[CONF_BASE_URL].strip())
    if CONF_MAX_PARALLEL in answers:
        access[CONF_MAX_PARALLEL] = int(answers[CONF_MAX_PARALLEL])
    return access


async def async_test_model(hass: HomeAssistant, access: Mapping[str, Any], model: str) -> None:
    """Make one small real call, or raise FormError. A model list would prove nothing."""
    tested = ProviderModel(await async_connect(hass, access), model)
    _, answer = await ask_for(tested, _TEST, dict)
    if answer.cause:
        raise FormError(answer.cause, answer.message)


def _checked_url(text: str) -> str:
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host or url.user or url.query:
        raise FormError("bad_url", field=CONF_BASE_URL)
    return text
