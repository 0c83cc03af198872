"""How a decider is described to the strategy loader."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..core.decisions import Decider
from ..core.errors import RefusalError
from ..core.model import Models


@dataclass(frozen=True, slots=True)
class DeciderKind:
    """`options` is the schema of the keys beside `type`; `build` gets their validated values."""

    build: Callable[[Mapping[str, Any], Models | None], Decider]
    options: Mapping[Any, Any] = field(default_factory=dict)
    needs_model: bool = False


def required(models: Models | None) -> Models:
    """Return the models, for a decider that cannot do without."""
    if models is None:
        raise RefusalError("model_needed")
    return models
