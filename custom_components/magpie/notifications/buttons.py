"""Halt buttons. Each works once, for a day, and for the user whose phone it was sent to."""

from secrets import token_hex
import time

from ..engine.model.time import DAY
from .memory import Button, Memory

BUTTON_LIFE = DAY
MAX_BUTTONS = 500
PREFIX = "MAGPIE_HALT_"


def issue_button(memory: Memory, entry_id: str, user_id: str) -> dict[str, object]:
    """Return a new button, as the companion app takes it."""
    now, token = time.time(), token_hex(16)
    alive = [item for item in memory.buttons.items() if item[1]["expires"] > now]
    memory.buttons = dict(alive[1 - MAX_BUTTONS :])
    memory.buttons[token] = Button(user_id=user_id, expires=now + BUTTON_LIFE)
    return {
        "action": f"{PREFIX}{entry_id}_{token}",
        "title": "Halt",
        "destructive": True,
        "authenticationRequired": True,
    }


def redeem_button(memory: Memory, token: str, user_id: str) -> bool:
    """Use up a button, if it is this user's and still good."""
    button = memory.buttons.get(token)
    if button is None or button["user_id"] != user_id:
        return False
    del memory.buttons[token]
    return button["expires"] > time.time()
