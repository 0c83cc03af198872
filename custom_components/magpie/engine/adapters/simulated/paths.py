"""Invented prices: the same seed gives the same price for any minute, in any process.

Days are drawn first, with shared regimes and fat tails. Each day's minutes are then a bridge
between its open and its close, so any stretch can be made without the ones before it. numpy's
RandomState is used because, unlike Generator, its streams never change between releases.
"""

from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from math import sqrt
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ...model.candles import Candle
from ...model.time import DAY, MINUTE

_EPOCH = date(1970, 1, 1)
FIRST_DAY = (date(2015, 1, 1) - _EPOCH).days
LAST_DAY = (date(2075, 1, 1) - _EPOCH).days


class SimulatedCoin(NamedTuple):
    """A typical price, daily volatility and daily turnover, and the rules for orders."""

    price: float
    volatility: float
    turnover: float
    decimals: int
    min_volume: str


COINS = {
    "BTC": SimulatedCoin(60_000, 0.028, 60e6, 1, "0.00005"),
    "ETH": SimulatedCoin(2_500, 0.036, 30e6, 2, "0.001"),
    "SOL": SimulatedCoin(120, 0.046, 12e6, 3, "0.02"),
    "XRP": SimulatedCoin(1.5, 0.044, 14e6, 5, "2"),
    "ADA": SimulatedCoin(0.5, 0.046, 4e6, 6, "5"),
    "DOGE": SimulatedCoin(0.15, 0.052, 6e6, 7, "15"),
    "LINK": SimulatedCoin(14, 0.046, 2e6, 5, "0.2"),
    "LTC": SimulatedCoin(80, 0.040, 2e6, 3, "0.05"),
    "AVAX": SimulatedCoin(25, 0.050, 1.6e6, 3, "0.2"),
    "BCH": SimulatedCoin(400, 0.044, 1.4e6, 2, "0.01"),
    "DOT": SimulatedCoin(4, 0.046, 1.2e6, 4, "0.6"),
    "NEAR": SimulatedCoin(3, 0.054, 1e6, 4, "1"),
}


type Floats = NDArray[np.float64]

MINUTES = DAY // MINUTE
# Daily drift and relative volatility of a calm market, a rally and a slump.
_DRIFTS = np.array([0.0, 0.003, -0.003])
_STORMS = np.array([0.7, 1.0, 1.4])
_MEAN_REGIME_DAYS = 60
_TAIL_DEGREES = 4
# So weak a pull that no trader can use it. It keeps prices familiar over decades.
_PULL = 0.002


class Day(NamedTuple):
    """A day's prices at each minute, both midnights included, and the volume of each minute."""

    prices: Floats
    volumes: Floats


def _dice(seed: int, stream: str, day: int = 0) -> np.random.RandomState:
    return np.random.RandomState([seed, crc32(stream.encode()), day])


def _shocks(dice: np.random.RandomState, count: int) -> Floats:
    """Student's t, scaled to a variance of 1."""
    return dice.standard_t(_TAIL_DEGREES, count) * sqrt((_TAIL_DEGREES - 2) / _TAIL_DEGREES)


class Paths:
    """The prices of every coin under one seed. Its methods compute, so call them off the loop."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._daily: dict[str, tuple[Floats, Floats]] = {}
        self.day = lru_cache(maxsize=4 * len(COINS))(self._day)

    def candles(self, coin: str, timeframe: int, start: int, end: int) -> Iterator[Candle]:
        """Yield the candles that open at or after `start` and close by `end`."""
        step = timeframe // MINUTE
        for number in range(max(start // DAY, FIRST_DAY), min((end - 1) // DAY + 1, LAST_DAY)):
            prices, volumes = self.day(coin, number)
            inside, closes = prices[:-1].reshape(-1, step), prices[step::step]
            rows = zip(
                range(number * DAY, (number + 1) * DAY, timeframe),
                inside[:, 0].tolist(),
                np.maximum(inside.max(axis=1), closes).tolist(),
                np.minimum(inside.min(axis=1), closes).tolist(),
                closes.tolist(),
                volumes.reshape(-1, step).sum(axis=1).round(4).tolist(),
                strict=True,
            )
            yield from (Candle(*row) for row in rows if start <= row[0] <= end - timeframe)

    def _day(self, coin: str, number: int) -> Day:
        logs, volatility = self._days(coin)
        index = number - FIRST_DAY
        dice = _dice(self._seed, coin, number)
        steps = _shocks(dice, MINUTES) * volatility[index] / MINUTES**0.5
        steps += (logs[index + 1] - logs[index] - steps.sum()) / MINUTES
        path = np.concatenate([[logs[index]], logs[index] + steps[:-1].cumsum(), [logs[index + 1]]])
        prices = np.exp(path).round(COINS[coin].decimals)
        busyness = 0.5 + np.abs(steps) / np.abs(steps).mean() / 2
        return Day(prices, COINS[coin].turnover / MINUTES / prices[1:] * busyness)

    def _days(self, coin: str) -> tuple[Floats, Floats]:
        """Return the log price at each midnight, and each day's volatility."""
        if coin not in self._daily:
            count = LAST_DAY - FIRST_DAY
            market = _dice(self._seed, "market")
            changes = (market.random_sample(count) < 1 / _MEAN_REGIME_DAYS).cumsum()
            regimes = market.randint(len(_DRIFTS), size=count + 1)[changes]
            shocks = 0.8 * _shocks(market, count) + 0.6 * _shocks(_dice(self._seed, coin), count)
            volatility = COINS[coin].volatility * _STORMS[regimes]
            offsets = [0.0]
            for move in (_DRIFTS[regimes] + (shocks * volatility).clip(-0.5, 0.5)).tolist():
                offsets.append(offsets[-1] * (1 - _PULL) + move)
            self._daily[coin] = np.log(COINS[coin].price) + np.array(offsets), volatility
        return self._daily[coin]
