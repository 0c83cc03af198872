"""What notifications remember across a restart.

It is kept outside the portfolio's database, whose failure is the news that matters most.
"""

from dataclasses import asdict, dataclass, field
from typing import Any, NotRequired, TypedDict

from homeassistant.core import HomeAssistant
from homeassistant.helpers.storage import Store

from ..const import DOMAIN

SAVE_SECONDS = 1


class Told(TypedDict):
    """A problem that has been announced, and has not cleared. `to` has the keys of the targets."""

    kind: str
    subject: str
    title: str
    at_setup: bool
    to: NotRequired[list[str]]


class Queued(TypedDict):
    """A message that a target has not taken yet. An alarm has the key of its `problem`."""

    time: float
    headline: str
    brief: str
    fuller: list[str]
    problem: str


class Backlog(TypedDict):
    """Why a target fails, how many messages it has missed, and the last few in brief.

    The alarms among them are also kept whole, by their problem's key.
    """

    error: str
    count: int
    lines: list[str]
    alarms: NotRequired[dict[str, Queued]]


class Button(TypedDict):
    """A Halt button that is out on a phone."""

    user_id: str
    expires: float


@dataclass(slots=True)
class Memory:
    """Problems are by their key, queues and backlogs by their target's, buttons by their token."""

    told: dict[str, Told] = field(default_factory=dict)
    queues: dict[str, list[Queued]] = field(default_factory=dict)
    backlogs: dict[str, Backlog] = field(default_factory=dict)
    buttons: dict[str, Button] = field(default_factory=dict)
    digest_at: float | None = None


class MemoryStore(Store[dict[str, Any]]):
    """The file that holds one portfolio's memory."""

    def __init__(self, hass: HomeAssistant, entry_id: str) -> None:
        super().__init__(hass, 1, f"{DOMAIN}.notifications.{entry_id}", private=True)

    async def async_recall(self) -> Memory:
        """Load it."""
        return Memory(**await self.async_load() or {})

    def keep(self, memory: Memory) -> None:
        """Save it soon."""
        self.async_delay_save(lambda: asdict(memory), SAVE_SECONDS)
