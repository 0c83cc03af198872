"""Writes amounts for people, and keeps other people's words from being taken as markup."""

from datetime import datetime
from decimal import Decimal
import re
import unicodedata

from homeassistant.util import dt as dt_util

# Channels differ in what they parse and in how it is escaped, and a notify target does not say
# which it is. None of them gives a meaning to these characters' full-width twins.
_FULL_WIDTH = 0xFEE0
_MARKUP = re.compile(r"[\\`*_~|\[\]{}<>@#]|&(?=\S)|(?<!\w)/(?=\w)|:(?=//)")
_DOT_IN_ADDRESS = re.compile(r"(?<=\w)\.(?=[^\W\d]{2})")
_INVISIBLE = {"Cc", "Cf", "Cs"}


def inert(text: str) -> str:
    """Return text that reads the same, but is no markup, template, link, mention or command."""
    text = _MARKUP.sub(lambda found: chr(ord(found[0]) + _FULL_WIDTH), text)
    return _DOT_IN_ADDRESS.sub("\N{ONE DOT LEADER}", text)


def bare(text: str) -> str:
    """Return it inert on one line, with spaces for the twins, which would make an SMS three."""
    twins = zip(text, inert(text), strict=True)
    return " ".join("".join(char if char == twin else " " for char, twin in twins).split())


def clipped(text: str, limit: int) -> str:
    """Cut text to a length, and show that it was cut."""
    return text if len(text) <= limit else f"{text[: limit - 3].rstrip()}..."


def one_line(text: str, limit: int) -> str:
    """Return a model's or a service's words on one line, so that they cannot pose as Magpie's."""
    line = clipped(" ".join(text.split()), limit)
    return "".join(char for char in line if unicodedata.category(char) not in _INVISIBLE)


def quoted(text: str, limit: int = 500) -> str:
    """Return such words ready for any channel."""
    return inert(one_line(text, limit))


def cash(amount: str | Decimal | None, currency: str, sign: str = "") -> str:
    """Write an amount to the cent, with a `sign` of "+" also when it is positive."""
    return "unknown" if amount is None else f"{Decimal(amount):{sign}z,.2f} {currency}"


def price(amount: str, currency: str) -> str:
    """Write a price, keeping the digits of a coin that costs next to nothing."""
    value = Decimal(amount)
    return f"{value:,.{max(2, 3 - value.adjusted())}f} {currency}"


def spoken(word: str) -> str:
    """Turn an identifier into words."""
    return word.replace("_", " ")


def counted(number: int, noun: str) -> str:
    """Write "1 trade" or "2 trades"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def local(moment: float) -> str:
    """Write a recent moment in Home Assistant's time zone."""
    return f"{datetime.fromtimestamp(moment, dt_util.get_default_time_zone()):%a %H:%M}"
