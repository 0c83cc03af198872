"""Turns the engine's errors into translated ones."""

from collections.abc import Iterator
from contextlib import contextmanager

from homeassistant.exceptions import HomeAssistantError, ServiceValidationError

from ..const import DOMAIN
from ..engine.core.errors import JournalError, RefusalError, VenueError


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
