"""Where Magpie keeps its files: outside the integration's folder, which updates replace."""

from pathlib import Path

from homeassistant.core import HomeAssistant
from homeassistant.util import dt as dt_util

from ..const import DOMAIN
from ..engine.core.errors import RefusalError

MAX_PATH = 200


def folder(hass: HomeAssistant, *parts: str) -> Path:
    """Return a path under `<config>/magpie/`."""
    return Path(hass.config.path(DOMAIN, *parts))


def database_path(hass: HomeAssistant, entry_id: str) -> Path:
    """Return a portfolio's database file."""
    return folder(hass, f"{entry_id}.db")


def path_inside(root: Path, given: str) -> Path:
    """Return the file that a user's path names under `root`, or refuse one that leads out.

    It follows links, so call it in the executor.
    """
    if len(given) <= MAX_PATH and given.isprintable():
        path = (root / given).resolve()
        if root.resolve() in path.parents:
            return path
    raise RefusalError("path_outside", folder=str(root), limit=str(MAX_PATH))


def export_path(hass: HomeAssistant, given: str, suffix: str) -> Path:
    """Return the file under `exports` that a user's path names. Call it in the executor."""
    if (path := path_inside(folder(hass, "exports"), given)).suffix != suffix:
        raise RefusalError("wrong_suffix", suffix=suffix)
    return path


def stamp() -> str:
    """Return the present moment for a file's name, in a form that sorts."""
    return f"{dt_util.utcnow():%Y%m%d-%H%M%S}"
