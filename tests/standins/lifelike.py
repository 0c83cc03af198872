"""The stand-ins at life size, for benchmarks: moving prices, long lists, a model that trades."""

import asyncio
from collections import deque
from decimal import Decimal
from functools import cache
import json
from math import exp, sin, tau
from random import Random
import re

from .feeds import FeedStandIns
from .kraken.markets import Market, asset_id
from .kraken.public import PublicSide
from .kraken.quirks import Quirks
from .models import ModelStandIn, answer

COINS = (
    *("BTC", "ETH", "SOL", "XRP", "ADA", "DOT", "LINK", "LTC", "AVAX", "ATOM"),
    *("UNI", "XLM", "BCH", "NEAR", "AAVE", "FIL", "ALGO", "TRX", "SUI", "ARB"),
)
# About what Kraken lists, in all currencies, and what it serves of a book.
LISTED_PAIRS, PERPETUALS, BOOK_LEVELS = 1400, 300, 500

# What Kraken says of each pair besides the fields that Magpie reads.
_UNREAD = {
    **dict.fromkeys(("aclass_base", "aclass_quote"), "currency"),
    **dict.fromkeys(("leverage_buy", "leverage_sell"), (2, 3, 4, 5)),
    "lot": "unit",
    "lot_multiplier": 1,
    "fee_volume_currency": "ZUSD",
    "margin_call": 80,
    "margin_stop": 40,
    "long_position_limit": 250,
    "short_position_limit": 200,
}
# Drawn one by one, so that the text does not compress as stock phrases would.
_WORDS = """
    the a is and of to with its in but so while after near above below for has not remains price
    momentum trend daily shorter average support resistance breakout pullback volatility funding
    longs crowded fear greed sentiment neutral oversold overbought fees spread expected move
    horizon position cash idle entry exit risk reward signal mixed weak strong fading intact
    confirmed unconfirmed consolidation range bounce reversal continuation weekly monthly returns
    positive negative flat declining rising bids asks depth liquidity interest suggests indicates
    justify outweigh cover waiting holding keeping adding trimming locking profit loss drawdown
    clearer setup conviction limited upside downside modest extended stretched recovery rally
    correction structure bullish bearish relative strength exposure capital preserving mandate
    thesis broken valid insufficient edge threshold despite although however because therefore
    currently recently slightly sharply well still only both neither EMA20 EMA50 EMA200 RSI ATR
""".split()  # noqa: SIM905


@cache
def _waves(coin):
    dice = Random(coin)
    periods = [3000 * 2.5**step * dice.uniform(0.8, 1.2) for step in range(10)]
    return [(0.004 * (period / 3000) ** 0.5, period, dice.uniform(0, tau)) for period in periods]


@cache
def _usual(coin):
    return {"BTC": 60_000, "ETH": 2_500}.get(coin) or Random(coin).uniform(50, 500)


def price(coin, time):
    """Return a price that swings as a random walk would, and is the same in every process."""
    swing = sum([size * sin(time / period + phase) for size, period, phase in _waves(coin)])
    return round(_usual(coin) * exp(swing), 2)


def candle(coin, time, size):
    first, last = price(coin, time), price(coin, time + size)
    high, low = round(max(first, last) * 1.002, 2), round(min(first, last) * 0.998, 2)
    return time, first, high, low, last, round(first * last % 97 * size / 3600, 8)


