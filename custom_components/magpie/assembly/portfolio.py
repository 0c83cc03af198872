"""Builds the engine's portfolio from a config entry."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from decimal import Decimal
from functools import partial
from typing import Any

from homeassistant.config_entries import ConfigEntry
from homeassistant.const import CONF_CURRENCY
from homeassistant.core import HomeAssistant
from homeassistant.helpers import instance_id
from homeassistant.helpers.aiohttp_client import async_get_clientsession
from homeassistant.util import dt as dt_util

from ..common.venue import is_simulated
from ..const import (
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
from ..engine.core.market import Fees
from ..engine.core.money import exact
from ..engine.core.time import Clock, WallClock
from ..engine.llm.switchboard import Switchboard
from ..engine.market.feeds import open_feeds
from ..engine.store.database import Database
from ..engine.store.halt_file import HaltFile
from ..engine.store.reads import is_new
from ..engine.trading.portfolio import Portfolio, Setup
from ..engine.trading.prehistory import live_through
from ..engine.venues.catalog import VENUES
from ..engine.venues.exchange import Exchange, VenueSettings
from .entrants import async_entrants
from .market_options import additions, feed_keys
from .rules import CONF_DISCOVERY, on_chosen_coins, under_rules
from .shelf import Shelf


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
    switchboard: Switchboard,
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
    shelf = await Shelf.async_open(hass, entry, switchboard)
    entrants = await async_entrants(entry, switchboard, shelf.async_find)
    # Real money goes only into coins that its owner has picked, or has agreed to leave open.
    if exchange.account and not entry.options.get(CONF_DISCOVERY):
        entrants = on_chosen_coins(entrants)
    setup = Setup(
        currency=entry.data[CONF_CURRENCY],
        stake=Decimal(entry.data[CONF_STAKE]),
        pairs=entry.options[CONF_PAIRS],
        zone=dt_util.get_default_time_zone(),
        entrants=under_rules(entrants, entry.options),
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
