"""Builds a running portfolio from a config entry."""

from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from decimal import Decimal
from functools import partial
import logging
from typing import Any, Final

from aiohttp import ClientSession
from homeassistant.config_entries import ConfigEntry
from homeassistant.const import (
    ATTR_MODE,
    ATTR_UNIT_OF_MEASUREMENT,
    CONF_API_KEY,
    CONF_CURRENCY,
    STATE_UNAVAILABLE,
    STATE_UNKNOWN,
)
from homeassistant.core import HomeAssistant
from homeassistant.helpers.aiohttp_client import async_get_clientsession
from homeassistant.util import dt as dt_util

from .backup import async_follow_backup
from .const import (
    CONF_COPIED,
    CONF_CRYPTOPANIC_PLAN,
    CONF_DYNAMIC,
    CONF_EXCHANGE_KEY,
    CONF_EXCHANGE_SECRET,
    CONF_HISTORY_DAYS,
    CONF_MAKER_FEE,
    CONF_PAIRS,
    CONF_PINNED,
    CONF_PRICES,
    CONF_PROMOTED,
    CONF_SEED,
    CONF_SELL_FLOOR,
    CONF_SOLE_ACCOUNT,
    CONF_STAKE,
    CONF_TAKER_FEE,
    CONF_TOP,
    CONF_VENUE,
    SUBENTRY_ARM,
)
from .coordinator import MagpieCoordinator
from .engine.accounting.trader import Role, TraderConfig
from .engine.adapters.catalog import VENUES
from .engine.adapters.exchange import Exchange, VenueSettings
from .engine.adapters.llm.budget import Budget
from .engine.adapters.llm.registry import ProviderRegistry
from .engine.adapters.sqlite.database import Database
from .engine.adapters.sqlite.files import opened
from .engine.adapters.sqlite.reads import is_new, saved
from .engine.analytics.auditions import AUDITIONS
from .engine.analytics.performance import inheritance
from .engine.data.feeds import Feeds, open_feeds
from .engine.data.feeds.catalog import FEEDS
from .engine.data.feeds.feed import EntityState
from .engine.data.feeds.news import cryptopanic_key
from .engine.data.ranking import CoinGecko, Dynamic
from .engine.data.universe import Additions
from .engine.data.web import SourceError, Web
from .engine.kernel import LEARNED, Portfolio, Setup, open_analytics, open_portfolio
from .engine.lab.connections import ConnectionChecker
from .engine.lab.replay import live_through
from .engine.model.errors import JournalError
from .engine.model.events import EventBus, KeyChecked
from .engine.model.market import Fees
from .engine.model.money import ZERO, exact
from .engine.model.ports import Prices
from .engine.model.records import State
from .engine.model.state import StateStore
from .engine.model.time import Clock, WallClock
from .engine.strategies.catalog import expected_cost
from .engine.strategies.lessons import LESSONS
from .engine.trading.promotions import Promoted
from .halt import Controls
from .helpers import venue_of
from .lab.auditions import Auditions
from .lab.backtests import Backtests
from .lab.experiments import async_open_experiments
from .problems import async_follow_key
from .providers import async_open_budget, async_store_unfinished, connect, providers_of
from .runtime import MagpieConfigEntry, Runtime, Tasks
from .storage import async_bind_database, async_location, async_open_database, database_path
from .traders import StrategyCache, async_configs, coin_count

_LOGGER = logging.getLogger(__name__)

# The option that holds each source's key.
KEY_OPTIONS: Final = {
    name: f"{name}_key" for name in (*(n for n, f in FEEDS.items() if f.needs_key), "coingecko")
}


def feed_keys(options: Mapping[str, Any]) -> dict[str, str]:
    """Return the keys that the user has given, by source."""
    keys = {name: options[option] for name, option in KEY_OPTIONS.items() if options.get(option)}
    if "cryptopanic" in keys:
        keys["cryptopanic"] = cryptopanic_key(options[CONF_CRYPTOPANIC_PLAN], keys["cryptopanic"])
    return keys


def read_entity(hass: HomeAssistant, entity_id: str) -> EntityState:
    """Read an entity for a prompt. Of its attributes, which may hold secrets, only the unit."""
    if (found := hass.states.get(entity_id)) is None:
        raise SourceError("There is no such entity.")
    if found.state in (STATE_UNAVAILABLE, STATE_UNKNOWN):
        raise SourceError(f"It is {found.state}.")
    if found.attributes.get(ATTR_MODE) == "password":
        raise SourceError("It holds a password.")
    unit = found.attributes.get(ATTR_UNIT_OF_MEASUREMENT) or ""
    return EntityState(found.state, str(unit), found.last_changed_timestamp)


