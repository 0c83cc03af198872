"""The port to context feeds."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import isfinite
from typing import Any, NamedTuple

from ...model.market import Pair, Reading, coin_of
from ...model.ports import Prices
from ..web import SourceError, Web

# Compact JSON. It is what gets stored, so it must be enough to word the reading again.
type Values = Mapping[str, Any]


class EntityState(NamedTuple):
    """All that the engine learns of one of the host's entities."""

    state: str
    unit: str
    changed: float


# Reads an entity by its id, or raises SourceError.
type EntityReader = Callable[[str], EntityState]


@dataclass(frozen=True, slots=True)
class Ask:
    """What a feed is asked for, and what it may use. It has `seconds` to answer."""

    pairs: Sequence[Pair]
    now: int
    seconds: float
    web: Web
    prices: Prices
    key: str = field(default="", repr=False)
    entities: EntityReader | None = None

    @property
    def coins(self) -> list[str]:
        """The coins of the pairs."""
        return list(map(coin_of, self.pairs))

    def check_age(self, time: float, limit: int) -> None:
        """Refuse figures that the source itself dates more than `limit` seconds back."""
        if self.now - time > limit:
            raise SourceError("Its figures are out of date.")


@dataclass(frozen=True, slots=True)
class Feed:
    """One source of context.

    `fetch` raises, or returns nothing, unless it has something fresh and whole. It is called at
    most once in `pace` seconds, or with 0 at every reading. In a replay, stored values count for
    `life` seconds. One that carries on when some of its `sources` fail has a label for each, by
    its key among the values.
    """

    fetch: Callable[[Ask], Awaitable[Values]]
    describe: Callable[[int, Values], Reading]
    pace: int
    life: int
    outside: bool = True
    needs_key: bool = False
    headlines: bool = False
    sources: Mapping[str, str] = field(default_factory=dict, compare=False)


def number(value: Any) -> float:
    """Read a figure to four significant digits, which is all that a prompt needs."""
    if not isfinite(found := float(value)):
        raise ValueError("not a number")
    return float(f"{found:.4g}")


def timestamp(text: str) -> float:
    """Read an ISO date. One without a zone is in UTC, wherever Magpie runs."""
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def brief(value: float) -> str:
    """Write a large amount in few tokens, such as 1.25M."""
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size * 0.9995:
            return f"{value / size:.3g}{unit}"
    return f"{value:.3g}"
