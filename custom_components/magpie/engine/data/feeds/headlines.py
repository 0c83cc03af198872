"""Headlines from any source: cleaned, matched to coins and capped, because none is trusted."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from html import unescape
import re
from typing import TypedDict

from ...model.market import Reading
from ...model.time import DAY, HOUR, MINUTE
from .feed import Ask, Feed, Values

WINDOW = DAY
MAX_TITLE = 160
MAX_READ = 100
MAX_ABOUT_COINS = 30
MAX_GENERAL = 3
COIN_NAMES = {
    "AAVE": "Aave",
    "ADA": "Cardano",
    "ALGO": "Algorand",
    "APT": "Aptos",
    "ARB": "Arbitrum",
    "AVAX": "Avalanche",
    "BCH": "Bitcoin Cash",
    "BTC": "Bitcoin",
    "DOGE": "Dogecoin",
    "DOT": "Polkadot",
    "ETC": "Ethereum Classic",
    "ETH": "Ethereum",
    "FIL": "Filecoin",
    "HBAR": "Hedera",
    "HYPE": "Hyperliquid",
    "LINK": "Chainlink",
    "LTC": "Litecoin",
    "POL": "Polygon",
    "SHIB": "Shiba Inu",
    "SOL": "Solana",
    "SUI": "Sui",
    "TAO": "Bittensor",
    "TON": "Toncoin",
    "TRX": "Tron",
    "UNI": "Uniswap",
    "XLM": "Stellar Lumens",
    "XMR": "Monero",
    "XRP": "Ripple",
    "XTZ": "Tezos",
    "ZEC": "Zcash",
}
_NAMED = {name.lower(): coin for coin, name in COIN_NAMES.items()} | {"ether": "ETH"}
# Longest first, so that Bitcoin Cash is not taken for Bitcoin.
_NAMES = re.compile(rf"\b(?:{'|'.join(sorted(_NAMED, key=len, reverse=True))})\b")
# In capitals only, since LINK, NEAR and DOT are also words. A short one needs its dollar sign.
_TICKERS = re.compile(r"(?<=\$)[A-Z0-9]+\b|\b[A-Z0-9]{3,}\b")

type Found = Iterable[tuple[str, float]]


class Headline(TypedDict):
    """`time` is when it was published, and `coins` are the tracked coins that it names."""

    title: str
    time: int
    coins: list[str]


def headline_feed(
    source: Callable[[Ask], Awaitable[Found]], pace: int = 15 * MINUTE, *, needs_key: bool = False
) -> Feed:
    """Make a feed from a source of raw titles and their times."""

    async def fetch(ask: Ask) -> Values:
        coins = ask.coins
        headlines = [
            Headline(title=title, time=min(int(time), ask.now), coins=coins_in(title, coins))
            for raw, time in await source(ask)
            if time <= ask.now + HOUR and (title := cleaned(raw))
        ]
        return current(headlines, ask.now)

    return Feed(fetch, _describe, pace, WINDOW, needs_key=needs_key, headlines=True)


def current(headlines: Iterable[Headline], now: float) -> Values:
    """Return a feed's values: its newest headlines of the past day, if it has any."""
    fresh = [headline for headline in _merged(headlines) if now - headline["time"] <= WINDOW]
    about_coins = [headline for headline in fresh if headline["coins"]][:MAX_ABOUT_COINS]
    general = [headline for headline in fresh if not headline["coins"]][:MAX_GENERAL]
    return {"headlines": _merged(about_coins + general)} if fresh else {}


def headlines_in(
    readings: Mapping[str, Reading], feeds: Iterable[str], coin: str | None = None
) -> list[Headline]:
    """Return the named feeds' headlines, or those about one coin, each once and newest first."""
    return _merged(
        headline
        for name in feeds
        if name in readings
        for headline in readings[name].data.get("headlines", ())
        if coin is None or coin in headline["coins"]
    )


def _merged(headlines: Iterable[Headline]) -> list[Headline]:
    by_title = {headline["title"].casefold(): headline for headline in headlines}
    return sorted(by_title.values(), key=lambda headline: -headline["time"])


def cleaned(raw: str) -> str:
    """Return one line of plain text that cannot close the quotes it is shown in."""
    text = re.sub(r"</?[A-Za-z!][^>]*>", " ", unescape(raw[: 5 * MAX_TITLE]))
    text = "".join(char if char.isprintable() else " " for char in text)
    return " ".join(re.sub('["“”`]', "'", text).split())[:MAX_TITLE]


def coins_in(title: str, coins: Sequence[str]) -> list[str]:
    """Return those of some coins that a title names."""
    named = {*_TICKERS.findall(title), *(_NAMED[name] for name in _NAMES.findall(title.lower()))}
    return [coin for coin in coins if coin in named]


def _describe(time: int, values: Values) -> Reading:
    # No text of its own: a prompt merges the headlines of all its feeds.
    return Reading(time, "", values)
