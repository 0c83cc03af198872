"""Serves the cards, and finds the dashboard that shows them."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
import logging
from pathlib import Path

from homeassistant.components import frontend
from homeassistant.components.http import StaticPathConfig
from homeassistant.components.lovelace.const import LOVELACE_DATA
from homeassistant.components.lovelace.resources import ResourceStorageCollection
from homeassistant.config_entries import SIGNAL_CONFIG_ENTRY_CHANGED, ConfigEntry, ConfigEntryChange
from homeassistant.const import ATTR_CONFIG_ENTRY_ID
from homeassistant.core import HomeAssistant, callback
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers.dispatcher import async_dispatcher_connect
from homeassistant.setup import async_when_setup
from homeassistant.util.file import WriteError, write_utf8_file

from .const import DOMAIN

_LOGGER = logging.getLogger(__name__)

BUNDLE = Path(__file__).parent / "frontend" / "dist" / "magpie.js"
# Home Assistant serves its `www` folder as `/local`.
BUNDLE_URL = f"/local/{DOMAIN}/{BUNDLE.name}"
STRATEGY = f"custom:{DOMAIN}"
OVERVIEW = f"custom:{DOMAIN}-overview-card"


@callback
def async_set_up_dashboard(hass: HomeAssistant) -> None:
    """Have every page load the cards. Trading must not depend on there being a frontend."""
    async_when_setup(hass, frontend.DOMAIN, _async_serve)


async def async_dashboard_path(hass: HomeAssistant, entry_id: str) -> str | None:
    """Return the path of a portfolio's view in Magpie's dashboard, or else of its overview card."""
    lovelace, own_views = hass.data.get(LOVELACE_DATA), []
    first = hass.config_entries.async_entries(DOMAIN, include_disabled=False)[:1]
    is_first = [entry.entry_id for entry in first] == [entry_id]
    for url_path, dashboard in list(lovelace.dashboards.items()) if lovelace else ():
        # Someone else's dashboard may be empty or broken.
        with suppress(HomeAssistantError):
            config, root = await dashboard.async_load(force=False), url_path or "lovelace"
            if (config.get("strategy") or {}).get("type") == STRATEGY:
                # The strategy names each view after its entry.
                return f"/{root}/{entry_id.lower()}"
            for index, view in enumerate(config.get("views") or ()):
                shown = list(_overviews(view))
                if entry_id in shown or (is_first and None in shown):
                    own_views.append(f"/{root}/{view.get('path') or index}")
    return next(iter(own_views), None)


def _overviews(config: object) -> Iterator[str | None]:
    """Yield the entry id of each overview card in a part of a dashboard, or None if it has none."""
    if isinstance(config, dict):
        if config.get("type") == OVERVIEW:
            yield config.get(ATTR_CONFIG_ENTRY_ID) or None
        config = list(config.values())
    if isinstance(config, list):
        for part in config:
            yield from _overviews(part)


async def _async_serve(hass: HomeAssistant, component: str) -> None:
    # Browsers keep the file for a month, so its address changes with its content.
    version = sha256(await hass.async_add_executor_job(BUNDLE.read_bytes)).hexdigest()[:12]
    url, lock = f"{BUNDLE_URL}?v={version}", asyncio.Lock()
    await hass.http.async_register_static_paths([StaticPathConfig(BUNDLE_URL, str(BUNDLE))])
    frontend.add_extra_js_url(hass, url)

    async def update_resource() -> None:
        async with lock:
            await _async_update_resource(hass, url)

    async def on_entry_change(change: ConfigEntryChange, entry: ConfigEntry) -> None:
        if entry.domain == DOMAIN and change is not ConfigEntryChange.UPDATED:
            await update_resource()

    async_dispatcher_connect(hass, SIGNAL_CONFIG_ENTRY_CHANGED, on_entry_change)
    await update_resource()


async def _async_update_resource(hass: HomeAssistant, url: str) -> None:
    """Keep a copy of the cards listed as a dashboard resource, for as long as there is a portfolio.

    The frontend is up well before Magpie. A page that is opened meanwhile gets only this copy.
    """
    wanted = bool(hass.config_entries.async_entries(DOMAIN))
    copy = Path(hass.config.path("www", DOMAIN, BUNDLE.name))
    try:
        await hass.async_add_executor_job(_write_copy if wanted else _remove_copy, copy)
    except (OSError, WriteError) as error:
        _LOGGER.warning("Could not update %s: %s", copy, error)
        return
    resources = hass.data[LOVELACE_DATA].resources
    if not isinstance(resources, ResourceStorageCollection):
        return
    # This loads the collection.
    await resources.async_get_info()
    listed = [item for item in resources.async_items() if item["url"].startswith(BUNDLE_URL)]
    if wanted and not any(item["url"] == url for item in listed):
        await resources.async_create_item({"res_type": "module", "url": url})
    for item in listed:
        if not wanted or item["url"] != url:
            await resources.async_delete_item(item["id"])


def _write_copy(copy: Path) -> None:
    if not copy.exists() or copy.read_bytes() != BUNDLE.read_bytes():
        copy.parent.mkdir(parents=True, exist_ok=True)
        write_utf8_file(str(copy), BUNDLE.read_bytes(), mode="wb")


def _remove_copy(copy: Path) -> None:
    copy.unlink(missing_ok=True)
    # The folder may hold files of the user's.
    with suppress(OSError):
        copy.parent.rmdir()
