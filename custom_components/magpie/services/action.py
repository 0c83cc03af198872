"""How an action is declared."""

from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from typing import Any

from homeassistant.core import ServiceCall, SupportsResponse

from ..engine.model.json import Json
from ..runtime import Runtime


@dataclass(frozen=True, slots=True)
class Action:
    """`fields` is its schema, less `config_entry_id`. All but `read_only` ones need an admin.

    One that `reloads` the portfolio runs outside its tasks, which the reload would cancel.
    """

    name: str
    handler: Callable[[Runtime, ServiceCall], Coroutine[Any, Any, Json]]
    fields: Mapping[Any, Any] = field(default_factory=dict)
    read_only: bool = False
    reloads: bool = False

    @property
    def response(self) -> SupportsResponse:
        """Every action can return a response, and one that only reads must."""
        return SupportsResponse.ONLY if self.read_only else SupportsResponse.OPTIONAL
