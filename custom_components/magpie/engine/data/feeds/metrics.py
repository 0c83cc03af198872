"""Feeds of figures about coins: the market's mood, and what happens on chain."""

from ...model.market import Reading
from ...model.time import DAY, HOUR, iso
from ...model.web import endpoint
from ..web import Web
from .feed import Ask, Feed, Values, brief, number, timestamp

FEAR_GREED_DAYS = 7
LUNARCRUSH_FIELDS = {
    "galaxy_score": "Galaxy Score",
    "alt_rank": "AltRank",
    "sentiment": "% positive",
}
ONCHAIN_MAX_AGE = 4 * DAY
ONCHAIN_METRICS = {
    "AdrActCnt": "active addresses",
    "TxCnt": "transactions",
    "CapMVRVCur": "MVRV",
    "FlowInExUSD": "USD into exchanges",
    "FlowOutExUSD": "USD out",
}
# Each call costs credits, so only the coins that the metric is known for are asked about.
GLASSNODE_COINS = ("BTC", "ETH")
GLASSNODE_MAX_AGE = 4 * DAY


async def fear_greed_days(web: Web, limit: int) -> list[tuple[int, int]]:
    """Return the time and value of the last days, newest first. A limit of 0 gives them all."""
    url = endpoint("fear_greed", "https://api.alternative.me/fng") + "/"
    rows = (await web.json(url, {"limit": str(limit)}))["data"][: limit or None]
    days = [(int(row["timestamp"]), int(row["value"])) for row in rows]
    if not all(0 <= value <= 100 for _, value in days):
        raise ValueError("out of range")
    return days


async def _fetch_fear_greed(ask: Ask) -> Values:
    if not (days := await fear_greed_days(ask.web, FEAR_GREED_DAYS)):
        return {}
    ask.check_age(days[0][0], 2 * DAY)
    return {"values": [value for _, value in days]}


def _describe_fear_greed(time: int, values: Values) -> Reading:
    listed = ", ".join(map(str, values["values"]))
    text = f"Fear & Greed (0 is extreme fear, 100 extreme greed), today first: {listed}."
    return Reading(time, text, values)


# The Crypto Fear & Greed Index, by alternative.me.
FEAR_GREED = Feed(_fetch_fear_greed, _describe_fear_greed, pace=HOUR, life=2 * DAY)


async def _fetch_lunarcrush(ask: Ask) -> Values:
    reply = await ask.web.json(
        endpoint("lunarcrush", "https://lunarcrush.com/api4/public/coins/list/v1"),
        {"sort": "market_cap_rank", "limit": "200"},
        {"Authorization": f"Bearer {ask.key}"},
    )
    coins = ask.coins
    # Of coins that share a ticker, the largest comes first and so wins.
    rows = {row["symbol"]: row for row in reversed(reply["data"]) if row["symbol"] in coins}
    values = {
        coin: {name: number(row[name]) for name in LUNARCRUSH_FIELDS if row.get(name) is not None}
        for coin, row in rows.items()
    }
    return {coin: figures for coin, figures in values.items() if figures}


def _describe_lunarcrush(time: int, values: Values) -> Reading:
    by_coin = {
        coin: ", ".join(f"{LUNARCRUSH_FIELDS[name]} {value:.0f}" for name, value in figures.items())
        for coin, figures in values.items()
    }
    return Reading(time, "Social media, by LunarCrush:", values, by_coin)


# Social figures from LunarCrush.
LUNARCRUSH = Feed(_fetch_lunarcrush, _describe_lunarcrush, pace=HOUR, life=8 * HOUR, needs_key=True)


async def _fetch_onchain(ask: Ask) -> Values:
    reply = await ask.web.json(
        endpoint("onchain", "https://community-api.coinmetrics.io/v4/timeseries/asset-metrics"),
        {
            "assets": ",".join(ask.coins).lower(),
            "metrics": ",".join(ONCHAIN_METRICS),
            "frequency": "1d",
            "start_time": iso(ask.now - ONCHAIN_MAX_AGE)[:10],
            "page_size": "1000",
            "ignore_forbidden_errors": "true",
            "ignore_unsupported_errors": "true",
        },
    )
    coins = ask.coins
    values: dict[str, dict[str, float]] = {}
    # Oldest first, so that each metric ends on its latest day.
    for row in sorted(reply["data"], key=lambda row: row["time"]):
        coin, time = row["asset"].upper(), timestamp(row["time"])
        for metric in ONCHAIN_METRICS:
            if coin in coins and ask.now - time <= ONCHAIN_MAX_AGE and row.get(metric) is not None:
                values.setdefault(coin, {})[metric] = number(row[metric])
    return values


def _describe_onchain(time: int, values: Values) -> Reading:
    by_coin = {
        coin: ", ".join(
            f"{ONCHAIN_METRICS[metric]} {brief(value)}" for metric, value in figures.items()
        )
        for coin, figures in values.items()
    }
    return Reading(time, "On-chain, for the latest day:", values, by_coin)


# Daily on-chain figures from Coin Metrics' community data.
ONCHAIN = Feed(_fetch_onchain, _describe_onchain, pace=6 * HOUR, life=2 * DAY)


async def _fetch_glassnode(ask: Ask) -> Values:
    values = {}
    for coin in filter(ask.coins.__contains__, GLASSNODE_COINS):
        points = await ask.web.json(
            endpoint("glassnode", "https://api.glassnode.com/v1/metrics/indicators/sopr"),
            {"a": coin, "i": "24h", "s": str(ask.now - GLASSNODE_MAX_AGE)},
            {"X-Api-Key": ask.key},
        )
        if points:
            ask.check_age(points[-1]["t"], GLASSNODE_MAX_AGE)
            values[coin] = number(points[-1]["v"])
    return values


def _describe_glassnode(time: int, values: Values) -> Reading:
    by_coin = {coin: f"{value:.3f}" for coin, value in values.items()}
    return Reading(time, "Daily SOPR (above 1, coins moved at a profit):", values, by_coin)


# Whether coins move at a profit or a loss, from Glassnode.
GLASSNODE = Feed(
    _fetch_glassnode, _describe_glassnode, pace=12 * HOUR, life=2 * DAY, needs_key=True
)
