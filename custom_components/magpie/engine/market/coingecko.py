"""The largest coins by market cap, from CoinGecko."""

import asyncio
from collections.abc import Mapping
from datetime import datetime
from statistics import median
from typing import Any, NamedTuple

from ..core.endpoints import endpoint
from ..core.time import DAY
from .web import SourceError, Web

DEADLINE = 20
# It is asked for 250.
MIN_COINS = 200


class Coin(NamedTuple):
    """One coin. Only its id is unique: tickers clash."""

    id: str
    ticker: str
    name: str
    price: float


class CoinGecko:
    """Works without a key, at a few calls a minute. Any call may raise."""

    def __init__(self, web: Web, key: str = "") -> None:
        self._web = web
        self._headers = {"x-cg-demo-api-key": key} if key else None

    async def largest(self, currency: str, now: float) -> list[Coin]:
        """Return the largest coins, largest first, priced in a currency."""
        rows = await self._markets({"vs_currency": currency.lower(), "per_page": "250"})
        rows = [row for row in rows if row["market_cap"] and row["current_price"]]
        if len(rows) < MIN_COINS:
            raise SourceError(f"It lists only {len(rows)} coins.")
        updates = [row["last_updated"] for row in rows if row.get("last_updated")]
        if updates and now - median(datetime.fromisoformat(t).timestamp() for t in updates) > DAY:
            raise SourceError("Its figures are out of date.")
        return [
            Coin(str(row["id"]), row["symbol"].upper(), row["name"], float(row["current_price"]))
            for row in sorted(rows, key=lambda row: -row["market_cap"])
        ]

    async def members(self, category: str) -> list[str]:
        """Return the ids of a category's largest coins."""
        rows = await self._markets({"vs_currency": "usd", "per_page": "100", "category": category})
        return [str(row["id"]) for row in rows]

    async def _markets(self, params: Mapping[str, str]) -> Any:
        url = endpoint("coingecko", "https://api.coingecko.com/api/v3/coins/markets")
        async with asyncio.timeout(DEADLINE):
            return await self._web.json(url, params, self._headers)
