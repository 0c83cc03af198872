"""Headlines from an RSS or Atom address."""

import asyncio
from calendar import timegm
from io import BytesIO
import re
from urllib.parse import unquote

from ...core.endpoints import endpoint
from ...core.secrecy import without_keys
from .feed import Ask, Feed
from .headlines import MAX_READ, Found, headline_feed

# What in an address may be a key. A search word, which headlines do repeat, has no digit.
_KEY = re.compile(r"(?=[\w-]*\d)[\w-]{12,}")


def rss_feed(address: str, service: str | None = None) -> Feed:
    """Return the feed at a user's address, or at the built-in address of a `service`."""
    keys = _KEY.findall(unquote(address))

    async def source(ask: Ask) -> Found:
        document = await ask.web.read(endpoint(service, address) if service else address)
        entries = await asyncio.to_thread(_entries, document)
        return [(without_keys(title, *keys), time) for title, time in entries]

    return headline_feed(source)


def _entries(document: bytes) -> Found:
    import feedparser  # noqa: PLC0415 - slow to import, and off by default

    # A stream, because feedparser would try plain bytes as a file's name.
    parsed = feedparser.parse(BytesIO(document), resolve_relative_uris=False)
    if not parsed.get("version"):
        raise ValueError("neither RSS nor Atom")
    dated = [
        (entry.get("title", ""), timegm(time))
        for entry in parsed.entries
        if (time := entry.get("published_parsed") or entry.get("updated_parsed"))
    ]
    return sorted(dated, key=lambda found: -found[1])[:MAX_READ]
