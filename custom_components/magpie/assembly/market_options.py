"""The coins beyond the base ones and the keys of feeds, as an entry's options hold them."""

from collections.abc import Mapping
from typing import Any, Final

from aiohttp import ClientSession

from ..engine.market.coingecko import CoinGecko
from ..engine.market.feeds import cryptopanic
from ..engine.market.feeds.catalog import FEEDS
from ..engine.market.web import Web
from ..engine.trading.coins.top_coins import Dynamic
from ..engine.trading.coins.universe import Additions

CONF_PINNED: Final = "pinned"
CONF_DYNAMIC: Final = "dynamic"
CONF_TOP: Final = "top"
CONF_SELL_FLOOR: Final = "sell_floor"
CONF_CRYPTOPANIC_PLAN: Final = "cryptopanic_plan"
# The option that holds each source's key.
KEY_OPTIONS: Final = {
    name: f"{name}_key" for name in (*(n for n, f in FEEDS.items() if f.needs_key), "coingecko")
}


def feed_keys(options: Mapping[str, Any]) -> dict[str, str]:
    """Return the keys that the user has given, by source."""
    keys = {name: options[option] for name, option in KEY_OPTIONS.items() if options.get(option)}
    if "cryptopanic" in keys:
        keys["cryptopanic"] = cryptopanic.access(
            options[CONF_CRYPTOPANIC_PLAN], keys["cryptopanic"]
        )
    return keys


def additions(options: Mapping[str, Any], session: ClientSession | None) -> Additions:
    """Return the pinned coins and, unless the portfolio is offline, its dynamic universe."""
    dynamic = None
    if session and options.get(CONF_DYNAMIC):
        source = CoinGecko(Web(session), feed_keys(options).get("coingecko", ""))
        dynamic = Dynamic(source, options[CONF_TOP], options[CONF_SELL_FLOOR])
    return Additions(options.get(CONF_PINNED, ()), dynamic)
