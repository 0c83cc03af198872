"""Indicators agree with TA-Lib."""

from random import Random

import numpy as np
import pytest
import talib

from custom_components.magpie.engine.data.indicators import atr, ema, rsi
from custom_components.magpie.engine.model.candles import Candle, Series


def walk(count):
    dice, price, candles = Random(count), 100.0, []
    for index in range(count):
        first = price * dice.uniform(0.99, 1.01)
        price = first * dice.uniform(0.95, 1.05)
        high, low = max(first, price) * dice.uniform(1, 1.02), min(first, price) * 0.99
        candles.append(Candle(index * 60, first, high, low, price, 1))
    return Series.of(60, candles)


@pytest.mark.parametrize("count", [1, 14, 15, 20, 720])
@pytest.mark.parametrize("span", [14, 20, 200])
def test_they_match_at_every_candle(count, span):
    series = walk(count)
    highs, lows, closes = map(np.array, (series.highs, series.lows, series.closes))

    for ours, theirs in (
        (ema, talib.EMA(closes, span)),
        (rsi, talib.RSI(closes, span)),
        (atr, talib.ATR(highs, lows, closes, span)),
    ):
        np.testing.assert_allclose(np.array(ours(series, span), dtype=float), theirs, rtol=1e-9)


def test_a_view_ends_with_the_last_finished_candle():
    series = walk(30)

    view = series.until(25 * 60 + 59)

    assert [candle.time for candle in view.last(2)] == [23 * 60, 24 * 60]
    assert view.close() == view.close_at(10**9) == series.closes[24]
    assert view.value(ema, 20) == ema(Series.of(60, view.last(25)), 20)[-1]
    assert view.close(ago=25) is view.value(ema, 20, ago=25) is None
