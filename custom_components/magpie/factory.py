"""Builds the engine's portfolio from a config entry."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from decimal import Decimal
from functools import partial
from typing import Any, Final

from aiohttp import ClientSession
from homeassistant.config_entries import ConfigEntry
from homeassistant.const import CONF_CURRENCY
from homeassistant.core import HomeAssistant
from homeassistant.helpers import instance_id
from homeassistant.helpers.aiohttp_client import async_get_clientsession
from homeassistant.util import dt as dt_util

from .const import (
    CONF_EXCHANGE_KEY,
    CONF_EXCHANGE_SECRET,
    CONF_HISTORY_DAYS,
    CONF_MAKER_FEE,
    CONF_PAIRS,
    CONF_SEED,
    CONF_STAKE,
    CONF_TAKER_FEE,
    CONF_VENUE,
)
from .engine.adapters.catalog import VENUES
from .engine.adapters.exchange import Exchange, VenueSettings
from .engine.adapters.llm.registry import ProviderRegistry
from .engine.adapters.sqlite.database import Database
from .engine.adapters.sqlite.halt_file import HaltFile
from .engine.adapters.sqlite.reads import is_new
from .engine.data.feeds import cryptopanic, open_feeds
from .engine.data.feeds.catalog import FEEDS
from .engine.data.ranking import CoinGecko, Dynamic
from .engine.data.universe import Additions
from .engine.data.web import Web
from .engine.lab.replay import live_through
from .engine.model.market import Fees
from .engine.model.money import exact
from .engine.model.time import Clock, WallClock
from .engine.trading.loop import Portfolio, Setup
from .helpers import is_simulated
from .risk_options import CONF_DISCOVERY, on_chosen_coins, under_rules
from .traders import StrategyCache, async_configs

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


def open_exchange(hass: HomeAssistant, settings: Mapping[str, Any], clock: Clock) -> Exchange:
    """Open the venue that an entry's data and options, merged, describe."""
    venue = VENUES[settings[CONF_VENUE]]
    fees = venue.fees
    if CONF_MAKER_FEE in settings:
        fees = Fees(*(exact(settings[key]) / 100 for key in (CONF_MAKER_FEE, CONF_TAKER_FEE)))
    return venue.open(
        VenueSettings(
            settings[CONF_CURRENCY],
            fees,
            clock,
            async_get_clientsession(hass),
            settings.get(CONF_SEED, 0),
            settings.get(CONF_EXCHANGE_KEY, ""),
            settings.get(CONF_EXCHANGE_SECRET, ""),
        )
    )


async def async_open_portfolio(
    hass: HomeAssistant,
    entry: ConfigEntry,
    database: Database,
    registry: ProviderRegistry,
    resources: AsyncExitStack,
    halt_file: HaltFile,
) -> Portfolio:
    """Open an entry's portfolio, leaving what must be closed with `resources`."""
    exchange_on = partial(open_exchange, hass, {**entry.data, **entry.options})
    clock = WallClock()
    exchange = exchange_on(clock)
    resources.push_async_callback(exchange.close)
    # News of the real market says nothing about an invented one.
    session = None if is_simulated(entry) else async_get_clientsession(hass)
    shelf = await StrategyCache.async_open(hass, entry, registry)
    configs = await async_configs(entry, registry, shelf.async_find)
    # Real money goes only into coins that its owner has picked, or has agreed to leave open.
    if exchange.account and not entry.options.get(CONF_DISCOVERY):
        configs = on_chosen_coins(configs)
    setup = Setup(
        currency=entry.data[CONF_CURRENCY],
        stake=Decimal(entry.data[CONF_STAKE]),
        pairs=entry.options[CONF_PAIRS],
        zone=dt_util.get_default_time_zone(),
        configs=under_rules(configs, entry.options),
        exchange=exchange,
        feeds=open_feeds(exchange.prices, session, clock, feed_keys(entry.options)),
        additions=additions(entry.options, session),
        journal=database,
        clock=clock,
        location=f"{await instance_id.async_get(hass)}:{database.location}",
        halt_file=halt_file,
    )
    if (days := entry.data.get(CONF_HISTORY_DAYS)) and await database.read(is_new):
        await live_through(setup, days, exchange_on)
    portfolio = await Portfolio.open(setup)
    portfolio.problems.report("strategies", *shelf.problems)
    await shelf.async_save()
    return portfolio
