"""Serves exports and reports to admins, and to whoever holds a link that has not expired."""

from datetime import timedelta
import hmac
from http import HTTPStatus
from pathlib import Path
from secrets import token_bytes
from urllib.parse import quote

from aiohttp import hdrs, web
from homeassistant.components import http
from homeassistant.components.http.auth import async_sign_path
from homeassistant.components.http.const import KEY_HASS_USER
from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers.http import KEY_HASS, HomeAssistantView
from homeassistant.setup import async_when_setup
from homeassistant.util import dt as dt_util, slugify

from .const import DOMAIN
from .engine.model.errors import RefusalError
from .engine.model.json import Json
from .storage import folder, path_inside

LINK_LIFE = timedelta(hours=1)
_ROOT = f"/api/{DOMAIN}/files"
# Databases, backups and strategy files are not among them.
_FOLDERS = ("exports", "backtests")
_SUFFIXES = (".csv", ".html", ".json", ".md")
_SECRET = token_bytes()


@callback
def async_set_up_downloads(hass: HomeAssistant) -> None:
    """Serve the files. Trading must not depend on there being a web server."""

    async def register(hass: HomeAssistant, component: str) -> None:
        hass.http.register_view(FileView)

    async_when_setup(hass, http.DOMAIN, register)


@callback
def async_link(hass: HomeAssistant, name: str) -> Json:
    """Return the `url` of a file under Magpie's folder, and when it `expires`. For admins only."""
    if http.DOMAIN not in hass.config.components:
        return {"url": None, "expires": None}
    # An automation has no session of its own to sign with.
    path = f"{_ROOT}/{quote(name)}"
    signed = async_sign_path(hass, f"{path}?key={_key(name)}", LINK_LIFE, use_content_user=True)
    expires = (dt_util.utcnow() + LINK_LIFE).replace(microsecond=0)
    # Signing unquotes the path.
    return {"url": f"{path}?{signed.rpartition('?')[2]}", "expires": expires.isoformat()}


def export_name(hass: HomeAssistant, path: Path) -> str:
    """Return the name by which a file from `export_path` is served. It blocks."""
    return f"exports/{path.relative_to(folder(hass, 'exports').resolve()).as_posix()}"


def run_file_name(hass: HomeAssistant, path: Path) -> str:
    """Return the name by which a file in a backtest's folder is served."""
    return path.relative_to(folder(hass)).as_posix()


def download_name(entry: ConfigEntry, ending: str) -> str:
    """Return a path under `exports` for a file that is only there to be fetched, and replaced."""
    return f"downloads/{entry.entry_id}/{slugify(entry.title)[:80]}-{ending}"


def served_file(hass: HomeAssistant, name: str) -> Path:
    """Return the file that is served by a name, or raise RefusalError. It blocks."""
    top, _, rest = name.partition("/")
    if top in _FOLDERS:
        path = path_inside(folder(hass, top), rest)
        if path.suffix in _SUFFIXES and path.is_file():
            return path
    raise RefusalError("no_such_file")


class FileView(HomeAssistantView):
    """Sends a file as a download."""

    url = _ROOT + "/{name:.+}"
    name = f"api:{DOMAIN}:files"

    async def get(self, request: web.Request, name: str) -> web.StreamResponse:
        """Send the file, if the caller may have it."""
        hass, user = request.app[KEY_HASS], request[KEY_HASS_USER]
        # Any user can have a path signed, also in the content user's name by way of a media
        # player. The key shows that Magpie made the link.
        given = request.query.get("key", "").encode()
        linked = user.system_generated and hmac.compare_digest(given, _key(name).encode())
        if not (user.is_admin or linked):
            return web.Response(status=HTTPStatus.FORBIDDEN)
        try:
            path = await hass.async_add_executor_job(served_file, hass, name)
        except RefusalError:
            return web.Response(status=HTTPStatus.NOT_FOUND)
        headers = {
            hdrs.CONTENT_DISPOSITION: f"attachment; filename*=UTF-8''{quote(path.name)}",
            hdrs.CACHE_CONTROL: "no-store",
            # A page that is shown all the same gets no script, and an origin of its own.
            "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
        }
        return web.FileResponse(path, headers=headers)


def _key(name: str) -> str:
    return hmac.digest(_SECRET, name.encode(errors="replace"), "sha256").hex()[:32]
