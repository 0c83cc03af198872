"""The stored ranking behind the dynamic universe, and when it is fetched again."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...core.errors import VenueError
from ...core.events import Problem
from ...core.market import Pair
from ...core.ports import Prices
from ...core.records import PORTFOLIO, State
from ...core.time import DAY, HOUR, within
from ...market.coingecko import CoinGecko
from ...market.ranking import Ranking, rank, renewed_categories
from ...market.web import SourceError, explain
from ..state.keeper import Keeper

REFRESH_EVERY = 7 * DAY
RETRY_AFTER = 3 * HOUR
# An upheaval that is still there after this long is real.
DOUBT = 2 * DAY
_KEY = "ranking"


@dataclass(frozen=True, slots=True)
class Dynamic:
    """The `top` altcoins may be bought. One that falls past `sell_floor` is sold."""

    source: CoinGecko
    top: int
    sell_floor: int


class TopCoins:
    """Keeps the last ranking that could be trusted."""

    def __init__(self, settings: Dynamic, keeper: Keeper, prices: Prices, currency: str) -> None:
        self.settings = settings
        self.error: str | None = None
        self._keeper = keeper
        self._prices = prices
        self._currency = currency
        self._tried_at = 0.0
        self._lock = asyncio.Lock()

    @property
    def time(self) -> int | None:
        """When the ranking was taken."""
        return self._stored.get("time")

    @property
    def pairs(self) -> list[Pair]:
        """The top pairs, largest first."""
        return list(self._ids)[: self.settings.top]

    def rank_of(self, pair: Pair) -> int | None:
        """Return a pair's place among the altcoins, if it has one."""
        return next((n for n, ranked in enumerate(self._ids, 1) if ranked == pair), None)

    def why_sell(self, pair: Pair) -> str | None:
        """Say why a pair is past the sell floor, if it is."""
        place, floor = self.rank_of(pair), self.settings.sell_floor
        if place is None:
            return f"{pair} is no longer among the ranked altcoins." if self._ids else None
        return f"{pair} ranks {place}, past the sell floor of {floor}." if place > floor else None

    def due(self) -> bool:
        """Say whether it is time to refresh."""
        now = self._keeper.clock.now()
        fresh = within(REFRESH_EVERY, self.time or 0, now) and not self.error
        return not fresh and not within(RETRY_AFTER, self._tried_at, now)

    async def refresh(self) -> None:
        """Fetch a ranking. One that fails leaves the last in place, and sets `error`."""
        async with self._lock:
            self._tried_at = now = int(self._keeper.clock.now())
            stored = dict(self._stored)
            try:
                self._adopt(await self._fetch(stored, now), stored, now)
            except Exception as error:  # noqa: BLE001 - whatever it sends, nothing changes
                self.error = str(error) if isinstance(error, VenueError) else explain(error)
                stored.setdefault("failing_since", now)
            else:
                self.error = None
                stored.pop("failing_since", None)
            if stored != self._stored:
                await self._keeper.write(State(PORTFOLIO, _KEY, stored))
            problem = Problem("ranking_failed", {"error": self.error or ""})
            lasting = now - stored.get("failing_since", now) >= DAY
            self._keeper.problems.report(_KEY, *([problem] if lasting else ()))

    @property
    def _stored(self) -> Mapping[str, Any]:
        stored: Mapping[str, Any] = self._keeper.state[PORTFOLIO].get(_KEY, {})
        return stored

    @property
    def _ids(self) -> Mapping[Pair, str]:
        return dict(self._stored.get("ids", ()))

    async def _fetch(self, stored: dict[str, Any], now: int) -> Ranking:
        source = self.settings.source
        coins = await source.largest(self._currency, now)
        stored["categories"] = await renewed_categories(source, stored.get("categories", {}), now)
        return await rank(coins, stored["categories"], self._prices, self._currency, self._ids)

    def _adopt(self, ranking: Ranking, stored: dict[str, Any], now: int) -> None:
        top = {pair: self._ids[pair] for pair in self.pairs}
        if (
            ranking.upsets(top, self.settings.sell_floor)
            and now - stored.setdefault("doubted_since", now) < DOUBT
        ):
            raise SourceError("It differs so much from the last that it must hold for two days.")
        stored.pop("doubted_since", None)
        stored.update(time=now, ids=list(map(list, ranking.ids.items())))
