"""Small helpers that the whole shell shares: errors, permissions, venues and texts."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import Context, HomeAssistant, callback
from homeassistant.exceptions import HomeAssistantError, ServiceValidationError, Unauthorized
from homeassistant.helpers.translation import async_get_cached_translations, async_get_translations

from .const import CONF_VENUE, DOMAIN
from .engine.adapters.catalog import VENUES
from .engine.adapters.exchange import VenueKind
from .engine.model.errors import JournalError, RefusalError, VenueError
from .engine.model.text import one_line

MAX_CALLER = 80


def translated[Error: HomeAssistantError](
    kind: type[Error], key: str, **placeholders: str
) -> Error:
    """Return an error whose text is under `exceptions` in the translations."""
    return kind(
        translation_domain=DOMAIN, translation_key=key, translation_placeholders=placeholders
    )


@contextmanager
def user_errors() -> Iterator[None]:
    """Raise what the engine raises as what a user's request should."""
    try:
        yield
    except RefusalError as error:
        raise translated(ServiceValidationError, error.key, **error.placeholders) from error
    except JournalError as error:
        raise translated(HomeAssistantError, "database", error=str(error)) from error
    except VenueError as error:
        raise translated(HomeAssistantError, "venue", error=str(error)) from error


async def async_require_admin(hass: HomeAssistant, context: Context | None) -> None:
    """Refuse a user who is not an admin. Automations carry no user, and pass."""
    if context and context.user_id:
        user = await hass.auth.async_get_user(context.user_id)
        if user is None or not user.is_admin:
            raise Unauthorized(context=context)


async def async_caller(hass: HomeAssistant, context: Context | None) -> str:
    """Name who is behind a call, for the diary: a user, or else an automation or a script."""
    if context is None:
        return "an automation"
    if context.user_id and (user := await hass.auth.async_get_user(context.user_id)):
        return one_line(user.name or "a user", MAX_CALLER)
    for state in hass.states.async_all(("automation", "script")):
        if state.context.id == context.id:
            return f"the {state.domain} {one_line(state.name, MAX_CALLER)}"
    return "an automation"


def venue_of(entry: ConfigEntry) -> VenueKind:
    """Return the kind of venue that a portfolio runs on."""
    return VENUES[entry.data[CONF_VENUE]]


def money_of(entry: ConfigEntry) -> str:
    """Return the word for a portfolio's money: simulated, paper or live."""
    return str(venue_of(entry).money)


async def async_texts(hass: HomeAssistant, path: str) -> dict[str, str]:
    """Return the texts under a dotted path of the translations, in Home Assistant's language."""
    found = await async_get_translations(hass, hass.config.language, _category(path), [DOMAIN])
    return _under(path, found)


@callback
def cached_texts(hass: HomeAssistant, path: str) -> dict[str, str]:
    """Return the same without waiting. Home Assistant loads them before it sets Magpie up."""
    found = async_get_cached_translations(hass, hass.config.language, _category(path), DOMAIN)
    return _under(path, found)


def _category(path: str) -> str:
    return path.partition(".")[0]


def _under(path: str, texts: Mapping[str, str]) -> dict[str, str]:
    prefix = f"component.{DOMAIN}.{path}."
    return {key.removeprefix(prefix): text for key, text in texts.items() if key.startswith(prefix)}
