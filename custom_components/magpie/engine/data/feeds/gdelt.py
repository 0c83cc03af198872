"""Headlines from the world's press, by the GDELT Project."""

import json

from ...model.time import HOUR
from ...model.web import endpoint
from .feed import Ask, timestamp
from .headlines import COIN_NAMES, MAX_READ, Found, headline_feed

# GDELT refuses a long query.
MAX_NAMES = 8


async def _source(ask: Ask) -> Found:
    names = [COIN_NAMES[coin] for coin in ask.coins if len(COIN_NAMES.get(coin, "")) > 4]
    terms = ["cryptocurrency", *(f'"{name}"' if " " in name else name for name in names)]
    # It also refuses brackets around a single term.
    query = f"({' OR '.join(terms[: MAX_NAMES + 1])})" if names else terms[0]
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


FEED = headline_feed(_source, HOUR)
