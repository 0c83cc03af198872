"""The feeds that a strategy can list. A new one is an adapter, and a line here."""

from hashlib import sha256
from typing import Self

import probatio

from ...model.web import web_address
from . import cryptopanic, depth, fear_greed, funding, gdelt, glassnode, lunarcrush, macro, onchain
from .feed import Feed
from .rss import rss_feed

MAX_FEEDS = 20
MAX_ADDRESS = 500

FEEDS: dict[str, Feed] = {
    "fear_greed": fear_greed.FEED,
    "depth": depth.FEED,
    "funding": funding.FEED,
    "coindesk": rss_feed("https://www.coindesk.com/arc/outboundfeeds/rss", "coindesk"),
    "cointelegraph": rss_feed("https://cointelegraph.com/rss", "cointelegraph"),
    "decrypt": rss_feed("https://decrypt.co/feed", "decrypt"),
    "gdelt": gdelt.FEED,
    "onchain": onchain.FEED,
    "macro": macro.FEED,
    "cryptopanic": cryptopanic.FEED,
    "lunarcrush": lunarcrush.FEED,
    "glassnode": glassnode.FEED,
}


class RssName(str):
    """The name of a user's own feed. It leaves out the address, which may hold a key."""

    def __new__(cls, name: str, feed: Feed) -> Self:  # noqa: ARG004 - `__init__` takes it
        """Make the text."""
        return super().__new__(cls, name)

    def __init__(self, name: str, feed: Feed) -> None:
        self.feed = feed

    def __getnewargs__(self) -> tuple[str, Feed]:  # type: ignore[override]
        return str(self), self.feed


def feed_named(name: str) -> Feed:
    """Return the feed behind a name from `feed_list`."""
    return name.feed if isinstance(name, RssName) else FEEDS[name]


def feed_list(value: object) -> tuple[str, ...]:
    """Validate a list of feeds, each a built-in name or an RSS or Atom address."""
    listed = probatio.Schema(probatio.All([_name], probatio.Length(max=MAX_FEEDS)))(value)
    return tuple(dict.fromkeys(listed))


def _name(value: object) -> str:
    if (text := str(value)) in FEEDS:
        return text
    if (url := web_address(text)) is None or len(text) > MAX_ADDRESS:
        raise probatio.Invalid(
            f"expected one of {', '.join(FEEDS)}, "
            f"or an http(s) address of at most {MAX_ADDRESS} characters"
        )
    return RssName(f"rss:{url.host}#{sha256(text.encode()).hexdigest()[:6]}", rss_feed(text))
