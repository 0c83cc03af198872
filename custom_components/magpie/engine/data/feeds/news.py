"""Feeds of headlines: RSS and Atom addresses, GDELT and CryptoPanic."""

import asyncio
from calendar import timegm
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from io import BytesIO
import json
import re
from typing import Any
from urllib.parse import unquote

from ...model.time import HOUR, MINUTE
from ...model.web import endpoint, without_keys
from .feed import Ask, Feed, timestamp
from .headlines import COIN_NAMES, MAX_READ, Found, headline_feed

# What in an address may be a key. A search word, which headlines do repeat, has no digit.
_KEY = re.compile(r"(?=[\w-]*\d)[\w-]{12,}")
# No zone is further ahead of UTC.
_FURTHEST_ZONE = 14 * HOUR
# GDELT refuses a long query.
GDELT_MAX_NAMES = 8
CRYPTOPANIC_PLANS = ("growth", "growth_weekly", "enterprise")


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


async def _fetch_gdelt(ask: Ask) -> Found:
    names = [COIN_NAMES[coin] for coin in ask.coins if len(COIN_NAMES.get(coin, "")) > 4]
    terms = ["cryptocurrency", *(f'"{name}"' if " " in name else name for name in names)]
    # It also refuses brackets around a single term.
    query = f"({' OR '.join(terms[: GDELT_MAX_NAMES + 1])})" if names else terms[0]
    reply = await ask.web.read(
        endpoint("gdelt", "https://api.gdeltproject.org/api/v2/doc/doc"),
        {
            "query": f"{query} sourcelang:english",
            "mode": "artlist",
            "format": "json",
            "timespan": "1d",
            "maxrecords": "50",
        },
    )
    # Its titles can hold control characters, which strict JSON forbids.
    articles = json.loads(reply, strict=False).get("articles", [])[:MAX_READ]
    return [(a["title"], timestamp(a["seendate"])) for a in articles]


# Headlines from the world's press, by the GDELT Project.
GDELT = headline_feed(_fetch_gdelt, HOUR)


def cryptopanic_key(plan: str, token: str) -> str:
    """Return the feed's key. The plan is part of it, since each plan has its own address."""
    return f"{plan}:{token}"


async def _fetch_cryptopanic(ask: Ask) -> Found:
    plan, _, token = ask.key.partition(":")
    reply = await ask.web.json(
        endpoint("cryptopanic", f"https://cryptopanic.com/api/{plan}/v2/posts") + "/",
        {"auth_token": token, "public": "true", "currencies": ",".join(ask.coins)},
    )
    posts = reply["results"][:MAX_READ]
    return [(without_keys(p["title"], token), timestamp(p["published_at"])) for p in posts]


# Headlines gathered by CryptoPanic.
CRYPTOPANIC = headline_feed(_fetch_cryptopanic, 30 * MINUTE, needs_key=True)
