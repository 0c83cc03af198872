"""How a websocket command is declared."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..engine.model.json import Json
from ..runtime import Runtime

type Handler = Callable[[Runtime, Json], Awaitable[Json]]


@dataclass(frozen=True, slots=True)
class Command:
    """`fields` is its schema, less `config_entry_id`. It needs an admin unless `for_anyone`.

    One that shows an admin more has a second handler, `for_admins`.
    """

    name: str
    handler: Handler
    fields: Mapping[Any, Any] = field(default_factory=dict)
    for_anyone: bool = False
    for_admins: Handler | None = None