class Pundit:
    """Answers any prompt, and wants to trade at `trading` of its decisions."""

    def __init__(self, trading=0.3, seconds=0):
        self.trading, self.seconds = trading, seconds
        self.dice = Random(7)

    async def __call__(self, asked):
        await asyncio.sleep(self.seconds)
        return self.reply(asked.system, asked.user)

    def reply(self, system, user):
        if "- lessons:" in system:
            return json.dumps({"lessons": self._prose("BTC", 160)})
        if shown := re.search(r"Rank these \d+ coins: (.*)\.", user):
            order = self.dice.sample(coins := shown[1].split(", "), len(coins))
            return json.dumps({"ranking": order, "reason": self._prose(order[0], 20)})
        dice, held = self.dice, re.findall(r"^Holding (\S+):", user, re.MULTILINE)
        pair = dice.choice(re.findall(r"^(\w+/\w+) ", user, re.MULTILINE) or ["BTC/EUR"])
        confidence, reason = round(dice.uniform(0.5, 0.8), 2), self._prose(pair[:-4], 30)
        if dice.random() >= self.trading:
            return answer("hold", "none", 0, confidence, reason)
        if held and dice.random() < 0.5:
            return answer("sell", dice.choice(held), dice.choice((0.5, 1)), confidence, reason)
        return answer("buy", pair, dice.choice((0.3, 0.5)), confidence, reason)

    def _prose(self, coin, words):
        dice = self.dice
        figures = [f"{dice.uniform(-12, 12):+.1f}%" for _ in range(words // 12)]
        return f"{coin} {' '.join(dice.sample([*dice.choices(_WORDS, k=words), *figures], words))}."


def coins_in_euros(count):
    """Return some of the coins that the long list has in euros, the real ones first."""
    return [*COINS, *(f"X{n - len(COINS)}" for n in range(len(COINS), LISTED_PAIRS) if n % 3 == 0)][
        :count
    ]


class _Kraken(PublicSide):
    def __init__(self, clock, listed):
        super().__init__(clock.now, Quirks(public_limit=False))
        self.calls, self.queries = _Forgetful(), _Forgetful()
        others = (f"X{number}" for number in range(listed - len(COINS)))
        self.markets = {}
        for number, coin in enumerate((*COINS, *others)):
            currency = "EUR" if coin in COINS or number % 3 == 0 else "USD"
            name, smallest = coin + currency, f"{4 / _usual(coin):.5f}"
            self.markets[f"{coin}/{currency}"] = Market(
                name, name, f"{coin}/{currency}", coin, Decimal(1), 2, smallest, asset_id(currency)
            )

    def _pair_assetpairs(self, market, query):
        return super()._pair_assetpairs(market, query) | _UNREAD

    def _pair_ticker(self, market, query):
        market.price = price(market.base, self.now())
        return super()._pair_ticker(market, query)

    def _pair_ohlc(self, market, query):
        size = int(query["interval"]) * 60
        last = int(self.now()) // size
        first = min(last, max(last - 719, int(query.get("since", 0)) // size + 1))
        candles = (candle(market.base, number * size, size) for number in range(first, last + 1))
        return [[time, *map(str, (*ohlc, ohlc[3], volume)), 9] for time, *ohlc, volume in candles]

    def _pair_depth(self, market, query):
        mid, now = price(market.base, self.now()), int(self.now())
        volume = f"{(2_000 + mid * 100 % 1_000) / mid:.8f}"
        steps = range(1, BOOK_LEVELS + 1)
        return {
            side: [[f"{mid * (1 + sign * step / 5_000):.2f}", volume, now] for step in steps]
            for side, sign in (("asks", 1), ("bids", -1))
        }


class _Feeds(FeedStandIns):
    def _fear_greed(self, query, now, rows):
        reply = super()._fear_greed(query, now, rows)
        for day in reply["data"]:
            day["value"] = str(Random(day["timestamp"]).randint(10, 90))
        return reply

    def _kraken_futures(self, query, now, rows):
        reply = super()._kraken_futures(query, now, rows)
        for number, ticker in enumerate(reply["tickers"]):
            ticker |= {"fundingRate": sin(now + number), "openInterest": 2000 + now * number % 997}
        return reply

    def _hyperliquid(self, query, now, rows):
        meta, contexts = super()._hyperliquid(query, now, rows)
        rates = (f"{sin(now + number) / 50_000:.9f}" for number in range(len(contexts)))
        return [meta, [contexts[0] | {"funding": rate} for rate in rates]]


class _Forgetful(list):
    def append(self, item):
        """Keep nothing: a simulated year makes many calls."""


def services(clock, pundit, *, long_lists=True):
    """Return Kraken's public side, the providers and the feeds, for `server.serve`."""
    models, feeds = ModelStandIn(), _Feeds(clock)
    models.reply, models.asked, feeds.requests = pundit, deque(maxlen=1), _Forgetful()
    feeds.coins = [*COINS, *(f"X{n}" for n in range(PERPETUALS if long_lists else 0))]
    return _Kraken(clock, LISTED_PAIRS if long_lists else len(COINS)), models, feeds
