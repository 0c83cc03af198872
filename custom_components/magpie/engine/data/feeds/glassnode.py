"""Whether coins move at a profit or a loss, from Glassnode."""

from ...model.market import Reading
from ...model.time import DAY, HOUR
from ...model.web import endpoint
from .feed import Ask, Feed, Values, number

# Each call costs credits, so only the coins that the metric is known for are asked about.
COINS = ("BTC", "ETH")
MAX_AGE = 4 * DAY


async def _fetch(ask: Ask) -> Values:
    values = {}
    for coin in filter(ask.coins.__contains__, COINS):
        points = await ask.web.json(
            endpoint("glassnode", "https://api.glassnode.com/v1/metrics/indicators/sopr"),
            {"a": coin, "i": "24h", "s": str(ask.now - MAX_AGE)},
            {"X-Api-Key": ask.key},
        )
        if points:
            ask.check_age(points[-1]["t"], MAX_AGE)
            values[coin] = number(points[-1]["v"])
    return values


def _describe(time: int, values: Values) -> Reading:
    by_coin = {coin: f"{value:.3f}" for coin, value in values.items()}
    return Reading(time, "Daily SOPR (above 1, coins moved at a profit):", values, by_coin)


FEED = Feed(_fetch, _describe, pace=12 * HOUR, life=2 * DAY, needs_key=True)
