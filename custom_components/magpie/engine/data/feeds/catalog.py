"""The feeds that a strategy can list. A new one is a `Feed`, and a line here."""

from hashlib import sha256
from typing import Self

import probatio

from ...model.web import web_address
from . import markets, metrics, news
from .entities import ENTITY_ID, entity_feed
from .feed import Feed

MAX_FEEDS = 20
MAX_ADDRESS = 500

FEEDS: dict[str, Feed] = {
    "fear_greed": metrics.FEAR_GREED,
    "depth": markets.DEPTH,
    "funding": markets.FUNDING,
    "coindesk": news.rss_feed("https://www.coindesk.com/arc/outboundfeeds/rss", "coindesk"),
    "cointelegraph": news.rss_feed("https://cointelegraph.com/rss", "cointelegraph"),
    "decrypt": news.rss_feed("https://decrypt.co/feed", "decrypt"),
    "gdelt": news.GDELT,
    "onchain": metrics.ONCHAIN,
    "macro": markets.MACRO,
    "cryptopanic": news.CRYPTOPANIC,
    "lunarcrush": metrics.LUNARCRUSH,
    "glassnode": metrics.GLASSNODE,
}


class RssName(str):
    """The name of a user's own feed. It leaves out the address, which may hold a key."""

    def __new__(cls, name: str, feed: Feed) -> Self:
        """Make the text."""
        return super().__new__(cls, name)

    def __init__(self, name: str, feed: Feed) -> None:
        self.feed = feed

    def __getnewargs__(self) -> tuple[str, Feed]:  # type: ignore[override]
        return str(self), self.feed


def feed_named(name: str) -> Feed:
    """Return the feed behind a name from `feed_list`."""
    if isinstance(name, RssName):
        return name.feed
    return FEEDS.get(name) or entity_feed(name)


def feed_list(value: object) -> tuple[str, ...]:
    """Validate a list of feeds, each a built-in name, an entity id, or an RSS or Atom address."""
    listed = probatio.Schema(probatio.All([_name], probatio.Length(max=MAX_FEEDS)))(value)
    return tuple(dict.fromkeys(listed))


def _name(value: object) -> str:
    if (text := str(value)) in FEEDS or ENTITY_ID.fullmatch(text):
        return text
    if (url := web_address(text)) is None or len(text) > MAX_ADDRESS:
        raise probatio.Invalid(
            f"expected one of {', '.join(FEEDS)}, the id of a sensor or a helper, "
            f"or an http(s) address of at most {MAX_ADDRESS} characters"
        )
    return RssName(f"rss:{url.host}#{sha256(text.encode()).hexdigest()[:6]}", news.rss_feed(text))