def additions(options: Mapping[str, Any], session: ClientSession | None) -> Additions:
    """Return the pinned coins and, unless the portfolio is offline, its dynamic universe."""
    dynamic = None
    if session and options.get(CONF_DYNAMIC):
        source = CoinGecko(Web(session), feed_keys(options).get("coingecko", ""))
        dynamic = Dynamic(source, options[CONF_TOP], options[CONF_SELL_FLOOR])
    return Additions(options.get(CONF_PINNED, ()), dynamic)


def configured_fees(settings: Mapping[str, Any]) -> Fees:
    """Return the rates that hold until an account has stated its own."""
    if CONF_MAKER_FEE in settings:
        return Fees(*(exact(settings[key]) / 100 for key in (CONF_MAKER_FEE, CONF_TAKER_FEE)))
    return VENUES[settings[CONF_VENUE]].fees


def open_exchange(hass: HomeAssistant, settings: Mapping[str, Any], clock: Clock) -> Exchange:
    """Open the venue that an entry's data and options, merged, describe."""
    return VENUES[settings[CONF_VENUE]].open(
        VenueSettings(
            settings[CONF_CURRENCY],
            configured_fees(settings),
            clock,
            async_get_clientsession(hass),
            settings.get(CONF_SEED, 0),
            settings.get(CONF_EXCHANGE_KEY, ""),
            settings.get(CONF_EXCHANGE_SECRET, ""),
        )
    )


async def async_open_runtime(
    hass: HomeAssistant, entry: MagpieConfigEntry, controls: Controls
) -> Runtime:
    """Open an entry's portfolio and all that goes with it. Nothing trades until it is scheduled."""
    async with AsyncExitStack() as undo:
        resources = await undo.enter_async_context(AsyncExitStack())
        tasks = Tasks(hass, entry)
        undo.push_async_callback(tasks.async_cancel)
        opener = _Opener(hass, entry, resources, tasks, controls)

        database = await opener.async_database()
        strategies = await StrategyCache.async_open(hass, entry)
        budget, registry = await opener.async_models(database, strategies)
        configs = await async_configs(entry, registry, strategies, database)
        portfolio = await opener.async_portfolio(database, configs)
        await strategies.async_record_start(portfolio.problems)

        analytics = await open_analytics(portfolio, database, budget)
        resources.push_async_callback(_async_value_leavers, entry, portfolio)
        experiments = await async_open_experiments(entry, portfolio)
        coordinator = MagpieCoordinator(hass, entry, portfolio, analytics.view, experiments)
        backtests = Backtests(hass, entry.entry_id)
        feeds = partial(_open_feeds, hass, entry, portfolio.clock, prices=portfolio.market.prices)
        connections = ConnectionChecker(portfolio, registry, feeds, _keys_of(entry))
        auditions = Auditions(hass, entry, portfolio, registry)
        undo.pop_all()
    return Runtime(
        hass,
        entry,
        portfolio,
        analytics,
        database,
        registry,
        experiments,
        backtests,
        auditions,
        connections,
        coordinator,
        tasks,
        resources,
    )


