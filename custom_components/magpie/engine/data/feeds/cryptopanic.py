"""Headlines gathered by CryptoPanic."""

from ...model.time import MINUTE
from ...model.web import endpoint, without_keys
from .feed import Ask, timestamp
from .headlines import MAX_READ, Found, headline_feed

PLANS = ("growth", "growth_weekly", "enterprise")


def access(plan: str, token: str) -> str:
    """Return the feed's key. The plan is part of it, since each plan has its own address."""
    return f"{plan}:{token}"


async def _source(ask: Ask) -> Found:
    plan, _, token = ask.key.partition(":")
    reply = await ask.web.json(
        endpoint("cryptopanic", f"https://cryptopanic.com/api/{plan}/v2/posts") + "/",
        {"auth_token": token, "public": "true", "currencies": ",".join(ask.coins)},
    )
    posts = reply["results"][:MAX_READ]
    return [(without_keys(p["title"], token), timestamp(p["published_at"])) for p in posts]


FEED = headline_feed(_source, 30 * MINUTE, needs_key=True)
