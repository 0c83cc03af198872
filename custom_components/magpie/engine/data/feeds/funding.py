"""What longs pay on perpetual futures, and how much is open."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime

from ...model.market import Reading, coin_of, pair_named
from ...model.time import HOUR, MINUTE
from ...model.web import endpoint
from .feed import Ask, Feed, Values, brief, number, timestamp

KRAKEN_ENDS = datetime(2027, 3, 1, tzinfo=UTC).timestamp()
HOURS_A_YEAR = 8760

# By coin: the rate as a percentage a year, and the open interest in dollars.
type Figures = dict[str, list[float]]


async def _fetch(ask: Ask) -> Values:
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


def _describe(time: int, values: Values) -> Reading:
    by_coin = {
        coin: f"{rate:+.1f}%/{brief(size)}" for coin, (rate, size) in values["coins"].items()
    }
    text = f"Perpetuals on {values['source']}, yearly funding paid by longs/open interest in USD:"
    return Reading(time, text, values, by_coin)


FEED = Feed(_fetch, _describe, pace=15 * MINUTE, life=8 * HOUR)