class _Opener:
    """Opens the parts of a runtime, and hands each to `resources` to be closed."""

    def __init__(
        self,
        hass: HomeAssistant,
        entry: MagpieConfigEntry,
        resources: AsyncExitStack,
        tasks: Tasks,
        controls: Controls,
    ) -> None:
        self._hass = hass
        self._entry = entry
        self._resources = resources
        self._tasks = tasks
        self._controls = controls
        self._events = EventBus()

    async def async_database(self) -> Database:
        """Open the database."""
        database = await async_open_database(self._hass, self._entry)
        self._resources.push_async_callback(database.close)
        await async_follow_backup(self._hass, database)
        return database

    async def async_models(
        self, database: Database, strategies: StrategyCache
    ) -> tuple[Budget, ProviderRegistry]:
        """Open the budget, which reserves the brain's needs, and the providers that it meters."""
        hass, entry, events = self._hass, self._entry, self._events
        providers, prices = providers_of(entry), entry.options.get(CONF_PRICES, "")
        unmetered = connect(hass, providers, prices)
        brain, *_ = await async_configs(entry, unmetered, strategies, database)
        coins, models = coin_count(entry.options), brain.models
        needs = expected_cost(brain.strategy, models, coins=coins).known if models else ZERO
        budget = await async_open_budget(entry, database, needs)
        self._resources.push_async_callback(async_store_unfinished, budget, database)
        self._resources.callback(events.on(KeyChecked, partial(async_follow_key, hass, entry)))
        return budget, connect(hass, providers, prices, budget, events)

    async def async_portfolio(self, database: Database, configs: list[TraderConfig]) -> Portfolio:
        """Open the exchange and the portfolio. A new simulator first lives through its past."""
        hass, entry = self._hass, self._entry
        exchange_on = partial(open_exchange, hass, {**entry.data, **entry.options})
        exchange = exchange_on(clock := WallClock())
        self._resources.push_async_callback(exchange.close)
        setup = await self._async_setup(database, configs, exchange, clock)
        if (days := entry.data.get(CONF_HISTORY_DAYS)) and await database.read(is_new):
            await database.write_batches(live_through(setup, days, exchange_on))
        if CONF_COPIED in entry.data and await database.read(is_new):
            await database.write(await hass.async_add_executor_job(_copied, hass, entry))
        portfolio = await open_portfolio(setup)
        if venue_of(entry).real_money:
            await async_bind_database(hass, entry, portfolio)
        return portfolio

    async def _async_setup(
        self, database: Database, configs: list[TraderConfig], exchange: Exchange, clock: Clock
    ) -> Setup:
        hass, entry, events = self._hass, self._entry, self._events
        feeds = partial(_open_feeds, hass, entry, clock)
        return Setup(
            currency=entry.data[CONF_CURRENCY],
            stake=Decimal(entry.data[CONF_STAKE]),
            pairs=entry.options[CONF_PAIRS],
            zone=dt_util.get_default_time_zone(),
            configs=configs,
            exchange=exchange,
            feeds=feeds(events, exchange.prices),
            ranking_feeds=partial(feeds, EventBus()),
            journal=database,
            clock=clock,
            additions=additions(entry.options, _outside(hass, entry)),
            events=events,
            location=await async_location(hass, entry, database),
            halt_file=self._controls.halt.file,
            pause_file=self._controls.pause.file,
            sole_account=entry.data.get(CONF_SOLE_ACCOUNT, False),
            spawn=self._tasks.start,
            promoted=Promoted(entry.entry_id, entry.data.get(CONF_PROMOTED, ())),
        )


def _outside(hass: HomeAssistant, entry: ConfigEntry) -> ClientSession | None:
    """Return the session for outside sources, unless the portfolio's prices are invented."""
    return async_get_clientsession(hass) if venue_of(entry).real_prices else None


def _open_feeds(
    hass: HomeAssistant, entry: ConfigEntry, clock: Clock, heard_by: EventBus, prices: Prices
) -> Feeds:
    keys, entities = feed_keys(entry.options), partial(read_entity, hass)
    return open_feeds(prices, _outside(hass, entry), clock, keys, heard_by, entities)


def _keys_of(entry: ConfigEntry) -> list[str]:
    return [
        *(entry.data.get(name, "") for name in (CONF_EXCHANGE_KEY, CONF_EXCHANGE_SECRET)),
        *(entry.options.get(name, "") for name in KEY_OPTIONS.values()),
        *(provider.get(CONF_API_KEY, "") for provider in providers_of(entry).values()),
    ]


def _copied(hass: HomeAssistant, entry: ConfigEntry) -> list[State]:
    """Read what a new live portfolio's traders have learned on paper. It blocks."""
    copied, records = entry.data[CONF_COPIED], list[State]()
    try:
        with opened(database_path(hass, copied["entry"])) as connection:
            source = StateStore(saved(connection).state)
    except JournalError as error:
        _LOGGER.warning("%s starts without its lessons and evidence: %s", entry.title, error)
        return []
    ids = {arm.title: arm.subentry_id for arm in entry.get_subentries_of_type(SUBENTRY_ARM)}
    for name, trader in copied["traders"].items():
        heir = ids.get(name, Role.BRAIN)
        # Invented prices are no evidence.
        keys = LEARNED if copied["real_prices"] else [LESSONS]
        records += (State(heir, *each) for each in source.of(trader).stored_under(keys).items())
        if copied["real_prices"]:
            records.append(inheritance(source, trader, heir))
    if copied["real_prices"] and (auditions := source.of().get(AUDITIONS)):
        records.append(AUDITIONS.record(auditions))
    return records


async def _async_value_leavers(entry: ConfigEntry, portfolio: Portfolio) -> None:
    """Value everyone as an arm leaves, or may do so unseen. It retires with its last valuation."""
    market = portfolio.market
    arms = {trader.id for trader in portfolio.traders if trader.config.role is Role.ARM}
    priced = len(market.stale) < len(market.pairs)
    if priced and (entry.disabled_by or arms - entry.subentries.keys()):
        with suppress(JournalError):
            await portfolio.valuer.record(market.mids)
