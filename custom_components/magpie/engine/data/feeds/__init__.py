"""Context for prompts from outside the candles. A feed that fails is left out, nothing more."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from ...model.events import EventBus
from ...model.market import Pair, Reading
from ...model.ports import Prices
from ...model.time import Clock
from ..web import Web
from .feed import EntityReader
from .live import LiveFeeds

if TYPE_CHECKING:
    from aiohttp import ClientSession


class Feeds(Protocol):
    """Where a snapshot's readings come from: the sources themselves, or a recording."""

    async def read(
        self, names: Collection[str], pairs: Sequence[Pair], ahead: float = 0
    ) -> Mapping[str, Reading]:
        """Return the named feeds' readings, and never raise.

        With `ahead` they are wanted in that many seconds, and may take as long.
        """

    def why_unused(self, name: str) -> str | None:
        """Say why a feed is never asked, if it is not."""


def open_feeds(
    prices: Prices,
    session: ClientSession | None,
    clock: Clock,
    keys: Mapping[str, str] | None = None,
    events: EventBus | None = None,
    entities: EntityReader | None = None,
) -> LiveFeeds:
    """Return the feeds of a portfolio. Without a session, only those of its venue and its host."""
    return LiveFeeds(prices, Web(session), events or EventBus(), clock, keys or {}, entities)
