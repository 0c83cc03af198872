"""Headlines from an RSS or Atom address."""

import asyncio
from calendar import timegm
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from io import BytesIO
import re
from typing import Any
from urllib.parse import unquote

from ...model.time import HOUR
from ...model.web import endpoint, without_keys
from .feed import Ask, Feed
from .headlines import MAX_READ, Found, headline_feed

# What in an address may be a key. A search word, which headlines do repeat, has no digit.
_KEY = re.compile(r"(?=[\w-]*\d)[\w-]{12,}")
# No zone is further ahead of UTC.
_FURTHEST_ZONE = 14 * HOUR


def rss_feed(address: str, service: str | None = None) -> Feed:
    """Return the feed at a user's address, or at the built-in address of a `service`."""
    keys = _KEY.findall(unquote(address))

    async def source(ask: Ask) -> Found:
        document = await ask.web.read(endpoint(service, address) if service else address)
        entries = await asyncio.to_thread(_entries, document, ask.now)
        return [(without_keys(title, *keys), time) for title, time in entries]

    return headline_feed(source)


def _entries(document: bytes, now: int) -> Found:
    import feedparser  # noqa: PLC0415 - slow to import, and off by default

    # A stream, because feedparser would try plain bytes as a file's name.
    parsed = feedparser.parse(BytesIO(document), resolve_relative_uris=False)
    if not parsed.get("version"):
        raise ValueError("neither RSS nor Atom")
    dated = [
        (entry.get("title", ""), time)
        for entry in parsed.entries
        if (time := _time(entry, "published", now) or _time(entry, "updated", now))
    ]
    return sorted(dated, key=lambda found: -found[1])[:MAX_READ]


def _time(entry: Mapping[str, Any], key: str, now: int) -> float | None:
    """Read one of an entry's dates. feedparser misreads an RSS date that has no zone."""
    with suppress(ValueError, OverflowError):
        if (moment := parsedate_to_datetime(entry.get(key, ""))).tzinfo is None:
            time = moment.replace(tzinfo=UTC).timestamp()
            return min(time, now) if time <= now + _FURTHEST_ZONE else time
    return timegm(parsed) if (parsed := entry.get(f"{key}_parsed")) else None
