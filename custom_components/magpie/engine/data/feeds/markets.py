"""Feeds of figures from markets: the order book, perpetual futures, stocks and interest rates."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
import csv
from datetime import UTC, datetime
from decimal import Decimal

from ...model.errors import VenueError
from ...model.market import Level, Reading, coin_of, pair_named
from ...model.time import DAY, HOUR, MINUTE, iso
from ...model.web import endpoint
from .feed import Ask, Feed, Values, brief, number, timestamp

DEPTH_BAND = Decimal("0.01")
KRAKEN_ENDS = datetime(2027, 3, 1, tzinfo=UTC).timestamp()
HOURS_A_YEAR = 8760
# By coin: the rate as a percentage a year, and the open interest in dollars.
type Figures = dict[str, list[float]]
MACRO_SERIES = {"SP500": "S&P 500", "VIXCLS": "VIX", "DTWEXBGS": "broad dollar index"}
# The dollar index is published once a week.
MACRO_MAX_AGE = 12 * DAY
WEEK_OF_TRADING = 5
FED_FUNDS = "EFFR"
RATE_DAYS = (30, 180)
# Business days, enough for the longest of RATE_DAYS.
RATE_ROWS = 140


async def _fetch_depth(ask: Ask) -> Values:
    depths = {}
    # Books come one at a time, so stop short of the deadline and keep those that came.
    with suppress(TimeoutError):
        async with asyncio.timeout(ask.seconds * 0.9):
            for pair in ask.pairs:
                with suppress(VenueError):
                    bids, asks = await ask.prices.order_book(pair)
                    if bids and asks:
                        mid = (bids[0].price + asks[0].price) / 2
                        depths[coin_of(pair)] = [_value_near(bids, mid), _value_near(asks, mid)]
    return depths


def _value_near(levels: Sequence[Level], mid: Decimal) -> int:
    low, high = mid * (1 - DEPTH_BAND), mid * (1 + DEPTH_BAND)
    return int(sum(price * volume for price, volume in levels if low <= price <= high))


def _describe_depth(time: int, values: Values) -> Reading:
    by_coin = {coin: f"{brief(bids)}/{brief(asks)}" for coin, (bids, asks) in values.items()}
    return Reading(time, "Order book within 1% of mid, value of bids/asks:", values, by_coin)


# How much rests in the order book near the price.
DEPTH = Feed(_fetch_depth, _describe_depth, pace=5 * MINUTE, life=2 * HOUR, outside=False)


async def _fetch_funding(ask: Ask) -> Values:
    if ask.now < KRAKEN_ENDS:
        # Whatever is wrong with the first source, the second gets the rest of the time.
        with suppress(Exception):
            async with asyncio.timeout(ask.seconds / 2):
                if figures := await _kraken(ask):
                    return {"source": "Kraken", "coins": figures}
    figures = await _hyperliquid(ask)
    return {"source": "Hyperliquid", "coins": figures} if figures else {}


async def _kraken(ask: Ask) -> Figures:
    url = endpoint("kraken_futures", "https://futures.kraken.com/derivatives/api/v3/tickers")
    reply, coins, figures = await ask.web.json(url), ask.coins, {}
    ask.check_age(timestamp(reply["serverTime"]), HOUR)
    for ticker in reply["tickers"]:
        symbol = ticker["symbol"].upper()
        coin = coin_of(pair_named(symbol.removeprefix("PF_").removesuffix("USD"), "USD"))
        rate, mark, size = map(ticker.get, ("fundingRate", "markPrice", "openInterest"))
        if coin in coins and mark and None not in (rate, size) and not ticker.get("suspended"):
            # Kraken's rate is in dollars for each coin, not a share of the price.
            figures[coin] = _figures(rate / mark, size * mark)
    return figures


async def _hyperliquid(ask: Ask) -> Figures:
    url = endpoint("hyperliquid", "https://api.hyperliquid.xyz/info")
    meta, contexts = await ask.web.json(url, body={"type": "metaAndAssetCtxs"})
    coins, figures = ask.coins, {}
    for asset, context in zip(meta["universe"], contexts, strict=True):
        # A contract on a thousand coins is named like kPEPE.
        coin = asset["name"].removeprefix("k")
        if coin in coins and not asset.get("isDelisted"):
            open_value = float(context["openInterest"]) * float(context["markPx"])
            figures[coin] = _figures(float(context["funding"]), open_value)
    return figures


def _figures(hourly_rate: float, open_value: float) -> list[float]:
    return [number(100 * hourly_rate * HOURS_A_YEAR), number(open_value)]


def _describe_funding(time: int, values: Values) -> Reading:
    by_coin = {
        coin: f"{rate:+.1f}%/{brief(size)}" for coin, (rate, size) in values["coins"].items()
    }
    text = f"Perpetuals on {values['source']}, yearly funding paid by longs/open interest in USD:"
    return Reading(time, text, values, by_coin)


# What longs pay on perpetual futures, and how much is open.
FUNDING = Feed(_fetch_funding, _describe_funding, pace=15 * MINUTE, life=8 * HOUR)


async def _fetch_macro(ask: Ask) -> Values:
    sources = {name: _series(ask, name) for name in MACRO_SERIES} | {FED_FUNDS: _fed_funds(ask)}
    jobs = (asyncio.wait_for(job, ask.seconds * 0.9) for job in sources.values())
    results = dict(zip(sources, await asyncio.gather(*jobs, return_exceptions=True), strict=True))
    values = {name: found for name, found in results.items() if found and isinstance(found, list)}
    errors = [result for result in results.values() if isinstance(result, BaseException)]
    if errors and not values:
        raise errors[0]
    return values


async def _fed_funds(ask: Ask) -> list[str | float]:
    address = f"https://markets.newyorkfed.org/api/rates/unsecured/effr/last/{RATE_ROWS}.json"
    rows = (await ask.web.json(endpoint("rates", address)))["refRates"]
    days = sorted((timestamp(row["effectiveDate"]), number(row["percentRate"])) for row in rows)
    if not days:
        return []
    ask.check_age(days[-1][0], MACRO_MAX_AGE)
    return rate_figures(days)


def rate_figures(days: Sequence[tuple[float, float]]) -> list[str | float]:
    """Return the latest day, its rate, and its changes in points over each of RATE_DAYS."""
    latest, rate = days[-1]
    earlier = ([old for day, old in days if day <= latest - span * DAY] for span in RATE_DAYS)
    return [iso(latest)[:10], rate, *(round(rate - olds[-1], 2) for olds in earlier if olds)]


async def _series(ask: Ask, name: str) -> list[str | float]:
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
    rows = csv.reader(lines[-30:])
    days = [(timestamp(day), float(value)) for day, value in rows if value not in ("", ".")]
    if figures := index_figures(days):
        ask.check_age(days[-1][0], MACRO_MAX_AGE)
    return figures


def index_figures(days: Sequence[tuple[float, float]]) -> list[str | float]:
    """Return the latest day, its value, and the percentage change over five trading days."""
    if len(days) <= WEEK_OF_TRADING:
        return []
    day, value = days[-1]
    change = value / days[-1 - WEEK_OF_TRADING][1] - 1
    return [iso(day)[:10], number(value), number(100 * change)]


def _describe_macro(time: int, values: Values) -> Reading:
    def age(day: str) -> str:
        return f"{(time - timestamp(day)) // DAY:.0f}d old"

    sentences = []
    if series := {name: values[name] for name in values if name in MACRO_SERIES}:
        parts = (
            f"{MACRO_SERIES[name]} {value:g} ({change:+.1f}%, {age(day)})"
            for name, (day, value, change) in series.items()
        )
        sentences.append(f"Macro, with the change in a week: {'; '.join(parts)}.")
    if FED_FUNDS in values:
        day, rate, *changes = values[FED_FUNDS]
        moves = (f"{c:+z.2f} points in {n} days" for c, n in zip(changes, RATE_DAYS, strict=False))
        notes = ", ".join([*moves, age(day)])
        sentences.append(f"US interest rate (effective federal funds): {rate:.2f}% ({notes}).")
    return Reading(time, " ".join(sentences), values)


# Stocks, their volatility and the dollar, from FRED, and interest rates from the New York Fed.
MACRO = Feed(
    _fetch_macro,
    _describe_macro,
    pace=6 * HOUR,
    life=4 * DAY,
    sources={**MACRO_SERIES, FED_FUNDS: "US interest rate"},
)
