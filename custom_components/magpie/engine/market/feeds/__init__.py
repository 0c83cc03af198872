"""Context for prompts from outside the candles. A feed that fails is left out, nothing more."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
import logging

from aiohttp import ClientSession

from ...core.market import Pair, Reading
from ...core.ports import Prices
from ...core.tasks import side_by_side
from ...core.time import Clock
from .depth import Depth
from .fear_greed import FearGreed
from .feed import Feed

_LOGGER = logging.getLogger(__name__)

FEED_NAMES = (Depth.name, FearGreed.name)
DEADLINE = 5


class Feeds:
    """Reads feeds side by side, each no more often than its own pace."""

    def __init__(self, feeds: Iterable[Feed], clock: Clock) -> None:
        self._feeds = {feed.name: feed for feed in feeds}
        self._clock = clock
        self._latest: dict[str, Reading] = {}

    async def read(self, names: Collection[str], pairs: Sequence[Pair]) -> dict[str, Reading]:
        """Return a fresh reading from each of the named feeds that has one."""
        feeds = [self._feeds[name] for name in names if name in self._feeds]
        readings = await side_by_side([self._read(feed, pairs) for feed in feeds])
        return {feed.name: found for feed, found in zip(feeds, readings, strict=True) if found}

    async def _read(self, feed: Feed, pairs: Sequence[Pair]) -> Reading | None:
        now = int(self._clock.now())
        latest = self._latest.get(feed.name)
        if latest and 0 <= now - latest.time < feed.pace:
            return latest
        try:
            async with asyncio.timeout(DEADLINE):
                self._latest[feed.name] = await feed.read(pairs, now)
        except Exception as error:  # noqa: BLE001 - whatever a feed sends, the cycle goes on
            _LOGGER.debug("Feed %s gave nothing: %r", feed.name, error)
            return None
        return self._latest[feed.name]


def open_feeds(prices: Prices, session: ClientSession | None, clock: Clock) -> Feeds:
    """Return the feeds of a portfolio. Without a session, only those of its own venue."""
    online = [FearGreed(session)] if session else []
    return Feeds([Depth(prices), *online], clock)
