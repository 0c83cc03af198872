"""The folder of feeds' dated files that all portfolios share."""

import asyncio

from homeassistant.core import HomeAssistant
from homeassistant.helpers.aiohttp_client import async_get_clientsession
from homeassistant.helpers.singleton import singleton

from ..const import DOMAIN
from ..engine.data.web import Web
from ..engine.lab.feed_history import FeedFolder
from ..engine.model.json import Json
from ..storage import folder


def feed_folder(hass: HomeAssistant) -> FeedFolder:
    """Return `<config>/magpie/feeds/`."""
    return FeedFolder(folder(hass, "feeds"))


@singleton(f"{DOMAIN}_feed_download")
def _one_at_a_time(hass: HomeAssistant) -> asyncio.Lock:
    return asyncio.Lock()


async def async_download_feed(hass: HomeAssistant) -> Json:
    """Fetch the past of Fear & Greed into its file. Raises RefusalError."""
    async with _one_at_a_time(hass):
        return await feed_folder(hass).download(Web(async_get_clientsession(hass)))
