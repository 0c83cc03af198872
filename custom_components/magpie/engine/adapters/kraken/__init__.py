"""Kraken Spot, through python-kraken-sdk."""

from ...model.time import DAY, HOUR, MINUTE

# The candles that it serves. They are here so that a backtest can know them without the SDK.
CANDLE_SIZES = (MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 4 * HOUR, DAY)
