"""What notifications remember across a restart.

It is stored outside the portfolio's database, whose failure is the news that matters most.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from secrets import token_hex
import time

from homeassistant.core import HomeAssistant
from homeassistant.helpers.storage import Store

from ..const import DOMAIN
from ..engine.model.json import Codec, Json
from ..engine.model.text import clipped
from ..engine.model.time import DAY, MINUTE
from .message import Message, counted, local

SAVE_SECONDS = 1
BUTTON_LIFE = DAY
MAX_BUTTONS = 500
BACKLOG_LINES = 5
# A message that is older says when it was written.
DELAYED = 5 * MINUTE


@dataclass(frozen=True, slots=True)
class AnnouncedProblem:
    """A problem that has been announced, and has not cleared.

    `to` has the keys of the targets that were told. Version 0.1.0 did not store them.
    """

    kind: str
    subject: str
    title: str
    at_setup: bool
    to: list[str] | None = None


@dataclass(frozen=True, slots=True)
class QueuedMessage:
    """A message that a target has not taken yet. An alarm has the key of its `problem`."""

    time: float
    headline: str
    brief: str
    fuller: list[str]
    problem: str

    @property
    def line(self) -> str:
        """Its line in a summary of missed messages."""
        return clipped(f"{local(self.time)} {self.brief}", 180)

    def message(self) -> Message:
        """Return the message to send now."""
        lead = f"Delayed from {local(self.time)}. " if time.time() - self.time >= DELAYED else ""
        return Message(self.headline, lead + self.brief, [lead + form for form in self.fuller])


@dataclass(slots=True)
class Backlog:
    """Why a target fails, how many messages it has missed, and the last few in brief.

    The alarms among them are also stored whole, by their problem's key.
    """

    error: str = ""
    count: int = 0
    lines: list[str] = field(default_factory=list)
    alarms: dict[str, QueuedMessage] = field(default_factory=dict)

    def add(self, missed: Sequence[QueuedMessage], error: str) -> None:
        """Note another failure, and the messages that it cost."""
        self.error = error
        self.count += len(missed)
        self.lines = [*self.lines, *(queued.line for queued in missed)][-BACKLOG_LINES:]
        self.alarms |= {queued.problem: queued for queued in missed if queued.problem}

    def delivered(self, alarm: QueuedMessage) -> None:
        """Leave an alarm that has been sent after all out of the summary."""
        self.count -= 1
        self.lines = [line for line in self.lines if line != alarm.line]

    def summary(self) -> Message:
        """Return the one message that stands for all that were missed."""
        lead = f"{counted(self.count, 'message')} could not be delivered here."
        listed = ["\n".join([f"{lead} The latest:", *self.lines])] if self.lines else []
        return Message("Missed messages", " ".join([lead, *self.lines[-1:]]), listed)


@dataclass(frozen=True, slots=True)
class HaltButton:
    """A Halt button on a phone. It works once, for a day, and for that phone's user."""

    user_id: str
    expires: float


@dataclass(slots=True)
class NotificationMemory:
    """Problems are by their key, queues and backlogs by their target's, buttons by their token."""

    told: dict[str, AnnouncedProblem] = field(default_factory=dict)
    queues: dict[str, list[QueuedMessage]] = field(default_factory=dict)
    backlogs: dict[str, Backlog] = field(default_factory=dict)
    buttons: dict[str, HaltButton] = field(default_factory=dict)
    digest_at: float | None = None

    def start_digest_period(self, now: float) -> None:
        """Make the next digest cover the time from now on."""
        self.digest_at = now

    def issue_button(self, user_id: str) -> str:
        """Return the token of a new button."""
        now, token = time.time(), token_hex(16)
        alive = [item for item in self.buttons.items() if item[1].expires > now]
        self.buttons = dict(alive[1 - MAX_BUTTONS :])
        self.buttons[token] = HaltButton(user_id, now + BUTTON_LIFE)
        return token

    def redeem_button(self, token: str, user_id: str) -> bool:
        """Use up a button, and say whether it was this user's and still valid."""
        button = self.buttons.get(token)
        if button is None or button.user_id != user_id:
            return False
        del self.buttons[token]
        return button.expires > time.time()


_CODEC = Codec(NotificationMemory)


class MemoryStore(Store[Json]):
    """The file that holds one portfolio's memory."""

    def __init__(self, hass: HomeAssistant, entry_id: str) -> None:
        super().__init__(hass, 1, f"{DOMAIN}.notifications.{entry_id}", private=True)

    async def async_load_memory(self) -> NotificationMemory:
        """Load the memory, or return an empty one."""
        return _CODEC.decode(await self.async_load() or {})

    def save_soon(self, memory: NotificationMemory) -> None:
        """Save the memory as it is in a second from now."""
        self.async_delay_save(lambda: _CODEC.encode(memory), SAVE_SECONDS)
