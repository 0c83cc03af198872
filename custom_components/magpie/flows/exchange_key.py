"""What the forms that take an exchange's key share."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

import probatio

from ..const import CONF_EXCHANGE_KEY, CONF_EXCHANGE_SECRET
from .fields import SECRET

_NAMES = CONF_EXCHANGE_KEY, CONF_EXCHANGE_SECRET
KEY_FIELDS = {probatio.Required(name): SECRET for name in _NAMES}


def key_in(answers: Mapping[str, Any]) -> dict[str, str]:
    """Return the key and its secret, as an entry stores them."""
    return {name: answers[name].strip() for name in _NAMES}


def digest_of(given: Mapping[str, str]) -> str:
    """Return what tells keys apart in a unique id, without giving them away."""
    return sha256(given[CONF_EXCHANGE_KEY].encode()).hexdigest()[:16]
