"""Fetches feeds side by side, each at its own pace, and knows how each is doing."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
import logging

from ...model.events import EventBus, FeedRead
from ...model.jobs import side_by_side
from ...model.market import Pair, Reading
from ...model.ports import Prices
from ...model.time import MINUTE, Clock, within
from ..web import SourceError, Web, explain
from .catalog import feed_named
from .feed import Ask, EntityReader

_LOGGER = logging.getLogger(__name__)

DEADLINE = 5.0
# A feed that has failed is left alone for this long, so it neither is hammered nor waited for.
REST = 5 * MINUTE


@dataclass(frozen=True, slots=True)
class _Latest:
    """The last try at a feed. Without a reading, it failed."""

    time: float = 0
    pairs: Collection[Pair] = ()
    reading: Reading | None = None


class LiveFeeds:
    """One cache for all of a portfolio's traders. `keys` are by feed name."""

    def __init__(
        self,
        prices: Prices,
        web: Web,
        events: EventBus,
        clock: Clock,
        keys: Mapping[str, str],
        entities: EntityReader | None,
    ) -> None:
        self._events = events
        self._prices = prices
        self._web = web
        self._clock = clock
        self._keys = keys
        self._entities = entities
        self._latest: defaultdict[str, _Latest] = defaultdict(_Latest)
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def why_unused(self, name: str) -> str | None:
        """Say why a feed is never asked, if it is not."""
        feed = feed_named(name)
        if feed.outside and not self._web.session:
            return "offline"
        return "no_key" if feed.needs_key and not self._keys.get(name) else None

    async def read(
        self, names: Collection[str], pairs: Sequence[Pair], ahead: float = 0
    ) -> Mapping[str, Reading]:
        """Return a fresh reading from each of the named feeds that has one in time."""
        names = [name for name in names if not self.why_unused(name)]
        at_hand = [name for name in names if not feed_named(name).pace]
        names = [name for name in names if name not in at_hand]
        if due := [name for name in names if not self._current(name, pairs, ahead)]:
            await side_by_side([self._refresh(name, pairs, ahead) for name in due])
        readings = {
            name: reading
            for name in names
            if self._current(name, (), 0) and (reading := self._latest[name].reading)
        }
        for name in at_hand:
            self._events.emit(FeedRead(name, result := await self._fetch(name, pairs, DEADLINE)))
            if isinstance(result, Reading):
                readings[name] = result
        return readings

    def _current(self, name: str, pairs: Sequence[Pair], ahead: float) -> bool:
        latest, now = self._latest[name], self._clock.now()
        if latest.reading is None:
            return within(REST, latest.time, now)
        fresh = within(feed_named(name).pace - ahead, latest.time, now)
        return fresh and all(p in latest.pairs for p in pairs)

    async def _refresh(self, name: str, pairs: Sequence[Pair], ahead: float) -> None:
        lock, seconds = self._locks[name], max(DEADLINE, ahead)
        deadline = asyncio.get_running_loop().time() + seconds
        try:
            # A cycle gives up on another's slow fetch, which goes on without it.
            await asyncio.wait_for(lock.acquire(), seconds)
        except TimeoutError:
            return
        try:
            if not self._current(name, pairs, ahead):
                left = deadline - asyncio.get_running_loop().time()
                result = await self._fetch(name, pairs, left)
                reading = result if isinstance(result, Reading) else None
                self._latest[name] = _Latest(self._clock.now(), pairs, reading)
                self._events.emit(FeedRead(name, result))
        finally:
            lock.release()

    async def _fetch(self, name: str, pairs: Sequence[Pair], seconds: float) -> Reading | str:
        feed, key = feed_named(name), self._keys.get(name, "")
        ask = Ask(
            pairs, int(self._clock.now()), seconds, self._web, self._prices, key, self._entities
        )
        try:
            async with asyncio.timeout(seconds):
                if not (values := await feed.fetch(ask)):
                    raise SourceError("It has nothing recent for these coins.")
            return feed.describe(int(self._clock.now()), values)
        except Exception as error:  # noqa: BLE001 - whatever a feed sends, the cycle goes on
            _LOGGER.debug("Feed %s gave nothing (%s)", name, type(error).__name__)
            return explain(error)
