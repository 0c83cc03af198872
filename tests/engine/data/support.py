"""What the tests of the market share."""

from decimal import Decimal
import re

from tests.standins.kraken import Market

from ..workbench import ONE_SLEEVE

MINUTE, HOUR, DAY = 60, 3600, 86400
AT_MARKET = ONE_SLEEVE + "orders: market\n"
EMA = AT_MARKET + "decider: {type: ema}\n"
BASE = ("BTC/EUR", "ETH/EUR")


def list_coins(stand_ins, count):
    """List the coins AAA, BBB and so on, at 12.50 each, and return their pairs."""
    coins = [letter * 3 for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:count]]
    for coin in coins:
        names = f"{coin}EUR", f"{coin}EUR", f"{coin}/EUR", coin
        stand_ins.kraken.markets[f"{coin}/EUR"] = Market(*names, Decimal("12.5"), 4, "0.1")
    stand_ins.feeds.coins += coins
    return [f"{coin}/EUR" for coin in coins]


def calls_since(stand_ins, time):
    """Return the names of the public calls to Kraken from a time on."""
    return [name for at, name in stand_ins.kraken.public.calls if at >= time]


def next_midnight(clock):
    return (clock.time // DAY + 1) * DAY


def tokens(asked):
    """Count a prompt a little above what SmolLM's tokenizer does, which splits every digit."""
    return len(re.findall(r"[A-Z]{2}|[A-Za-z]{1,8}|\S|\n| (?=\d)", f"{asked.system}\n{asked.user}"))
