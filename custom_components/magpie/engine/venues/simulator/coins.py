"""The coins that the simulator lists."""

from datetime import date
from typing import NamedTuple

_EPOCH = date(1970, 1, 1)
FIRST_DAY = (date(2015, 1, 1) - _EPOCH).days
LAST_DAY = (date(2075, 1, 1) - _EPOCH).days


class Coin(NamedTuple):
    """A typical price, daily volatility and daily turnover, and the rules for orders."""

    price: float
    volatility: float
    turnover: float
    decimals: int
    min_volume: str


COINS = {
    "BTC": Coin(60_000, 0.028, 60e6, 1, "0.00005"),
    "ETH": Coin(2_500, 0.036, 30e6, 2, "0.001"),
    "SOL": Coin(120, 0.046, 12e6, 3, "0.02"),
    "XRP": Coin(1.5, 0.044, 14e6, 5, "2"),
    "ADA": Coin(0.5, 0.046, 4e6, 6, "5"),
    "DOGE": Coin(0.15, 0.052, 6e6, 7, "15"),
    "LINK": Coin(14, 0.046, 2e6, 5, "0.2"),
    "LTC": Coin(80, 0.040, 2e6, 3, "0.05"),
}
