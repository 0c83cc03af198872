"""Social figures from LunarCrush."""

from ...model.market import Reading
from ...model.time import HOUR
from ...model.web import endpoint
from .feed import Ask, Feed, Values, number

FIELDS = {"galaxy_score": "Galaxy Score", "alt_rank": "AltRank", "sentiment": "% positive"}


async def _fetch(ask: Ask) -> Values:
    reply = await ask.web.json(
        endpoint("lunarcrush", "https://lunarcrush.com/api4/public/coins/list/v1"),
        {"sort": "market_cap_rank", "limit": "200"},
        {"Authorization": f"Bearer {ask.key}"},
    )
    coins = ask.coins
    # Of coins that share a ticker, the largest comes first and so wins.
    rows = {row["symbol"]: row for row in reversed(reply["data"]) if row["symbol"] in coins}
    values = {
        coin: {name: number(row[name]) for name in FIELDS if row.get(name) is not None}
        for coin, row in rows.items()
    }
    return {coin: figures for coin, figures in values.items() if figures}


def _describe(time: int, values: Values) -> Reading:
    by_coin = {
        coin: ", ".join(f"{FIELDS[name]} {value:.0f}" for name, value in figures.items())
        for coin, figures in values.items()
    }
    return Reading(time, "Social media, by LunarCrush:", values, by_coin)


FEED = Feed(_fetch, _describe, pace=HOUR, life=8 * HOUR, needs_key=True)
