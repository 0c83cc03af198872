"""Notify targets that keep what they are sent."""

import asyncio

import pytest

from ..support import add_portfolio, change_options


class Inbox(list):
    """A notify action. It raises `error` if there is one, and waits while `open` is clear."""

    def __init__(self, hass, name):
        self.error = None
        self.open = asyncio.Event()
        self.open.set()
        hass.services.async_register("notify", name, self._receive)

    async def _receive(self, call):
        await self.open.wait()
        if self.error:
            raise self.error
        self.append(call.data)

    def take(self):
        """Return the messages since the last look."""
        messages = [sent["message"] for sent in self]
        self.clear()
        return messages


@pytest.fixture
def chat(hass):
    return Inbox(hass, "chat")


@pytest.fixture
def sms(hass):
    return Inbox(hass, "sms")


@pytest.fixture
async def morning(hass, freezer):
    """A time between slots, long before the digest."""
    await hass.config.async_set_time_zone("Europe/Amsterdam")
    freezer.move_to("2027-03-24 07:00:00+01:00")


@pytest.fixture
async def entry(hass, morning, stand_ins, chat, sms):
    """A paper portfolio whose brain has chosen to wait, and which sends to both inboxes."""
    entry = await add_portfolio(hass, stand_ins, "kraken_paper")
    targets = {"notify_targets": ["notify.chat"], "notify_short_targets": ["notify.sms: +3161234"]}
    await change_options(hass, entry, "notifications", targets)
    return entry
