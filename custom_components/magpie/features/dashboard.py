"""Serves the cards, and finds the dashboard that shows them."""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from homeassistant.components import frontend
from homeassistant.components.http import StaticPathConfig
from homeassistant.components.lovelace.const import LOVELACE_DATA
from homeassistant.core import HomeAssistant, callback
from homeassistant.exceptions import HomeAssistantError
from homeassistant.setup import async_when_setup

from ..const import DOMAIN

BUNDLE = Path(__file__).parents[1] / "frontend" / "dist" / "magpie.js"
BUNDLE_URL = f"/{DOMAIN}_static/{BUNDLE.name}"
STRATEGY = f"custom:{DOMAIN}"


@callback
def async_set_up_dashboard(hass: HomeAssistant) -> None:
    """Have every page load the cards. Trading must not depend on there being a frontend."""
    async_when_setup(hass, frontend.DOMAIN, _async_serve)


async def async_dashboard_path(hass: HomeAssistant, entry_id: str) -> str | None:
    """Return the path of a portfolio's view, if the user has added Magpie's dashboard."""
    lovelace = hass.data.get(LOVELACE_DATA)
    for url_path, dashboard in list(lovelace.dashboards.items()) if lovelace else ():
        # Someone else's dashboard may be empty or broken.
        with suppress(HomeAssistantError):
            strategy = (await dashboard.async_load(force=False)).get("strategy") or {}
            if strategy.get("type") == STRATEGY:
                # The strategy names each view after its entry.
                return f"/{url_path or 'lovelace'}/{entry_id.lower()}"
    return None


async def _async_serve(hass: HomeAssistant, component: str) -> None:
    # Browsers keep the file for a month, so its address changes with its content.
    version = sha256(await hass.async_add_executor_job(BUNDLE.read_bytes)).hexdigest()[:12]
    await hass.http.async_register_static_paths([StaticPathConfig(BUNDLE_URL, str(BUNDLE))])
    frontend.add_extra_js_url(hass, f"{BUNDLE_URL}?v={version}")
