"""Stocks, their volatility and the dollar, from FRED."""

import asyncio
import csv
from datetime import UTC, datetime

from ...model.market import Reading
from ...model.time import DAY, HOUR, iso
from ...model.web import endpoint
from .feed import Ask, Feed, Values, number

SERIES = {"SP500": "S&P 500", "VIXCLS": "VIX", "DTWEXBGS": "broad dollar index"}
# The dollar index is published once a week.
MAX_AGE = 12 * DAY
WEEK_OF_TRADING = 5


async def _fetch(ask: Ask) -> Values:
    jobs = (asyncio.wait_for(_series(ask, name), ask.seconds * 0.9) for name in SERIES)
    results = dict(zip(SERIES, await asyncio.gather(*jobs, return_exceptions=True), strict=True))
    errors = [result for result in results.values() if isinstance(result, BaseException)]
    if len(errors) == len(SERIES):
        raise errors[0]
    return {name: found for name, found in results.items() if found and isinstance(found, list)}


async def _series(ask: Ask, name: str) -> list[str | float]:
    """Return the latest day, its value, and the percentage change over five trading days."""
    from aiohttp.http import SERVER_SOFTWARE  # noqa: PLC0415 - loaded with the session

    reply = await ask.web.read(
        endpoint("macro", "https://fred.stlouisfed.org/graph/fredgraph.csv"),
        {"id": name, "cosd": iso(ask.now - 30 * DAY)[:10]},
        # FRED is reported to leave unknown user agents waiting, and to answer HTTP libraries.
        agent=SERVER_SOFTWARE,
    )
    header, *lines = reply.decode().splitlines()
    if not header.endswith(name):
        raise ValueError("not this series")
    # A holiday has no value.
    days = [(day, value) for day, value in csv.reader(lines[-30:]) if value not in ("", ".")]
    if len(days) <= WEEK_OF_TRADING:
        return []
    day, value = datetime.fromisoformat(days[-1][0]).replace(tzinfo=UTC), float(days[-1][1])
    ask.check_age(day.timestamp(), MAX_AGE)
    change = value / float(days[-1 - WEEK_OF_TRADING][1]) - 1
    return [f"{day:%Y-%m-%d}", number(value), number(100 * change)]


def _describe(time: int, values: Values) -> Reading:
    parts = []
    for name, (day, value, change) in values.items():
        age = (time - datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()) // DAY
        parts.append(f"{SERIES[name]} {value:g} ({change:+.1f}%, {age:.0f}d old)")
    return Reading(time, f"Macro, with the change in a week: {'; '.join(parts)}.", values)


FEED = Feed(_fetch, _describe, pace=6 * HOUR, life=4 * DAY)
