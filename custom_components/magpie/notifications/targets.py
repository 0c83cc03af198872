"""Notify entities and notify actions, behind one way to send."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
import logging
from traceback import format_tb
from typing import Any, NamedTuple, Self
from zlib import crc32

from homeassistant.config_entries import ConfigEntry
from homeassistant.const import ATTR_ENTITY_ID, STATE_UNAVAILABLE, Platform
from homeassistant.core import HomeAssistant
from homeassistant.helpers import entity_registry as er
from homeassistant.util import slugify

from ..engine.model.json import Json
from .message import CONF_SHORT_TARGETS, CONF_TARGETS

_LOGGER = logging.getLogger(__name__)

SEND_SECONDS = 30
MISSING = "It does not exist."
# Discord takes 2,000 characters with the title, and Pushover 1,024.
LENGTH = 1_900
PUSHOVER_LENGTH = 1_024

_SEND_MESSAGE = "send_message"
_MOBILE_APP = "mobile_app"
_TELEGRAM = "telegram_bot"


class DeliveryError(Exception):
    """A target did not take a message. The text is Magpie's own, and safe to show."""


class Phone(NamedTuple):
    """A companion app. Only its action, not its entity, takes buttons and links."""

    action: str
    user_id: str


@dataclass(frozen=True, slots=True)
class NotifyTarget:
    """`name` is an entity's or an action's. Some actions need a recipient, such as a channel."""

    name: str
    recipient: str = ""
    short: bool = False

    @classmethod
    def parse(cls, text: str, *, short: bool = False) -> Self:
        """Read `notify.name`, or `notify.name: recipient`."""
        name, _, recipient = text.partition(":")
        return cls(name.strip(), recipient.strip(), short)

    @property
    def key(self) -> str:
        """Tells targets apart without giving away a phone number."""
        return f"{self.name}_{crc32(self.recipient.encode()):x}" if self.recipient else self.name

    @property
    def length(self) -> int:
        """How long a message may be."""
        return PUSHOVER_LENGTH if "pushover" in self.name else LENGTH

    def exists(self, hass: HomeAssistant) -> bool:
        """Say whether Home Assistant has it."""
        return self.name in _actions(hass) or self._is_entity(hass)

    def phone(self, hass: HomeAssistant) -> Phone | None:
        """Return the companion app behind it, if there is one."""
        entity = er.async_get(hass).async_get(self.name)
        for app in hass.config_entries.async_entries(_MOBILE_APP):
            action = f"{Platform.NOTIFY}.{slugify(f'{_MOBILE_APP}_{app.data["device_name"]}')}"
            if action == self.name or (entity and entity.config_entry_id == app.entry_id):
                return Phone(action, app.data["user_id"])
        return None

    async def async_send(self, hass: HomeAssistant, fields: Json) -> None:
        """Hand over a message, or raise DeliveryError."""
        if not self.exists(hass):
            raise DeliveryError(MISSING)
        domain: str = Platform.NOTIFY
        if phone := self.phone(hass):
            action = phone.action.partition(".")[2]
        elif self._is_entity(hass):
            # Home Assistant skips an unavailable entity without an error.
            if hass.states.is_state(self.name, STATE_UNAVAILABLE):
                raise DeliveryError("It is unavailable.")
            action, fields = _SEND_MESSAGE, {**fields, ATTR_ENTITY_ID: self.name}
            # A bot that is set to MarkdownV2 would refuse ordinary punctuation.
            if (entity := er.async_get(hass).async_get(self.name)) and entity.platform == _TELEGRAM:
                domain, fields = _TELEGRAM, {**fields, "parse_mode": "plain_text"}
        else:
            action = self.name.partition(".")[2]
            fields = {**fields, "target": [self.recipient]} if self.recipient else fields
        try:
            async with asyncio.timeout(SEND_SECONDS):
                await hass.services.async_call(domain, action, fields, blocking=True)
        except TimeoutError as error:
            raise DeliveryError("It did not answer in time.") from error
        except Exception as error:  # noqa: BLE001 - whatever a target raises
            # Another integration's error can quote its token or webhook.
            _LOGGER.debug("%s failed at:\n%s", self.name, "".join(format_tb(error.__traceback__)))
            raise DeliveryError(f"It reported an error ({type(error).__name__}).") from None

    def _is_entity(self, hass: HomeAssistant) -> bool:
        return not self.recipient and self.name in hass.states.async_entity_ids(Platform.NOTIFY)


def targets_in(options: Mapping[str, Any]) -> list[NotifyTarget]:
    """Return the chosen targets. One that is on both lists gets the short form."""
    chosen = (
        NotifyTarget.parse(text, short=option == CONF_SHORT_TARGETS)
        for option in (CONF_TARGETS, CONF_SHORT_TARGETS)
        for text in options.get(option, ())
    )
    return list({target.key: target for target in chosen}.values())


def phones_of(hass: HomeAssistant, entry: ConfigEntry, user_id: str | None) -> list[NotifyTarget]:
    """Return the chosen targets that are a user's phones."""
    return [
        target
        for target in targets_in(entry.options)
        if (phone := target.phone(hass)) and phone.user_id == user_id
    ]


def available_targets(hass: HomeAssistant) -> list[str]:
    """Return what there is to choose from, with each phone once."""
    entities = hass.states.async_entity_ids(Platform.NOTIFY)
    twins = {phone.action for name in entities if (phone := NotifyTarget(name).phone(hass))}
    return sorted({*entities, *_actions(hass)} - twins)


def _actions(hass: HomeAssistant) -> set[str]:
    names = hass.services.async_services_for_domain(Platform.NOTIFY).keys() - {_SEND_MESSAGE}
    return {f"{Platform.NOTIFY}.{name}" for name in names}
