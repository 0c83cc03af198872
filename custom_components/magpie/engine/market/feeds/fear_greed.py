"""The Crypto Fear & Greed Index, by alternative.me."""

from collections.abc import Sequence

from aiohttp import ClientSession

from ...core.endpoints import endpoint
from ...core.market import Pair, Reading
from ...core.time import DAY, HOUR


class FearGreed:
    """Today's value and those of the week before."""

    name = "fear_greed"
    pace = HOUR

    def __init__(self, session: ClientSession) -> None:
        self._session = session

    async def read(self, pairs: Sequence[Pair], now: int) -> Reading:
        """Fetch the index."""
        url = endpoint(self.name, "https://api.alternative.me/fng") + "/?limit=7"
        async with self._session.get(url, raise_for_status=True) as response:
            days = (await response.json())["data"][:7]
        values = [int(day["value"]) for day in days]
        if now - int(days[0]["timestamp"]) > 2 * DAY or not all(0 <= v <= 100 for v in values):
            raise ValueError("stale or out of range")
        listed = ", ".join(map(str, values))
        text = f"Fear & Greed (0 is extreme fear, 100 extreme greed), today first: {listed}."
        return Reading(now, text, {"values": values})
