"""Where Magpie keeps its files: outside the integration's folder, which updates replace."""

from pathlib import Path

from homeassistant.core import HomeAssistant

from .const import DOMAIN


def folder(hass: HomeAssistant, *parts: str) -> Path:
    """Return a path under `<config>/magpie/`."""
    return Path(hass.config.path(DOMAIN, *parts))


def database_path(hass: HomeAssistant, entry_id: str) -> Path:
    """Return a portfolio's database file."""
    return folder(hass, f"{entry_id}.db")
