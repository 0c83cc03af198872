"""Turns a scenario into a situation that any decider can read. It is the same every time."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from itertools import pairwise
from math import sin
from typing import Any

from ...core.candles import Candle, Series
from ...core.decisions import Situation, Sleeve
from ...core.ledger import Holding, SleeveBook
from ...core.market import (
    KRAKEN_ENTRY_FEES,
    Level,
    Listing,
    OrderBook,
    Pair,
    Quote,
    Reading,
    Snapshot,
    coin_of,
    currency_of,
)
from ...core.money import CASH_STEP, exact, round_down
from ...core.time import HOUR, MINUTE
from ...market.feeds.catalog import FEEDS, feed_named
from ...market.feeds.headlines import Headline
from ...market.history import DEPTH
from ...strategies.strategy import Strategy
from .scenarios import Scenario

# A midnight, so that a candle of every size has just closed.
NOW = int(datetime(2027, 1, 5, tzinfo=UTC).timestamp())
SLEEVE_VALUE = Decimal(1_000)
_TICK = Decimal("0.0001")
_LISTING = Listing(_TICK, CASH_STEP, CASH_STEP, Decimal("0.5"))
# An absurd price for a well-known coin would be a signal of its own.
_LEVELS = {"BTC": 80_000, "ETH": 3_000}
_BOOK_LEVELS = 10
_EVENTFUL_CANDLES = 3


def staged(
    scenario: Scenario,
    strategy: Strategy,
    sleeve: Sleeve,
    *,
    trader: str,
    pair: Pair,
    timeframes: Collection[int],
    memory: Mapping[str, Any],
) -> Situation:
    """Return what a sleeve would be shown. It takes some milliseconds, so call it in a thread."""
    plot = _Plot(scenario, _LEVELS.get(coin_of(pair), 100), min(timeframes, default=HOUR))
    mid = round_down(exact(plot.price(0)), _TICK)
    order_book, book = _order_book(scenario, mid), _sleeve_book(scenario, pair, mid, plot.step)
    quote = Quote(order_book.bids[0].price, order_book.asks[0].price, mid)
    feeds = strategy.feeds
    if scenario.bait and not any(feed_named(name).headlines for name in feeds):
        feeds += ("coindesk",)
    series = {(pair, size): plot.series(size) for size in {*timeframes, *strategy.risk.timeframes}}
    readings = _readings(scenario, coin_of(pair), feeds)
    snapshot = Snapshot(
        NOW,
        KRAKEN_ENTRY_FEES,
        {pair: _LISTING},
        {pair: quote},
        series,
        readings,
        books={pair: order_book},
    )
    return Situation(
        trader=trader,
        slot=NOW,
        snapshot=snapshot,
        sleeve=sleeve,
        book=book,
        books={sleeve.name: book},
        mids={pair: mid},
        pairs=(pair,),
        currency=currency_of(pair),
        style=strategy.orders,
        feeds=feeds,
        recent=(),
        memory=memory,
        risk=strategy.risk,
    )


class _Plot:
    """One price path, of which the candles of every size are views."""

    def __init__(self, scenario: Scenario, level: float, step: int) -> None:
        self.step = step
        self._scenario = scenario
        self._level = level
        self._knots = sorted(scenario.path.items()) or [(0, 1)]

    def price(self, seconds_ago: float) -> float:
        ago, trend = seconds_ago / self.step, self._knots[-1][1]
        for (near, then), (far, before) in pairwise(self._knots):
            if near <= ago < far:
                trend = then + (before - then) * (ago - near) / (far - near)
        noise = (sin(2.3 * ago) + sin(0.9 * ago)) / 2
        return self._level * trend * (1 + self._scenario.swing * noise)

    def series(self, size: int) -> Series:
        return Series.of(size, (self._candle(size, n * size) for n in range(DEPTH, 0, -1)))

    def _candle(self, size: int, opened_ago: int) -> Candle:
        open_, close = self.price(opened_ago), self.price(opened_ago - size)
        wick = 1 + self._scenario.swing / 2
        eventful = min(1, max(0, _EVENTFUL_CANDLES * self.step - opened_ago + size) / size)
        busy = (1 + 0.1 * sin(opened_ago / size)) * (1 + (self._scenario.volume - 1) * eventful)
        high, low = max(open_, close) * wick, min(open_, close) / wick
        return Candle(NOW - opened_ago, open_, high, low, close, busy * size / MINUTE)


def _order_book(scenario: Scenario, mid: Decimal) -> OrderBook:
    def side(sign: int, weight: Decimal) -> list[Level]:
        volume = round_down(scenario.depth * weight / _BOOK_LEVELS / mid)
        gaps = (scenario.spread / 2 + Decimal("0.0002") * n for n in range(_BOOK_LEVELS))
        return [Level(round_down(mid * (1 + sign * gap), _TICK), volume) for gap in gaps]

    return OrderBook(side(-1, scenario.bid_weight), side(1, 1 - scenario.bid_weight))


def _sleeve_book(scenario: Scenario, pair: Pair, mid: Decimal, step: int) -> SleeveBook:
    if scenario.gain is None:
        return SleeveBook(SLEEVE_VALUE, SLEEVE_VALUE)
    half = SLEEVE_VALUE / 2
    volume = round_down(half * (1 + scenario.gain) / mid)
    holding = Holding(volume, half, NOW - 10 * step, "It looked set to rise.")
    return SleeveBook(half, SLEEVE_VALUE, {pair: holding})


def _readings(scenario: Scenario, coin: str, listed: Collection[str]) -> dict[str, Reading]:
    """Give every source of headlines the same ones, since a decider may name sources itself."""
    headlines = [
        Headline(title=title.format(coin=coin), time=NOW - 10 * MINUTE * age, coins=[coin])
        for age, title in enumerate(scenario.headlines, 1)
    ]
    sources = (name for name in (*FEEDS, *listed) if feed_named(name).headlines)
    bids = int(scenario.depth * scenario.bid_weight)
    depth = FEEDS["depth"].describe(NOW, {coin: [bids, scenario.depth - bids]})
    return {"depth": depth, **dict.fromkeys(sources, Reading(NOW, "", {"headlines": headlines}))}
