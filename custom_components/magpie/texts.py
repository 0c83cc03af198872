"""Translated texts, for where Home Assistant does not look them up by itself."""

from homeassistant.core import HomeAssistant
from homeassistant.helpers.translation import async_get_translations

from .const import DOMAIN


async def async_texts(hass: HomeAssistant, path: str) -> dict[str, str]:
    """Return the texts under a dotted path of the translations, in Home Assistant's language."""
    category, prefix = path.partition(".")[0], f"component.{DOMAIN}.{path}."
    found = await async_get_translations(hass, hass.config.language, category, [DOMAIN])
    return {key.removeprefix(prefix): text for key, text in found.items() if key.startswith(prefix)}
