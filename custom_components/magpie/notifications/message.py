"""What is sent, and the options that say what goes where."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Final

from homeassistant.config_entries import ConfigEntry

from ..helpers import money_of
from .text import bare, clipped, inert

CONF_TARGETS: Final = "notify_targets"
CONF_SHORT_TARGETS: Final = "notify_short_targets"
CONF_KINDS: Final = "notify_kinds"
CONF_DIGEST_TIME: Final = "digest_time"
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
        return clipped(bare(f"{_sender(entry)}: {self.brief}"), SMS_LENGTH)


def _sender(entry: ConfigEntry) -> str:
    name, money = clipped(entry.title, _NAME_LENGTH), money_of(entry)
    return f"{name.removesuffix(f' {money}')} ({money})"
