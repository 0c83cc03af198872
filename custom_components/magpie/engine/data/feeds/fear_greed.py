"""The Crypto Fear & Greed Index, by alternative.me."""

from ...model.market import Reading
from ...model.time import DAY, HOUR
from ...model.web import endpoint
from .feed import Ask, Feed, Values

DAYS = 7


async def _fetch(ask: Ask) -> Values:
    url = endpoint("fear_greed", "https://api.alternative.me/fng") + "/"
    if not (days := (await ask.web.json(url, {"limit": str(DAYS)}))["data"][:DAYS]):
        return {}
    ask.check_age(int(days[0]["timestamp"]), 2 * DAY)
    values = [int(day["value"]) for day in days]
    if not all(0 <= value <= 100 for value in values):
        raise ValueError("out of range")
    return {"values": values}


def _describe(time: int, values: Values) -> Reading:
    listed = ", ".join(map(str, values["values"]))
    text = f"Fear & Greed (0 is extreme fear, 100 extreme greed), today first: {listed}."
    return Reading(time, text, values)


FEED = Feed(_fetch, _describe, pace=HOUR, life=2 * DAY)
