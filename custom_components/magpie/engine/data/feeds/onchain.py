"""Daily on-chain figures from Coin Metrics' community data."""

from ...model.market import Reading
from ...model.time import DAY, HOUR, iso
from ...model.web import endpoint
from .feed import Ask, Feed, Values, brief, number, timestamp

MAX_AGE = 4 * DAY
METRICS = {
    "AdrActCnt": "active addresses",
    "TxCnt": "transactions",
    "CapMVRVCur": "MVRV",
    "FlowInExUSD": "USD into exchanges",
    "FlowOutExUSD": "USD out",
}


async def _fetch(ask: Ask) -> Values:
    reply = await ask.web.json(
        endpoint("onchain", "https://community-api.coinmetrics.io/v4/timeseries/asset-metrics"),
        {
            "assets": ",".join(ask.coins).lower(),
            "metrics": ",".join(METRICS),
            "frequency": "1d",
            "start_time": iso(ask.now - MAX_AGE)[:10],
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
        for metric in METRICS:
            if coin in coins and ask.now - time <= MAX_AGE and row.get(metric) is not None:
                values.setdefault(coin, {})[metric] = number(row[metric])
    return values


def _describe(time: int, values: Values) -> Reading:
    by_coin = {
        coin: ", ".join(f"{METRICS[metric]} {brief(value)}" for metric, value in figures.items())
        for coin, figures in values.items()
    }
    return Reading(time, "On-chain, for the latest day:", values, by_coin)


FEED = Feed(_fetch, _describe, pace=6 * HOUR, life=2 * DAY)
