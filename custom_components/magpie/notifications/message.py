"""A message in its long and short forms, and the options that say what goes where."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Final

from homeassistant.config_entries import ConfigEntry
from homeassistant.util import dt as dt_util

from ..engine.model.text import clipped, inert, sms_line
from ..helpers import money_of

CONF_TARGETS: Final = "notify_targets"
CONF_SHORT_TARGETS: Final = "notify_short_targets"
CONF_KINDS: Final = "notify_kinds"
CONF_DIGEST_TIME: Final = "digest_time"
NOTIFICATION_OPTIONS: Final = CONF_TARGETS, CONF_SHORT_TARGETS, CONF_KINDS, CONF_DIGEST_TIME
DEFAULT_DIGEST_TIME: Final = "18:05:00"

SMS_LENGTH: Final = 160
# Leaves room for the other words of an SMS.
_NAME_LENGTH = 24


class MessageKind(StrEnum):
    """What a user can switch on and off."""

    TRADES = "trades"
    STOPS = "stops"
    TOP_UPS = "top_ups"
    UNIVERSE = "universe"
    PROBLEMS = "problems"
    HALTS = "halts"
    REVIEW = "review"
    DIGEST = "digest"


def switched_on(entry: ConfigEntry) -> list[str]:
    """Return the kinds that are sent."""
    return list(entry.options.get(CONF_KINDS, map(str, MessageKind)))


@dataclass(frozen=True, slots=True)
class Message:
    """One thing to tell. `brief` is in Magpie's words alone; `fuller` forms come longest first."""

    headline: str
    brief: str
    fuller: Sequence[str] = ()

    @property
    def text(self) -> str:
        """Its fullest form."""
        return self.fuller[0] if self.fuller else self.brief

    def title(self, entry: ConfigEntry) -> str:
        """Return the title, which names the portfolio and its kind of money."""
        return inert(f"{_sender(entry)}: {self.headline}")

    def body(self, entry: ConfigEntry, limit: int) -> str:
        """Return the fullest form that fits. It names the money, as some targets drop titles."""
        label = money_of(entry).upper()
        forms = (f"{label}: {form}" for form in self.fuller)
        fitting = next((form for form in forms if len(form) <= limit), f"{label}: {self.brief}")
        return inert(clipped(fitting, limit))

    def short(self, entry: ConfigEntry) -> str:
        """Return it as one SMS."""
        return clipped(sms_line(f"{_sender(entry)}: {self.brief}"), SMS_LENGTH)


def spoken(word: str) -> str:
    """Turn an identifier into words."""
    return word.replace("_", " ")


def counted(number: int, noun: str) -> str:
    """Write "1 trade" or "2 trades"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def local(moment: float) -> str:
    """Write a recent moment in Home Assistant's time zone."""
    return f"{datetime.fromtimestamp(moment, dt_util.get_default_time_zone()):%a %H:%M}"


def _sender(entry: ConfigEntry) -> str:
    name, money = clipped(entry.title, _NAME_LENGTH), money_of(entry)
    return f"{name.removesuffix(f' {money}')} ({money})"
