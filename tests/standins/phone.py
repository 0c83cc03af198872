"""A stand-in for the companion app. It needs `mobile_app:` in configuration.yaml."""

import asyncio
from contextlib import asynccontextmanager

from scripts.hass.client import eventually


class Phone:
    """Receives pushes over the websocket, and presses their buttons through its webhook."""

    def __init__(self, api, webhook_id, inbox):
        self._api = api
        self._webhook = f"/api/webhook/{webhook_id}"
        self._inbox = inbox

    async def receive(self, words):
        """Return the next push whose message has these words."""
        async with asyncio.timeout(60):
            while words not in (push := await anext(self._inbox))["message"]:
                pass
        return push

    async def press(self, button):
        event = {"event_type": "mobile_app_notification_action", "event_data": button}
        await self._api.rest("POST", self._webhook, json={"type": "fire_event", "data": event})


@asynccontextmanager
async def phone_of(api, name):
    """Register a phone for a signed-in user, as `notify.<name>`, and open its push channel."""
    registration = {
        **dict.fromkeys(("app_id", "app_name", "manufacturer", "model", "os_name"), "Test"),
        "app_version": "1",
        "os_version": "1",
        "app_data": {"push_websocket_channel": True},
        "device_id": name,
        "device_name": name,
        "supports_encryption": False,
    }
    registered = await api.rest("POST", "/api/mobile_app/registrations", json=registration)
    webhook_id = registered["webhook_id"]
    await eventually(lambda: api.state(f"notify.{name}"))
    channel = api.subscribe("mobile_app/push_notification_channel", webhook_id=webhook_id)
    async with channel as inbox:
        yield Phone(api, webhook_id, inbox)
